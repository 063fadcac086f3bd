"""Each line of operations.py on a GPU, against the CPU, which other tests hold to independent results."""

import numpy as np
import pytest
from gpu_support import on_gpu
from operations import CASES
from test_every_operation import DTYPES, SMOOTH, close, identical, over, sample, tolerance_of, varying

import jacana as jc


@over(CASES)
def test_values(case):
    # One dtype of each kind, and another for the next operation.
    for kind in case.kinds:
        dtype = DTYPES[kind][CASES.index(case) % len(DTYPES[kind])]
        arrays = sample(case, dtype, extent=2 if len(case.arrays) > 2 else 19)
        got = case(jc, *map(on_gpu, arrays))
        identical(got, case(jc, *map(jc.asarray, arrays)), dtype, tolerance_of(dtype))
        assert not arrays or {part.device for part in got} == {"cuda"}


@over(SMOOTH)
def test_derivatives(case):
    arrays = sample(case, extent=19 if len(case.arrays) == 1 else 2)
    places = varying(case, arrays)[-1]

    def gradients(put):
        arguments = list(map(put, arrays))
        with jc.Tape() as tape:
            tape.watch([arguments[i] for i in places])
            loss = sum(jc.sum(jc.abs(y * 1.0) ** 2) for y in case(jc, *arguments))
        return tape.gradient(loss, [arguments[i] for i in places], unconnected="zero")

    got = gradients(on_gpu)
    assert {part.device for part in got} == {"cuda"}
    close(got, gradients(jc.asarray), 1e-11)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_random_numbers_have_the_bits_of_the_cpu(dtype):
    key = jc.random.key(7)
    for draw in [jc.random.uniform, jc.random.normal]:
        got = draw(key.to_device("cuda"), (1000,), dtype=dtype)
        assert got.device == "cuda"
        assert np.asarray(got).tobytes() == np.asarray(draw(key, (1000,), dtype=dtype)).tobytes()
