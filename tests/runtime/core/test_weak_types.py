"""What a mask picks among plain numbers takes the dtype of the tensor that it meets."""

import numpy as np
import pytest

import jacana as jc

X = np.array([[-1.5, 2, 3], [4, -5, 0.25]])
FACTORS = {
    "where": lambda xp, x: xp.where(x > 0, 0.1, 0.0),
    "quotient": lambda xp, x: (x > 0) / 0.9,
    "by an integer": lambda xp, x: (x > 0) / 3,
    "arithmetic": lambda xp, x: xp.exp(1 - 2.0 * (x > 0)) + (x < 3),
    "nested": lambda xp, x: xp.where(x > 2, 1, xp.where(x > 0, 0.5, 0)),
    "rearranged": lambda xp, x: xp.where(x > 0, 0.1, 0.2)[..., None].transpose()[0].transpose()[::-1][::-1],
    "reduced": lambda xp, x: 1 / xp.where(x > 0, 1.0, 0.0).sum(-1, keepdims=True),
}


def through_scan(f):
    return lambda x: jc.scan(lambda carry, row: (carry, f(row)), 0.0, x)[1]


TRANSFORMS = {
    "eager": lambda f: f,
    "jit": jc.jit,
    "vmap": jc.vmap,
    "scan": through_scan,
    "cond": lambda f: lambda x: jc.cond(x[0, 0] < 0, f, lambda x: 2 * f(x), x),
    "checkpoint": jc.checkpoint,
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@pytest.mark.parametrize("factor", FACTORS.values(), ids=FACTORS)
def test_it_keeps_a_model_s_dtype_and_alone_is_float64(factor, transform):
    x, expected = jc.asarray(X, jc.float32), factor(np, X)
    made = transform(lambda x: factor(jc, x))(x)
    assert made.dtype == jc.float64
    np.testing.assert_allclose(np.asarray(made), expected, rtol=1e-15)
    for product in x * made, transform(lambda x: x * factor(jc, x))(x), jc.jit(jc.multiply)(x, made):
        np.testing.assert_array_equal(np.asarray(product), np.float32(X) * np.float32(expected), strict=True)


def test_it_passes_into_transforms_and_round_loops():
    x = jc.asarray(X, jc.float16)
    mask = jc.where(x > 0, 1.0, 0.0)
    results = [
        jc.vmap(jc.vmap(jc.multiply))(x, mask),
        jc.scan(lambda carry, pair: (carry, pair[0] * pair[1]), 0, (x, mask))[1],
        x * jc.scan(lambda carry, row: (carry + jc.where(row[0] > 0, 1.0, 0.5), None), 0.0, x)[0],
        x * jc.while_loop(lambda m: m.max() < 4, lambda m: 2 * m, mask),
        jc.while_loop(lambda m: m.max() < 9, lambda m: m * x, mask),
        jc.grad(lambda x: jc.sum(x * mask))(x),
        x * jc.one_hot([0, 2], 3),
    ]
    assert [y.dtype for y in results] == [jc.float16] * len(results)


def test_what_has_a_dtype_of_its_own_keeps_it():
    x = jc.asarray(X, jc.float32)
    mask = jc.where(x > 0, 0.1, 0.0)
    scaled = mask.copy()
    scaled *= x
    wide = [jc.asarray(mask), mask.astype(jc.float64), (x > 0).astype(jc.float64), jc.Variable(mask), scaled]
    wide += [mask * X, jc.arange(3) * 0.5, jc.full(3, 0.5), jc.broadcast_to(0.5, 3)]
    assert [(x * y).dtype for y in wide] == [jc.float64] * len(wide)
    # A carry that a step makes float64 is that in every step.
    assert jc.scan(lambda c, _: (c + X, c * x), mask, length=2)[1].dtype == jc.float64
    # An integer could wrap.
    assert (jc.ones(3, jc.int8) + jc.where(x > 0, 300, 0)).tolist() == [[1, 301, 301], [301, 1, 301]]


def test_its_shape_must_fit_where_any_array_s_must():
    row = jc.where(jc.arange(3) > 0, 1.0, 0.0)
    with pytest.raises(jc.ShapeError):
        jc.Variable(X).grad = row
    with pytest.raises(jc.ShapeError):
        jc.jvp(jc.sin, [X], [row])
    with pytest.raises(jc.ShapeError):
        row += X


@pytest.mark.parametrize("name", ["solve", "solve_triangular", "lstsq"])
def test_a_linear_system_takes_the_dtype_of_its_other_operand(name):
    solve = getattr(jc.linalg, name)
    weak, strong = jc.where(jc.eye(2) > 0, 2.0, 0.0), jc.eye(2, dtype=jc.float32)
    for x, expected in (solve(weak, strong), 0.5), (solve(strong, weak), 2):
        np.testing.assert_allclose(np.asarray(x), expected * np.eye(2, dtype=np.float32), strict=True)
