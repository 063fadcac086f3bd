"""What pickle and copy.deepcopy need for Variables, and for functions that a transform returned."""

import copy
import functools
import weakref
from types import CellType, FunctionType, MethodType
from typing import Any

import jacana as jc

Memo = dict[int, Any]

# By the address of a Variable, the first of its Python objects that a memo holds.
pickled_variables: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _redirected(value: Any, memo: Memo, open_functions: tuple[Any, ...]) -> Any:
    """What to close over in place of `value`: its copy, if it is part of what is being copied."""
    if id(value) in memo:
        return memo[id(value)]
    if isinstance(value, MethodType) and id(value.__self__) in memo:
        return copy.deepcopy(value, memo)
    if isinstance(value, FunctionType) and value not in open_functions:
        return _function_for_copies(value, memo, (*open_functions, value))
    return value


def _function_for_copies(f: FunctionType, memo: Memo, open_functions: tuple[Any, ...]) -> FunctionType:
    """Python would share a lambda that uses `self` between an object and its copy."""
    cells, defaults = f.__closure__ or (), f.__defaults__ or ()
    old = [*map(_contents, cells), *defaults]
    new = [_redirected(value, memo, open_functions) for value in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return f
    closure = tuple(cell if a is b else CellType(b) for cell, a, b in zip(cells, old, new, strict=False))
    made = FunctionType(f.__code__, f.__globals__, f.__name__, tuple(new[len(cells) :]), closure)
    made.__kwdefaults__ = f.__kwdefaults__
    functools.update_wrapper(made, f)
    return made


def _copied_argument(value: Any, memo: Memo) -> Any:
    if isinstance(value, FunctionType):
        return _redirected(value, memo, ())
    return copy.deepcopy(value, memo) if callable(value) else value


def copy_transformed(function: jc.Function, recipe: tuple[Any, Any, Any], memo: Memo) -> Any:
    """Applies the transform again, if any function that it was given has a copy of its own."""
    transform, positional, keywords = recipe
    # A pullback holds values that were computed, and no user's function.
    if not hasattr(function, "__wrapped__"):
        return function
    new_positional = [_copied_argument(value, memo) for value in positional]
    new_keywords = {name: _copied_argument(value, memo) for name, value in keywords.items()}
    pairs = zip([*positional, *keywords.values()], [*new_positional, *new_keywords.values()], strict=True)
    if all(old is new for old, new in pairs):
        return function
    return transform(*new_positional, **new_keywords)
