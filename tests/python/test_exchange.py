import array
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest

import jacana as jc

DTYPES = [np.dtype(code) for code in "?bhilBHILefdFD"] + [np.dtype(ml_dtypes.bfloat16)]
LAYOUTS = {
    "dense": lambda a: a,
    "transposed": lambda a: a.T,
    "reversed": lambda a: a[::-1, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[0], (2, 4)),
    "empty": lambda a: a[:0],
    "scalar": lambda a: a[1, 1, ...],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_round_trip_keeps_everything(dtype, layout):
    a = LAYOUTS[layout](np.arange(12).reshape(3, 4).astype(dtype))
    x = jc.asarray(a)
    assert x.dtype.name == dtype.name
    np.testing.assert_array_equal(np.asarray(x), a, strict=True)
    if dtype.name != "bfloat16":
        np.testing.assert_array_equal(np.from_dlpack(jc.from_dlpack(a)), a, strict=True)


def test_other_buffers_and_byte_orders():
    assert jc.asarray(np.array([1 + 2j, 3], ">c16")).tolist() == [1 + 2j, 3]
    assert jc.asarray(array.array("h", [1, -2])).dtype == jc.int16
    unaligned = np.frombuffer(b"\0" + np.array([1.5, 2]).tobytes(), offset=1)
    assert (jc.asarray(unaligned) * 2).tolist() == [3, 4]


def test_asarray_copies():
    a = np.ones(5)
    y = jc.asarray(a) + 1
    a[:] = 7
    assert y.tolist() == [2] * 5


@pytest.mark.parametrize("share", [jc.from_dlpack, lambda a: jc.asarray(a, copy=False)])
def test_shared_memory_lives_as_long_as_it_is_needed(share):
    a = np.arange(100.0)
    x, alive = share(a), weakref.ref(a)
    assert np.shares_memory(np.asarray(x), a)
    y = x + 1
    del a, x
    assert alive() is not None
    assert y.tolist() == list(range(1, 101))
    del y
    gc.collect()
    assert alive() is None


def test_sharing_that_is_impossible_is_refused():
    for call in [lambda: jc.asarray(np.ones(4)[::2], copy=False), lambda: jc.asarray([1], copy=False)]:
        with pytest.raises(jc.ValueError, match="copy=False"):
            call()


def test_exported_memory_is_read_only_and_outlives_its_handle():
    x = jc.arange(1000.0) * 2
    views = [np.asarray(x), np.from_dlpack(x)]
    x[:] = 0.0
    jc.eval(x, jc.arange(1000.0) * 3)
    for view in views:
        assert not view.flags.writeable
        np.testing.assert_array_equal(view, np.arange(1000.0) * 2)
    assert np.array(x).flags.writeable


def test_shared_memory_may_be_overwritten_once_its_dependants_are_evaluated():
    source = np.ones(4)
    shared = jc.from_dlpack(source)
    made, assigned, replayed = jc.Variable(shared), jc.Variable(np.zeros(4)), jc.Variable(np.zeros(4))
    assigned.assign(shared).grad = shared
    jc.jit(replayed.assign)(shared)
    results = [jc.reshape(shared, (2, 2)), jc.jit(lambda x: x)(shared), shared[::-1][::-1]]
    jc.eval(*results)
    source[:] = 5
    for kept in [made, assigned, assigned.grad, replayed, *results]:
        np.testing.assert_array_equal(kept, 1)


def test_a_copy_of_a_tensor_no_longer_shares_memory():
    source = np.ones(3)
    copied = jc.asarray(jc.from_dlpack(source), copy=True)
    source[:] = 0
    assert copied.tolist() == [1, 1, 1]
