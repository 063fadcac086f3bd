"""The signatures, dtypes and shapes of linalg and fft against array-api-strict."""

import inspect

import array_api_strict as strict
import numpy as np
import pytest
from differences import normal

import jacana as jc

NAMES = [(space, name) for space in ["linalg", "fft"] for name in getattr(strict, space).__all__]
NAMES += [("linalg", name) for name in ["eig", "eigvals"] if name not in strict.linalg.__all__]
BINARY = ["cross", "matmul", "solve", "tensordot", "vecdot"]
ON_REALS = ["rfft", "rfftn", "ihfft"]
ON_COMPLEX = ["fft", "ifft", "fftn", "ifftn", "irfft", "irfftn", "hfft"]


@pytest.mark.parametrize(("space", "name"), NAMES)
def test_signature(space, name):
    def parameters(xp):
        listed = inspect.signature(getattr(getattr(xp, space), name)).parameters.values()
        return [(parameter.name, parameter.default) for parameter in listed]

    assert parameters(jc) == parameters(strict)


@pytest.mark.parametrize(("space", "name"), [pair for pair in NAMES if "freq" not in pair[1]])
def test_dtypes_and_shapes(space, name):
    rng = np.random.default_rng(0)
    dtypes = ["float32", "float64"] * (name not in ON_COMPLEX) + ["complex64", "complex128"] * (
        name not in ON_REALS
    )
    for dtype in dtypes:
        a = normal(rng, (2, 3, 3), dtype)
        a = a @ np.conj(a.mT) + np.eye(3, dtype=dtype)
        arrays = [a[0, 0], a[1, 0]] if name == "outer" else [a, a[0]][: 1 + (name in BINARY)]
        types = []
        for xp in [jc, strict]:
            y = getattr(getattr(xp, space), name)(*map(xp.asarray, arrays), *[-2] * (name == "matrix_power"))
            fields = y._asdict() if isinstance(y, tuple) else {"": y}
            types.append({key: (part.shape, np.from_dlpack(part).dtype) for key, part in fields.items()})
        assert types[0] == types[1]
