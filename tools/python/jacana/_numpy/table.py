"""The table of NumPy's functions, and what their definitions share."""

from collections.abc import Callable
from typing import Any, TypeVar

import jacana as jc

Operation = TypeVar("Operation", bound=Callable[..., Any])

# By their full names. Each takes NumPy's arguments in NumPy's order, as far as `out`.
FUNCTIONS: dict[str, Callable[..., Any]] = {}


class Unsupported(Exception):
    """Names an option of NumPy's that has no counterpart."""


def numpy(*names: str) -> Callable[[Operation], Operation]:
    """Enters a function in the table, under these names in `numpy`."""

    def enter(function: Operation) -> Operation:
        FUNCTIONS.update({f"numpy.{name}": function for name in names})
        return function

    return enter


def require(option: str, given: Any, *supported: Any) -> None:
    if not any(given is own or (isinstance(given, str | int) and given == own) for own in supported):
        raise Unsupported(f"{option}={given!r}")


def tensor(x: Any) -> Any:
    return jc.asarray(x)


def inexact(x: Any) -> Any:
    x = tensor(x)
    return x if jc.isdtype(x.dtype, ("real floating", "complex floating")) else jc.astype(x, jc.float64)


def truth(x: Any) -> Any:
    return jc.astype(tensor(x), jc.bool)


def is_complex(x: Any) -> bool:
    return bool(jc.isdtype(tensor(x).dtype, "complex floating"))


def is_sequence(x: Any) -> bool:
    return isinstance(x, list | tuple | range) or getattr(x, "ndim", 0) > 0


def axes_of(axis: Any, ndim: int) -> tuple[int, ...]:
    """None, one axis or several, counted from the front."""
    given = range(ndim) if axis is None else axis if is_sequence(axis) else (axis,)
    axes = tuple(int(own) % ndim for own in given if -ndim <= own < ndim)
    if len(set(axes)) != len(given):
        raise jc.ShapeError(f"axis={axis} does not name distinct axes of a tensor that has {ndim}.")
    return axes


def along(x: Any, axis: Any) -> tuple[Any, int]:
    """NumPy flattens the array if there is no axis."""
    x = tensor(x)
    return (jc.reshape(x, -1), 0) if axis is None else (x, axes_of(axis, x.ndim)[0])


def cut(x: Any, axis: int, key: Any) -> Any:
    return x[(slice(None),) * axis + (key,)]
