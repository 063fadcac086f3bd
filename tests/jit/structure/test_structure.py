"""Jacobians and Gramians that use the structure of their seeds equal those that go row by row."""

import numpy as np
import pytest

import jacana as jc


@pytest.fixture(autouse=True)
def restored_limit():
    limit = jc.config.memory_limit
    yield
    jc.config.memory_limit = limit


class Model:
    """A random chain of layers over (samples, tokens, features). Some of them mix the samples."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.parameters = []
        shape = (rng.choice([2, 6, 17, 18, 20]), rng.choice([1, 2, 3, 4]), rng.choice([2, 4, 6, 18]))
        self.layers = [self.start(tuple(map(int, shape)))]
        choices = [name for name in dir(self) if name.startswith("layer_")]
        for name in [*rng.choice(choices, rng.integers(1, 5)), "finish"]:
            self.layers.append(getattr(self, name)(*self(self.parameters).shape))

    def __call__(self, p):
        x = None
        for layer in self.layers:
            x = layer(p, x)
        return x

    def new(self, *shape):
        self.parameters.append(jc.asarray(self.rng.normal(size=shape) / 2))
        return len(self.parameters) - 1

    def start(self, shape):
        kind = self.rng.integers(3)
        if kind == 0:
            table, ids = (
                self.new(int(self.rng.choice([5, 300])), shape[2]),
                self.rng.integers(-5, 5, shape[:2]),
            )
            return lambda p, _: jc.take(p[table], jc.asarray(ids), axis=0)
        data, w = jc.asarray(self.rng.normal(size=shape)), self.new(*shape[2 if kind == 1 else 0 :])
        return lambda p, _: jc.sin(data * p[w])

    def layer_dense(self, n, t, c):
        width = int(self.rng.choice([3, 20]))
        w, b = self.new(c, width), self.new(width)
        return lambda p, x: jc.tanh(x @ p[w] + p[b])

    def layer_merged(self, n, t, c):
        w = self.new(20, c)
        return lambda p, x: jc.reshape(jc.tanh(jc.reshape(x, (n * t, c)) @ p[w].T), (n, t, 20))

    def layer_twice(self, n, t, c):
        w = self.new(c, c)
        return lambda p, x: jc.tanh(jc.tanh(x @ p[w]) @ p[w].T) - x @ p[w]

    def layer_flat(self, n, t, c):
        return lambda p, x: jc.reshape(jc.sin(jc.reshape(x, (-1,))), (n, 1, t * c))

    def layer_regrouped(self, n, t, c):
        return lambda p, x: jc.reshape(x, (t, n, c) if n > 6 else (n * t, 1, c))

    def layer_attention(self, n, t, c):
        return lambda p, x: jc.nn.softmax(x @ x.mT, axis=-1) @ x

    def layer_norm(self, n, t, c):
        gain, axis = self.new(c), int(self.rng.choice([0, 2, 2]))
        return lambda p, x: p[gain] * x / jc.sqrt(jc.mean(x * x, axis=axis, keepdims=True) + 1)

    def layer_convolution(self, n, t, c):
        w, stride = self.new(2, 1, 2, 3), int(self.rng.integers(1, 3))
        return lambda p, x: jc.sum(jc.sin(jc.nn.conv2d(x[:, None], p[w], stride=stride, padding=1)), axis=1)

    def layer_joined(self, n, t, c):
        axis = int(self.rng.integers(3))
        return lambda p, x: jc.concat([-x, jc.cos(x)], axis=axis)

    def layer_sliced(self, n, t, c):
        rows = [slice(None), slice(n // 2, None), slice(None, None, -1), slice(None, None, 2)][
            self.rng.integers(4)
        ]
        return lambda p, x: -x[rows, :, ::2]

    def layer_running(self, n, t, c):
        axis = int(self.rng.integers(3))
        return lambda p, x: jc.cumulative_sum(x, axis=axis) / x.shape[axis]

    def layer_picked(self, n, t, c):
        where = jc.asarray(self.rng.integers(c, size=(n, t, 3)))
        return lambda p, x: jc.take_along_axis(x, where, axis=2)

    def layer_scattered(self, n, t, c):
        axis = int(self.rng.integers(3))
        where = jc.asarray(self.rng.integers((n, t, c)[axis], size=(n, t, c)[axis]))
        return lambda p, x: jc.scatter_add(jc.zeros_like(x), where, x, axis=axis)

    def layer_recurrent(self, n, t, c):
        w, mixes = self.new(c, c), self.rng.random() < 0.25

        def layer(p, x):
            def step(h, u):
                h = jc.tanh((jc.roll(h, 1, axis=0) if mixes else h) @ p[w] + u)
                return h, h

            last, every = jc.scan(step, x[:, 0], jc.moveaxis(x, 1, 0))
            return jc.moveaxis(every, 0, 1) if t % 2 else last[:, None]

        return layer

    def finish(self, n, t, c):
        def loss(x):
            return jc.sum(jc.sin(x), axis=(1, 2))

        endings = [
            loss,
            loss,
            lambda x: -x[:, 0, :2],
            lambda x: jc.reshape(x[:, :2, 0].T, (-1,)),
            lambda x: jc.concat([loss(x), loss(x * x)]),
            lambda x: jc.concat([loss(x), loss(x[:3]), jc.sum(x)[None]]),
            lambda x: jc.stack(jc.unstack(loss(x))),
        ]
        ending = endings[self.rng.integers(len(endings))]
        return lambda p, x: ending(x)


def row_by_row(f, parameters):
    """The seeds are data, so the compiler sees no structure in them."""
    shape = f(parameters).shape
    row = jc.jit(lambda seed: jc.grad(lambda p: jc.sum(f(p) * seed))(parameters))
    rows = [row(jc.asarray(seed.reshape(shape))) for seed in np.eye(np.prod(shape))]
    return [
        np.stack([np.asarray(r[i]) for r in rows]).reshape(shape + p.shape) for i, p in enumerate(parameters)
    ]


def gramian(f, parameters):
    variables = [jc.Variable(p) for p in parameters]
    with jc.Tape() as tape:
        losses = f([v.value() for v in variables])
    return jc.jd.gramian(tape, losses, variables)


def gramian_of(blocks, rows):
    return sum(block.reshape(rows, -1) @ block.reshape(rows, -1).T for block in blocks)


def assert_close(actual, expected, tolerance=1e-11):
    np.testing.assert_allclose(
        np.asarray(actual), expected, rtol=0, atol=tolerance * (1 + np.abs(expected).max())
    )


def peak_bytes(compute):
    jc.reset_stats()
    before = jc.stats()["peak_bytes"]
    jc.eval(compute())
    return jc.stats()["peak_bytes"] - before


@pytest.mark.parametrize("seed", range(60))
def test_structured_equals_the_loop(seed):
    model = Model(seed)
    p = model.parameters
    expected = row_by_row(model, p)
    for options in {"mode": "reverse"}, {"mode": "forward"}, {"chunk_size": 7}, {"vectorize": False}:
        for block, wanted in zip(jc.jacobian(model, **options)(p), expected, strict=True):
            assert_close(block, wanted)
    for limit in jc.config.memory_limit, 2000:
        jc.config.memory_limit = limit
        assert_close(gramian(model, p), gramian_of(expected, model(p).size))


@pytest.mark.parametrize("seed", range(60, 80))
def test_a_structured_jacobian_can_be_differentiated(seed):
    model = Model(seed)

    def slope(**options):
        return jc.grad(lambda p: sum(jc.sum(jc.sin(j)) for j in jc.jacobian(model, **options)(p)))(
            model.parameters
        )

    for block, wanted in zip(slope(mode="reverse"), slope(mode="reverse", vectorize=False), strict=True):
        assert_close(block, np.asarray(wanted), 1e-9)


def normal(*shape):
    return jc.asarray(np.random.default_rng(shape).normal(size=shape) / shape[0] ** 0.5)


def convolution(p, x):
    h = jc.nn.max_pool2d(jc.tanh(jc.nn.conv2d(jc.reshape(x, (-1, 2, 16, 8)), p[0], padding=1)), 2)
    return jc.sum(h * h, axis=(1, 2, 3))


def merged_axes(p, x):
    h = jc.nn.softmax(jc.tanh(jc.reshape(x, (-1, 32)) @ p[0]), axis=-1)
    return jc.sum(jc.reshape(h * h, (x.shape[0], -1)), axis=1)


def embedding(p, x):
    ids = jc.astype(jc.abs(x) * 5, jc.int64)
    return jc.sum(jc.tanh(jc.take(p[0], ids, axis=0)), axis=(1, 2))


def two_kinds(p, x):
    h = jc.tanh(jc.concat([x, x * x], axis=1) * p[0])
    return jc.concat([jc.sum(h, axis=1), jc.stack(jc.unstack(jc.sum(h * h, axis=1)))])


def recurrent(p, x):
    steps = jc.moveaxis(jc.reshape(x, (-1, 2, 128)), 1, 0)
    last = jc.scan(lambda h, u: (jc.tanh(h * p[0] + u), None), steps[0], steps)[0]
    return jc.sum(last * last, axis=1)


@pytest.mark.parametrize("options", [{}, {"chunk_size": 50}])
@pytest.mark.parametrize(
    ("f", "shape"),
    [
        (convolution, (4, 2, 3, 3)),
        (merged_axes, (32, 32)),
        (embedding, (40, 8)),
        (two_kinds, (512,)),
        (recurrent, (128,)),
    ],
)
def test_per_sample_gradients_hold_a_few_passes(f, shape, options):
    p, x = [normal(*shape)], normal(200, 256)
    # One tensor of the size of x for each row would be 200 times this.
    assert peak_bytes(lambda: jc.jacobian(f, **options)(p, x)[0]) < 40 * x.size * 8


def test_auto_takes_the_mode_whose_structure_is_cheaper_and_says_so():
    x = normal(600, 20)

    def losses(w):
        return jc.sum(jc.tanh(jc.tanh(x @ w) @ normal(20, 200)), axis=1)

    w = normal(20, 20)
    jacobian = jc.jacobian(losses)(w)
    text = jc.explain(jacobian)
    assert "reverse mode and no sparsity pattern, since its structure" in text
    assert "600 passes, all at a time" in text
    assert ": it is a result" in text
    assert_close(jacobian, np.asarray(jc.jacobian(losses, mode="forward")(w)))
    assert "mode" not in jc.explain(jc.sin(x))


def test_explain_says_why_a_value_is_stored():
    x = normal(40, 40)
    text = jc.explain(jc.sin(x) @ x + jc.tanh(x[0]))
    assert "stores float64(40, 40) sin: a matrix product reads it" in text
    assert "stores float64(40,) tanh: its readers would compute it again and again" in text


def test_products_run_in_tiles_with_the_work_round_them():
    x, w, many = normal(20000, 40), normal(40, 50), normal(200, 40, 50)
    jc.eval(x := x * 99)

    def by_rows():
        return jc.sum(jc.tanh(jc.sin(x) @ w) @ w.T, axis=1)

    def by_batch():
        return jc.sum(jc.tanh(jc.reshape(jc.sin(x), (200, 100, 40)) @ many), axis=1)

    a, b, c = map(np.asarray, (x, w, many))
    for f, expected in [
        (by_rows, (np.tanh(np.sin(a) @ b) @ b.T).sum(axis=1)),
        (by_batch, np.tanh(np.sin(a).reshape(200, 100, 40) @ c).sum(axis=1)),
    ]:
        assert peak_bytes(f) < a.nbytes
        assert_close(f(), expected)


def test_a_cheap_operand_of_two_products_is_not_kept_between_them():
    x, centres, factors = normal(1000, 20), normal(40, 1, 20), normal(40, 20, 20)
    offsets = np.asarray(x) - np.asarray(centres)
    z = offsets @ np.asarray(factors)

    def loss(w):
        return jc.sum(jc.sum(((x - centres) @ w) ** 2, axis=(0, 2)) ** 2)

    slope = jc.jit(jc.grad(loss))
    assert peak_bytes(lambda: slope(factors)) < 1.5 * z.nbytes
    assert_close(
        slope(factors), offsets.transpose(0, 2, 1) @ (4 * z * (z * z).sum(axis=(0, 2), keepdims=True))
    )


def test_a_loop_of_elementwise_rows_is_one_kernel():
    x = normal(300)
    jc.reset_stats()
    jacobian = np.asarray(jc.jacobian(jc.sin, vectorize=False)(x))
    assert jc.stats()["kernel_launches"] <= 2
    assert_close(jacobian, np.diag(np.cos(np.asarray(x))))


def test_explain_gives_the_chunks_and_the_pattern():
    wide = normal(30, 4000)
    jc.config.memory_limit = 200_000
    dense = jc.vmap(jc.jacobian(lambda u: jc.tanh(jc.tanh(u @ wide) @ wide.T) @ wide @ wide.T))(normal(2, 30))
    assert "forward mode and no sparsity pattern, for 30 rows and 30 columns" in jc.explain(dense)
    assert "the memory limit is 200 KB" in jc.explain(dense)
    jc.config.memory_limit = 1 << 28
    banded = jc.jacobian(lambda u: u[1:] * u[:-1] ** 2)(normal(500))
    assert "by its sparsity pattern, of 998 entries" in jc.explain(banded)


reverse_only = jc.custom_vjp(lambda x: (jc.sin(x), x), lambda x, dy: (dy * jc.cos(x),))

LARGE = {
    "outer products": lambda w, x: jc.sum(jc.tanh(x[:, 0] @ w), axis=1),
    "sums of them": lambda w, x: jc.sum(jc.tanh(x @ w), axis=(1, 2)),
    "an embedding": lambda w, x: jc.sum(
        jc.sin(jc.take(w, jc.astype(x[:, 0, :3] * 99, jc.int64), axis=0)), axis=(1, 2)
    ),
    "no factors": lambda w, x: jc.sum(jc.tanh(x[:, 0] @ jc.sin(w)), axis=1),
    "no forward mode": lambda w, x: jc.sum(jc.tanh(x[:, 0] @ reverse_only(w)), axis=1),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_gramian_does_not_hold_its_jacobian(name):
    rows, w = 96, normal(401, 250)
    x = normal(rows, 20, 401)
    results = []

    def f(p):
        return LARGE[name](p[0], x)

    assert peak_bytes(lambda: results.append(gramian(f, [w])) or results[0]) < rows * w.size * 8 / 2.5
    assert_close(results[0], gramian_of([np.asarray(jc.jacobian(f)([w])[0])], rows))
