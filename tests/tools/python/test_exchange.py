import array
import ctypes
import dataclasses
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


@pytest.mark.parametrize("convert", [jc.asarray, jc.from_dlpack])
def test_a_copy_of_a_tensor_no_longer_shares_memory(convert):
    source = np.ones(3)
    copied = convert(jc.from_dlpack(source), copy=True)
    source[:] = 0
    assert copied.tolist() == [1, 1, 1]


def head_of(capsule):
    """A `DLManagedTensorVersioned` in words: its version, context, deleter and flags."""
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return (ctypes.c_uint64 * 4).from_address(address)


def test_an_exported_copy_is_the_consumers_own():
    read_only, is_copied = 1, 2
    x = jc.arange(3.0)
    for copy, flags in [(None, read_only), (False, read_only), (True, is_copied)]:
        capsule = x.__dlpack__(max_version=(1, 0), copy=copy)
        assert head_of(capsule)[3] == flags
    np.from_dlpack(x, copy=True)[:] = 7
    assert x.tolist() == [0, 1, 2]


class Producer:
    def __init__(self, export):
        self.export = export

    def __dlpack__(self, **options):
        return self.export(**options)


@pytest.mark.parametrize("convert", [jc.asarray, jc.from_dlpack])
@pytest.mark.parametrize("error", [BufferError, RuntimeError, KeyboardInterrupt])
def test_a_producers_refusal_is_passed_on(convert, error):
    def refuse(**_):
        raise error("its own reason")

    with pytest.raises(error, match="its own reason"):
        convert(Producer(refuse))


def test_dlpack_of_other_versions():
    source = np.arange(3.0)
    for old in [Producer(lambda stream=None: source.__dlpack__()), source.__dlpack__()]:
        assert jc.from_dlpack(old).tolist() == [0, 1, 2]
    future = source.__dlpack__(max_version=(1, 0))
    head_of(future)[0] = 2
    with pytest.raises(jc.TypeError, match=r"DLPack 2\.0"):
        jc.from_dlpack(Producer(lambda **_: future))


def test_what_dlpack_cannot_describe_comes_as_a_buffer():
    assert jc.from_dlpack(np.array([1.5, 2], ">f8")).tolist() == [1.5, 2]


@dataclasses.dataclass
class Flagged:
    """Treats its flags as a tensor of PyTorch's does."""

    stored: np.ndarray
    requires_grad: bool = False
    conjugated: bool = False
    negated: bool = False

    def is_conj(self):
        return self.conjugated

    def is_neg(self):
        return self.negated

    def detach(self):
        return dataclasses.replace(self, requires_grad=False)

    def resolve_conj(self):
        changes = {"stored": self.stored.conj(), "conjugated": False} if self.conjugated else {}
        return dataclasses.replace(self, **changes)

    def resolve_neg(self):
        return dataclasses.replace(self, stored=-self.stored, negated=False) if self.negated else self

    def __dlpack__(self, **options):
        if self.requires_grad or self.conjugated:
            raise BufferError
        return self.stored.__dlpack__(**options)


def test_flags_that_dlpack_cannot_carry_are_applied():
    z = np.array([1 + 2j])
    assert np.shares_memory(np.asarray(jc.from_dlpack(Flagged(z, requires_grad=True), copy=False)), z)
    for flagged, value in [(Flagged(z, conjugated=True), 1 - 2j), (Flagged(z, negated=True), -1 - 2j)]:
        assert jc.asarray(flagged).item() == jc.from_dlpack(flagged).item() == value
        with pytest.raises(jc.ValueError, match="copy=False"):
            jc.from_dlpack(flagged, copy=False)


class OnAnotherDevice:
    """It keeps to the standard: it reaches the CPU only when it is asked to, and only as a copy."""

    def __dlpack_device__(self):
        return (10, 0)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device != (1, 0) or copy is False:
            raise BufferError("no copy")
        return np.arange(3.0).__dlpack__(max_version=max_version, copy=True)


def test_the_producer_is_told_of_the_device_and_that_it_must_not_copy():
    assert jc.from_dlpack(OnAnotherDevice(), device="cpu").tolist() == [0, 1, 2]
    with pytest.raises(BufferError, match="no copy"):
        jc.from_dlpack(OnAnotherDevice(), device="cpu", copy=False)


def test_a_copy_that_was_not_wanted_is_refused():
    class Copying:
        def __dlpack__(self, *, max_version, **_):
            return np.ones(2).__dlpack__(max_version=max_version, copy=True)

    with pytest.raises(BufferError, match="only a copy"):
        jc.from_dlpack(Copying(), copy=False)


def test_an_object_may_have_only_the_array_interface():
    class Image:
        stored = np.arange(6, dtype=">i2").reshape(2, 3)[:, ::-1]
        __array_interface__ = stored.__array_interface__

    assert (jc.asarray(Image()).dtype, jc.asarray(Image()).tolist()) == (jc.int16, [[2, 1, 0], [5, 4, 3]])
