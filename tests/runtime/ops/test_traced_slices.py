"""Slices at a traced offset, against NumPy with plain numbers."""

import jacana as jc
import numpy as np
import pytest

X = np.arange(72.0).reshape(9, 8)
KEYS = [
    lambda i: np.s_[i : i + 2],
    lambda i: np.s_[i:i],
    lambda i: np.s_[1 + i : 4 + i, 3],
    lambda i: np.s_[..., 2 * i : 2 * (i + 1)],
    lambda i: np.s_[None, i : i + 5 : 2, 5 - i : 7 - i],
    lambda i: np.s_[i // 2 : i // 2 + 3, ::-1],
    lambda i: np.s_[-i - 3 : -i - 1],
    lambda i: np.s_[[4, 0], i : i + 3],
    lambda i: np.s_[i, i : i + 3],
]


def assigned(x, key, value):
    x = x * 1
    x[key] = value
    return x


@pytest.mark.parametrize("dtype", [jc.int64, jc.int32])
@pytest.mark.parametrize("key", KEYS)
def test_reading_and_assigning(key, dtype):
    def both(x, i):
        return x[key(i)], assigned(x, key(i), -x[key(i)])

    compiled = jc.jit(both)
    batched = jc.vmap(both, in_axes=(None, 0))(jc.asarray(X), jc.arange(4, dtype=dtype))
    for i in range(4):
        for one, many, expected in zip(compiled(X, jc.asarray(i, dtype=dtype)), batched, both(X, i)):
            np.testing.assert_array_equal(one, expected, strict=True)
            np.testing.assert_array_equal(many[i], expected, strict=True)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_derivatives_in_a_loop(mode):
    def step(x, i):
        return assigned(x, np.s_[i + 1 : i + 3], jc.sin(x[i : i + 2]))

    x = jc.linspace(0.1, 1, 5)
    rolled = jc.jacobian(lambda x: jc.scan(lambda x, i: (step(x, i), None), x, jc.arange(3))[0], mode=mode)
    np.testing.assert_allclose(rolled(x), jc.jacobian(lambda x: step(step(step(x, 0), 1), 2))(x))


def test_ends_from_outside_a_branch_and_from_a_counter():
    def f(x, i):
        stop = i + 2
        return jc.cond(i < 4, lambda: x[i:stop], lambda: x[:2])

    x = jc.arange(5.0)
    assert jc.vmap(f, in_axes=(None, 0))(x, jc.asarray([3, 9])).tolist() == [[3, 4], [0, 1]]
    step = lambda s: (s[0] + 1, s[1] + x[s[0] : s[0] + 2])
    assert jc.while_loop(lambda s: s[0] < 4, step, (0, jc.zeros(2)))[1].tolist() == [6, 10]


@pytest.mark.parametrize("i", [8, 9, -1, -2, -10, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("f", [lambda x, i: x[i : i + 2], lambda x, i: assigned(x, np.s_[i : i + 2], 0)])
def test_one_that_numpy_would_cut_short_raises(f, i):
    with pytest.raises(IndexError):
        jc.eval(jc.jit(f)(X, jc.asarray(i)))


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (lambda i: np.s_[:i], TypeError, "length is not a constant"),
        (lambda i: np.s_[0 * i :], TypeError, "length is not a constant"),
        (lambda i: np.s_[i : 2 * i], TypeError, "length is not a constant"),
        (lambda i: np.s_[i // 2 : i // 3 + 1], TypeError, "length is not a constant"),
        (lambda i: np.s_[i : i + 1.0], TypeError, "integer scalar"),
        (lambda i: np.s_[i : i - 2 : -1], ValueError, "forwards"),
        (lambda i: np.s_[i : i + 10], IndexError, "cannot fit"),
    ],
)
def test_bad_slices(key, error, message):
    with pytest.raises(error, match=message):
        jc.jit(lambda x, i: x[key(i)])(X, jc.asarray(1))
