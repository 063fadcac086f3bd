"""Seeded arguments for calls of the Array API, and their comparison with array-api-strict."""

import zlib

import array_api_strict as strict
import numpy as np

import jacana as jc

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float32", "float64"]
INEXACT = [*FLOATS, "complex64", "complex128"]
REAL, NUMERIC = INTEGERS + FLOATS, INTEGERS + INEXACT
ALL = ["bool", *NUMERIC]


class Draw:
    """Arrays are NumPy's and dtypes are names, until `agree` hands them to a library."""

    def __init__(self, name, trial):
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), trial])

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def one_of(self, choices):
        return choices[self.number(0, len(choices) - 1)]

    def coin(self):
        return self.one_of([False, True])

    def some(self, **keywords):
        return {name: value for name, value in keywords.items() if self.coin()}

    def dtype(self, names=ALL):
        return self.one_of(names)

    def wider(self, name):
        """A dtype that this one promotes to."""
        return self.one_of([to for to in ALL if strict.can_cast(getattr(strict, name), getattr(strict, to))])

    def extent(self, empty=True):
        return self.one_of([0, 1, 1, 2, 2, 3, 3, 4, 17][not empty :])

    def shape(self, rank=0, empty=True):
        return tuple(self.extent(empty) for _ in range(self.number(rank, 3)))

    def within(self, shape):
        """A shape that broadcasts to this one."""
        return tuple(self.one_of([1, side, side]) for side in shape[self.number(0, len(shape)) :])

    def axis(self, x):
        return self.number(-x.ndim, x.ndim - 1) if x.ndim else None

    def order(self, x):
        return tuple(int(axis) - x.ndim * self.coin() for axis in self.rng.permutation(x.ndim))

    def axes(self, x):
        return self.one_of([None, self.axis(x), self.order(x)[: self.number(0, x.ndim)]])

    def array(
        self, dtypes=ALL, shape=None, rank=0, empty=True, low=-4, high=4, special=True, signed_zeros=True
    ):
        """Small whole numbers, so with ties; and in every other array, the extremes of the dtype."""
        dtype = np.dtype(self.one_of(dtypes))
        shape = self.shape(rank, empty) if shape is None else shape
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.6)
        if dtype.kind == "c":
            x = np.empty(shape, dtype)
            x.real, x.imag = (
                self.array([x.real.dtype], shape, low=low, high=high, special=special) for _ in "ri"
            )
            return x
        x = np.asarray(self.rng.integers(max(low, 0) if dtype.kind == "u" else low, high + 1, shape), dtype)
        if not special or self.coin():
            return x
        info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        extremes = [info.min, info.max]
        if dtype.kind == "f":
            extremes += [np.nan, np.inf, -np.inf, info.smallest_subnormal, -0.0 if signed_zeros else 0.1]
        return np.where(self.rng.random(shape) < 0.2, self.rng.choice(np.array(extremes, dtype), shape), x)

    def terms(self, dtypes=NUMERIC, rank=0):
        """Sums and products of these overflow in no order."""
        x = self.array(dtypes, rank=rank, low=-1, high=1, special=False)
        return (
            x
            if x.dtype.kind in "iu"
            else np.asarray(np.where(np.abs(x) > 1, 0.6 + 0.8j, x) if x.dtype.kind == "c" else x, x.dtype)
        )

    def scalar(self, dtype):
        return self.array([dtype], ()).item()

    def positions(self, shape, extent):
        dtypes = INTEGERS[:-1] if extent < 128 else ["int64"]
        return self.array(dtypes, shape, low=-extent, high=max(extent - 1, 0), special=False)


def handed_to(xp, value):
    if isinstance(value, np.ndarray):
        return xp.asarray(value.copy())
    if isinstance(value, list | tuple):
        return type(value)(handed_to(xp, item) for item in value)
    return getattr(xp, value) if isinstance(value, str) and value in ALL else value


def same(got, want, rounded=False):
    """Nests of arrays, with their fields, dtypes, shapes and signs of zeros."""
    if isinstance(want, list | tuple):
        assert isinstance(got, list if isinstance(want, list) else tuple)
        assert getattr(got, "_fields", None) == getattr(want, "_fields", None)
        for part, wanted in zip(got, want, strict=True):
            same(part, wanted, rounded)
        return
    assert isinstance(got, jc.Tensor)
    got, want = np.from_dlpack(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want)
        return
    tolerance = 200 * np.finfo(want.dtype).eps * rounded
    for a, b in [(got.real, want.real), (got.imag, want.imag)]:
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)
        assert rounded or np.array_equal(np.signbit(a[b == 0]), np.signbit(b[b == 0]))


def agree(call, arguments, keywords=None, rounded=False):
    """Compares call(namespace, *arguments, **keywords) between the two libraries."""

    def result(xp):
        named = {name: handed_to(xp, value) for name, value in (keywords or {}).items()}
        return call(xp, *handed_to(xp, arguments), **named)

    try:
        with strict.ArrayAPIStrictFlags(api_version="2025.12"):
            want = result(strict)
        same(result(jc), want, rounded)
    except Exception as error:
        raise AssertionError(f"with {arguments} and {keywords}") from error
