import numpy as np
import pytest
import scipy.stats

import jacana as jc

KEY = jc.random.key(2024)
COUNT = 100_000
# The draws are seeded, so a test at this level either always passes or always fails.
LEVEL = 1e-3


def philox(counter, key):
    """Philox4x32-10 on Python integers."""
    a, b, c, d = counter
    k0, k1 = key
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(a * 0xD2511F53, 2**32), divmod(c * 0xCD9E8D57, 2**32)
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return [a, b, c, d]


def test_the_bits_are_philox():
    assert philox([0] * 4, [0, 0]) == [
        0x6627E8D5,
        0xE169C58D,
        0xBC57AC4C,
        0x9B00DBD8,
    ]  # The published vector.
    key = jc.random.key(7 * 2**32 + 5)
    assert key.tolist() == [5, 7]
    assert jc.random.split(key, 20).tolist() == [philox([i, 0, 1, 0], [5, 7])[:2] for i in range(20)]
    assert jc.random.fold_in(key, 2**32 + 3).tolist() == philox([3, 1, 2, 0], [5, 7])[:2]
    wanted = [(philox([i, 0, 0, 0], [5, 7])[0] >> 8) / 2**24 for i in range(20)]
    assert jc.random.uniform(key, 20, jc.float32).tolist() == wanted


def test_every_back_end_draws_the_same(monkeypatch):
    def draws():
        found = [jc.random.normal(KEY, 99, dtype) for dtype in (jc.float16, jc.float32, jc.float64)]
        found += [jc.random.integers(KEY, 99, -5, 2**62), jc.random.permutation(KEY, 99)]
        return [t.tolist() for t in found]

    wanted = draws()
    monkeypatch.setattr(jc.config, "isa", "portable")
    assert draws() == wanted


@pytest.mark.parametrize("dtype", [jc.float32, jc.float64])
def test_the_distributions_match_scipy(dtype):
    uniform = np.asarray(jc.random.uniform(KEY, COUNT, dtype, -3, 5))
    assert scipy.stats.kstest(uniform, scipy.stats.uniform(-3, 8).cdf).pvalue > LEVEL
    normal = np.asarray(jc.random.normal(KEY, COUNT, dtype))
    assert scipy.stats.kstest(normal, "norm").pvalue > LEVEL
    assert scipy.stats.normaltest(normal).pvalue > LEVEL
    others = np.asarray(jc.random.normal(jc.random.split(KEY)[0], COUNT, dtype))
    assert scipy.stats.pearsonr(normal, others).pvalue > LEVEL
    assert scipy.stats.pearsonr(normal[1:], normal[:-1]).pvalue > LEVEL


@pytest.mark.parametrize("dtype", [jc.float16, jc.bfloat16, jc.float32])
def test_uniform_stays_below_its_upper_bound(dtype):
    for low, high in [(0, 1), (96, 97), (-jc.finfo(dtype).max, jc.finfo(dtype).max)]:
        x = jc.random.uniform(KEY, COUNT, dtype, low, high)
        assert x.dtype == dtype
        assert low <= jc.min(x).item() <= jc.max(x).item() < high


def test_integers_are_uniform_over_any_range():
    small = np.asarray(jc.random.integers(KEY, COUNT, -128, 128, jc.int8))
    assert scipy.stats.chisquare(np.bincount(small.astype(int) + 128, minlength=256)).pvalue > LEVEL
    # Taking 64 bits modulo this span would make its first third twice as likely.
    wide = np.asarray(jc.random.integers(KEY, COUNT, 0, 3 * 2**62, jc.uint64))
    assert scipy.stats.chisquare(np.bincount((wide >> np.uint64(62)).astype(int))).pvalue > LEVEL
    assert scipy.stats.chisquare(np.bincount((wide % np.uint64(3)).astype(int))).pvalue > LEVEL


@pytest.mark.parametrize(("low", "high"), [(0, 2**63), (-(2**62), 2**63), (-5, -1), (-3, 4)])
def test_a_bound_that_is_a_tensor_gives_the_draws_of_the_number(low, high):
    draws = jc.random.integers(KEY, 64, jc.full(64, low), high).tolist()
    assert draws == jc.random.integers(KEY, 64, low, high).tolist()
    assert low <= min(draws) < (low + high) // 2 <= max(draws) < high


@pytest.mark.parametrize(("low", "high"), [(3, 3), (4, 3), (3, -4), (-3, -4)])
def test_an_empty_range_of_tensors_gives_its_low_end(low, high):
    assert jc.random.integers(KEY, 8, jc.full(8, low), high).tolist() == [low] * 8


def test_all_permutations_are_equally_likely():
    orders = np.asarray(jc.vmap(lambda key: jc.random.permutation(key, 4))(jc.random.split(KEY, 24_000)))
    distinct, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(distinct) == 24
    assert (np.sort(distinct) == np.arange(4)).all()
    assert scipy.stats.chisquare(counts).pvalue > LEVEL


def test_bad_arguments_are_refused():
    for call in [
        lambda: jc.random.key(1.5),
        lambda: jc.random.normal(jc.random.split(KEY)),
        lambda: jc.random.uniform(KEY, 3, jc.int32),
        lambda: jc.random.integers(KEY, 3, 2, 2),
        lambda: jc.random.integers(KEY, 3, 0, 257, jc.uint8),
        lambda: jc.random.split(KEY, -1),
    ]:
        with pytest.raises(jc.Error, match=r"^random\."):
            call()
