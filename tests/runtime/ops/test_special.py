"""Special functions and activations against mpmath: values, derivatives, limits and poles."""

import math

import mpmath as mp
import numpy as np
import pytest

import jacana as jc

INF, NAN = math.inf, math.nan
RTOL = {"float32": 1e-5, "float64": 1e-12}
sp = jc.special


@pytest.fixture(autouse=True)
def _precision():
    with mp.workdps(50):
        yield


def slope(f, order=1):
    for _ in range(order):
        f = jc.grad(lambda x, f=f: jc.sum(f(x)))
    return f


def tensor(values, dtype="float64"):
    return jc.astype(jc.asarray(np.asarray(values, np.float64)), getattr(jc, dtype))


def read(t):
    return np.asarray(jc.astype(t, jc.float64))


def check(got, exact, arguments, dtype):
    expected = [float(exact(*map(mp.mpf, point))) for point in zip(*map(read, arguments), strict=True)]
    with np.errstate(over="ignore"):
        expected = np.array(expected).astype(dtype)
    assert got.dtype == getattr(jc, dtype)
    np.testing.assert_allclose(read(got), expected, rtol=RTOL[dtype], atol=np.finfo(dtype).tiny)


def gammaln(x):
    return mp.re(mp.loggamma(x))


def expit(x):
    return 1 / (1 + mp.exp(-x))


def ndtri(p):
    return mp.sqrt(2) * mp.erfinv(2 * p - 1)


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def bessel(order, scaled):
    return lambda x: mp.re(mp.besseli(order, x)) * (mp.exp(-abs(x)) if scaled else 1)


def gammainc(a, x):
    return mp.gammainc(a, 0, x, regularized=True)


def gammaincc(a, x):
    return mp.gammainc(a, x, mp.inf, regularized=True)


def betainc(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True)


def betaln(a, b):
    return gammaln(a) + gammaln(b) - gammaln(a + b)


# Our function, the exact one, and points in its body and its tails, away from the roots of its derivatives.
UNARY = {
    "gamma": (sp.gamma, mp.gamma, [-20.25, -2.125, 1e-6, 0.5, 3, 7.99, 8, 30]),
    "gammaln": (sp.gammaln, gammaln, [-40.25, -2.125, 1e-6, 1.0001, 1.9999, 7.99, 8, 1e10]),
    "digamma": (sp.digamma, mp.digamma, [-40.25, -2.125, 1e-6, 1.4616, 7.99, 8, 1e10]),
    "polygamma": (lambda x: sp.polygamma(3, x), lambda x: mp.psi(3, x), [-5.25, 0.01, 3, 20, 1e6]),
    "zeta": (lambda q: sp.zeta(2.5, q), lambda q: mp.zeta(2.5, q), [0.01, 3, 20, 1e6]),
    "betaln": (lambda b: sp.betaln(3.5, b), lambda b: betaln(3.5, b), [-1.25, 0.01, 3, 20]),
    "gammainc": (lambda x: sp.gammainc(2.5, x), lambda x: gammainc(2.5, x), [1e-5, 1, 4, 20]),
    "gammaincc": (lambda x: sp.gammaincc(0.25, x), lambda x: gammaincc(0.25, x), [1e-5, 1, 4, 60]),
    "betainc": (lambda x: sp.betainc(2.5, 4.0, x), lambda x: betainc(2.5, 4, x), [1e-5, 0.2, 0.5, 0.999]),
    "erf": (sp.erf, mp.erf, [-6, -0.99, 1e-20, 1, 3]),
    "erfc": (sp.erfc, mp.erfc, [-6, -0.99, 1e-20, 3, 9]),
    "erfcx": (sp.erfcx, lambda x: mp.erfc(x) * mp.exp(x * x), [-8, -0.5, 0, 0.9, 1.5, 2.1, 30, 1e6]),
    "erfinv": (sp.erfinv, mp.erfinv, [-0.999999, -0.5, 1e-10, 0.998]),
    "ndtr": (sp.ndtr, mp.ncdf, [-12, -2, 0, 0.5, 7]),
    "log_ndtr": (sp.log_ndtr, log_ndtr, [-1e6, -40, -3, -0.5, 0, 2, 12]),
    "ndtri": (sp.ndtri, ndtri, [1e-9, 1e-4, 0.3, 0.5001, 0.99999]),
    "expit": (sp.expit, expit, [-60, -2, 1e-5, 0.5, 40]),
    "logit": (sp.logit, lambda p: mp.log(p / (1 - p)), [1e-9, 0.3, 0.5001, 0.99999]),
    "xlogy": (lambda x: sp.xlogy(x, x), lambda x: x * mp.log(x), [1e-9, 0.9, 50]),
    "xlog1py": (lambda x: sp.xlog1py(x, x), lambda x: x * mp.log1p(x), [-0.9, 1e-9, 50]),
    "i0": (sp.i0, bessel(0, False), [-91, -3, 0, 1e-5, 9.99, 10, 40]),
    "i1": (sp.i1, bessel(1, False), [-91, -3, 0, 1e-5, 9.99, 10, 40]),
    "i0e": (sp.i0e, bessel(0, True), [-1e6, -3, 1e-5, 9.99, 10, 16, 27, 40]),
    "i1e": (sp.i1e, bessel(1, True), [-1e6, -6, 1e-5, 0.5, 9.99, 10, 16, 27, 40]),
    "gelu": (jc.nn.gelu, lambda x: x * mp.ncdf(x), [-12, -3, 0, 0.5, 7]),
    "silu": (jc.nn.silu, lambda x: x * expit(x), [-60, -5, 0, 0.5, 40]),
    "softplus": (jc.nn.softplus, lambda x: mp.log1p(mp.exp(x)), [-60, -2, 0, 0.5, 40]),
    "logaddexp": (lambda x: jc.logaddexp(x, 2.0), lambda x: mp.log(mp.exp(x) + mp.exp(2)), [-60, 0, 2, 40]),
}


@pytest.mark.parametrize("name", UNARY)
def test_values_and_three_derivatives(name):
    ours, exact, points = UNARY[name]
    for dtype in RTOL:
        x = tensor(points, dtype)
        for order in range(4):
            check(slope(ours, order)(x), lambda v, n=order: mp.chop(mp.diff(exact, v, n), 1e-45), (x,), dtype)


@pytest.mark.parametrize("dtype, rtol", [("float16", 2**-10), ("bfloat16", 2**-7)])
@pytest.mark.parametrize("name", UNARY)
def test_half_precision_in_both_modes(name, dtype, rtol):
    ours, exact, _ = UNARY[name]
    x = tensor([0.125, 0.875], dtype)
    y, forward = jc.jvp(ours, (x,), (jc.ones_like(x),))
    assert y.dtype == forward.dtype == x.dtype
    np.testing.assert_allclose(read(y), [float(exact(mp.mpf(v))) for v in read(x)], rtol=rtol)
    if name in ("xlogy", "xlog1py", "polygamma"):
        return  # Two partials that round apart, and a slope beyond float16.
    expected = [float(mp.diff(exact, mp.mpf(v))) for v in read(x)]
    for got in (forward, slope(ours)(x)):
        np.testing.assert_allclose(read(got), expected, rtol=4 * rtol)


def magnitudes(rng, low, high, count=24):
    return np.exp(rng.uniform(math.log(low), math.log(high), count))


@pytest.mark.parametrize("dtype", RTOL)
class TestSeveralArguments:
    def test_incomplete_gamma_in_every_region(self, dtype):
        rng = np.random.default_rng(1)
        large = magnitudes(rng, 20, 2000)
        a = np.concatenate([magnitudes(rng, 1e-9, 1), rng.uniform(0, 20, 24), large])
        x = np.concatenate(
            [magnitudes(rng, 1e-6, 30), rng.uniform(0, 40, 24), large * rng.uniform(0.6, 1.5, 24)]
        )
        arguments = tensor(a, dtype), tensor(x, dtype)
        check(sp.gammainc(*arguments), gammainc, arguments, dtype)
        check(sp.gammaincc(*arguments), gammaincc, arguments, dtype)

    def test_incomplete_beta(self, dtype):
        rng = np.random.default_rng(2)
        shapes = magnitudes(rng, 1e-6, 300, (2, 60))
        arguments = [tensor(v, dtype) for v in (*shapes, rng.uniform(0, 1, 60))]
        check(sp.betainc(*arguments), betainc, arguments, dtype)

    @pytest.mark.parametrize("shape", [1e4, 9e7, 2e8, 1e14])
    def test_incomplete_beta_of_large_equal_shapes(self, shape, dtype):
        # With t = 2 x - 1, it is 1/2 + t 2F1(1/2, 1 - a; 3/2; t^2) / beta(1/2, a).
        def exact(a, x):
            t = 2 * x - 1
            return 0.5 + t * mp.hyp2f1(0.5, 1 - a, 1.5, t * t) / mp.beta(0.5, a)

        x = tensor(0.5 + np.array([-6, -1, -0.05, 0, 0.5, 3]) / math.sqrt(8 * shape), dtype)
        a = jc.full_like(x, shape)
        check(sp.betainc(a, a, x), exact, (a, x), dtype)

    def test_betaln_and_its_slope_when_one_argument_dwarfs_the_other(self, dtype):
        rng = np.random.default_rng(3)
        a, b = tensor(magnitudes(rng, 2, 1e15), dtype), tensor(magnitudes(rng, 2, 1e15), dtype)
        check(sp.betaln(a, b), betaln, (a, b), dtype)
        check(
            slope(lambda a: sp.betaln(a, b))(a), lambda a, b: mp.psi(0, a) - mp.psi(0, a + b), (a, b), dtype
        )

    def test_polygamma_of_many_orders_does_not_underflow_early(self, dtype):
        rng = np.random.default_rng(4)
        n, x = jc.arange(24), tensor(magnitudes(rng, 2, 300), dtype)
        check(sp.polygamma(n, x), lambda n, x: mp.psi(int(n), x), (n, x), dtype)

    def test_riemann_zeta_on_both_sides_of_its_pole(self, dtype):
        x = tensor([-50.5, -7, -2, -0.3, -1e-8, 0, 0.5, 0.999, 1.001, 2, 15.5, 1e10], dtype)
        check(sp.zeta(x), mp.zeta, (x,), dtype)


# The value and the first three derivatives.
LIMITS = [
    ("gamma", INF, [INF, INF, INF, INF]),
    ("gammaln", INF, [INF, INF, 0, 0]),
    ("gammaln", 0, [INF, -INF, INF, -INF]),
    ("digamma", INF, [INF, 0, 0, 0]),
    ("polygamma", INF, [0, 0, 0, 0]),
    ("zeta", INF, [0, 0, 0, 0]),
    ("betaln", INF, [-INF, 0, 0, 0]),
    ("gammainc", INF, [1, 0, 0, 0]),
    ("gammainc", 0, [0, 0, 0, INF]),
    ("gammaincc", INF, [0, 0, 0, 0]),
    ("gammaincc", 0, [1, -INF, INF, -INF]),
    ("betainc", 0, [0, 0, 0, INF]),
    ("betainc", 1, [1, 0, 0, 0]),
    ("erf", -INF, [-1, 0, 0, 0]),
    ("erfc", INF, [0, 0, 0, 0]),
    ("erfcx", INF, [0, 0, 0, 0]),
    ("erfcx", -INF, [INF, -INF, INF, -INF]),
    ("erfinv", -1, [-INF, INF, -INF, INF]),
    ("ndtr", INF, [1, 0, 0, 0]),
    ("log_ndtr", INF, [0, 0, 0, 0]),
    ("log_ndtr", -INF, [-INF, INF, -1, 0]),
    ("ndtri", 0, [-INF, INF, -INF, INF]),
    ("ndtri", 1, [INF, INF, INF, INF]),
    ("expit", INF, [1, 0, 0, 0]),
    ("expit", -INF, [0, 0, 0, 0]),
    ("logit", 0, [-INF, INF, -INF, INF]),
    ("logit", 1, [INF, INF, INF, INF]),
    ("i0", -INF, [INF, -INF, INF, -INF]),
    ("i1", INF, [INF, INF, INF, INF]),
    ("i0e", INF, [0, 0, 0, 0]),
    ("i1e", -INF, [0, 0, 0, 0]),
    ("gelu", INF, [INF, 1, 0, 0]),
    ("gelu", -INF, [0, 0, 0, 0]),
    ("silu", INF, [INF, 1, 0, 0]),
    ("silu", -INF, [0, 0, 0, 0]),
    ("softplus", INF, [INF, 1, 0, 0]),
    ("softplus", -INF, [0, 0, 0, 0]),
    ("logaddexp", INF, [INF, 1, 0, 0]),
    ("logaddexp", -INF, [2, 0, 0, 0]),
]


@pytest.mark.parametrize("name, at, expected", LIMITS)
def test_limits_at_every_order_in_both_modes(name, at, expected):
    for dtype in ["float16", "float32", "float64"]:
        x = tensor([at], dtype)
        forward = UNARY[name][0]
        for order, value in enumerate(expected):
            assert read(forward(x)) == value, (dtype, order)
            assert read(slope(UNARY[name][0], order)(x)) == value, (dtype, order)
            forward = lambda x, f=forward: jc.jvp(f, (x,), (jc.ones_like(x),))[1]  # noqa: E731


EDGES = [
    (sp.gamma, [(0.0, INF), (-0.0, -INF), (-3, NAN), (-INF, NAN), (200, INF), (5, 24), (10, 362880)]),
    (sp.gammaln, [(-0.0, INF), (-3, INF), (-INF, INF), (1, 0), (2, 0)]),
    (sp.digamma, [(0.0, -INF), (-0.0, INF), (-2, NAN), (-INF, NAN)]),
    (lambda x: sp.polygamma(2, x), [(0, -INF), (-2, -INF), (-INF, NAN)]),
    (lambda x: sp.polygamma(-1, x), [(2, NAN)]),
    (sp.zeta, [(1, INF), (INF, 1), (-INF, NAN), (0, -0.5), (-200, 0)]),
    (sp.zeta, [(1, 3, INF), (0.5, 1, NAN), (2, -2, INF), (2.5, -0.5, NAN), (INF, 1, 1), (INF, 2, 0)]),
    (sp.betaln, [(0, 1, INF), (0, 0, INF), (-1, 0.5, INF), (-0.5, 0.5, -INF), (-1, 1, 0), (1, 1, 0)]),
    (sp.gammainc, [(0, 0, NAN), (0, 1, 1), (INF, 1, 0), (INF, INF, NAN), (1, -1, NAN), (-1, 1, NAN)]),
    (sp.betainc, [(0, 1, 0.5, 1), (1, 0, 0.5, 0), (0, 0, 0.5, NAN), (INF, 1, 0.5, 0), (1, 1, 1.5, NAN)]),
    (sp.erfinv, [(1.5, NAN), (0, 0)]),
    (sp.ndtri, [(-0.1, NAN), (1.1, NAN), (0.5, 0)]),
    (sp.logit, [(-0.1, NAN), (1.1, NAN), (INF, NAN), (0.5, 0)]),
    (sp.xlogy, [(0, 0, 0), (0, -1, 0), (0, INF, 0), (0, NAN, NAN), (2, 0, -INF)]),
    (sp.xlog1py, [(0, -1, 0), (0, NAN, NAN), (2, -1, -INF)]),
    (jc.logaddexp, [(-INF, -INF, -INF), (INF, INF, INF), (INF, -INF, INF), (INF, NAN, NAN), (NAN, 1, NAN)]),
    (jc.nn.relu, [(-INF, 0), (-1, 0), (2, 2), (INF, INF)]),
]


@pytest.mark.parametrize("dtype", RTOL)
@pytest.mark.parametrize("f, rows", EDGES)
def test_poles_and_edges(f, rows, dtype):
    *arguments, expected = np.array([*rows, [NAN] * len(rows[0])]).T
    np.testing.assert_array_equal(read(f(*(tensor(v, dtype) for v in arguments))), expected)


def test_removable_singularities_of_slopes():
    zeros, shapes = tensor([0, 0, 0]), tensor([1, 2, 3])
    np.testing.assert_allclose(read(slope(lambda x: sp.gammainc(shapes, x), 2)(zeros)), [-1, 1, 0])
    np.testing.assert_allclose(read(slope(lambda x: sp.betainc(shapes, 2.0, x), 2)(zeros)), [-2, 6, 0])
    np.testing.assert_array_equal(read(slope(lambda y: sp.xlogy(zeros, y))(tensor([0, 1, 2]))), 0)
    np.testing.assert_array_equal(
        read(slope(lambda x: jc.logaddexp(x, x))(tensor([-INF, 0, INF]))), [0, 1, 1]
    )


@pytest.mark.parametrize(
    "f, message",
    [
        (lambda a: sp.gammainc(a, 2.0), "gammainc.*'a'"),
        (lambda a: sp.gammaincc(a, 2.0), "gammaincc.*'a'"),
        (lambda b: sp.betainc(2.0, b, 0.5), "betainc.*'b'"),
        (lambda x: sp.zeta(x, 2.0), "zeta.*'x'"),
        (sp.zeta, "zeta.*'x'"),
    ],
)
def test_a_derivative_that_is_not_offered_raises(f, message):
    x = tensor([3.0])
    with pytest.raises(ValueError, match=message):
        slope(f)(x)
    assert read(slope(lambda x: x * f(jc.stop_gradient(x)))(x)) == read(f(x))


def test_dtypes():
    assert sp.gammaln(jc.arange(3)).dtype == jc.float64
    assert jc.nn.relu(jc.arange(3)).dtype == jc.int64
    with pytest.raises(TypeError, match="erf"):
        sp.erf(jc.asarray(1j))
    with pytest.raises(TypeError, match="order must be an integer"):
        sp.polygamma(1.5, tensor([1]))


def exact_polygamma(n, x):
    """By reflection, since mpmath walks the whole way from a negative argument."""
    if x > 0:
        return mp.psi(n, x)
    c = mp.cot(mp.pi * x)
    return (-1) ** n * mp.psi(n, 1 - x) - mp.pi ** (n + 1) * [c, -1 - c * c, 2 * c * (1 + c * c)][n]


@pytest.mark.parametrize("dtype", RTOL)
def test_betaln_and_three_derivatives_far_from_zero_on_either_side(dtype):
    points = [-1e6 - 0.375, -1000.3, -7.9, -0.35, 1e-9, 0.4, 2, 1000.15, 1e14]
    a, b = (tensor(grid.ravel(), dtype) for grid in np.meshgrid(points, points))
    check(sp.betaln(a, b), betaln, (a, b), dtype)
    for n in range(3):
        got = slope(lambda a: sp.betaln(a, b), n + 1)(a)
        check(got, lambda a, b, n=n: exact_polygamma(n, a) - exact_polygamma(n, a + b), (a, b), dtype)
    mixed = slope(lambda b: slope(lambda a: sp.betaln(a, b))(a))(b)
    check(mixed, lambda a, b: -exact_polygamma(1, a + b), (a, b), dtype)


def test_betainc_at_the_ends_of_the_range_of_its_shapes():
    shapes = [5e-324, 3e-322, 1e-310, 0.7, 50]
    a, b, x = (tensor(grid.ravel()) for grid in np.meshgrid(shapes, shapes, [1e-100, 0.9]))
    check(sp.betainc(a, b, x), betainc, (a, b, x), "float64")
    density = slope(lambda x: sp.betainc(a, b, x))(x)
    check(density, lambda a, b, x: x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b), (a, b, x), "float64")
    assert sp.betainc(1e308, 1.5e308, tensor([0.3, 0.5])).tolist() == [0, 1]
