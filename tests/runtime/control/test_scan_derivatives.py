"""What the derivatives of a scan save, and that they equal those of the loop written out."""

import numpy as np
import pytest

import jacana as jc


def normal(*shape, seed=0, dtype=np.float64):
    return jc.asarray((np.random.default_rng(seed).normal(size=shape) / 3).astype(dtype))


def written_out(step, carry, xs, reverse=False):
    ys = [None] * len(xs)
    for i in reversed(range(len(xs))) if reverse else range(len(xs)):
        carry, ys[i] = step(carry, xs[i])
    return carry, jc.stack(ys)


def extra_bytes(f, *arguments):
    """The peak of a compiled call, beyond what was in use before it."""
    jc.eval(*arguments)
    jc.reset_stats()
    before = jc.stats()["peak_bytes"]
    jc.eval(jc.jit(f)(*arguments))
    return jc.stats()["peak_bytes"] - before


# Each takes a loop, and gives a function of a 40 x 40 matrix and a sequence of 23 vectors.


def recurrent(loop):
    def f(w, xs):
        def step(h, x):
            return jc.tanh(x @ w + w @ h), jc.sum(h @ w)

        last, ys = loop(step, xs[0], xs)
        return jc.sum(last * last) + jc.sum(jc.sin(ys))

    return f


def filtered(loop):
    def f(w, xs):
        def step(s, x):
            s = jc.linalg.solve(2 * jc.eye(3) + s[:, None] * s, jc.exp(s * w[0, :3]) + x[:3] * w[0, :3])
            return s, jc.linalg.vector_norm(s)

        last, ys = loop(step, w[1, :3], xs)
        return jc.sum(last) + jc.sum(ys * xs[:, 4])

    return f


def updated(loop):
    def f(w, xs):
        def step(carry, x):
            state, fixed, i = carry
            change = jc.sin(state[i % 40] * fixed[(3 * i) % 40, 2] + x[0])
            state[(7 * i) % 40] = change
            state = jc.scatter_add(state, ((i + 1) % 40)[None], change[None] * state[2])
            return (state, fixed, i + 1), change

        (state, fixed, _), ys = loop(step, (w[0] * 1, w, jc.asarray(0)), xs)
        return jc.sum(state * fixed[1]) + jc.sum(ys * ys)

    return f


def nested(loop):
    def f(w, xs):
        def step(s, x):
            s, ys = loop(lambda c, row: (jc.sin(c * row[:2] + s), c[0]), s + x[:2], w[:3])
            return jc.cond(s[0] > 0, jc.cos, lambda s: s * w[1, :2], s), ys[2]

        last, ys = loop(step, w[0, :2], xs)
        return jc.sum(last) + jc.sum(ys)

    return f


def normalised(loop):
    def f(w, xs):
        def step(s, x):
            s = jc.special.logsumexp(s[:, None] + w, axis=0) + x
            return s / jc.stop_gradient(jc.max(s)), jc.nn.softmax(s)[0]

        last, ys = loop(step, w[0], xs)
        return jc.sum(last) + jc.sum(ys * ys)

    return f


@pytest.mark.parametrize("limit", [None, 200], ids=["history", "checkpoints"])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("program", [recurrent, filtered, updated, nested, normalised])
def test_derivatives_equal_those_of_the_loop_written_out(program, reverse, limit, monkeypatch):
    point = normal(40, 40) / 2, normal(23, 40, seed=1)
    direction = normal(40, 40, seed=2), normal(23, 40, seed=3)

    def derivatives(loop):
        f = program(lambda step, carry, xs: loop(step, carry, xs, reverse=reverse))
        gradient = jc.grad(f, argnums=(0, 1))

        def slope(*x):
            return sum(jc.sum(g * d) for g, d in zip(gradient(*x), direction, strict=True))

        first, second = jc.jvp(gradient, point, direction)
        return [jc.jvp(f, point, direction)[1], *first, *second, *jc.grad(slope, argnums=(0, 1))(*point)]

    wanted = [np.asarray(x) for x in derivatives(written_out)]
    if limit:
        monkeypatch.setattr(jc.config, "memory_limit", limit)
    for found, expected in zip(jc.jit(lambda: derivatives(jc.scan))(), wanted, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-11)


def swing(n):
    def step(s, _):
        return s + 1e-4 * jc.sin(jc.roll(s, 1)), None

    return lambda s: jc.sum(jc.scan(step, s, length=n)[0] ** 2)


def test_forward_mode_keeps_no_history():
    assert extra_bytes(jc.jacobian(swing(100_000), mode="forward"), normal(4)) < 100_000


def test_checkpoints_take_the_root_of_the_history(monkeypatch):
    monkeypatch.setattr(jc.config, "memory_limit", 1 << 20)
    x = normal(100)
    assert extra_bytes(jc.grad(swing(10_007)), x) < 4 * 100 * 8 * x.size


@pytest.mark.parametrize("dtype", [jc.float32, jc.float64])
@pytest.mark.parametrize("step", [lambda s: jc.sin(s) * s, lambda s: 0.9 * s + jc.sin(s + 2) / 3])
def test_the_value_shares_its_loop_with_the_history_and_the_tangent(step, dtype):
    def end(s):
        return jc.sum(jc.scan(lambda s, _: (step(s), None), s, length=50)[0] ** 2)

    def loops(y):
        return jc.explain(y, "trim_loops").count("loop of 50")

    x = jc.astype(normal(3), dtype)
    assert loops(jc.grad(end)(x)) == 2
    assert loops(sum(jc.jvp(end, (x,), (x,)))) == 1


def test_a_large_carry_that_is_only_looked_up_is_not_saved():
    def total(state):
        def step(carry, i):
            state, fixed = carry
            change = jc.log(2 + jc.sin(state[i] * fixed[i + 1]))
            return (jc.scatter_add(state, (i + 2)[None], change[None]), fixed), change

        return jc.sum(jc.scan(step, (state, state), jc.arange(500))[1])

    x = normal(20_000)
    assert extra_bytes(jc.grad(total), x) < 8 * 8 * x.size


def test_many_lookups_share_one_cotangent():
    def total(table):
        return sum(jc.sum(jc.take(table, jc.asarray([i, 0]), axis=0) ** 2) for i in range(100))

    table = normal(100, 500)
    assert extra_bytes(jc.grad(total), table) < 8 * 8 * table.size
    wanted = 2 * np.asarray(table)
    wanted[0] *= 101
    np.testing.assert_allclose(jc.grad(total)(table), wanted, rtol=1e-13)


@pytest.mark.parametrize("limit", [None, 200], ids=["history", "checkpoints"])
@pytest.mark.parametrize("dtype", [jc.float16, jc.bfloat16])
def test_lookups_in_half_precision_add_up_without_stalling(dtype, limit, monkeypatch):
    def total(table):
        terms = jc.scan(lambda s, i: (s * s, table[i % 2] * s), jc.ones((), dtype=dtype), jc.arange(8192))[1]
        return jc.sum(jc.astype(terms, jc.float32))

    if limit:
        monkeypatch.setattr(jc.config, "memory_limit", limit)
    gradient = jc.grad(total)(jc.ones(50, dtype=dtype))
    assert gradient.dtype == dtype
    assert gradient.tolist() == [4096, 4096] + 48 * [0]


@pytest.mark.parametrize(
    "f", [jc.sqrt, jc.linalg.vector_norm, lambda x: jc.sqrt(jc.sum(x * x)) ** 3, lambda x: jc.sqrt(x) ** 2]
)
def test_a_second_derivative_at_a_pole_is_never_another_number(f):
    def through(loop):
        def total(x):
            return jc.sum(loop(lambda s, _: (s + f(s) * jc.sin(s + 1), s[0]), x, jc.zeros(2))[0])

        return np.asarray(jc.hessian(total)(jc.zeros(2)))

    found, wanted = through(jc.scan), through(written_out)
    np.testing.assert_allclose(found[np.isfinite(found)], wanted[np.isfinite(found)])


def test_a_saved_value_keeps_its_derivative_by_a_watched_scalar():
    c, x = jc.asarray(0.5), jc.asarray([1.0, 2.0])

    def end(s):
        return jc.sum(jc.scan(lambda s, i: (s * s * jc.exp(jc.sin(c * i)), None), s, jc.arange(1, 2))[0])

    with jc.Tape() as tape:
        tape.watch(c)
        slope = jc.sum(jc.grad(end)(x))
    assert tape.gradient(slope, c).item() == pytest.approx(6 * np.exp(np.sin(0.5)) * np.cos(0.5))


def root_of_squares(x):
    return jc.sqrt(jc.sum(x * x))


def root_then_square(x):
    def step(carry, _):
        return (root_of_squares(x + 0 * carry[1]), carry[0] ** 2), None

    return jc.scan(step, (x[0], x[1]), length=2)[0][1]


def root_in_a_while(x):
    def step(state):
        return state[0] + 1, root_of_squares(state[0] * x)

    return jc.while_loop(lambda state: state[0] < 2, step, (0.0, x[0]))[1]


def square_in_a_scan(r):
    return jc.scan(lambda c, _: (c * c, None), r, length=1)[0]


SQUARED_NORMS = {
    "from step to step": root_then_square,
    "out of a scan": lambda x: jc.scan(lambda _, v: (root_of_squares(v), None), x[0], x[None])[0] ** 2,
    "stacked by a scan": lambda x: jc.scan(lambda c, v: (c, root_of_squares(v)), (), x[None])[1][0] ** 2,
    "into a scan": lambda x: square_in_a_scan(root_of_squares(x)),
    "out of a while_loop": lambda x: root_in_a_while(x) ** 2,
    "out of a cond": lambda x: jc.cond(x[0] < 1, root_of_squares, jc.sum, x) ** 2,
    "into a cond": lambda x: jc.cond(x[0] < 1, jc.square, jc.sin, root_of_squares(x)),
    "out of a checkpoint": lambda x: jc.checkpoint(root_of_squares)(x) ** 2,
    "into a checkpoint": lambda x: jc.checkpoint(jc.square)(root_of_squares(x)),
}


@pytest.mark.parametrize("inner", ["forward", "reverse"])
@pytest.mark.parametrize("outer", ["forward", "reverse"])
@pytest.mark.parametrize("way", SQUARED_NORMS)
def test_a_kink_hides_no_curvature_across_a_body(way, outer, inner):
    slope = jc.jacobian(SQUARED_NORMS[way], mode=inner)
    curvature = jc.jacobian(slope, mode=outer)
    np.testing.assert_array_equal(slope(jc.zeros(2)), 0)
    np.testing.assert_allclose(curvature(jc.asarray([0.3, 0.4])), 2 * np.eye(2), atol=1e-12)
    diagonal = np.diag(np.asarray(curvature(jc.zeros(2))))
    assert ((diagonal == 2) | ~np.isfinite(diagonal)).all(), diagonal
