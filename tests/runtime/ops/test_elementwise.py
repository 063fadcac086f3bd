"""The Array API's elementwise functions against array-api-strict, and their derivatives against mpmath."""

import itertools
import math

import array_api_strict as strict
import mpmath as mp
import numpy as np
import pytest

import jacana as jc

INF, NAN = math.inf, math.nan
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["bool", *INTEGERS, "float32", "float64", "complex64", "complex128"]
LANDMARKS = [NAN, *(sign * size for size in (0.0, 0.5, 1.0, 2.0, 2.5, 3.0, INF) for sign in (1, -1))]


def names(text):
    return text.split()


EXACT_UNARY = names("""
    bitwise_invert ceil conj floor imag isfinite isinf isnan logical_not negative positive real round
    signbit trunc
""")
ROUNDED_UNARY = names("""
    abs acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 reciprocal sign sin sinh
    sqrt square tan tanh
""")
EXACT_BINARY = names("""
    add bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign equal
    floor_divide greater greater_equal less less_equal logical_and logical_or logical_xor maximum minimum
    nextafter not_equal remainder subtract
""")
ROUNDED_BINARY = ["atan2", "divide", "hypot", "logaddexp", "multiply", "pow"]
UNARY, BINARY = EXACT_UNARY + ROUNDED_UNARY, EXACT_BINARY + ROUNDED_BINARY


def expected_from_standard(name, arguments):
    """None for dtypes that the standard does not ask the function to take."""
    try:
        with np.errstate(all="ignore"):
            return np.from_dlpack(getattr(strict, name)(*map(strict.asarray, arguments)))
    except TypeError:
        return None


def ours(name, arguments):
    return np.asarray(getattr(jc, name)(*map(jc.asarray, arguments)))


def random_values(rng, dtype, size=67):
    if dtype == "bool":
        return rng.random(size) < 0.5
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        anywhere = rng.integers(info.min, info.max, size, dtype, endpoint=True)
        return np.where(rng.random(size) < 0.5, anywhere, rng.integers(-9, 9, size).astype(dtype))
    real, imag = rng.normal(size=(2, size)) * rng.choice([0.1, 1, 4], size)
    return (real + 1j * imag if "complex" in dtype else real).astype(dtype)


def assert_close(got, expected, name):
    assert got.dtype == expected.dtype
    if expected.dtype.kind not in "fc" or name in EXACT_UNARY + EXACT_BINARY:
        np.testing.assert_array_equal(got, expected)
    else:
        # A complex power magnifies the rounding of its logarithm, and the other two have roots.
        eps = np.finfo(got.dtype).eps
        ulps = 128 if name == "pow" and got.dtype.kind == "c" else 8
        atol = 4 * eps if name in ("logaddexp", "log1p") else 0
        np.testing.assert_allclose(got, expected, rtol=ulps * eps, atol=atol)


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_random_arguments_of_every_dtype(name):
    rng = np.random.default_rng(0)
    compared = 0
    for dtype in DTYPES:
        arguments = [random_values(rng, dtype) for _ in range(1 if name in UNARY else 2)]
        if "shift" in name or (name == "pow" and dtype in INTEGERS):
            arguments[1] = rng.integers(0, 70, arguments[1].size).astype(dtype)
        expected = expected_from_standard(name, arguments)
        if expected is not None:
            assert_close(ours(name, arguments), expected, name)
            compared += 1
    assert compared


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "name", [n for n in UNARY + BINARY if not n.startswith(("bitwise", "logical", "imag"))]
)
def test_special_cases_of_real_arguments(name, dtype):
    arguments = np.array(list(itertools.product(LANDMARKS, repeat=1 if name in UNARY else 2)), dtype).T.copy()
    got, expected = ours(name, arguments), expected_from_standard(name, arguments)
    if name == "floor_divide":
        # NumPy follows Python at infinities, where the standard prefers a plain quotient.
        with np.errstate(all="ignore"):
            expected = np.where(np.isinf(arguments).any(axis=0), arguments[0] / arguments[1], expected)
    assert_close(got, expected, name)
    if name not in ("maximum", "minimum"):  # The standard leaves the order of two zeros open.
        np.testing.assert_array_equal(np.signbit(got[expected == 0]), np.signbit(expected[expected == 0]))


def complex_landmarks(dtype):
    return np.array([complex(a, b) for a, b in itertools.product(LANDMARKS, repeat=2)], dtype)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "name", names("abs acos acosh asin asinh atan atanh cos cosh exp log sin sinh sqrt tan tanh isinf isnan")
)
def test_special_cases_of_complex_arguments(name, dtype):
    z = complex_landmarks(dtype)
    got, expected = ours(name, [z]), expected_from_standard(name, [z])
    # Beside a NaN, and at an infinite angle, the standard leaves signs open.
    open_signs = np.isnan(expected) | np.isnan(z)
    if name in ("exp", "tanh", "tan"):
        open_signs |= np.isinf(z.real) & np.isinf(z.imag)
    # Older C libraries give NaN for both parts here, and the standard keeps the zero.
    on_axis = {"tanh": z.real == 0, "tan": z.imag == 0}.get(name, False) & ~np.isfinite(z)
    for part in (np.real, np.imag):
        a, b = (np.where(open_signs, abs(part(v)), part(v))[~on_axis] for v in (got, expected))
        assert_close(a, b, name)
        np.testing.assert_array_equal(np.signbit(a[b == 0]), np.signbit(b[b == 0]))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "name, z, real, imag",
    [
        ("expm1", complex(-0.0, 0), 0, 0),
        ("expm1", complex(INF, 0), INF, 0),
        ("expm1", complex(-INF, 2), -1, 0),
        ("expm1", complex(-INF, INF), -1, 0),
        ("expm1", complex(NAN, 0), NAN, 0),
        ("expm1", complex(1, INF), NAN, NAN),
        ("expm1", 1e-20 + 1e-20j, 1e-20, 1e-20),
        ("log1p", complex(-1, 0), -INF, 0),
        ("log1p", complex(1, INF), INF, math.pi / 2),
        ("log1p", complex(-INF, 1), INF, math.pi),
        ("log1p", complex(NAN, INF), INF, NAN),
        ("log1p", 1e-20 + 1e-20j, 1e-20, 1e-20),
        ("sign", 0j, 0, 0),
        ("sign", complex(NAN, 1), NAN, NAN),
        ("tanh", complex(0, INF), 0, NAN),
        ("tanh", complex(0, NAN), 0, NAN),
    ],
)
def test_complex_cases_where_numpy_is_no_guide(name, z, real, imag, dtype):
    got = ours(name, [np.array(z, dtype)])
    np.testing.assert_allclose([got.real, got.imag], [real, imag], rtol=1e-6)


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float32"])
def test_clip(dtype):
    rng = np.random.default_rng(0)
    x, a, b = (random_values(rng, dtype) for _ in range(3))
    low, high = np.minimum(a, b), np.maximum(a, b)
    if dtype == "float32":
        x[0] = low[1] = high[2] = NAN
    for bounds in [(low, high), (low, None), (None, high), (2, 5)]:
        got = jc.clip(jc.asarray(x), *(jc.asarray(v) if isinstance(v, np.ndarray) else v for v in bounds))
        assert_close(np.asarray(got), np.clip(x, *bounds), "maximum")


def slope(f, order=1):
    for _ in range(order):
        f = jc.grad(lambda x, f=f: jc.sum(f(x)))
    return f


ANALYTIC = {
    name: getattr(mp, name)
    for name in ROUNDED_UNARY
    if name not in ("abs", "log2", "reciprocal", "sign", "square")
} | {"log2": lambda x: mp.log(x, 2), "reciprocal": lambda x: 1 / x}


@pytest.mark.parametrize("name", ANALYTIC)
def test_real_derivatives_keep_their_accuracy_in_the_tails(name):
    exact = ANALYTIC[name]
    with mp.workdps(80):
        candidates = [-30, -0.999999, 1e-9, 0.3, 0.999999, 1.000001, 30]
        points = [x for x in candidates if mp.im(exact(mp.mpf(x))) == 0]
        for order in (1, 2, 3):
            expected = [float(mp.diff(exact, x, order)) for x in points]
            got = slope(getattr(jc, name), order)(jc.asarray(points))
            np.testing.assert_allclose(np.asarray(got), expected, rtol=1e-12, err_msg=f"order {order}")


@pytest.mark.parametrize("name", ANALYTIC)
def test_complex_derivatives_in_every_quadrant(name):
    points = [0.3 + 0.4j, -2 + 0.1j, -0.2 - 3j, 20 - 1j, 1 + 20j]
    z = jc.asarray(points)
    with mp.workdps(60):
        expected = np.array([complex(mp.diff(ANALYTIC[name], mp.mpc(v))) for v in points])
    f = getattr(jc, name)
    np.testing.assert_allclose(np.asarray(jc.jvp(f, (z,), (jc.ones_like(z),))[1]), expected, rtol=1e-13)
    np.testing.assert_allclose(np.asarray(slope(lambda z: jc.real(f(z)))(z)), expected.conj(), rtol=1e-13)


@pytest.mark.parametrize(
    "name, exact", [("pow", mp.power), ("hypot", mp.hypot), ("atan2", mp.atan2), ("divide", mp.fdiv)]
)
@pytest.mark.parametrize("point", [(0.7, -2.5), (1e6, 0.5), (1e-6, 3.0), (2.0, 0.0)])
def test_hessians_of_two_arguments(name, exact, point):
    if name == "divide" and point[1] == 0:
        point = point[::-1]
    got = jc.hessian(lambda v: getattr(jc, name)(v[0], v[1]))(jc.asarray(point))
    with mp.workdps(60):
        expected = [[float(mp.diff(exact, point, (2 - i - j, i + j))) for j in range(2)] for i in range(2)]
    np.testing.assert_allclose(np.asarray(got), expected, rtol=1e-13, atol=1e-40)


@pytest.mark.parametrize(
    "name, at, expected",
    [
        ("tanh", INF, [0, 0, 0]),
        ("atan", -INF, [0, 0, 0]),
        ("asinh", -INF, [0, 0, 0]),
        ("acosh", INF, [0, 0, 0]),
        ("acosh", 1, [INF, -INF, INF]),
        ("asin", 1, [INF, INF, INF]),
        ("atanh", -1, [INF, -INF, INF]),
        ("cosh", -INF, [-INF, INF, -INF]),
        ("expm1", -INF, [0, 0, 0]),
        ("log", INF, [0, 0, 0]),
        ("log2", 0, [INF, -INF, INF]),
        ("sqrt", INF, [0, 0, 0]),
        ("sqrt", 0, [INF, -INF, INF]),
        ("reciprocal", INF, [0, 0, 0]),
        ("square", INF, [INF, 2, 0]),
    ],
)
def test_derivatives_take_their_limits(name, at, expected):
    x = jc.asarray(float(at))
    assert [slope(getattr(jc, name), order)(x).item() for order in (1, 2, 3)] == expected


@pytest.mark.parametrize("exponent", [-16, -15.5, -3, -1.5, 0, 0.5, 1, 2, 2.5, 5, 16, 17, 0.3])
def test_powers_with_a_scalar_exponent(exponent):
    for x in (np.array([0.3, 1.0, 7.0]), np.array([0.3 + 1j, -2 - 0.5j])):
        expected = x**exponent
        f = lambda v: v**exponent  # noqa: E731
        for order in range(3):
            np.testing.assert_allclose(np.asarray(f(jc.asarray(x))), expected, rtol=1e-13)
            expected = expected * (exponent - order) / x
            f = lambda v, f=f: jc.jvp(f, (v,), (jc.ones_like(v),))[1]  # noqa: E731
    assert np.asarray(jc.arange(4) ** 5).tolist() == [0, 1, 32, 243]


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_power_is_the_same_whether_or_not_its_exponent_folds(dtype):
    x = jc.asarray(random_values(np.random.default_rng(0), dtype, 500))[:, None]
    stored = jc.asarray(np.arange(5).astype(dtype))
    folded = jc.astype(jc.arange(5), x.dtype)
    np.testing.assert_array_equal(np.asarray(x**folded), np.asarray(x**stored))
