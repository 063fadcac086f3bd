import ctypes.util

import pytest

import jacana as jc

x = jc.linspace(0, 1, 100)


def test_cuda_source_needs_no_gpu():
    assert "__global__ void" in jc.explain(jc.sin(x), "cuda")


@pytest.mark.skipif(not ctypes.util.find_library("nvrtc"), reason="there is no CUDA toolkit")
def test_ptx_needs_no_gpu():
    assert "fma.rn.f64" in jc.explain(jc.sin(x), "ptx")


def has_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


@pytest.mark.skipif(has_driver(), reason="there is a driver")
def test_a_missing_driver_is_named():
    with pytest.raises(ValueError, match=r"no device \"cuda\" here\. NVIDIA's driver cannot be loaded"):
        x.to_device("cuda")
    assert x[-1].item() == 1
