"""What `where` or a branch discards leaves no NaN in a derivative, whichever operations made it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jacana as jc

la = jc.linalg
MODES = pytest.mark.parametrize("mode", ["forward", "reverse"])


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(3, 2, 2), (50, 3, 1), (70, 40, 37), (5000, 20, 20), (300, 400, 4)]
)
@pytest.mark.parametrize("gap", [np.nan, np.inf])
def test_missing_rows_of_a_matrix_product(rows, depth, columns, dtype, gap):
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-3, 4, shape).astype(dtype) for shape in [(rows, depth), (depth, columns)])
    kept = np.arange(rows) % 3 != 1
    x[~kept, rng.integers(depth, size=(~kept).sum())] = gap

    def loss(w):
        return jc.sum(jc.where(kept[:, None], jc.real(jc.asarray(x) @ w), 0.0))

    true = np.tile(x[kept].sum(axis=0)[:, None], columns)
    for gradient in (jc.grad(loss), jc.jit(jc.grad(loss))):
        assert_allclose(np.asarray(gradient(jc.asarray(w))), true)


@pytest.mark.parametrize("seed", range(4))
def test_only_terms_with_a_zero_factor_are_dropped(seed):
    rng = np.random.default_rng(seed)
    shape = (2, *rng.choice([2, 5, 33, 70], 3))
    a, dy = (rng.integers(-1, 3, (2, shape[1], n)).astype(float) for n in shape[2:])
    for x in (a, dy):
        x.flat[rng.integers(x.size, size=4)] = [np.nan, np.inf, -np.inf, np.inf]
    with np.errstate(invalid="ignore"):
        terms = a[..., None] * dy[:, :, None]
        true = np.where((a[..., None] == 0) | (dy[:, :, None] == 0), 0, terms).sum(axis=1)
    got = jc.vjp(lambda w: jc.asarray(a) @ w, jc.zeros(true.shape))[1](jc.asarray(dy))[0]
    np.testing.assert_array_equal(np.asarray(got), true)


ON_MATRICES = {
    "solve": lambda a: la.solve(a, jc.ones(2)),
    "inv": la.inv,
    "det": la.det,
    "slogdet": lambda a: la.slogdet(a)[1],
    "cholesky": la.cholesky,
    "qr": lambda a: la.qr(a)[1],
    "eigh": lambda a: la.eigh(a)[1] ** 2,
    "eigvalsh": lambda a: la.eigvalsh(a) ** 3,
    "svd": lambda a: la.svd(a)[0] ** 2,
    "pinv": la.pinv,
    "matrix_power": lambda a: la.matrix_power(a, 3),
    "softmax": lambda a: jc.nn.softmax(a)[0, 0],
    "vector_norm": la.vector_norm,
    "fft": lambda a: jc.abs(jc.fft.fft(a)),
}


@pytest.mark.parametrize("bad", [np.nan, 0.0])
@pytest.mark.parametrize("way", ["where", "vmap of cond"])
@pytest.mark.parametrize("name", ON_MATRICES)
def test_a_discarded_matrix(name, way, bad):
    good = jc.asarray([[2.0, 0.5], [0.5, 1.0]])
    matrices, kept = jc.stack([good, jc.full((2, 2), bad)]), jc.asarray([True, False])

    def f(a, t):
        return jc.sum(ON_MATRICES[name](a + t * jc.eye(2) * a))

    def member(a, keep, t):
        return jc.where(keep, f(a, t), 0.0) if way == "where" else jc.cond(keep, lambda: f(a, t), lambda: 0.0)

    def total(t):
        return jc.sum(jc.vmap(member, in_axes=(0, 0, None))(matrices, kept, t))

    low, middle, high = (f(good, 0.5 + step).item() for step in (-1e-4, 0, 1e-4))
    assert jc.grad(total)(0.5).item() == pytest.approx((high - low) / 2e-4, abs=1e-6)
    assert jc.grad(jc.grad(total))(0.5).item() == pytest.approx((high - 2 * middle + low) / 1e-8, abs=1e-4)


def backward(root, dy):
    return (dy / (2 * root),)


def with_root(x):
    return jc.sqrt(x), jc.sqrt(x)


ROOTS = {
    "forward": jc.custom_jvp(jc.sqrt, lambda p, d: (jc.sqrt(p[0]), (jc.eye(2) / (2 * jc.sqrt(p[0]))) @ d[0])),
    "quotient": jc.custom_vjp(with_root, backward),
    "product": jc.custom_vjp(with_root, lambda root, dy: (0.5 / root * dy,)),
    "solve": jc.custom_vjp(with_root, lambda root, dy: (la.solve(2 * root * jc.eye(2), dy),)),
    "on the host": jc.custom_vjp(with_root, backward, batchable=False),
}


@pytest.mark.parametrize("way", ["where", "cond"])
@pytest.mark.parametrize("rule", ROOTS)
def test_a_custom_rule_that_is_not_taken(rule, way):
    def member(x):
        if way == "where":
            return jc.where(x[0] > 0, ROOTS[rule](x), 3 * x)
        return jc.cond(x[0] > 0, lambda: ROOTS[rule](x), lambda: 3 * x)

    rows = jc.asarray([[4.0, 1.0], [-1.0, -2.0], [0.0, 0.0]])
    got = jc.grad(lambda x: jc.sum(jc.vmap(member)(x)))(rows)
    assert got.tolist() == [[0.25, 0.5], [3, 3], [3, 3]]


@MODES
def test_a_filter_that_skips_a_reading(mode):
    def estimate(gain):
        def step(mean, reading):
            return jc.where(jc.isnan(reading[0]), mean, mean + (gain * jc.eye(2)) @ (reading - mean)), None

        return jc.scan(step, jc.zeros(2), jc.asarray([[1.0, 2.0], [np.nan, np.nan], [3.0, 5.0]]))[0]

    # The estimate is g (1 - g) times the first reading, plus g times the last.
    assert_allclose(jc.jacobian(estimate, mode=mode)(0.25).tolist(), [3.5, 6])


@pytest.mark.parametrize("size", [5, 60])
def test_an_infinite_slope_stays_in_its_column(size):
    matrix = np.eye(size) - 2 * np.eye(size, k=1)
    u = np.arange(size) ** 2.0
    true = (matrix[:, 1:] / (2 * np.arange(1, size))) / np.cosh(matrix @ np.sqrt(u) / 100)[:, None] ** 2 / 100

    def f(u):
        return jc.tanh(jc.asarray(matrix) @ jc.sqrt(u) / 100)

    for got in (jc.sparse_jacobian(f)(jc.asarray(u)).todense(), jc.jacobian(f)(jc.asarray(u))):
        assert_allclose(np.asarray(got)[:, 1:], true)
        assert got[:, 0].tolist() == [np.inf] + [0] * (size - 1)
