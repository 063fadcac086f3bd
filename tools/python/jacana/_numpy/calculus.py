"""NumPy's other elementwise functions, and its differences, integrals, filters and Fourier transforms."""

import math
from typing import Any

import jacana as jc

from .table import Unsupported, along, axes_of, cut, inexact, is_complex, numpy, require, tensor, truth

numpy("real")(jc.real)
numpy("imag")(jc.imag)
numpy("fix")(jc.trunc)
numpy("i0")(jc.special.i0)
numpy("isposinf")(lambda x: jc.isinf(x) & (x > 0))
numpy("isneginf")(lambda x: jc.isinf(x) & (x < 0))
numpy("fft.fftshift")(jc.fft.fftshift)
numpy("fft.ifftshift")(jc.fft.ifftshift)


def _along_one(transform: Any) -> Any:
    return lambda a, n=None, axis=-1, norm=None: transform(a, n, axis, norm or "backward")


def _along_several(transform: Any, usual: Any) -> Any:
    return lambda a, s=None, axes=usual, norm=None: transform(a, s, axes, norm or "backward")


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    numpy(f"fft.{_name}")(_along_one(getattr(jc.fft, _name)))
for _name in ("fft", "ifft", "rfft", "irfft"):
    numpy(f"fft.{_name}2")(_along_several(getattr(jc.fft, f"{_name}n"), (-2, -1)))
    numpy(f"fft.{_name}n")(_along_several(getattr(jc.fft, f"{_name}n"), None))


@numpy("where")
def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    return jc.nonzero(condition) if x is None and y is None else jc.where(truth(condition), x, y)


@numpy("select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = jc.where(condition, choice, default)
    return default


@numpy("piecewise")
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x = tensor(x)
    conditions = list(condlist) if isinstance(condlist, list | tuple) else [condlist]
    pieces = [piece(x, *args, **kw) if callable(piece) else piece for piece in funclist]
    otherwise = pieces.pop() if len(pieces) > len(conditions) else jc.zeros_like(x)
    # Here the last condition that holds decides.
    return jc.broadcast_to(jc.asarray(select(conditions[::-1], pieces[::-1], otherwise), x.dtype), x.shape)


@numpy("clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return jc.clip(a, min if a_min is None else a_min, max if a_max is None else a_max)


numpy("round", "around")(lambda a, decimals=0: tensor(a).round(decimals))


@numpy("angle")
def angle(z: Any, deg: bool = False) -> Any:
    radians = jc.atan2(jc.imag(z), jc.real(z))
    return radians * (180 / math.pi) if deg else radians


@numpy("nan_to_num")
def nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    require("copy", copy, True)
    x = tensor(x)
    if is_complex(x):
        return jc.make_complex(
            *(nan_to_num(part, True, nan, posinf, neginf) for part in (jc.real(x), jc.imag(x)))
        )
    if not jc.isdtype(x.dtype, "real floating"):
        return x
    largest = jc.finfo(x.dtype).max
    replacements = [nan, largest if posinf is None else posinf, -largest if neginf is None else neginf]
    return select([jc.isnan(x), x == math.inf, x == -math.inf], replacements, x)


@numpy("sinc")
def sinc(x: Any) -> Any:
    u = math.pi * inexact(x)
    # Near 0 the slope of the quotient cancels, so the series takes over.
    series = polyval([(-1) ** k / math.factorial(2 * k + 1) for k in range(9, -1, -1)], u * u)
    return jc.where(jc.abs(u) < 1, series, jc.sin(u) / u)


@numpy("polyval")
def polyval(p: Any, x: Any) -> Any:
    x = tensor(x)
    total = jc.zeros_like(x)
    for coefficient in p:
        total = total * x + coefficient
    return total


@numpy("vander")
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    powers = jc.arange(len(x) if N is None else N)
    return x[:, None] ** (powers if increasing else jc.flip(powers))


numpy("interp")(jc.interp)


@numpy("diff")
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    return jc.diff(a, axis=axis, n=n, prepend=prepend, append=append)


@numpy("ediff1d")
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    parts = (to_begin, jc.diff(jc.reshape(ary, -1)), to_end)
    return jc.concat([tensor(part) for part in parts if part is not None], None)


def _slopes(f: Any, spacing: Any, edge_order: int) -> Any:
    """Along the last axis: central differences of second order, and one-sided ones at the ends."""
    if f.shape[-1] <= edge_order:
        raise jc.ShapeError(f"gradient: an axis of {f.shape[-1]} is too short for edge_order={edge_order}.")
    if tensor(spacing).ndim > 0:
        steps = jc.astype(jc.diff(inexact(spacing)), jc.real(f).dtype)
    else:
        steps = jc.ones_like(jc.real(f)[(0,) * (f.ndim - 1)][1:]) * spacing
    chords = jc.diff(f) / steps
    bends = jc.diff(chords) / (steps[:-1] + steps[1:])
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = first - steps[0] * bends[..., :1], last + steps[-1] * bends[..., -1:]
    return jc.concat([first, chords[..., :-1] + steps[:-1] * bends, last], -1)


@numpy("gradient")
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    require("edge_order", edge_order, 1, 2)
    f = inexact(f)
    axes = axes_of(axis, f.ndim)
    spacings = (spacings or (1.0,)) * len(axes) if len(spacings) <= 1 else spacings
    results = tuple(
        jc.moveaxis(_slopes(jc.moveaxis(f, own, -1), spacing, edge_order), -1, own)
        for own, spacing in zip(axes, spacings, strict=True)
    )
    return results[0] if len(results) == 1 else results


@numpy("trapezoid", "trapz")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = tensor(y)
    if x is not None and tensor(x).ndim == 1:
        y, axis = jc.moveaxis(y, axis, -1), -1
    steps = dx if x is None else jc.diff(x, axis=axis)
    y, own = along(y, axis)
    return jc.sum(steps * (cut(y, own, slice(1, None)) + cut(y, own, slice(-1))) / 2, axis)


def _sliding(padded: Any, window: Any) -> Any:
    """The dot product of the window with each stretch of that length."""
    if is_complex(padded):
        re, im, wr, wi = jc.real(padded), jc.imag(padded), jc.real(window), jc.imag(window)
        return jc.make_complex(_sliding(re, wr) - _sliding(im, wi), _sliding(re, wi) + _sliding(im, wr))
    return jc.nn.conv2d(padded[None, None, None], window[None, None, None])[0, 0, 0]


@numpy("convolve")
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    require("mode", mode, "full", "same", "valid")
    dtype = jc.result_type(tensor(a), tensor(v))
    if not jc.isdtype(dtype, ("real floating", "complex floating")):
        raise Unsupported("the convolution of integers")
    short, long = sorted((jc.reshape(jc.asarray(x, dtype), tensor(x).shape or 1) for x in (v, a)), key=len)
    n = short.size
    widths = {"full": (n - 1, n - 1), "same": (n // 2, (n - 1) // 2), "valid": (0, 0)}[mode]
    return _sliding(jc.pad(long, [widths]), jc.flip(short))


@numpy("correlate")
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    if len(v) > len(a):
        return jc.flip(jc.conj(correlate(v, a, mode)))
    return convolve(a, jc.flip(jc.conj(v)), mode)
