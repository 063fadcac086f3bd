"""Small factorisations, which are generated code, on both sides of the size at which routines take over."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from differences import normal

import jacana as jc

EPS = np.finfo(float).eps
SIDES = [1, 2, 3, 4, 7, 8, 12, 13]
# No batch, one that is unrolled, one that fills lanes and leaves some over, and both.
BATCHES = [(), (2,), (37,), (19, 1, 2)]
L = jc.linalg


def det_gradient(a):
    return jc.grad(lambda a: jc.sum(L.det(a)))(jc.asarray(a))


def exact_det(a):
    total = Fraction(0)
    for order in itertools.permutations(range(len(a))):
        swaps = sum(i > j for i, j in itertools.combinations(order, 2))
        total += (-1) ** swaps * math.prod(Fraction(a[i, j]) for i, j in enumerate(order))
    return total


def cofactors(a, det=np.linalg.det):
    indices = range(len(a))
    minors = [[float(det(np.delete(np.delete(a, i, 0), j, 1))) for j in indices] for i in indices]
    return minors * (-1.0) ** np.add.outer(indices, indices)


def with_singular_values(rng, batch, values):
    u, v = (np.linalg.qr(normal(rng, (*batch, len(values), len(values)))).Q for _ in range(2))
    return (u * values) @ v


def small(error, size, n):
    assert np.abs(error).max() <= 8 * n * EPS * size


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("n", SIDES)
def test_residuals_are_small_however_bad_the_condition(n, batch):
    rng = np.random.default_rng(n)
    a = with_singular_values(rng, batch, np.logspace(0, -12, n))
    for columns in [1, 3, 21]:
        b = a @ normal(rng, (*batch, n, columns))
        x = np.asarray(L.solve(jc.asarray(a), jc.asarray(b)))
        small(a @ x - b, np.abs(x).max(), n)
    q, r = map(np.asarray, L.qr(jc.asarray(a)))
    small(q @ r - a, 1, n)
    small(q.mT @ q - np.eye(n), 1, n)
    positive = a @ a.mT + 1e-13 * np.eye(n)
    factor = np.asarray(L.cholesky(jc.asarray(positive)))
    small(factor @ factor.mT - positive, 1, n)
    assert not np.triu(factor, 1).any()
    assert not np.tril(r, -1).any()


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("n", SIDES)
def test_values_and_gradients_are_numpys(n, batch):
    rng = np.random.default_rng(n)
    a, b = with_singular_values(rng, batch, np.linspace(1, 2, n)), normal(rng, (*batch, n, 1))
    x, inverse, det = jc.asarray(a), np.linalg.inv(a), np.linalg.det(a)
    by_matrix = jc.grad(lambda a: jc.sum(L.solve(a, jc.asarray(b))))(x)
    for got, want in [
        (L.inv(x), inverse),
        (L.det(x), det),
        *zip(L.slogdet(x), np.linalg.slogdet(a), strict=True),
        *zip(L.qr(x), np.linalg.qr(a), strict=True),
        (det_gradient(a), det[..., None, None] * inverse.mT),
        (by_matrix, -inverse.mT @ np.ones((n, 1)) @ (inverse @ b).mT),
    ]:
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-13 * max(1, np.abs(want).max()))


@pytest.mark.parametrize("n", [2, 3, 4, 5])
def test_each_lane_has_its_own_pivots(n):
    orders = np.eye(n)[list(itertools.permutations(range(n))) * 9]
    a = orders * 2.0 ** np.arange(n)
    np.testing.assert_array_equal(L.inv(jc.asarray(a)), np.linalg.inv(a))
    np.testing.assert_array_equal(L.det(jc.asarray(a)), np.linalg.det(orders) * 2.0 ** sum(range(n)))


@pytest.mark.parametrize("n", SIDES)
def test_a_bad_lane_spoils_no_other(n):
    good = np.eye(n) + 0.25
    a = np.stack([good] * 20)
    a[1, :, 0], a[2, :, -1], a[3], a[4, -1, 0], a[5, -1, -1], a[6, -1, -1] = 0, 0, -0.0, np.nan, np.inf, -1
    x = jc.asarray(a)
    for f, bad in [(L.inv, [1, 2, 3, 4]), (L.cholesky, [1, 2, 3, 4, 5, 6]), (lambda x: L.qr(x).R, [4, 5])]:
        got = np.asarray(f(x))
        assert np.isnan(got[bad]).all()
        np.testing.assert_allclose(got[[0, 7]], [f(jc.asarray(good))] * 2, rtol=1e-14)
    det, (sign, logarithm) = np.asarray(L.det(x)), map(np.asarray, L.slogdet(x))
    np.testing.assert_array_equal(det[1:6], [0, 0, 0, np.nan, np.inf])
    np.testing.assert_array_equal(sign[1:7], [0, 0, 0, np.nan, 1, -1])
    np.testing.assert_array_equal(logarithm[1:6], [-np.inf, -np.inf, -np.inf, np.nan, np.inf])
    assert not np.signbit([det[1:4], sign[1:4]]).any()
    assert np.isnan(np.asarray(det_gradient(a))[4:6]).all()


@pytest.mark.parametrize("n", [2, 3, 4, 5])
def test_determinants_of_every_scale(n):
    rng = np.random.default_rng(n)
    a = with_singular_values(rng, (60,), np.linspace(1, 2, n))
    exponents = rng.integers(-1000, 1000, (60, n))
    scaled = jc.asarray(np.ldexp(a, exponents[:, None]))
    with np.errstate(over="ignore"):
        want = np.ldexp(np.linalg.det(a), exponents.sum(1))
    np.testing.assert_allclose(L.det(scaled), want, rtol=1e-13, atol=5e-324)
    sign, logarithm = np.linalg.slogdet(a)
    np.testing.assert_array_equal(L.slogdet(scaled).sign, sign)
    np.testing.assert_allclose(
        L.slogdet(scaled).logabsdet, logarithm + exponents.sum(1) * np.log(2), atol=1e-11
    )


def test_subnormal_elements():
    a = np.array([[3.0, 1], [1, 3]])
    tiny = jc.asarray(np.ldexp(a, -1074))
    np.testing.assert_allclose(np.ldexp(L.cholesky(tiny), 537), np.linalg.cholesky(a), rtol=4 * EPS)
    np.testing.assert_allclose(L.qr(tiny).Q, np.linalg.qr(a).Q, rtol=4 * EPS)
    assert L.det(jc.asarray(np.diag([-3 * 2.0**-1074, 2.0**1000, 2.0**74]))).item() == -3


def test_a_cofactor_whose_terms_overflow():
    a = np.ldexp(np.array([[1, 1, 1], [1, 1 + 2.0**-40, 1], [1, 1, 1]]), 520)
    np.testing.assert_array_equal(det_gradient(a), cofactors(a, exact_det))


@pytest.mark.parametrize("n", [2, 3, 4, 6, 8, 9])
def test_cofactors_at_every_rank(n):
    rng = np.random.default_rng(n)
    ranks = [*range(n + 1)] * 6
    a = np.stack([rng.integers(-2, 3, (n, k)) @ rng.integers(-2, 3, (k, n)) for k in ranks]).astype(float)
    for got, member in zip(np.asarray(det_gradient(a)), a, strict=True):
        values = np.maximum(np.linalg.svdvals(member), 1)
        small(got - np.round(cofactors(member)), values[0] * values[: n - 2].prod(), n)


@pytest.mark.parametrize("n", [1, 2, 3])
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_every_derivative_of_a_singular_determinant(n, mode):
    a = np.outer([1.0, 2, -3][:n], [0.0, 5, 1][:n])
    signs = np.zeros((n,) * n)
    for order in itertools.permutations(range(n)):
        signs[order] = np.linalg.det(np.eye(n)[list(order)])
    # Derivative n is constant, and each lower one is its product with the matrix.
    wanted = [np.multiply.outer(signs, signs).transpose([k + n * side for k in range(n) for side in (0, 1)])]
    for k in range(1, n):
        wanted.insert(0, np.tensordot(wanted[0], a) / k)
    f = L.det
    for want in [*wanted, np.zeros((n, n) * (n + 1))]:
        f = jc.jacobian(f, mode=mode)
        np.testing.assert_array_equal(f(jc.asarray(a)), want)


def gaussian(a, x):
    return x @ L.solve(a, x) + L.slogdet(a).logabsdet


FUSED = {
    "solve": lambda a, x: jc.sum(L.solve(a, x)),
    "inv": lambda a, x: x @ L.inv(a) @ x,
    "det": lambda a, x: L.det(a) ** 2,
    "cholesky": lambda a, x: jc.sum(L.cholesky(a) @ x),
    "qr": lambda a, x: jc.sum(L.qr(a).Q @ x),
    "gaussian": gaussian,
}


@pytest.mark.parametrize("n", [3, 6])
@pytest.mark.parametrize("name", FUSED)
def test_a_batch_of_gradients_is_one_kernel(name, n):
    a, x = jc.asarray(np.tile(np.eye(n) + 0.5, (100, 1, 1))), jc.asarray(np.ones((100, n)))
    gradients = jc.vmap(jc.grad(FUSED[name]))(a, x)
    steps = jc.explain(gradients, "lower")
    assert "host step" not in steps
    assert steps.count("kernel ") == 1


@pytest.mark.parametrize(("n", "on_host"), [(12, False), (13, True)])
def test_larger_matrices_go_to_a_routine(n, on_host):
    assert ("host step" in jc.explain(L.inv(jc.asarray(np.eye(n))), "lower")) == on_host


def test_solves_and_a_determinant_share_one_factorisation():
    a, x = jc.asarray(np.ones((100, 4, 4))), jc.asarray(np.ones((100, 4)))
    total = jc.vmap(lambda a, x: x @ L.solve(a, L.solve(a, x)) + L.det(a))(a, x)
    # Six multipliers, and four divisions for each solve.
    assert jc.explain(total, "kernels").count(" = div ") == 6 + 2 * 4


def test_a_loop_of_solves_is_one_kernel():
    a = normal(np.random.default_rng(0), (50, 3, 3)) + 4 * np.eye(3)
    matrices, want = jc.asarray(a), np.ones(3)
    start = jc.asarray(want)
    jc.reset_stats()
    got = np.asarray(jc.scan(lambda x, a: (L.solve(a, x), None), start, matrices)[0])
    assert jc.stats()["kernel_launches"] == 1
    for member in a:
        want = np.linalg.solve(member, want)
    np.testing.assert_allclose(got, want, rtol=1e-11)


def test_a_long_chain_of_solves_is_not_all_generated():
    a = normal(np.random.default_rng(0), (100, 6, 6)) / 10 + np.eye(6)
    got, want = jc.ones(6), np.ones(6)
    for member in a:
        got, want = L.solve(jc.asarray(member), got), np.linalg.solve(member, want)
    assert 100 < jc.explain(got, "lower").count("host step") < 200
    np.testing.assert_allclose(got, want, rtol=1e-11)
