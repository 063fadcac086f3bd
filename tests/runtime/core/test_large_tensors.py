"""Tensors of more than 2^32 elements.

Most checks read pages that were never written, which take no memory. Those that write all of such a tensor
need 14 GB and some minutes, and run only with JACANA_TEST_LARGE=1.
"""

import mmap

import numpy as np
import pytest

import jacana as jc

N = 2**32 + 2**20
WIDTH = 2**20
ROWS = N // WIDTH
# On both sides of what 31 and 32 bits can count.
MARKS = {5: 1, 2**31 - 1: 2, 2**31 + 5: 3, 2**32 - 1: 4, 2**32 + 5: 9, N - 1: 6}
PLACES, VALUES = list(MARKS), list(MARKS.values())
MAP_NORESERVE = 0x4000


def marked(dtype):
    pages = mmap.mmap(-1, N * np.dtype(dtype).itemsize, mmap.MAP_PRIVATE | MAP_NORESERVE)
    array = np.frombuffer(pages, dtype)
    array[PLACES] = VALUES
    return array


def on_isa(name):
    before = jc.config.isa
    try:
        jc.config.isa = name
    except jc.ValueError:
        pytest.skip(f"this CPU has no {name}")
    yield
    jc.config.isa = before


@pytest.fixture(params=["avx512", "avx2", "portable"])
def any_isa(request):
    yield from on_isa(request.param)


@pytest.fixture(params=["avx512", "avx2"])
def native_isa(request):
    yield from on_isa(request.param)


@pytest.fixture(scope="module")
def x():
    return jc.asarray(marked(np.uint8), copy=False)


def far(xp, x):
    return xp.asarray(np.repeat([*PLACES, -1, 5 - N], 5))


SPARSE_READS = {
    "element": lambda xp, x: x[2**32 + 5],
    "end": lambda xp, x: x[-(2**20) - 50 : -(2**20) + 50] + x[-100:],
    "long stride": lambda xp, x: x[5 :: 2**20],
    "stride past 2^31": lambda xp, x: x[5 :: 2**31],
    "stride past 2^32": lambda xp, x: x[5 :: 2**32],
    "backwards": lambda xp, x: x[2**32 + 5 :: -(2**27)],
    "flip": lambda xp, x: xp.flip(x)[:: 2**20],
    "columns": lambda xp, x: xp.reshape(x, (ROWS, WIDTH))[:, 3:7],
    "transpose": lambda xp, x: xp.reshape(x, (ROWS, WIDTH)).T[-20:],
    "sum": lambda xp, x: xp.sum(xp.reshape(x, (ROWS, WIDTH))[:, :40], axis=0),
    "running sum": lambda xp, x: xp.cumulative_sum(xp.reshape(x, (ROWS, WIDTH))[:, :40], axis=0),
    "take": lambda xp, x: xp.take(x, far(xp, x)),
    "take rows": lambda xp, x: xp.reshape(x, (ROWS, WIDTH))[
        xp.asarray([0, 2048, 4096], dtype=xp.int16), xp.asarray([5])
    ],
    "product": lambda xp, x: xp.reshape(x, (ROWS, WIDTH))[:, :40].T @ xp.reshape(x, (ROWS, WIDTH))[:, :40],
    "vector product": lambda xp, x: xp.reshape(x, (ROWS, WIDTH))[:, :40] @ x[:40],
}


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64", "complex64"])
def test_offsets_past_32_bits_reach_their_elements(any_isa, dtype):
    array = marked(dtype)
    tensor = jc.asarray(array, copy=False)
    assert np.asarray(tensor).ctypes.data == np.from_dlpack(tensor).ctypes.data == array.ctypes.data
    assert np.asarray(tensor).shape == jc.from_dlpack(array).shape == (N,)
    for name, read in SPARSE_READS.items():
        wanted = read(np, array)
        assert np.any(wanted)
        np.testing.assert_array_equal(read(jc, tensor), wanted, err_msg=name)


def test_formulas_count_past_32_bits(any_isa, x):
    around = slice(2**32 - 20, 2**32 + 20)
    near = np.asarray(x)[around]
    assert jc.arange(N)[around].tolist() == list(range(N)[around])
    assert jc.linspace(0, N - 1, N)[around].tolist() == list(range(N)[around])
    np.testing.assert_array_equal(jc.pad(x, 7, constant_values=1)[7:][around], near)
    assert jc.pad(x, 20, constant_values=1)[-22:].tolist() == [0, 6] + [1] * 20
    np.testing.assert_array_equal(jc.concat([x, x])[N:][around], near)
    np.testing.assert_array_equal(jc.roll(x, -(2**32 - 20))[:40], near)
    np.testing.assert_array_equal(jc.eye(2, N, k=2**32)[:, around], np.eye(2, 40, 20))
    np.testing.assert_array_equal(jc.triu(jc.ones((2, N)), k=2**32)[:, around], np.triu(np.ones((2, 40)), 20))
    draws = jc.random.uniform(jc.random.key(0), (N,))
    assert len({*draws[:40].tolist(), *draws[2**31 :][:40].tolist(), *draws[2**32 :][:40].tolist()}) == 120


def test_a_reduction_counts_past_32_bits():
    assert jc.sum(jc.ones(N, dtype=jc.uint8)).item() == N


def assert_marked(tensor, marks):
    array = np.asarray(tensor).reshape(-1)
    assert array[list(marks)].tolist() == list(marks.values())
    assert np.count_nonzero(array) == len(marks)


@pytest.mark.large
def test_reductions(native_isa, x):
    assert jc.sum(x).item() == sum(VALUES)
    assert jc.argmax(x).item() == 2**32 + 5
    assert jc.count_nonzero(x == 0).item() == N - len(MARKS)
    assert_marked(jc.max(jc.reshape(x, (ROWS, WIDTH)), axis=0), {5: 9, WIDTH - 1: 6})


def with_element(x):
    x = x[:]
    x[2**32 + 7] = 8
    return x


WHOLE_WRITES = {
    "elementwise": (lambda x: x * 2, {place: 2 * value for place, value in MARKS.items()}),
    "flip": (jc.flip, {N - 1 - place: value for place, value in MARKS.items()}),
    "transpose": (
        lambda x: jc.reshape(x, (2, -1)).T,
        {p % (N // 2) * 2 + p // (N // 2): v for p, v in MARKS.items()},
    ),
    "concat": (lambda x: jc.concat([x, x[:20]]), MARKS | {N + 5: 1}),
    "pad": (lambda x: jc.pad(x, 3), {place + 3: value for place, value in MARKS.items()}),
    "assignment": (with_element, MARKS | {2**32 + 7: 8}),
}


@pytest.mark.large
@pytest.mark.parametrize("name", WHOLE_WRITES)
def test_results(native_isa, x, name):
    operation, marks = WHOLE_WRITES[name]
    assert_marked(operation(x), marks)


@pytest.mark.large
def test_running_sum(native_isa, x):
    totals = np.asarray(jc.cumulative_sum(x, dtype=jc.uint8))
    assert totals[PLACES].tolist() == np.cumsum(VALUES).tolist()
    assert (totals[PLACES] - totals[np.subtract(PLACES, 1)]).tolist() == VALUES


@pytest.mark.large
def test_scatter(native_isa):
    variable = jc.Variable(jc.zeros(N, dtype=jc.uint8))
    variable.scatter_update(jc.asarray(PLACES), jc.asarray(VALUES, dtype=jc.uint8))
    assert_marked(variable.value(), MARKS)


@pytest.mark.large
def test_matrix_product(native_isa):
    """Its result has more than 2^31 elements."""
    left, right = (np.random.default_rng(i).integers(0, 9, (46_400, 20)).astype(np.float32) for i in range(2))
    product = np.asarray(jc.asarray(left) @ jc.asarray(right).T)
    rows = [0, 23_200, 46_281, 46_282, 46_399]
    np.testing.assert_array_equal(product[rows], left[rows] @ right.T)


@pytest.mark.large
def test_nonzero(x):
    assert jc.nonzero(x)[0].tolist() == PLACES


@pytest.mark.large
def test_random_numbers():
    draws = jc.random.integers(jc.random.key(0), (2**31 + 1000,), 0, 256, dtype=jc.uint8)
    end = np.asarray(draws[-1000:])
    np.testing.assert_array_equal(np.asarray(draws)[-1000:], end)
    assert len(set(end)) > 200


@pytest.mark.large
@pytest.mark.parametrize("suffix", ["npy", "npz", "safetensors"])
def test_files(x, tmp_path, suffix):
    path = tmp_path / f"large.{suffix}"
    try:
        jc.save(path, x if suffix == "npy" else {"x": x, "next": x[:20]})
        loaded = jc.load(path)
        assert_marked(loaded if suffix == "npy" else loaded["x"], MARKS)
        if suffix == "npy":
            assert np.load(path, mmap_mode="r")[PLACES].tolist() == VALUES
        else:
            assert_marked(loaded["next"], {5: 1})
    finally:
        path.unlink(missing_ok=True)
