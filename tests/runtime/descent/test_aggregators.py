"""Aggregators and weightings against their defining properties, and their solvers against SciPy's."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import jacana as jc
from jacana import jd

SHAPES = [(1, 4), (2, 3), (5, 9), (9, 4), (24, 60), (40, 10)]
WIDE = [shape for shape in SHAPES if shape[0] <= shape[1]]

DETERMINISTIC = {
    "Mean": jd.Mean,
    "Sum": jd.Sum,
    "UPGrad": jd.UPGrad,
    "DualProj": jd.DualProj,
    "MGDA": jd.MGDA,
    "CAGrad": lambda: jd.CAGrad(0.5),
    "FairGrad": lambda: jd.FairGrad(2.0),
    "NashMTL": lambda: jd.NashMTL(5),
    "IMTLG": jd.IMTLG,
    "AlignedMTL": jd.AlignedMTL,
    "ConFIG": jd.ConFIG,
    "Krum": lambda: jd.Krum(1, 2),
    "TrimmedMean": lambda: jd.TrimmedMean(1),
    "ExcessMTL": jd.ExcessMTL,
}
EVERY = DETERMINISTIC | {
    "Constant": lambda: jd.Constant([1.0, 0.0, -2.0, 3.0, 0.5]),
    "Random": lambda: jd.Random(seed=1),
    "PCGrad": lambda: jd.PCGrad(seed=1),
    "GradVac": lambda: jd.GradVac(seed=1),
    "GradDrop": lambda: jd.GradDrop(seed=1),
    "MoDo": lambda: jd.GramianWeightedAggregator(jd.MoDoWeighting()),
    "SDMGrad": lambda: jd.GramianWeightedAggregator(jd.SDMGradWeighting(lr=0.1)),
    "CRMOGM": lambda: jd.GramianWeightedAggregator(jd.CRMOGMWeighting(jd.MGDAWeighting())),
}


def each(makers, *names):
    return pytest.mark.parametrize("make", [pytest.param(makers[name], id=name) for name in names or makers])


def matrix(shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def run(aggregator, x):
    return np.asarray(aggregator(jc.asarray(x)))


def projection(J, bounds, ridge=1e-4):
    """The v >= bounds with the least v H v, as a least-squares problem."""
    root = np.vstack([J.T / np.linalg.norm(J), np.sqrt(ridge) * np.eye(len(J))])
    return bounds + optimize.nnls(root, -root @ bounds, maxiter=10_000)[0]


@pytest.mark.parametrize("shape", [*SHAPES, (96, 48), (64, 3)], ids=str)
@pytest.mark.parametrize("ridge", [1e-2, 1e-4, 1e-9])
def test_projections_match_scipy(shape, ridge):
    for seed, spread in itertools.product(range(2), (0, 2)):
        rng = np.random.default_rng(seed)
        J = matrix(shape, seed) * np.exp(spread * rng.normal(size=(shape[0], 1)))
        preference = rng.uniform(-0.3, 1, shape[0])
        options = {"pref_vector": preference, "projector": jd.QuadprogProjector(0.0, ridge)}
        each_row = sum(projection(J, bounds, ridge) for bounds in np.diag(preference))
        for kind, wanted in [
            (jd.UPGradWeighting, each_row),
            (jd.DualProjWeighting, projection(J, preference, ridge)),
        ]:
            assert_allclose(
                run(kind(**options), J @ J.T), wanted, atol=1e-13 / ridge * np.abs([wanted, preference]).max()
            )


def test_projections_are_optimal_among_repeated_opposed_and_zero_rows():
    rng = np.random.default_rng(0)
    for _ in range(150):
        m, n, ridge = rng.integers(2, 40), rng.integers(2, 12), 10.0 ** rng.integers(-9, -2)
        J = np.round(2 * rng.normal(size=(m, n))) * np.exp(rng.choice([0, 3]) * rng.normal(size=(m, 1)))
        J[m // 2 :] = J[: m - m // 2] * rng.integers(-1, 3, (m - m // 2, 1))
        G = J @ J.T
        H = G / np.trace(G) + ridge * np.eye(m)
        bounds = rng.uniform(0, 1, m) * (rng.uniform(0, 1, m) < 0.3)
        v = run(jd.DualProjWeighting(bounds, jd.QuadprogProjector(0.0, ridge)), G)
        # The conditions of Karush, Kuhn and Tucker.
        noise = 1e-14 * np.abs(v).sum()
        assert (v >= bounds).all() and (H @ v >= -noise).all() and (np.abs(H @ v)[v > bounds] <= noise).all()


def test_upgrad_without_a_ridge():
    exact = jd.UPGrad(projector=jd.QuadprogProjector(reg_eps=0.0))
    assert_allclose(run(exact, [[1.0, 0.0], [-1.0, 1.0]]), [0.25, 0.75], rtol=1e-14)
    # The Gramian is singular, and the only directions that conflict with no row lie along the second axis.
    assert_allclose(run(exact, [[1.0, 0.0], [-2.0, 0.0], [1.0, 3.0]]), [0, 1], atol=1e-9)


def test_upgrad_has_the_same_bits_on_any_number_of_threads():
    J = matrix((80, 100))
    threads = jc.config.threads
    try:
        jc.config.threads = 1
        alone = run(jd.UPGrad(), J)
    finally:
        jc.config.threads = threads
    assert_array_equal(run(jd.UPGrad(), J), alone)


def test_a_gramian_that_rounding_left_indefinite_is_solved():
    J = matrix((30, 4)) + 0.8
    G = (J @ J.T).astype(np.float32)
    assert np.linalg.eigvalsh(G.astype(np.float64))[0] < -1e-10 * np.trace(G)
    weights = run(jd.UPGradWeighting(projector=jd.QuadprogProjector(reg_eps=1e-12)), G)
    wanted = sum(projection(J, bounds, 1e-12) for bounds in np.eye(30) / 30)
    assert_allclose(weights @ J, wanted @ J, atol=1e-3)


def test_a_matrix_that_is_no_gramian_gives_nan():
    assert np.isnan(run(jd.UPGradWeighting(), [[1.0, -9.0], [-9.0, 1.0]])).all()


@pytest.mark.parametrize("shape", WIDE, ids=str)
@pytest.mark.parametrize("c", [0.0, 0.4, 1.5])
def test_cagrad_matches_scipy(shape, c):
    J = matrix(shape)
    centre = J.mean(axis=0)
    radius = c * np.linalg.norm(centre)
    dual = optimize.minimize(
        lambda y: y @ J @ centre + radius * np.linalg.norm(y @ J),
        np.full(len(J), 1 / len(J)),
        method="SLSQP",
        bounds=[(0, 1)] * len(J),
        constraints={"type": "eq", "fun": lambda y: y.sum() - 1},
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    d = run(jd.CAGrad(c), J)
    # A feasible direction that attains the value of the dual problem is optimal.
    assert np.linalg.norm(d - centre) <= radius + 1e-12
    assert_allclose((J @ d).min(), dual.fun, atol=1e-7)


@pytest.mark.parametrize("shape", WIDE, ids=str)
@pytest.mark.parametrize("alpha", [0.1, 1.0, 2.0, 10.0])
@pytest.mark.parametrize("spread", [0, 3])
def test_fairgrad_solves_its_equations(shape, alpha, spread):
    J = matrix(shape) * np.exp(spread * matrix((shape[0], 1)))
    G = J @ J.T
    w = run(jd.FairGradWeighting(alpha), G)
    assert (w > 0).all()
    assert (np.abs(G @ w - w ** (-1 / alpha)) <= 1e-11 * (np.abs(G) @ w)).all()


@pytest.mark.parametrize("scale", [1e-8, 1.0, 1e8])
def test_nash_gives_each_row_the_same_share(scale):
    J = scale * matrix((6, 11)) * np.exp(2 * matrix((6, 1)))
    d = run(jd.NashMTL(6, max_norm=0.0), J)
    assert_allclose((1 / (J @ d)) @ J, d, rtol=1e-9)
    assert_allclose(run(jd.NashMTL(6, max_norm=0.5), J), d * 0.5 / np.sqrt(6), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("J", [[[1, 2], [-2, -4]], [[1, 2], [0, 0]], [[0, 0], [0, 0]], matrix((40, 3))])
def test_fair_weights_stay_finite_where_there_is_no_solution(J, dtype):
    for aggregator in (jd.FairGrad(0.5), jd.FairGrad(3.0), jd.NashMTL(len(J))):
        assert np.isfinite(run(aggregator, np.asarray(J, dtype))).all()


@pytest.mark.parametrize("shape", WIDE, ids=str)
def test_closed_forms_match_numpy(shape):
    J = matrix(shape)
    units = J / np.linalg.norm(J, axis=1, keepdims=True)
    v = np.linalg.solve(J @ J.T, np.linalg.norm(J, axis=1))
    assert_allclose(run(jd.IMTLG(), J), v @ J / v.sum(), atol=1e-11)
    x = np.linalg.lstsq(units, np.ones(len(J)))[0]
    assert_allclose(run(jd.ConFIG(), J), (J @ x).sum() * x / (x @ x), atol=1e-11)
    U, s, Vh = np.linalg.svd(J, full_matrices=False)
    for mode, scale in [("min", s[-1]), ("median", s[len(s) // 2]), ("rmse", np.sqrt(np.mean(s * s)))]:
        assert_allclose(run(jd.AlignedMTL(scale_mode=mode), J), scale * (U @ Vh).mean(axis=0), atol=1e-11)


@pytest.mark.parametrize("columns", [50, 5000])
def test_config_in_float32_with_nearly_and_wholly_dependent_rows(columns):
    J = matrix((5, columns))
    J[1], J[2], J[3] = J[0] + 0.01 * J[1], 2 * J[0], 0
    J = J.astype(np.float32)
    exact = J.astype(np.float64)
    units = exact / np.maximum(np.linalg.norm(exact, axis=1, keepdims=True), 1e-300)
    preference = np.array([1.0, 2.0, 1.0, 1.0, 3.0])
    x = np.linalg.lstsq(units, preference, rcond=columns * 2.0**-23)[0]
    assert_allclose(run(jd.ConFIG(preference), J), (exact @ x).sum() * x / (x @ x), rtol=1e-6, atol=1e-9)


def test_mgda_approaches_the_shortest_mixture():
    assert_allclose(run(jd.MGDA(), [[1.0, 0.0], [-1.0, 1.0]]), [0.2, 0.4], rtol=1e-14)
    J = matrix((5, 9))
    heavy = 1e5
    w = optimize.nnls(np.vstack([J.T, np.full(5, heavy)]), np.append(np.zeros(9), heavy))[0]
    assert_allclose(run(jd.MGDA(1e-12, 100_000), J), w @ J, atol=1e-3)


def test_robust_aggregators_leave_outliers_out():
    J = matrix((10, 6))
    J[[2, 7]] *= 1e3
    assert_allclose(run(jd.TrimmedMean(2), J), stats.trim_mean(J, 0.2), atol=1e-14)
    distances = np.sort(np.linalg.norm(J[:, None] - J, axis=2), axis=1)
    central = np.argsort(distances[:, 1:7].sum(axis=1))[:3]
    assert_allclose(run(jd.Krum(2, 3), J), J[central].mean(axis=0), atol=1e-14)
    assert_array_equal(run(jd.KrumWeighting(0, 2), np.eye(4)), [0.5, 0.5, 0, 0])


def test_pcgrad_draws_every_order_and_nothing_else():
    J = np.array([[3.0, 0.0, 1.0], [-1.0, 2.0, 0.5], [-2.0, -3.0, 1.0]])

    def visited(i, order):
        h = J[i]
        for other in J[list(order)]:
            h = h - min(h @ other, 0) * other / (other @ other)
        return h

    ways = [[visited(i, order) for order in itertools.permutations({0, 1, 2} - {i})] for i in range(3)]
    outcomes = np.array([sum(rows) for rows in itertools.product(*ways)])
    pcgrad = jd.PCGrad(seed=0)
    errors = np.array([np.abs(outcomes - run(pcgrad, J)).max(axis=1) for _ in range(120)])
    assert errors.min(axis=1).max() < 1e-14
    assert set(errors.argmin(axis=1)) == set(range(8))


def test_gradvac_lifts_a_pair_to_its_earlier_cosine():
    weighting = jd.GradVacWeighting(beta=1.0, eps=0.0)
    assert_allclose(run(weighting, [[1.0, 0.6], [0.6, 1.0]]), [1, 1])
    # (1, 0) + 0.75 (0, 1) has the cosine 0.6 with (0, 1).
    assert_allclose(run(weighting, np.eye(2)), [1.75, 1.75])


def test_graddrop_keeps_a_sign_with_its_share_of_the_mass():
    d = run(jd.GradDrop(leak=[0.0, 0.5], seed=0), np.tile([[3.0], [-1.0]], 10_000))
    assert set(d) == {2.5, -1.0}
    assert abs(np.mean(d > 0) - 0.75) < 0.02
    assert_array_equal(run(jd.GradDrop(f=jc.zeros_like), [[3.0, 1.0], [-1.0, 1.0]]), [-1, 0])


def onto_simplex(y):
    return np.maximum(
        y - optimize.brentq(lambda t: np.maximum(y - t, 0).sum() - 1, y.max() - 2, y.max(), xtol=1e-15), 0
    )


def test_weightings_with_state_follow_their_recurrences():
    modo, sdmgrad = jd.MoDoWeighting(gamma=0.05), jd.SDMGradWeighting(lr=0.2, n_iter=3)
    crmogm, excess = (
        jd.CRMOGMWeighting(lambda A: A[0], alpha=0.75),
        jd.ExcessMTLWeighting(0.5, n_warmup_steps=2),
    )
    u = np.full(4, 0.25)
    modo_w, sdm_w, excess_w, average, squares, risks = u, u, u, None, 0, []
    for step in range(5):
        J = matrix((4, 7), step)
        A = J @ (J + 0.2 * matrix((4, 7), step + 9)).T
        modo_w = onto_simplex(modo_w - 0.05 * (A @ modo_w + 0.1 * modo_w))
        velocity = 0
        for _ in range(3):
            velocity = 0.5 * velocity + A @ (sdm_w + 0.3 * u) / (np.sqrt(np.diag(A)).mean() ** 2 + 1e-8)
            sdm_w = onto_simplex(sdm_w - 0.2 * velocity)
        average = A[0] if step == 0 else 0.75 * average + 0.25 * A[0]
        squares = squares + J * J
        risks.append((J * J / np.sqrt(squares + 1e-7)).sum(axis=1))
        if step >= 2:
            excess_w = excess_w * np.exp(0.5 * risks[-1] / (np.mean(risks[:2], axis=0) + 1e-7))
        assert_allclose(run(modo, A), modo_w, atol=1e-13)
        assert_allclose(run(sdmgrad, A), (sdm_w + 0.3 * u) / 1.3, atol=1e-13)
        assert_allclose(run(crmogm, A), average, atol=1e-13)
        assert_allclose(run(excess, J), excess_w / excess_w.sum(), atol=1e-13)


def test_excess_risk_does_not_overflow():
    excess = jd.ExcessMTLWeighting()
    for _ in range(2):
        assert_array_equal(run(excess, [[1e6, 1e6], [1.0, 1.0]]), [1, 0])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_directions_conflict_with_no_row(shape):
    for seed in range(5):
        J = matrix(shape, seed) + 0.5
        tight = jd.QuadprogProjector(reg_eps=1e-10)
        for aggregator in (jd.UPGrad(projector=tight), jd.DualProj(projector=tight), jd.CAGrad(1.0)):
            assert (J @ run(aggregator, J)).min() > -1e-5


@each(DETERMINISTIC)
def test_the_order_of_the_rows_is_irrelevant(make):
    for seed in range(5):
        J = matrix((5, 9), seed)
        assert_allclose(run(make(), np.random.default_rng(seed).permutation(J)), run(make(), J), atol=1e-7)


@each(
    EVERY | {"exact UPGrad": lambda: jd.UPGrad(projector=jd.QuadprogProjector(0.0, 0.0))},
    "Mean",
    "Sum",
    "Constant",
    "ConFIG",
    "exact UPGrad",
)
def test_linear_under_scaling_of_the_rows(make):
    J = matrix((5, 9))
    a, b = np.exp(matrix((2, 5, 1)))
    assert_allclose(run(make(), (2 * a + b) * J), 2 * run(make(), a * J) + run(make(), b * J), atol=1e-11)


@each(EVERY, "Mean", "Sum", "Random", "UPGrad", "DualProj")
def test_a_direction_is_zero_only_if_positive_weights_cancel(make):
    # The first two rows cancel, but no weights that include the others do.
    J = np.array([[1.0, 0.0], [-1.0, 0.0], [5.0, 1.0], [-3.0, 1.0]])
    assert run(make(), J)[1] > 0.1


@each(EVERY)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_gives_nan(make, bad):
    J = matrix((5, 9))
    J[1, 3] = bad
    assert np.isnan(run(make(), J)[3])


@each(EVERY)
def test_degenerate_matrices_give_finite_directions(make):
    assert run(make(), np.zeros((5, 0))).shape == (0,)
    assert_array_equal(run(make(), np.zeros((5, 3))), np.zeros(3))
    for J in (np.ones((5, 3)), matrix((5, 1)), 1e-150 * matrix((5, 9)), 1e150 * matrix((5, 9))):
        assert np.isfinite(run(make(), J)).all()


@each(EVERY)
def test_dtypes(make):
    J = np.round(4 * matrix((5, 12)))
    wanted = run(make(), J)
    assert_array_equal(run(make(), J.astype(np.int32)), wanted, strict=True)
    # A complex column is two real ones.
    assert_allclose(run(make(), J.view(np.complex128)).view(np.float64), wanted, atol=1e-12)
    for dtype, tolerance in [(jc.float32, 1e-4), (jc.float16, 1e-3), (jc.bfloat16, 1e-2)]:
        d = make()(jc.asarray(J, dtype=dtype))
        assert d.dtype == dtype
        assert_allclose(np.asarray(jc.astype(d, jc.float64)), wanted, atol=tolerance * np.abs(wanted).max())


@each(EVERY, "UPGrad", "CAGrad", "ConFIG", "TrimmedMean")
def test_vmap_aggregates_each_matrix(make):
    batch = matrix((3, 5, 9))
    assert_allclose(run(jc.vmap(make()), batch), [run(make(), J) for J in batch], atol=1e-9)


def test_weights_are_constants_to_a_tape():
    J = matrix((5, 9))
    gradient = jc.grad(lambda x: jd.UPGrad()(x)[0])(jc.asarray(J))
    assert_allclose(
        np.asarray(gradient), np.outer(run(jd.UPGradWeighting(), J @ J.T), np.eye(9)[0]), atol=1e-12
    )


def nested_too_deep():
    weighting = jd.MeanWeighting()
    for _ in range(101):
        weighting = jd.CRMOGMWeighting(weighting)


@pytest.mark.parametrize(
    "error, message, call",
    [
        (ValueError, "not that of a matrix", lambda: jd.Mean()(np.ones(3))),
        (ValueError, "not that of a matrix", lambda: jd.UPGrad()(np.ones((0, 3)))),
        (ValueError, "square", lambda: jd.UPGradWeighting()(np.ones((2, 3)))),
        (TypeError, "real", lambda: jd.UPGradWeighting()(np.eye(2, dtype=complex))),
        (ValueError, "pref_vector", lambda: jd.UPGrad([1.0])(np.ones((2, 3)))),
        (ValueError, "pref_vector", lambda: jd.ConFIG(np.eye(2))),
        (TypeError, "real", lambda: jd.Constant([1j])),
        (TypeError, "QuadprogProjector", lambda: jd.UPGrad(projector=1e-4)),
        (ValueError, "reg_eps", lambda: jd.QuadprogProjector(reg_eps=-1.0)),
        (ValueError, "epsilon", lambda: jd.MGDA(0.0)),
        (ValueError, "c is nan", lambda: jd.CAGrad(np.nan)),
        (ValueError, "max_iters", lambda: jd.FairGrad(1.0, 0)),
        (ValueError, "scale_mode", lambda: jd.AlignedMTL(scale_mode="max")),
        (ValueError, "beta", lambda: jd.GradVac(1.5)),
        (ValueError, "too few", lambda: jd.Krum(2**63 - 1)(np.eye(4))),
        (ValueError, "leaves none", lambda: jd.TrimmedMean(2**63 - 1)(np.eye(4))),
        (ValueError, "n_tasks", lambda: jd.NashMTL(3)(np.eye(4))),
        (ValueError, "each column", lambda: jd.GradDrop(f=jc.sum)(np.eye(4))),
        (ValueError, "each row", lambda: jd.WeightedAggregator(lambda J: J[0])(np.ones((2, 3)))),
        (TypeError, "Mean", lambda: jd.WeightedAggregator(jd.Mean())),
        (TypeError, "instance", lambda: jd.WeightedAggregator(jd.MeanWeighting)),
        (ValueError, "nested", nested_too_deep),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, jc.Error)


@pytest.mark.parametrize("columns", [2**20, 2**23 + 2])
def test_config_in_float32_keeps_the_rows_of_a_wide_jacobian(columns):
    rows = np.float32([[1, 0], [1, 0.125]])
    wanted = run(jd.ConFIG(), rows.astype(np.float64))
    got = jd.ConFIG()(jc.tile(jc.asarray(rows), (1, columns // 2)))
    assert_allclose(got[:2], wanted, rtol=1e-6)


def test_excess_mtl_learns_nothing_from_squares_that_overflow():
    aggregator, huge = jd.ExcessMTL(), np.eye(2) * 1e154
    aggregator(huge)
    assert np.isnan(aggregator(huge)).all()
    assert all(jc.all(jc.isfinite(t)) for t in aggregator.state_dict().values())
