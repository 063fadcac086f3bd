"""Sparse Jacobians and Hessians. Random programs are in the C++ tests."""

import numpy as np
import pytest
from scipy.optimize import rosen_hess

import jacana as jc

N = 12
RNG = np.random.default_rng(0)
X = jc.asarray(RNG.uniform(0.5, 1.5, N))
BAND = jc.asarray(np.eye(N) - 2 * np.eye(N, k=1))
PICKS = jc.asarray([3, 3, -1, 0, 7, 5])


def row_by_row(f, x):
    return np.asarray(jc.jacobian(f, vectorize=False)(x)).reshape(-1, x.size)


def rosenbrock(x):
    return jc.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def assigned(x):
    y = x * x
    y[2:5] = x[:3]
    y[jc.asarray([7, 7, 9])] = x[-3:]
    return y


def counted(x):
    return jc.scan(lambda total, i: (total + 1, x[i] * x[i - 1] * total), 1.0, jc.arange(N))[1]


def doubling(x):
    return jc.while_loop(lambda y: jc.sum(y) < 100, lambda y: 2 * y + y[::-1], x)


def solved(x):
    blocks = jc.reshape(x, (2, 2, 3))
    return jc.linalg.solve(blocks[..., :2] + 3 * jc.eye(2), blocks[..., 2:])


shifted = jc.custom_vjp(lambda x: (jc.roll(x, 1), None), lambda _, dy: (jc.roll(dy, -1),))

FUNCTIONS = {
    "stencil": lambda x: jc.roll(x, 1) * x - jc.roll(x, -2),
    "arrow": lambda x: jc.concat([jc.sum(x * x)[None], x[1:] * x[0]]),
    "gather": lambda x: jc.sin(x[PICKS]),
    "scatter": lambda x: jc.scatter_add(x * x, PICKS, x[:6]),
    "assignment": assigned,
    "running sum": lambda x: jc.cumulative_sum(jc.reshape(x, (3, 4)), axis=0),
    "constant matrix": lambda x: BAND @ jc.exp(x),
    "constant matrix on the right": lambda x: jc.reshape(x, (1, N)) @ BAND,
    "constant mask": lambda x: jc.where(jc.arange(N) % 3 == 0, x, x[::-1]),
    "triangle": lambda x: jc.tril(x[:, None] * x),
    "batched product": lambda x: jc.reshape(x, (3, 2, 2)) @ jc.reshape(x[::-1], (3, 2, 2)),
    "batched solve": solved,
    "softmax": lambda x: jc.nn.softmax(jc.reshape(x, (4, 3))),
    "time steps": lambda x: jc.scan(lambda y, _: (y + jc.roll(y, 1) ** 2 / 9, y), x, None, length=4)[1],
    "many steps": lambda x: jc.scan(lambda y, _: (y + y[::-1] / 1e4, None), x, None, length=10_000)[0],
    "recurrence": lambda x: jc.scan(lambda last, y: (y, last * y), 1.0, x, reverse=True)[1],
    "lookups": counted,
    "while": doubling,
    "custom rule": lambda x: shifted(x) * x,
    "stop": lambda x: x * jc.stop_gradient(jc.sum(x)),
    "nothing": lambda x: jc.ones(3),
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_pattern_has_just_the_entries_that_are_not_zero(name, compiled):
    f = FUNCTIONS[name]
    wanted = row_by_row(f, X)
    found = (jc.jit(jc.sparse_jacobian(f)) if compiled else jc.sparse_jacobian(f))(X)
    np.testing.assert_allclose(found.todense(), wanted, rtol=1e-12)
    assert found.indices.tolist() == np.nonzero(wanted)[1].tolist()


@pytest.mark.parametrize("f", [lambda x, a: x * a, lambda x, a: jc.where(x > a, x, 0), lambda x, a: x * x])
def test_the_pattern_does_not_depend_on_the_values_of_arguments(f):
    assert jc.sparse_jacobian(f)(jc.zeros(3), jc.zeros(3)).indices.tolist() == [0, 1, 2]


def test_a_branch_that_is_not_taken_is_in_the_pattern():
    f = jc.jit(jc.sparse_jacobian(lambda x: jc.cond(x[0] > 0, lambda: 2 * x, lambda: 3 * x[::-1])))
    assert f(jc.ones(2)).data.tolist() == [2, 0, 0, 2]
    assert f(-jc.ones(2)).data.tolist() == [0, 3, 3, 0]


def test_the_pattern_follows_indices_and_constants_that_change():
    for picks in ([0, 2], [1, 1]):
        assert jc.sparse_jacobian(lambda x, at: x[at])(X, jc.asarray(picks)).indices.tolist() == picks
    for values in ([3.0, 1.0, 2.0], [1.0, 2.0, 3.0]):
        assert jc.sparse_jacobian(jc.sort)(jc.asarray(values)).indices.tolist() == np.argsort(values).tolist()
    for weights in (np.array([0.0, 2.0]), np.array([3.0, 0.0])):
        found = jc.sparse_jacobian(lambda x, w=weights: x * w)(jc.ones(2))
        np.testing.assert_array_equal(found.todense(), np.diag(weights))


def test_traced_indices_are_refused_but_not_by_the_dense_jacobian():
    with pytest.raises(ValueError, match="must be constants"):
        jc.jit(jc.sparse_jacobian(lambda x, at: x[at]))(X, PICKS)
    picks = RNG.permutation(300)
    found = jc.jit(jc.jacobian(lambda x, at: x[at]))(jc.ones(300), jc.asarray(picks))
    np.testing.assert_array_equal(found, np.eye(300)[picks])


@pytest.mark.parametrize("dtype", [jc.float16, jc.bfloat16, jc.complex64])
def test_only_a_zero_constant_removes_an_entry(dtype):
    weights = jc.asarray([0, jc.nan, 2j if dtype == jc.complex64 else 1e-7], dtype=dtype)
    assert jc.sparse_jacobian(lambda x: x * weights)(jc.ones(3, dtype=dtype)).indices.tolist() == [1, 2]


def test_a_constant_that_is_differentiated_keeps_its_zeros():
    total = jc.grad(lambda a: jc.sum(jc.sparse_jacobian(lambda x: a * x)(jc.ones(3)).data))
    assert total(jc.zeros(3)).tolist() == [1, 1, 1]


@pytest.mark.parametrize("dtype", [jc.float16, jc.float32, jc.complex128])
@pytest.mark.parametrize("name", ["stencil", "arrow"])
def test_the_data_have_the_dtype_of_the_source(dtype, name):
    x = jc.astype(X, dtype) * (1 + 2j if dtype == jc.complex128 else 1)
    found = jc.sparse_jacobian(FUNCTIONS[name])(x)
    assert found.dtype == dtype
    np.testing.assert_allclose(found.todense(), row_by_row(FUNCTIONS[name], x), rtol=4 * jc.finfo(dtype).eps)


def test_a_matrix_multiplies_and_converts():
    found, wanted = jc.sparse_jacobian(FUNCTIONS["gather"])(X), row_by_row(FUNCTIONS["gather"], X)
    jc.eval(found)
    assert repr(found) == "SparseMatrix(shape=(6, 12), dtype=float64, entries=6)"
    np.testing.assert_allclose(found.to_scipy().toarray(), wanted)
    for extra in [(), (3,)]:
        right, left = RNG.normal(size=(N, *extra)), RNG.normal(size=(*extra, 6))
        np.testing.assert_allclose(found @ right, wanted @ right)
        np.testing.assert_allclose(left @ found, left @ wanted)
        np.testing.assert_allclose(jc.asarray(left) @ found, left @ wanted)
    with pytest.raises(ValueError, match="does not fit"):
        found @ jc.ones(6)


def test_a_matrix_passes_through_transforms():
    f = FUNCTIONS["stencil"]
    points = jc.stack([X, 2 * X])
    np.testing.assert_allclose(
        jc.vmap(jc.sparse_jacobian(f))(points).todense(), jc.vmap(jc.jacobian(f))(points)
    )
    product = jc.jit(lambda matrix, v: matrix @ v)
    for g, x in [(f, X), (f, 2 * X), (lambda x: f(x[::-1]), X)]:
        np.testing.assert_allclose(product(jc.sparse_jacobian(g)(x), X), row_by_row(g, x) @ X)
    sparse = jc.grad(lambda x: jc.sum(jc.sparse_hessian(rosenbrock)(x).data ** 2))
    np.testing.assert_allclose(sparse(X), jc.grad(lambda x: jc.sum(jc.hessian(rosenbrock)(x) ** 2))(X))


def test_nests_give_blocks():
    found = jc.sparse_jacobian(lambda a, b: {"both": a * b, "one": a}, argnums=(0, 1))(X, 2 * X)
    assert [block.data.tolist() for block in found["both"]] == [(2 * X).tolist(), X.tolist()]
    assert [block.data.size for block in found["one"]] == [N, 0]
    second = jc.sparse_hessian(lambda p: jc.sum(p[0] ** 2 * p[1]))([X, X])
    assert [[block.data.size for block in row] for row in second] == [[N, N], [N, 0]]
    with pytest.raises(TypeError, match="one real scalar"):
        jc.sparse_hessian(jc.sin)(X)


@pytest.mark.parametrize("n", [100, 400])
@pytest.mark.parametrize("transform", [jc.hessian, lambda f: lambda x: jc.sparse_hessian(f)(x).todense()])
def test_the_hessian_of_a_chain(transform, n):
    x = RNG.normal(size=n)
    np.testing.assert_allclose(jc.jit(transform(rosenbrock))(x), rosen_hess(x), rtol=1e-10)


def test_a_dense_hessian_goes_by_its_pattern():
    x = jc.asarray(RNG.normal(size=400))
    graph = jc.explain(jc.hessian(rosenbrock)(x), show="graph").splitlines()
    assert sum("(400, 400)" in line or "(400, 399)" in line for line in graph) == 1


def test_dense_lines_and_wide_intermediates_take_room_for_the_entries_alone():
    n = 50_000

    def f(x):
        spread = jc.sum((x[: n // 2] - jc.mean(x[n // 2 :])) ** 2) + jc.cumulative_sum(x)[-1]
        return jc.concat([spread[None], x[1:] * x[0]])

    jc.reset_stats()
    found = jc.sparse_jacobian(f)(jc.ones(n))
    assert found.data.tolist() == [1] * (3 * n - 2)
    assert jc.stats()["peak_bytes"] < 400 * n


def test_a_huge_dense_matrix_is_refused():
    with pytest.raises(MemoryError, match="jvp"):
        jc.sparse_jacobian(lambda x: x - jc.mean(x))(jc.ones(100_000))


@pytest.mark.parametrize("dense_row", [False, True])
def test_many_colours_are_gathered_in_chunks(dense_row):
    n, block = 20_000, 101

    def f(x):
        rest = x[block:] * x[0] if dense_row else x[block:] ** 2
        return jc.concat([x[:block] * jc.sum(x[:block]), rest, jc.sum(x)[None][: int(dense_row)]])

    x = jc.asarray(RNG.normal(size=n))
    wanted = np.asarray(jc.sparse_jacobian(f)(x).data)
    limit, jc.config.memory_limit = jc.config.memory_limit, 2_000_000
    try:
        jc.reset_stats()
        np.testing.assert_allclose(jc.sparse_jacobian(f)(x).data, wanted, rtol=1e-12)
        assert jc.stats()["peak_bytes"] < 8 * n * block / 3
    finally:
        jc.config.memory_limit = limit


def test_a_rule_that_takes_indices_from_a_tangent_is_refused():
    f = jc.custom_jvp(jc.sin, lambda primals, tangents: (jc.sin(*primals), jc.take(X, jc.argsort(*tangents))))
    with pytest.raises(jc.TypeError, match="must be linear"):
        jc.sparse_jacobian(f)(X)
