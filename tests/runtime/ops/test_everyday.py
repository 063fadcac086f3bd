"""The edges of the everyday functions and of the discrete draws. test_every_operation.py has the rest."""

import numpy as np
import pytest
import scipy.stats

import jacana as jc

KEY = jc.random.key(3)
AT = np.array([-np.inf, -1, 0, 0.5, 1, 1.5, 2, 3, 9, np.nan])


@pytest.mark.parametrize(
    "call",
    [
        lambda xp: xp.interp(AT, [0, 1, 1, 3], [1, 5, -2, 0.3]),
        lambda xp: xp.interp(AT, [0, 1, 3], [1, np.inf, 2], -7, 7),
        lambda xp: xp.interp(AT[:-1], [1], [2]),
        lambda xp: xp.interp(AT[1:], [5, 0.5, 2], [1, 2j, 3], period=4),
        lambda xp: xp.isclose(AT, AT[:, None], atol=0.5, equal_nan=True),
        lambda xp: xp.block([[np.eye(2), np.ones((2, 1))], [np.arange(2), 7]]),
        lambda xp: xp.block([1, 2.5]),
        lambda xp: xp.concat(xp.split(AT, np.array([4, 2, -1, 99]))),
        lambda xp: xp.diag([1, np.inf], 2),
        lambda xp: xp.kron(2, np.eye(2)),
    ],
)
def test_as_in_numpy(call):
    np.testing.assert_allclose(np.asarray(call(jc)), call(np), rtol=1e-15, strict=True)


@pytest.mark.parametrize("k", [0, 3, 60, 100])
def test_top_k_is_the_start_of_a_stable_sort(k):
    x = np.random.default_rng(k).integers(9, size=(3, 100)).astype(float)
    x[0, 50] = np.nan
    expected = np.argsort(-np.nan_to_num(x, nan=99), stable=True)[:, :k]
    np.testing.assert_array_equal(np.asarray(jc.top_k(x, k).indices), expected)


def follows(draws, weights):
    counts, weights = np.bincount(np.ravel(draws), minlength=len(weights)), np.array(weights)
    assert not counts[weights == 0].any()
    expected = weights[weights > 0] / weights.sum() * counts.sum()
    return scipy.stats.chisquare(counts[weights > 0], expected).pvalue > 1e-3


def test_the_discrete_draws_have_their_distributions():
    weights, count = np.array([0, 1, 0, 2, 5, 0.0]), 20_000
    assert follows(jc.random.bernoulli(KEY, 0.3, count), [7, 3])
    assert np.asarray(jc.random.bernoulli(KEY, [0.0, 1.0], (count, 2))).sum(0).tolist() == [0, count]
    assert follows(jc.random.categorical(KEY, jc.log(weights).astype(jc.float32) + 90, shape=count), weights)
    assert follows(jc.random.choice(KEY, 6, count, p=weights), weights)
    assert follows(jc.random.choice(KEY, 3, count), [1, 1, 1])
    keys = jc.random.split(KEY, count)
    pairs = np.asarray(jc.vmap(lambda key: jc.random.choice(key, 3, 2, replace=False, p=[1, 2, 5]))(keys))
    # The first in proportion to all the weights, and the second to those that are left.
    assert follows(pairs @ [3, 1], [a * b / (8 - a) * (a != b) for a in (1, 2, 5) for b in (1, 2, 5)])


@pytest.mark.parametrize(
    "call",
    [
        lambda: jc.one_hot([0, -1], 3),
        lambda: jc.one_hot([3], 3),
        lambda: jc.top_k([1.0], 2),
        lambda: jc.split(jc.ones(5), 2),
        lambda: jc.block([[1], 2]),
        lambda: jc.block([jc.ones((2, 2)), jc.ones((3, 2))]),
        lambda: jc.diag(jc.ones((2, 2, 2))),
        lambda: jc.interp(0, [1, 2], [1]),
        lambda: jc.random.bernoulli(KEY, 1.5),
        lambda: jc.jit(jc.random.bernoulli)(KEY, np.nan),
        lambda: jc.random.categorical(KEY, [-np.inf, -np.inf]),
        lambda: jc.random.choice(KEY, 2, 3, replace=False),
        lambda: jc.random.choice(KEY, 2, p=[2, -1]),
        lambda: jc.random.choice(KEY, 3, 2, replace=False, p=[1, 0, 0]),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(jc.Error, match=r"^[\w.]+: "):
        jc.eval(call())
