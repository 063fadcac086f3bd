"""The linalg extension: values against NumPy and the defining equations, and the edges."""

import numpy as np
import pytest
from differences import normal

import jacana as jc

DTYPES = ["float32", "float64", "complex64", "complex128"]
SQUARE = [(0, 0), (1, 1), (2, 2), (5, 5), (0, 3, 3), (2, 0, 0), (2, 3, 4, 4), (70, 70), (300, 3, 3)]
ANY = [*SQUARE, (0, 3), (3, 0), (1, 4), (4, 1), (2, 5, 3), (2, 3, 5), (60, 9), (9, 60), (110, 60)]
SQUARE_ONLY = ["inv", "det", "slogdet", "cholesky", "eigh", "eigvalsh"]
FACTORISATIONS = [*SQUARE_ONLY, "qr", "svd", "svdvals", "pinv"]
MATRIX_ORDERS = ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]
VECTOR_ORDERS = [2, 1, 0, 3, 0.5, -1, -2.5, np.inf, -np.inf]


def adjoint(a):
    return np.conj(a.mT)


def wide(a):
    return np.asarray(a, np.result_type(a.dtype, np.float64))


def results(name, *arrays, **options):
    y = getattr(jc.linalg, name)(*map(jc.asarray, arrays), **options)
    return [np.asarray(part) for part in (y if isinstance(y, tuple) else [y])]


def close(got, want, dtype, scale=1):
    """Single precision rounds once, so it gets no more slack than that."""
    want = np.asarray(want)
    assert got.shape == want.shape
    tolerance = 1e-12 if np.finfo(dtype).bits == 64 else scale * np.finfo(dtype).eps
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max(initial=0))


def like_numpy(name, *arrays, scale=1, **options):
    function = getattr(np.linalg, name)
    wanted = function(*map(wide, arrays), **options)
    dtype = np.result_type(*arrays)
    wanted = wanted if isinstance(wanted, tuple) else [wanted]
    for got, want in zip(results(name, *arrays, **options), wanted, strict=True):
        assert got.dtype == (dtype if np.iscomplexobj(want) else np.finfo(dtype).dtype)
        close(got, want, dtype, scale)


def check_unitary(q):
    gram = adjoint(wide(q)) @ wide(q)
    close(gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), q.dtype, 4)


def check_svd(a, full):
    u, s, vh = results("svd", a, full_matrices=full)
    for got, want in zip((u, s, vh), np.linalg.svd(a, full_matrices=full), strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
    k = s.shape[-1]
    close(s, np.linalg.svdvals(wide(a)), a.dtype)
    close((wide(u[..., :k]) * s[..., None, :]) @ vh[..., :k, :], a, a.dtype, 4)
    check_unitary(u)
    check_unitary(adjoint(vh))


@pytest.mark.parametrize("dtype", DTYPES)
class TestValues:
    @pytest.mark.parametrize("shape", SQUARE)
    def test_square(self, shape, dtype):
        rng, n = np.random.default_rng(0), shape[-1]
        a = normal(rng, shape, dtype) + 3 * np.eye(n, dtype=dtype)[::-1]
        for name in ["inv", "slogdet"]:
            like_numpy(name, a)
        like_numpy("det", a / 8)
        for sides in [(n,), (n, 0), (n, 3), (2, *shape[:-1], 2)]:
            like_numpy("solve", a, normal(rng, sides, dtype))
        for power in [-3, 0, 1, 6]:
            got = np.asarray(jc.linalg.matrix_power(jc.asarray(a), power))
            assert got.dtype == dtype
            close(got, np.linalg.matrix_power(wide(a), power), dtype, 20)

    @pytest.mark.parametrize("shape", SQUARE)
    def test_hermitian(self, shape, dtype):
        a = normal(np.random.default_rng(1), shape, dtype)
        a = a @ adjoint(a) + np.eye(shape[-1], dtype=dtype)
        a = a + adjoint(a)
        like_numpy("cholesky", a)
        like_numpy("cholesky", a, upper=True)
        like_numpy("eigvalsh", a)
        w, v = results("eigh", a)
        assert (w.dtype, v.dtype) == (a.real.dtype, dtype)
        close(w, np.linalg.eigvalsh(wide(a)), dtype)
        close((wide(v) * w[..., None, :]) @ adjoint(v), a, dtype, 4)
        check_unitary(v)

    @pytest.mark.parametrize("shape", ANY)
    def test_any_shape(self, shape, dtype):
        a = normal(np.random.default_rng(2), shape, dtype)
        for mode in ["reduced", "complete"]:
            like_numpy("qr", a, mode=mode)
        for full in [False, True]:
            check_svd(a, full)
        like_numpy("svdvals", a)
        like_numpy("pinv", a)
        for offset in [0, 1, -2, 200]:
            like_numpy("diagonal", a, offset=offset)
            like_numpy("trace", a + 5, offset=offset, scale=4)
        for order in MATRIX_ORDERS if a.size else ["fro", "nuc"]:
            like_numpy("matrix_norm", a, ord=order, keepdims=order == 1, scale=4)

    @pytest.mark.parametrize("order", VECTOR_ORDERS)
    def test_vector_norm(self, order, dtype):
        a = normal(np.random.default_rng(3), (3, 1, 20), dtype)
        for axis in [None, -1, 1, (2, 0)]:
            like_numpy("vector_norm", a, axis=axis, keepdims=axis == -1, ord=order, scale=8)

    def test_cross_and_outer(self, dtype):
        rng = np.random.default_rng(4)
        like_numpy("cross", normal(rng, (4, 1, 3), dtype), normal(rng, (2, 3), "float32"), scale=4)
        like_numpy("cross", normal(rng, (3, 5), dtype), normal(rng, (2, 3, 1), dtype), axis=-2, scale=4)
        like_numpy("outer", normal(rng, 4, dtype), normal(rng, 3, dtype), scale=4)

    @pytest.mark.parametrize(("m", "n", "rank"), [(4, 4, 0), (5, 3, 2), (30, 40, 7), (40, 40, 39)])
    def test_low_rank(self, m, n, rank, dtype):
        rng = np.random.default_rng(5)
        a = (wide(normal(rng, (2, m, rank), dtype)) @ normal(rng, (rank, n), dtype)).astype(dtype)
        np.testing.assert_array_equal(results("matrix_rank", a)[0], np.full(2, rank), strict=True)
        check_svd(a, full=True)
        close(results("pinv", a)[0], np.linalg.pinv(wide(a), rtol=1e-5), dtype)


def test_results_have_names():
    x = jc.eye(2)
    assert jc.linalg.qr(x)._fields == ("Q", "R")
    assert jc.linalg.svd(x)._fields == ("U", "S", "Vh")
    assert jc.linalg.eigh(x)._fields == ("eigenvalues", "eigenvectors")
    assert jc.jit(jc.linalg.slogdet)(x)._fields == ("sign", "logabsdet")


def test_svd_of_graded_and_repeated_values():
    rng = np.random.default_rng(6)
    u, v = (np.linalg.qr(normal(rng, (30, 30)))[0] for _ in range(2))
    for s in [np.logspace(0, -20, 30), np.ones(30), np.repeat([1, 1e-9, 0], 10)]:
        check_svd((u * s) @ v, full=True)


def test_rtol_broadcasts_against_the_batch():
    a, rtol = jc.asarray(np.diag([1, 0.25, 0.0625])), jc.asarray([0.0, 0.1, 0.5])
    np.testing.assert_array_equal(jc.linalg.matrix_rank(a, rtol=rtol), [3, 2, 1])
    np.testing.assert_allclose(jc.linalg.trace(jc.linalg.pinv(a, rtol=rtol)), [21, 5, 1])
    assert jc.linalg.matrix_rank(a, rtol=0.1).item() == 2


def test_other_dtypes():
    a = np.array([[2, 1], [1, 1]], np.int8)
    np.testing.assert_array_equal(results("inv", a)[0], np.array([[1.0, -1], [-1, 2]]), strict=True)
    np.testing.assert_array_equal(jc.linalg.matrix_power(jc.asarray(a), 3), a @ a @ a, strict=True)
    np.testing.assert_array_equal(results("trace", a)[0], np.int64(3), strict=True)
    np.testing.assert_array_equal(results("det", a.astype("float16"))[0], np.float16(1), strict=True)
    long = np.array([3000, 4000], "float16")
    np.testing.assert_array_equal(results("vector_norm", long)[0], np.float16(5000), strict=True)


def test_only_the_hermitian_part_counts():
    a = normal(np.random.default_rng(7), (4, 4), "complex128") + 5 * np.eye(4)
    for name in ["cholesky", "eigvalsh"]:
        close(results(name, a)[0], getattr(np.linalg, name)((a + adjoint(a)) / 2), "float64")


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
class TestEdges:
    def test_a_member_without_an_answer_spoils_no_other(self, dtype):
        batch = np.array([[[1, 2], [2, 4]], [[4, 0], [0, 16]], [[0, 0], [0, 0]]], dtype)
        for name, diagonal in [("inv", [0.25, 0.0625]), ("cholesky", [2, 4])]:
            got = results(name, batch)[0]
            assert np.isnan(got[::2]).all()
            np.testing.assert_array_equal(got[1], np.diag(diagonal))
        np.testing.assert_array_equal(results("det", batch)[0], [0, 64, 0])
        np.testing.assert_allclose(results("slogdet", batch), [[0, 1, 0], [-np.inf, np.log(64), -np.inf]])
        assert np.isnan(results("cholesky", -batch)[0]).all()

    @pytest.mark.parametrize("name", FACTORISATIONS)
    @pytest.mark.parametrize("n", [3, 40])
    def test_nan_passes_and_infinity_returns(self, name, n, dtype):
        batch = np.stack([np.eye(n, dtype=dtype) + 0.5] * 4)
        batch[1, 1, 2], batch[2, 0, 0], batch[3] = np.nan, np.inf, -np.inf
        for got, alone in zip(results(name, batch), results(name, batch[0]), strict=True):
            np.testing.assert_allclose(got[0], alone, atol=1e-14)
            assert np.isnan(got[1]).all()
            assert np.isnan(got[3]).all()

    @pytest.mark.parametrize("exponent", [-900, 900])
    @pytest.mark.parametrize("n", [3, 20])
    def test_extreme_scales(self, exponent, n, dtype):
        a, scale = normal(np.random.default_rng(8), (n, n), dtype), 2.0**exponent
        a = a @ adjoint(a) + np.eye(n)
        degrees = {"inv": -1, "pinv": -1, "cholesky": 0.5, "qr": 1, "svdvals": 1, "eigvalsh": 1}
        for name, degree in degrees.items():
            close(results(name, a * scale)[-1] / scale**degree, results(name, a)[-1], dtype)
        close(results("slogdet", a * scale)[1], np.linalg.slogdet(a)[1] + n * np.log(scale), dtype)

    @pytest.mark.parametrize("n", [1, 20])
    def test_subnormal_pivots(self, n, dtype):
        a = np.eye(n, dtype=dtype) * 49 * 2.0**-1070
        np.testing.assert_array_equal(results("solve", a, a)[0], np.eye(n))

    def test_a_singular_value_that_overflows(self, dtype):
        a = np.full((4, 4), 2.0**1023, dtype)
        assert results("matrix_rank", a)[0] == 1
        np.testing.assert_allclose(results("pinv", a)[0], np.full((4, 4), 2.0**-1027), rtol=1e-12)

    def test_elements_of_wildly_mixed_sizes(self, dtype):
        rng = np.random.default_rng(10)
        for _ in range(40):
            shape = rng.integers(1, 14, 2)
            sizes = rng.choice([0, 0, 1, 1e-17, 1e-160, 1e-300, 5e-324], shape)
            sizes.flat[0] = 1
            check_svd(sizes * normal(rng, shape, dtype), full=True)

    def test_det_does_not_overflow_on_the_way(self, dtype):
        a = np.diag(np.array([2.0**800, 2.0**800, 2.0**-800, 2.0**-799], dtype))
        assert results("det", a)[0] == 2
        np.testing.assert_array_equal(
            jc.grad(lambda a: jc.real(jc.linalg.det(a)))(jc.asarray(a)), np.diag(2 / np.diag(a).real)
        )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("order", [2, 3, -2, 0.5])
def test_norms_at_every_scale(order, dtype):
    info = np.finfo(dtype)
    unit = np.array([3, -4j if "complex" in dtype else -4], dtype)
    scales = 2.0 ** np.arange(info.minexp, info.maxexp - 4)
    x = jc.asarray((scales[:, None] * unit).astype(dtype))
    norm = np.linalg.vector_norm(wide(unit), ord=order)

    def norms(x):
        return jc.linalg.vector_norm(x, axis=1, ord=order)

    np.testing.assert_allclose(np.asarray(norms(x)) / scales, norm, rtol=4 * info.eps)
    slope = np.sign(unit) * (np.abs(unit) / norm) ** (order - 1)
    got = np.asarray(jc.vmap(jc.grad(lambda row: norms(row[None])[0]))(x))
    np.testing.assert_allclose(got, np.broadcast_to(slope, got.shape), rtol=8 * info.eps)


@pytest.mark.parametrize("order", VECTOR_ORDERS)
def test_norms_of_special_values(order):
    x = np.array([[0, 0], [0, 2], [np.inf, 2], [-np.inf, np.inf], [np.nan, 1], [np.nan, np.inf]])
    with np.errstate(all="ignore"):
        want = np.linalg.vector_norm(x, axis=1, ord=order)
    np.testing.assert_allclose(results("vector_norm", x, axis=1, ord=order)[0], want)
    assert results("vector_norm", np.zeros(0), ord=order)[0] == (np.inf if order < 0 else 0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_norm_that_is_out_of_range_still_has_its_slope(dtype):
    for size in [np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal]:
        got = jc.grad(jc.linalg.vector_norm)(jc.asarray(np.array([size, -size], dtype)))
        np.testing.assert_allclose(got, [0.5**0.5, -(0.5**0.5)], rtol=2 * np.finfo(dtype).eps)


def test_a_small_order_sees_small_elements():
    like_numpy("vector_norm", np.array([1e300, 1e-300]), ord=0.01)
    np.testing.assert_allclose(results("vector_norm", np.full(10_000, 1e-300), ord=0.01), 1e100, rtol=1e-11)


def test_any_number_of_threads_gives_the_same_bits():
    a, threads, seen = normal(np.random.default_rng(9), (200, 9, 9)), jc.config.threads, []
    try:
        for jc.config.threads in [1, 2]:
            seen.append([part.tobytes() for name in ["inv", "svd", "eigh"] for part in results(name, a)])
    finally:
        jc.config.threads = threads
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        *[(name, [(2, 3)], {}) for name in SQUARE_ONLY],
        *[
            (name, [(3,)], {})
            for name in [*FACTORISATIONS, "matrix_rank", "matrix_norm", "diagonal", "trace"]
        ],
        ("solve", [(2, 3), (2,)], {}),
        ("solve", [(2, 2), ()], {}),
        ("solve", [(3, 2, 2), (3, 2)], {}),
        ("solve", [(3, 2, 2), (4, 2, 1)], {}),
        ("qr", [(2, 2)], {"mode": "r"}),
        ("matrix_norm", [(2, 2)], {"ord": 3}),
        ("matrix_norm", [(2, 2)], {"ord": "max"}),
        ("vector_norm", [(2,)], {"ord": np.nan}),
        ("vector_norm", [(2,)], {"axis": 1}),
        ("pinv", [(2, 2, 2)], {"rtol": np.ones(3)}),
        ("cross", [(2,), (2,)], {}),
        ("cross", [(3,), (1,)], {}),
        ("cross", [(2, 3), (4, 3)], {}),
        ("outer", [(2, 2), (2,)], {}),
    ],
)
def test_refusals(name, shapes, options):
    with pytest.raises(ValueError, match=f"^{name}: "):
        getattr(jc.linalg, name)(*map(jc.ones, shapes), **options)


@pytest.mark.parametrize("dtype", [jc.bfloat16, jc.float16, jc.float32])
def test_the_default_tolerance_does_not_grow_to_swallow_a_narrow_matrix(dtype):
    identity = jc.eye(128, dtype=dtype)
    assert jc.linalg.matrix_rank(identity).item() == 128
    assert jc.all(jc.linalg.pinv(identity) == identity)
    rng = np.random.default_rng(0)
    tall = jc.astype(jc.asarray(rng.normal(size=(200_000, 2)) * [1, 0.02]), dtype)
    assert jc.linalg.matrix_rank(tall).item() == 2
    for n, rank in [(3, 1), (8, 5), (100, 1), (100, 50)]:
        product = rng.normal(size=(5, n, rank)) @ rng.normal(size=(5, rank, n))
        assert jc.linalg.matrix_rank(jc.astype(jc.asarray(product), dtype)).tolist() == [rank] * 5
