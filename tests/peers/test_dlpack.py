"""DLPack with PyTorch and JAX. `tools/test peers` installs them and runs this."""

import gc

import jax.numpy
import pytest
import torch

import jacana as jc

DTYPES = "bool int8 int32 uint8 float16 bfloat16 float32 complex64".split()  # noqa: SIM905


@pytest.fixture(params=[torch, jax.numpy], ids=["torch", "jax"])
def peer(request):
    return request.param


@pytest.mark.parametrize("name", DTYPES)
@pytest.mark.parametrize("values", [[[1, 0, 1], [0, 1, 1]], 1, []], ids=["matrix", "scalar", "empty"])
def test_a_round_trip(peer, name, values):
    theirs = peer.asarray(values, dtype=getattr(peer, name))
    ours = jc.from_dlpack(theirs)
    assert (ours.dtype.name, ours.tolist()) == (name, values)
    back = peer.from_dlpack(jc.asarray(ours, copy=True))
    del ours
    gc.collect()
    assert (back.dtype, back.tolist()) == (theirs.dtype, values)


def test_their_arrays_are_arguments(peer):
    x = peer.asarray([[1.0, 2.0], [3.0, 4.0]]).T
    gradient = jc.jit(jc.grad(lambda x: jc.sum(x * x)))(x)
    assert peer.from_dlpack(gradient).tolist() == [[2, 6], [4, 8]]


def test_memory_is_shared_with_pytorch():
    theirs = torch.arange(6.0)
    assert torch.from_dlpack(jc.from_dlpack(theirs)).data_ptr() == theirs.data_ptr()


def test_pytorchs_lazy_flags_are_applied():
    z = torch.tensor([1 + 2j], requires_grad=True)
    assert [jc.asarray(view).item() for view in (z, z.conj(), z.conj().imag)] == [1 + 2j, 1 - 2j, -2]
