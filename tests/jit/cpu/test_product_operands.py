"""The matrix product reads its operands where they lie, through reshapes, padding and casts."""

import numpy as np
import pytest

import jacana as jc


def in_another_form(rng, matrix, dtype):
    """A tensor in memory, and the function that turns it into the matrix."""
    rows, columns = matrix.shape
    form = rng.integers(5)
    if form == 0:
        return jc.asarray(matrix, dtype), lambda x: x
    if form == 1:
        return jc.asarray(matrix.T.copy(), dtype), lambda x: x.T
    if form == 2:
        stored = matrix.reshape(rows, 2, -1).transpose(1, 0, 2).copy()
        return jc.asarray(stored, dtype), lambda x: jc.reshape(jc.permute_dims(x, (1, 0, 2)), (rows, columns))
    if form == 3:
        stored = matrix.reshape(2, -1, columns).transpose(0, 2, 1)[::-1].copy()
        return jc.asarray(stored, dtype), lambda x: jc.reshape(x[::-1].mT, (rows, columns))
    matrix[:1], matrix[:, -3:] = 0, 0
    return jc.asarray(matrix[1:, :-3].copy(), dtype), lambda x: jc.pad(x, [(1, 0), (0, 3)])


@pytest.mark.parametrize("seed", range(60))
def test_any_form_of_the_operands_gives_the_exact_product(seed):
    rng = np.random.default_rng(seed)
    rows, depth, columns = (2 * int(rng.integers(2, rng.choice([8, 50, 300]))) for _ in range(3))
    dtype = [jc.float32, jc.float64, jc.bfloat16, jc.float16][seed % 4]
    a, b = (rng.integers(-2, 3, size=shape).astype(float) for shape in [(rows, depth), (depth, columns)])
    (x, left), (y, right) = in_another_form(rng, a, dtype), in_another_form(rng, b, dtype)
    wide = jc.result_type(dtype, jc.float32)
    product = jc.jit(lambda x, y: jc.astype(left(x), wide) @ jc.astype(right(y), wide))(x, y)
    np.testing.assert_array_equal(np.asarray(product), a @ b)


@pytest.mark.parametrize("dtype", [jc.bfloat16, jc.float16])
@pytest.mark.parametrize("rows", [4, 9, 40])
def test_float32_weights_are_rounded_as_they_are_read(dtype, rows):
    rng = np.random.default_rng(rows)
    w = jc.asarray(rng.normal(size=(700, 500)), jc.float32)
    x = jc.asarray(np.eye(rows, 500, 3), dtype)
    jc.eval(w, x)
    layer = jc.jit(lambda x, w: x @ jc.astype(w, dtype).T)
    jc.reset_stats()
    y = layer(x, w)
    jc.eval(y)
    assert jc.stats()["bytes_allocated"] < w.size
    assert jc.all(y == jc.astype(w, dtype).T[3 : 3 + rows])
