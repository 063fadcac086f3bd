"""Bounds and robust losses, against SciPy."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize

import jacana as jc

TIGHT = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}


@pytest.fixture(params=["dense", "sparse"])
def fit(request):
    return partial(jc.least_squares, sparse=request.param == "sparse")


def decay(xp, t, p):
    return p[0] + p[1] * xp.exp(-p[2] * t)


@pytest.mark.parametrize("seed", range(25))
def test_a_bounded_linear_problem_has_the_exact_solution(fit, seed):
    rng = np.random.default_rng(seed)
    n = 1 + seed % 12
    # Columns that are nearly parallel make a clipped step a poor one.
    a, b = rng.normal(size=(30, n)) + 5 * rng.normal(size=(30, 1)), 5 * rng.normal(size=30)
    lower = np.where(rng.random(n) < 0.7, -0.5 * rng.random(n), -np.inf)
    upper = np.where(rng.random(n) < 0.7, 0.5 * rng.random(n), np.inf)
    wanted = optimize.lsq_linear(a, b, (lower, upper), method="bvls", tol=1e-14)
    start = np.clip(rng.normal(size=n), lower, upper)
    found = fit(lambda x: jc.asarray(a) @ x - b, start, bounds=(lower, upper))
    assert found.message == "converged"
    assert found.iterations < 20
    np.testing.assert_allclose(found.x, wanted.x, atol=1e-9)


@pytest.mark.parametrize("loss", ["linear", "soft_l1", "huber", "cauchy", "arctan"])
@pytest.mark.parametrize("f_scale", [0.1, 1.0])
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, [0.4, 5, 5])])
def test_losses_mean_what_they_do_in_scipy(fit, loss, f_scale, bounds):
    t = np.linspace(0, 5, 60)
    y = decay(np, t, [0.5, 2, 1]) + np.random.default_rng(0).normal(scale=0.05, size=t.size)
    y[5::11] += 3
    start, options = [0.35, 1.9, 0.9], {"bounds": bounds, "loss": loss, "f_scale": f_scale}
    wanted = optimize.least_squares(lambda p: decay(np, t, p) - y, start, "cs", **options, **TIGHT)
    found = fit(lambda p: decay(jc, jc.asarray(t), p) - y, start, **options)
    assert found.converged
    np.testing.assert_allclose(found.x, wanted.x, rtol=1e-6)
    assert found.cost == pytest.approx(wanted.cost, rel=1e-11)
    variances = np.diag(np.linalg.inv(wanted.jac.T @ wanted.jac)) * 2 * wanted.cost / (t.size - 3)
    np.testing.assert_allclose(found.stderr, np.sqrt(variances), rtol=1e-5)


@pytest.mark.parametrize("dtype", [jc.float32, jc.float64])
def test_the_solution_lies_exactly_on_a_bound(fit, dtype):
    start = jc.asarray([2.0, 2.0], dtype=dtype)
    found = fit(
        lambda x: jc.stack([10 * (x[1] - x[0] ** 2), 1 - x[0]]), start, bounds=([-jc.inf, 1.5], jc.inf)
    )
    assert found.converged
    assert found.x.tolist() == [pytest.approx(1.2243707487, rel=1e-6), 1.5]


def test_a_bound_may_be_the_edge_of_the_domain(fit):
    steep = fit(lambda x: jc.sqrt(x) + 1, [4.0], bounds=(0, jc.inf))
    assert (steep.converged, steep.x.tolist()) == (True, [0])
    from_the_edge = fit(lambda x: jc.log(x) - 1, [0.0], bounds=(0, jc.inf))
    assert from_the_edge.converged
    assert from_the_edge.x.item() == pytest.approx(np.e)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"bounds": (2, 3)}, "starts at 1, outside"),
        ({"bounds": (1, 1)}, "less than"),
        ({"bounds": (jc.nan, 2)}, "less than"),
        ({"bounds": ([0, 0, 0], 2)}, "lower bound"),
        ({"bounds": (0, 1, 2)}, "a pair"),
        ({"loss": "l1"}, "soft_l1"),
        ({"f_scale": 0}, "positive"),
    ],
)
def test_bad_options_are_refused(fit, options, complaint):
    with pytest.raises(jc.Error, match=complaint):
        fit(lambda x: x, [1.0, 1.0], **options)


def test_unknowns_that_trade_against_each_other_have_infinite_errors(fit):
    t, y = jc.arange(1.0, 6.0), jc.asarray([1.0, 3.0, 2.0, 5.0, 4.0])
    found = fit(lambda p: p[0] * p[1] * t + p[2] - y, jc.ones(3))
    assert found.converged
    assert "singular" in found.message
    assert found.stderr.tolist() == [jc.inf, jc.inf, pytest.approx(np.sqrt(1.2 * 1.1))]


@pytest.mark.parametrize("seed", range(5))
def test_a_sparse_fit_of_a_network_equals_the_dense_one(seed):
    rng = np.random.default_rng(seed)
    start, end = (jc.asarray(rng.integers(60, size=200)) for _ in range(2))
    measured = jc.asarray(rng.normal(size=200))

    def residuals(x):
        return jc.concat([jc.sinh(x[start] - x[end]) - measured, 0.1 * x])

    dense, sparse = (jc.least_squares(residuals, jc.zeros(60), sparse=choice) for choice in (False, True))
    assert sparse.message == "converged"
    np.testing.assert_allclose(sparse.x, dense.x, atol=1e-9)
    np.testing.assert_allclose(sparse.stderr, dense.stderr, rtol=1e-8)
    np.testing.assert_allclose(sparse.jacobian.todense(), dense.jacobian, atol=1e-8)
