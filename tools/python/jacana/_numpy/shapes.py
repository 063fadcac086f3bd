"""NumPy's ways to make, rearrange, join and split arrays."""

import itertools
from collections.abc import Callable
from typing import Any

import jacana as jc

from .table import along, cut, is_complex, is_sequence, numpy, require, tensor

numpy("broadcast_arrays")(lambda *arrays: jc.broadcast_arrays(*arrays))
numpy("meshgrid")(lambda *xi, indexing="xy", copy=True: jc.meshgrid(*xi, indexing=indexing))
for _name in (
    "astype",
    "block",
    "diag",
    "flip",
    "matrix_transpose",
    "moveaxis",
    "roll",
    "split",
    "squeeze",
    "swapaxes",
    "take_along_axis",
    "transpose",
    "unstack",
):
    numpy(_name)(getattr(jc, _name))
numpy("linalg.matrix_transpose")(jc.matrix_transpose)
numpy("shape")(lambda a: tensor(a).shape)
numpy("ndim")(lambda a: tensor(a).ndim)
numpy("size")(lambda a, axis=None: tensor(a).size if axis is None else tensor(a).shape[axis])
numpy("iscomplexobj")(is_complex)
numpy("isrealobj")(lambda x: not is_complex(x))
numpy("copy")(lambda a, order="K": tensor(a))
numpy("broadcast_to")(lambda array, shape: jc.broadcast_to(array, shape))
numpy("fliplr")(lambda m: jc.flip(m, 1))
numpy("flipud")(lambda m: jc.flip(m, 0))
numpy("repeat")(lambda a, repeats, axis=None: jc.repeat(a, repeats, axis))
numpy("tile")(lambda A, reps: jc.tile(A, reps))


@numpy("array", "asarray", "asanyarray")
def array(x: Any, dtype: Any = None, *, copy: Any = None) -> Any:
    return jc.asarray(x, dtype)


@numpy("full_like")
def full_like(a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    a = tensor(a)
    filling = jc.asarray(fill_value, a.dtype if dtype is None else dtype, device=a.device)
    return jc.broadcast_to(filling, a.shape if shape is None else shape)


def _filled_with(value: int) -> Callable[..., Any]:
    return lambda a, dtype=None, order="K", *, shape=None: full_like(a, value, dtype, shape=shape)


numpy("zeros_like", "empty_like")(_filled_with(0))
numpy("ones_like")(_filled_with(1))


@numpy("linspace")
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    start, stop = jc.broadcast_arrays(start, stop)
    if start.ndim == 0:
        points = jc.linspace(start, stop, num, dtype=dtype, endpoint=endpoint)
    else:
        parts = jc.reshape(jc.linspace(0, 1, num, endpoint=endpoint), (num,) + (1,) * start.ndim)
        points = jc.moveaxis(jc.asarray((1 - parts) * start + parts * stop, dtype), 0, axis)
    return (points, (stop - start) / (num - endpoint)) if retstep else points


@numpy("logspace")
def logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: float = 10.0) -> Any:
    return base ** linspace(start, stop, num, endpoint)


@numpy("reshape")
def reshape(a: Any, shape: Any = None, order: str = "C", *, newshape: Any = None, copy: Any = None) -> Any:
    require("order", order, "C", "F")
    shape = newshape if shape is None else shape
    shape = tuple(shape) if is_sequence(shape) else (shape,)
    return tensor(a).reshape(shape, order=order)


@numpy("ravel")
def ravel(a: Any, order: str = "C") -> Any:
    return reshape(a, -1, order)


@numpy("rot90")
def rot90(m: Any, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Any:
    for _ in range(k % 4):
        m = jc.swapaxes(jc.flip(m, axes[1]), *axes)
    return tensor(m)


numpy("expand_dims")(lambda a, axis: jc.expand_dims(tensor(a), axis))


def _at_least(ndim: int, x: Any) -> Any:
    x = tensor(x)
    if ndim == 3 and x.ndim < 3:
        return _at_least(2, x)[..., None]
    return jc.reshape(x, (1,) * (ndim - x.ndim) + x.shape)


def _each_at_least(ndim: int) -> Callable[..., Any]:
    def each(*arrays: Any) -> Any:
        results = tuple(_at_least(ndim, x) for x in arrays)
        return results[0] if len(results) == 1 else results

    return each


for _ndim in (1, 2, 3):
    numpy(f"atleast_{_ndim}d")(_each_at_least(_ndim))


@numpy("concatenate")
def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    return jc.concat([jc.asarray(x, dtype) for x in arrays], axis)


@numpy("stack")
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    return jc.stack([jc.asarray(x, dtype) for x in arrays], axis)


@numpy("vstack")
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    return concatenate([_at_least(2, x) for x in tup], 0, dtype=dtype)


@numpy("hstack")
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    arrays = [_at_least(1, x) for x in tup]
    return concatenate(arrays, 0 if arrays[0].ndim == 1 else 1, dtype=dtype)


@numpy("dstack")
def dstack(tup: Any) -> Any:
    return concatenate([_at_least(3, x) for x in tup], 2)


@numpy("column_stack")
def column_stack(tup: Any) -> Any:
    return concatenate([jc.reshape(x, (-1, 1)) if x.ndim < 2 else x for x in map(tensor, tup)], 1)


@numpy("append")
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate([arr, values], axis)


@numpy("insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, axis = along(arr, axis)
    require("obj", "several positions" if is_sequence(obj) or isinstance(obj, slice) else None, None)
    if not -arr.shape[axis] <= obj <= arr.shape[axis]:
        raise jc.IndexError(f"insert: {obj} is out of range for an axis of {arr.shape[axis]}.")
    values = jc.asarray(values, arr.dtype)
    values = jc.moveaxis(jc.reshape(values, (1,) * (arr.ndim - values.ndim) + values.shape), 0, axis)
    new = jc.broadcast_to(values, (*arr.shape[:axis], values.shape[axis], *arr.shape[axis + 1 :]))
    return jc.concat([cut(arr, axis, slice(obj)), new, cut(arr, axis, slice(obj, None))], axis)


@numpy("delete")
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    arr, axis = along(arr, axis)
    kept = jc.ones(arr.shape[axis], jc.bool)
    kept[obj if isinstance(obj, slice) else tensor(obj)] = False
    return cut(arr, axis, kept)


@numpy("array_split")
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    ary, axis = along(ary, axis)
    if is_sequence(indices_or_sections):
        ends = [0, *map(int, indices_or_sections), ary.shape[axis]]
    else:
        size, longer = divmod(ary.shape[axis], indices_or_sections)
        ends = [i * size + min(i, longer) for i in range(indices_or_sections + 1)]
    return [cut(ary, axis, slice(start, stop)) for start, stop in itertools.pairwise(ends)]


numpy("vsplit")(lambda ary, indices_or_sections: jc.split(ary, indices_or_sections, 0))
numpy("hsplit")(lambda ary, indices_or_sections: jc.split(ary, indices_or_sections, min(ary.ndim - 1, 1)))
numpy("dsplit")(lambda ary, indices_or_sections: jc.split(ary, indices_or_sections, 2))


@numpy("take")
def take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    a, axis = along(a, axis)
    indices, size = tensor(indices), a.shape[axis]
    require("mode", mode, "raise", "wrap", "clip")
    if mode != "raise":
        indices = indices % size if mode == "wrap" else jc.clip(indices, 0, size - 1)
    return jc.take(a, indices, axis)


@numpy("pad")
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    require("mode", mode, "constant", "edge", "reflect", "symmetric", "wrap")
    array = tensor(array)
    widths = jc.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    if mode != "constant":
        return jc.pad(array, widths, mode)
    values = jc.asarray(constant_values, array.dtype)
    if values.ndim == 0:
        return jc.pad(array, widths, constant_values=values)
    values = jc.broadcast_to(values, (array.ndim, 2))
    for axis, side in itertools.product(range(array.ndim), (0, 1)):
        one = [[widths[axis][j] * ((i, j) == (axis, side)) for j in (0, 1)] for i in range(array.ndim)]
        array = jc.pad(array, one, constant_values=values[axis, side])
    return array


def _triangle(keep: Callable[..., Any]) -> Callable[..., Any]:
    return lambda m, k=0: keep(jc.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m, k)


numpy("tril")(_triangle(jc.tril))
numpy("triu")(_triangle(jc.triu))


numpy("diagonal")(lambda a, offset=0, axis1=0, axis2=1: tensor(a).diagonal(offset, axis1, axis2))
numpy("diagflat")(lambda v, k=0: jc.diag(jc.reshape(v, -1), k))
