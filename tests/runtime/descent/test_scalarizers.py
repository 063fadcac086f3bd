"""Scalarizers against their formulas, written in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

import jacana as jc
from jacana.jd import scalarize

LOSSES = np.array([[0.5, 2.0], [1.25, 4.0]])
A = np.array([[0.1, 0.2], [0.3, 0.4]])
Z = np.array([[0.25, 0.0], [1.0, -1.0]])
UNIT = A / np.linalg.norm(A)


def boundary_intersection(L):
    along = np.sum(UNIT * (L - Z))
    return along + 3 * np.sqrt(np.sum((L - Z - along * UNIT) ** 2) + 1e-12)


FORMULAS = {
    "Mean": (scalarize.Mean, np.mean),
    "Sum": (scalarize.Sum, np.sum),
    "Constant": (lambda: scalarize.Constant(A), lambda L: np.sum(A * L)),
    "GeometricMean": (scalarize.GeometricMean, lambda L: np.prod(L) ** 0.25),
    "STCH": (lambda: scalarize.STCH(0.5, A, Z), lambda L: 0.5 * logsumexp(A * (L - Z) / 0.5)),
    "STCH by default": (lambda: scalarize.STCH(1e-4), lambda L: L.max() / 4),
    "COSMOS": (
        lambda: scalarize.COSMOS(2.0, A),
        lambda L: np.sum(A * L) - 2 * np.sum(UNIT * L) / np.linalg.norm(L),
    ),
    "PBI": (lambda: scalarize.PBI(3.0, A, Z), boundary_intersection),
    "UW": (lambda: scalarize.UW((2, 2)), lambda L: np.sum(L) / 2),
    "IMTLL": (lambda: scalarize.IMTLL((2, 2)), np.sum),
    "DWA": (scalarize.DWA, np.sum),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_values_and_gradients(name):
    make, formula = FORMULAS[name]
    slopes = [(formula(LOSSES + h) - formula(LOSSES - h)) / 2e-6 for h in 1e-6 * np.eye(4).reshape(4, 2, 2)]
    for transform in (lambda f: f, jc.jit):
        value, gradient = transform(jc.value_and_grad(make()))(LOSSES)
        assert_allclose(value, formula(LOSSES), rtol=1e-13)
        assert_allclose(np.ravel(gradient), slopes, atol=1e-8)
    assert make()(LOSSES.astype(np.float16)).dtype == jc.float16


def test_a_list_of_losses_keeps_its_derivatives():
    assert jc.grad(lambda x: scalarize.Constant([1.0, 10.0])([x, x * x]))(3.0).item() == 61


def test_random_weights_are_fresh_under_jit_too():
    eager, jitted = jc.grad(scalarize.Random(seed=3)), jc.jit(jc.grad(scalarize.Random(seed=3)))
    weights = np.array([eager(LOSSES) for _ in range(4)])
    assert_allclose([jitted(LOSSES) for _ in range(4)], weights, rtol=1e-14)
    assert_allclose(weights.sum(axis=(1, 2)), 1)
    assert len(np.unique(weights)) == 16 and (weights > 0).all()


@pytest.mark.parametrize(
    "kind, name, best", [(scalarize.UW, "log_var", 1), (scalarize.IMTLL, "log_scale", -1)]
)
def test_trained_scales_find_the_logarithms_of_the_losses(kind, name, best):
    scalarizer = kind((2, 2))
    (trained,) = scalarizer.parameters()
    for _ in range(150):
        with jc.Tape() as tape:
            total = scalarizer(LOSSES)
        trained.assign_sub(0.5 * tape.gradient(total, trained))
    assert_allclose(getattr(scalarizer, name).value(), best * np.log(LOSSES), atol=1e-12)
    assert_array_equal(scalarizer.state_dict()[name], trained.value())
    scalarizer.reset()
    assert_array_equal(trained.value(), np.zeros((2, 2)))


@pytest.mark.parametrize("transform", [lambda f: f, jc.jit], ids=["eager", "jit"])
def test_dwa_weighs_by_the_last_two_epochs(transform):
    dwa, means = scalarize.DWA(temperature=0.5), []
    weigh, step = transform(jc.grad(dwa)), transform(lambda: dwa.step())
    step()
    for epoch in np.random.default_rng(0).uniform(1, 2, (4, 3, 5)):
        wanted = 5 * softmax(means[-1] / means[-2] / 0.5) if len(means) >= 2 else np.ones(5)
        for losses in (*epoch, np.full(5, np.inf)):
            assert_allclose(weigh(losses), wanted, rtol=1e-13)
        means.append(epoch.mean(axis=0))
        step()
        step()  # An epoch without calls does not count.
        saved = dwa.state_dict()
        dwa.reset()
        dwa.load_state_dict(saved)


@pytest.mark.parametrize("transform", [lambda f: f, jc.jit], ids=["eager", "jit"])
def test_famo_takes_adam_steps_on_its_logits(transform):
    famo = scalarize.FAMO(3, min_losses=[0.5, 0.0, -1.0], lr=0.1)
    weigh, update = transform(jc.value_and_grad(famo)), transform(lambda losses: famo.update(losses))
    logits = jc.Variable(np.zeros(3))
    adam = jc.optim.Adam([logits], lr=0.1)
    for before, after in np.random.default_rng(0).uniform(1, 2, (5, 2, 3)):
        gaps, new_gaps = (losses - [0.5, 0.0, -1.0] + 1e-8 for losses in (before, after))
        q = softmax(np.asarray(logits.value()))
        value, gradient = weigh(before)
        assert_allclose(value, q @ np.log(gaps) / np.sum(q / gaps), rtol=1e-12)
        assert_allclose(gradient, q / gaps / np.sum(q / gaps), rtol=1e-12)
        update(np.full(3, np.nan))
        update(after)
        logits.grad = (np.diag(q) - np.outer(q, q)) @ np.log(gaps / new_gaps) + 1e-3 * logits
        adam.step()


def changed_length():
    dwa = scalarize.DWA()
    dwa([1.0, 2.0])
    dwa([1.0])


@pytest.mark.parametrize(
    "error, message, call",
    [
        (ValueError, "logarithm", lambda: scalarize.GeometricMean()([1.0, -1.0])),
        (ValueError, "logarithm", lambda: jc.jit(jc.grad(scalarize.GeometricMean()))(-LOSSES)),
        (ValueError, "no loss", lambda: scalarize.Mean()(np.ones(0))),
        (TypeError, "real", lambda: scalarize.Sum()([1j])),
        (ValueError, "weights", lambda: scalarize.Constant([1.0])(LOSSES)),
        (ValueError, "mu", lambda: scalarize.STCH(0.0)),
        (ValueError, "made for", lambda: scalarize.UW(3)(LOSSES)),
        (ValueError, "negative", lambda: scalarize.FAMO(-1)),
        (ValueError, "min_losses", lambda: scalarize.FAMO(3, [0.0])),
        (ValueError, "first", lambda: scalarize.FAMO((2, 2)).update(LOSSES)),
        (ValueError, "reset", changed_length),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match=message):
        call()
