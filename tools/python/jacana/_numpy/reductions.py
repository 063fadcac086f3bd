"""NumPy's sums, statistics, sorting and searching."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jacana as jc

from .table import along, axes_of, inexact, is_complex, numpy, require, tensor
from .ufuncs import reduce


def _total(ufunc: str) -> Callable[..., Any]:
    return lambda a, axis=None, dtype=None, **options: reduce(ufunc, a, axis, dtype, **options)


def _without_dtype(ufunc: str) -> Callable[..., Any]:
    return lambda a, axis=None, **options: reduce(ufunc, a, axis, **options)


numpy("sum")(_total("numpy.add"))
numpy("prod")(_total("numpy.multiply"))
numpy("max", "amax")(_without_dtype("numpy.maximum"))
numpy("min", "amin")(_without_dtype("numpy.minimum"))
numpy("all")(_without_dtype("numpy.logical_and"))
numpy("any")(_without_dtype("numpy.logical_or"))


def _count(a: Any, where: Any, axis: Any, keepdims: bool) -> Any:
    return jc.sum(jc.broadcast_to(where, a.shape), axis, keepdims=keepdims)


@numpy("mean")
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    a = inexact(jc.asarray(a, dtype))
    if where is True:
        return jc.mean(a, axis, keepdims=keepdims)
    return jc.sum(jc.where(where, a, 0), axis, keepdims=keepdims) / _count(a, where, axis, keepdims)


@numpy("var")
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Any:
    a, ddof = inexact(jc.asarray(a, dtype)), ddof if correction is None else correction
    if where is True and not is_complex(a):
        return jc.var(a, axis, correction=ddof, keepdims=keepdims)
    spread = jc.where(where, a - mean(a, axis, keepdims=True, where=where), 0)
    squares = jc.sum(jc.real(spread * jc.conj(spread)), axis, keepdims=keepdims)
    return squares / jc.astype(jc.maximum(_count(a, where, axis, keepdims) - ddof, 0), squares.dtype)


@numpy("std")
@functools.wraps(var)
def std(*arguments: Any, **options: Any) -> Any:
    return jc.sqrt(var(*arguments, **options))


def _skipping_nan(reduction: Callable[..., Any]) -> Callable[..., Any]:
    def skipping(a: Any, *arguments: Any, where: Any = True, **options: Any) -> Any:
        return reduction(a, *arguments, where=~jc.isnan(a) & where, **options)

    return skipping


def _nan_extreme(extreme: Callable[..., Any], worst: float) -> Callable[..., Any]:
    def skipping(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        a, missing = inexact(a), jc.isnan(a)
        found = extreme(jc.where(missing, worst, a), axis=axis, keepdims=keepdims)
        return jc.where(jc.all(missing, axis, keepdims=keepdims), math.nan, found)

    return skipping


numpy("nansum")(_skipping_nan(_total("numpy.add")))
numpy("nanprod")(_skipping_nan(_total("numpy.multiply")))
numpy("nanmean")(_skipping_nan(mean))
numpy("nanvar")(_skipping_nan(var))
numpy("nanstd")(_skipping_nan(std))
numpy("nanmax")(_nan_extreme(jc.max, -math.inf))
numpy("nanmin")(_nan_extreme(jc.min, math.inf))


@numpy("average")
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = inexact(a)
    weights = jc.ones_like(jc.real(a)) if weights is None else tensor(weights)
    if weights.shape != a.shape:
        axes = axes_of(axis, a.ndim)
        if weights.shape != tuple(a.shape[own] for own in axes):
            raise jc.ShapeError(
                f"average: weights of shape {weights.shape} do not fit axis={axis} of {a.shape}."
            )
        padded = jc.reshape(weights, weights.shape + (1,) * (a.ndim - len(axes)))
        weights = jc.broadcast_to(jc.moveaxis(padded, tuple(range(len(axes))), axes), a.shape)
    total = jc.sum(weights, axis, keepdims=keepdims)
    result = jc.sum(a * weights, axis, keepdims=keepdims) / total
    return (result, inexact(total)) if returned else result


@numpy("ptp")
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return jc.max(a, axis=axis, keepdims=keepdims) - jc.min(a, axis=axis, keepdims=keepdims)


@numpy("quantile")
def quantile(a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False) -> Any:
    require("method", method, "linear")
    a, q = inexact(a), inexact(q)
    axes = axes_of(axis, a.ndim)
    kept = [n for i, n in enumerate(a.shape) if i not in axes]
    size = math.prod(a.shape[own] for own in axes)
    rows = jc.sort(jc.reshape(jc.moveaxis(a, axes, tuple(range(len(axes)))), [size, *kept]), axis=0)
    place = q * (size - 1)
    below = jc.clip(jc.astype(jc.floor(place), jc.int64), 0, max(size - 2, 0))
    # A quantile outside [0, 1] becomes an index that is out of range.
    below = jc.where((q >= 0) & (q <= 1), below, size)
    low, high = rows[below], rows[jc.minimum(below + 1, size - 1)]
    part = jc.reshape(jc.astype(place - below, a.dtype), q.shape + (1,) * len(kept))
    between = jc.where(part < 0.5, low + part * (high - low), high - (1 - part) * (high - low))
    infinite = jc.isinf(low) | jc.isinf(high)
    between = jc.where(infinite & (part == 0), low, jc.where(infinite & (part == 1), high, between))
    result = jc.where(jc.isnan(rows[-1]), rows[-1], between)
    whole = tuple(1 if i in axes else n for i, n in enumerate(a.shape))
    return jc.reshape(result, q.shape + whole) if keepdims else result


@numpy("percentile")
def percentile(a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False) -> Any:
    return quantile(a, tensor(q) / 100, axis, method=method, keepdims=keepdims)


@numpy("median")
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile(a, 0.5, axis, keepdims=keepdims)


@numpy("cov")
def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Any:
    def as_rows(x: Any) -> Any:
        x = inexact(x)
        return jc.reshape(x, (1, -1)) if x.ndim < 2 else x if rowvar else x.mT

    rows = as_rows(m) if y is None else jc.concat([as_rows(m), as_rows(y)])
    centered = rows - jc.mean(rows, 1, keepdims=True)
    lost = ddof if ddof is not None else 0 if bias else 1
    return jc.squeeze(centered @ jc.conj(centered).mT / (rows.shape[1] - lost))


@numpy("corrcoef")
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    c = cov(x, y, rowvar)
    if c.ndim == 0:
        return c / c
    spread = jc.sqrt(jc.real(jc.linalg.diagonal(c)))
    return c / spread[:, None] / spread


@numpy("cumsum")
def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return jc.cumulative_sum(*along(a, axis), dtype=dtype)


@numpy("cumprod")
def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return jc.cumulative_prod(*along(a, axis), dtype=dtype)


@numpy("sort")
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return jc.sort(*along(a, axis))


@numpy("argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return jc.argsort(*along(a, axis))


@numpy("searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    return jc.searchsorted(a, v, side, sorter=sorter)


numpy("isclose")(jc.isclose)
numpy("allclose")(jc.allclose)


@numpy("array_equal")
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    a, b = tensor(a1), tensor(a2)
    return a.shape == b.shape and jc.all((a == b) | (jc.isnan(a) & jc.isnan(b) & equal_nan))


for _name in ("argmax", "argmin", "count_nonzero", "cumulative_prod", "cumulative_sum", "nonzero"):
    numpy(_name)(getattr(jc, _name))
