import ctypes
import os

import pytest

import jacana as jc

stand_in_only = pytest.mark.skipif("JACANA_TEST_GPU" not in os.environ, reason="it needs the stand-in GPU")


def on_gpu(array):
    return jc.asarray(array, device="cuda")


def calls(symbol):
    """How often the stand-in driver has been called by this name."""
    count = ctypes.CDLL("libcuda.so.1").jacana_test_gpu_count
    count.restype = ctypes.c_longlong
    return count(symbol.encode())
