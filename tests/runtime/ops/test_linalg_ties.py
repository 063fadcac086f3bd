"""Derivatives at repeated eigenvalues and singular values, and at dependent columns: true, or not finite."""

import itertools

import numpy as np
import pytest
from differences import check_derivatives, normal
from numpy.testing import assert_allclose

import jacana as jc

la = jc.linalg
MODES = pytest.mark.parametrize("mode", ["forward", "reverse"])
KINDS = pytest.mark.parametrize("dtype", ["float64", "complex128"])
TOLERANCE = {"float64": 1e-5, "complex128": 1e-5, "float32": 2e-2, "complex64": 2e-2, "float16": 0.1}
TOLERANCE["bfloat16"] = 0.3


def adjoint(a):
    return (jc if isinstance(a, jc.Tensor) else np).conj(a.mT)


def unitary(n, dtype="float64", seed=0):
    return np.linalg.qr(normal(np.random.default_rng(seed), (n, n), dtype)).Q


def hermitian(values, vectors):
    a = (vectors * values) @ adjoint(vectors)
    return (a + adjoint(a)) / 2


def directions(shape, dtype):
    """A dense one, one that is off the diagonal, and one that is on it."""
    found = [normal(np.random.default_rng(7), shape, dtype), np.zeros(shape), np.zeros(shape)]
    found[1][1, 0] = found[2][0, 0] = 1
    return [(d + adjoint(d)) / 2 if shape[0] == shape[1] else d for d in found]


def tensor(a, dtype):
    return jc.astype(jc.asarray(np.asarray(a)), getattr(jc, dtype))


def read(t):
    return np.asarray(jc.astype(t, jc.complex128))


def parts(y):
    return jc.stack([jc.real(y), jc.imag(y)]) if jc.isdtype(y.dtype, "complex floating") else y


def along(f, a, direction, *modes, dtype=None):
    """The derivative of f(a + t * direction) at t = 0, once for each mode."""
    dtype = dtype or str(np.result_type(a, direction))
    a, direction = tensor(a, dtype), tensor(direction, dtype)

    def g(t):
        return parts(f(a + t * direction))

    for mode in modes:
        g = jc.jacobian(g, mode=mode)
    got = read(g(jc.zeros((), jc.real(a).dtype)))
    return got[0] + 1j * got[1] if parts(f(a)).shape != f(a).shape else got


def true_or_not_finite(got, true, tolerance=1e-5):
    finite = np.isfinite(got)
    assert_allclose(got[finite], np.asarray(true)[finite], rtol=tolerance, atol=tolerance)


def matrix_function(g):
    def f(a):
        w, v = la.eigh(a)
        return (v * g(w)[..., None, :]) @ adjoint(v)

    return f


def divided_differences(g, slope, values, vectors, direction):
    ratios = [
        [slope(a) if abs(a / b - 1) < 1e-7 else (g(a) - g(b)) / (a - b) for b in values] for a in values
    ]
    return vectors @ (ratios * (adjoint(vectors) @ direction @ vectors)) @ adjoint(vectors)


@MODES
@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("values", [[1, 1, 1], [1, 1, 2.5], [0.5, 1.7, 1.7]])
def test_a_matrix_function_at_a_tie(values, turned, dtype, mode):
    """The logarithm is 0 at a tie of 1, which must not hide that the vectors jump."""
    kind = "complex128" if "complex" in dtype else "float64"
    vectors = unitary(3, kind) if turned else np.eye(3)
    for direction in directions((3, 3), kind):
        true = divided_differences(np.log, np.reciprocal, np.float64(values), vectors, direction)
        got = along(matrix_function(jc.log), hermitian(values, vectors), direction, mode, dtype=dtype)
        true_or_not_finite(got, true, TOLERANCE[dtype])


@MODES
@pytest.mark.parametrize(("dtype", "least_gap"), [("float64", 1e-9), ("float32", 1e-4)])
@pytest.mark.parametrize("centre", [0, 2])
def test_no_gap_is_both_finite_and_wrong(centre, dtype, least_gap, mode):
    vectors, direction = unitary(3), directions((3, 3), "float64")[0]
    for gap in 10.0 ** -np.arange(1, 18):
        values = np.array([centre, centre + gap, 1])
        ratios = [[np.exp(b) * (np.expm1(a - b) / (a - b) if a != b else 1) for b in values] for a in values]
        true = vectors @ (ratios * (vectors.T @ direction @ vectors)) @ vectors.T
        got = along(matrix_function(jc.exp), hermitian(values, vectors), direction, mode, dtype=dtype)
        true_or_not_finite(got, true, TOLERANCE[dtype])
        assert gap < least_gap or np.isfinite(got).all()


@MODES
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_small_values_of_a_graded_matrix_are_distinct(dtype, mode):
    values = np.array([1e-20, 3e-20, 1.0])
    direction = np.sqrt(np.outer(values, values)) * directions((3, 3), "float64")[0]
    got = along(la.svdvals, np.diag(values), direction, mode, dtype=dtype)
    assert_allclose(got, np.diag(direction)[::-1], rtol=1e-5)


@MODES
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("g", "slope"), [(np.log, np.reciprocal), (np.exp, np.exp)], ids=["log", "exp"])
def test_a_function_of_a_graded_matrix_loses_no_term(g, slope, dtype, mode):
    values, direction = np.array([1e-20, 3e-20, 1.0]), directions((3, 3), "float64")[0]
    true = divided_differences(g, slope, values, np.eye(3), direction)
    if g is np.exp:
        true[:2, :2] = direction[:2, :2]
    got = along(matrix_function(getattr(jc, g.__name__)), np.diag(values), direction, mode, dtype=dtype)
    true_or_not_finite(got, true, TOLERANCE[dtype])


@KINDS
@pytest.mark.parametrize("modes", list(itertools.product(["forward", "reverse"], repeat=2)))
@pytest.mark.parametrize("values", [la.eigvalsh, la.svdvals, lambda a: la.eigh(a)[0]])
def test_the_stiffness_of_an_energy_at_rest(values, modes, dtype):
    """Its first derivative is zero there. It is the squared distance from the identity."""
    for a in [np.eye(3), hermitian([1, 1, 1], unitary(3, dtype)), np.diag([1.0, 1, 2])]:
        for direction in directions((3, 3), dtype):
            got = along(lambda a: jc.sum((values(a) - 1) ** 2), a, direction, *modes, dtype=dtype)
            true_or_not_finite(got, 2 * np.linalg.norm(direction) ** 2)


@pytest.mark.parametrize("modes", list(itertools.product(["forward", "reverse"], repeat=3)))
def test_third_derivatives_at_a_tie(modes):
    for direction in directions((3, 3), "float64"):
        got = along(lambda a: jc.sum((la.eigvalsh(a) - 1) ** 3), np.diag([1.0, 1, 2]), direction, *modes)
        true_or_not_finite(got, 6 * np.trace(direction @ direction @ direction))


@MODES
@pytest.mark.parametrize("dtype", TOLERANCE)
def test_tied_values_share_their_slopes(dtype, mode):
    kind = "complex128" if "complex" in dtype else "float64"
    vectors, direction = unitary(4, kind), directions((4, 4), kind)[0]
    own = np.diag(adjoint(vectors) @ direction @ vectors).real
    true = np.array([own[0], own[1:3].mean(), own[1:3].mean(), own[3]])
    a = hermitian([1, 2, 2, 3], vectors)
    tolerance = 1e-12 if dtype in ("float64", "complex128") else TOLERANCE[dtype] / 4
    assert_allclose(along(la.eigvalsh, a, direction, mode, dtype=dtype), true, atol=tolerance)
    assert_allclose(along(lambda a: la.svd(a).S, a, direction, mode, dtype=dtype), true[::-1], atol=tolerance)
    got = along(
        lambda a: la.matrix_norm(a, ord=2), hermitian([1, 2, 2, 0.5], vectors), direction, mode, dtype=dtype
    )
    assert_allclose(got, true[1], atol=tolerance)


def test_a_chain_of_small_gaps_is_not_one_tie():
    a = tensor(np.diag(np.linspace(1, 2, 64)), "bfloat16")
    assert_allclose(read(jc.grad(lambda a: jc.sum(la.eigvalsh(a) ** 2))(a)), 2 * read(a), rtol=0.02)


@MODES
@KINDS
@pytest.mark.parametrize("shape", [(3, 3), (5, 3), (3, 5)])
@pytest.mark.parametrize("values", [[2, 1, 0], [2, 0, 0], [2, 2, 1]])
@pytest.mark.parametrize("turned", [False, True])
def test_singular_values_that_are_zero_or_tied(turned, values, shape, dtype, mode):
    u, v = ((unitary(n, dtype, seed) if turned else np.eye(n))[:, :3] for seed, n in enumerate(shape))
    a = (u * values) @ adjoint(v)

    def rebuilt(a):
        u, s, vh = la.svd(a, full_matrices=False)
        return (u * s) @ vh

    for direction in directions(shape, dtype):
        true_or_not_finite(along(rebuilt, a, direction, mode, dtype=dtype), direction)
        got = along(lambda a: jc.sum(la.svdvals(a) ** 2), a, direction, mode, mode, dtype=dtype)
        true_or_not_finite(got, 2 * np.linalg.norm(direction) ** 2)
        # A zero has the slope 0, as it has in `abs`.
        true = np.diag(adjoint(u) @ direction @ v).real @ np.sign(values)
        got = along(lambda a: la.matrix_norm(a, ord="nuc"), a, direction, mode, dtype=dtype)
        assert_allclose(got, true, atol=1e-12)


@KINDS
@pytest.mark.parametrize("size", [4, 24])
def test_what_does_not_touch_a_tie_keeps_its_derivatives(size, dtype):
    def top_projector(xp, a):
        v = xp.linalg.eigh(a + adjoint(a))[1][:, -1:]
        return v @ adjoint(v)

    def null_projector(xp, a):
        v = xp.linalg.svd(a, full_matrices=False)[2][-1:]
        return adjoint(v) @ v

    rng = np.random.default_rng(0)
    a = hermitian([1] * (size - 1) + [3], unitary(size, dtype))
    check_derivatives(top_projector, a, rng, order=1)
    check_derivatives(lambda xp, a: xp.linalg.eigvalsh(a + adjoint(a))[-1], a, rng)
    tall = (unitary(size, dtype)[:, :3] * [2, 1, 0]) @ unitary(3, dtype)
    check_derivatives(null_projector, tall, rng, order=1)


def test_a_change_that_keeps_a_tie_does_not_turn_its_vectors():
    got = along(lambda a: la.eigh(a)[1], np.diag([1.0, 1, 4]), np.diag([2.0, 2, 8]), "forward")
    assert not got.any()


@pytest.mark.parametrize("modes", list(itertools.product(["forward", "reverse"], repeat=2)))
def test_exact_zeros_beside_distinct_values_are_no_ties(modes):
    def square(a):
        u, s, vh = la.svd(a)
        return matrix_function(lambda w: w * w - 1)(a) + ((u * s) @ vh) @ jc.matmul(*la.qr(a))

    for direction in directions((3, 3), "float64"):
        got = along(square, np.diag([1.0, 2, 3]), direction, *modes)
        assert_allclose(got, 4 * direction @ direction, atol=1e-12)


@MODES
def test_a_function_that_is_linear_in_tied_values_has_a_hessian(mode):
    """The gradient of the nuclear norm is the polar factor."""
    q, direction = unitary(3), normal(np.random.default_rng(1), (3, 3))
    inner = q.T @ direction
    got = along(jc.grad(lambda a: la.matrix_norm(a, ord="nuc")), 2 * q, direction, mode)
    assert_allclose(got, q @ (inner - inner.T) / 4, atol=1e-13)


@MODES
@pytest.mark.parametrize(
    "f", [matrix_function(jc.log), lambda a: la.qr(a - jc.eye(3)).Q, lambda a: la.svd(a).U ** 2]
)
def test_a_tie_spoils_no_other_member(f, mode):
    regular = hermitian([2, 3, 4], unitary(3))
    got = read(jc.jacobian(f, mode=mode)(jc.asarray(np.stack([np.eye(3), regular]))))
    assert_allclose(got[1, :, :, 1], read(jc.jacobian(f, mode=mode)(jc.asarray(regular))), atol=1e-13)
    assert np.isfinite(got[1]).all()
    assert not got[1, :, :, 0].any()
    assert not got[0, :, :, 1].any()


@MODES
@pytest.mark.parametrize("dtype", ["float64", "complex128", "float32"])
@pytest.mark.parametrize("rows", [3, 5])
def test_qr_of_dependent_columns(rows, dtype, mode):
    kind = "complex128" if "complex" in dtype else "float64"
    x, y = normal(np.random.default_rng(2), (2, rows), kind)
    near, axes = x + 1e-6 * y, np.eye(rows)
    for columns in [(x, 0.1 * x, y), (x, y, x / 3 - y), (x, near, near - x), (x, 0 * x, y), axes[[0, 1, 0]]]:
        a = np.stack(columns, axis=1)
        for direction in directions(a.shape, kind):
            got = along(lambda a: jc.matmul(*la.qr(a)), a, direction, mode, dtype=dtype)
            true_or_not_finite(got, direction, TOLERANCE[dtype])
            got = along(lambda a: adjoint(la.qr(a).R) @ la.qr(a).R, a, direction, mode, dtype=dtype)
            true_or_not_finite(got, adjoint(a) @ direction + adjoint(direction) @ a, TOLERANCE[dtype])


def test_qr_keeps_the_derivatives_of_scaled_columns_and_of_those_before_a_dependent_one():
    rng = np.random.default_rng(3)
    a = normal(rng, (4, 3))
    check_derivatives(lambda xp, a: xp.linalg.qr(a * xp.asarray([1e-30, 1, 1e30])).Q, a, rng)
    a[:, 2] = a[:, 0]
    check_derivatives(lambda xp, a: xp.linalg.qr(a).Q[:, :2], a, rng, order=1)


@KINDS
@pytest.mark.parametrize("shape", [(4, 4), (6, 4), (4, 6)])
@pytest.mark.parametrize("values", [[3, 3, 0.5, 0.5], [3, 2, 0, 0]])
def test_pinv_that_drops_singular_values(values, shape, dtype):
    a = (unitary(shape[0], dtype)[:, :4] * values) @ unitary(shape[1], dtype, 1)[:4]
    order = 3 if shape == (4, 4) and dtype == "float64" else 2
    check_derivatives(
        lambda xp, a: xp.linalg.pinv(a, rtol=0.4), a, np.random.default_rng(4), order, step=1e-2
    )
