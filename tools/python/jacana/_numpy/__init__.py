"""Runs NumPy's calls as Jacana's operations, where a derivative or a trace passes through their arguments.

The module is loaded at the first such call, and imports NumPy only if NumPy has called it.
"""

import functools
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import jacana as jc
from jacana import _callers
from jacana._core import _is_convertible, _is_followed

from . import calculus, linalg, reductions, shapes, ufuncs  # noqa: F401
from .table import FUNCTIONS, Unsupported

# Their results are no numbers that a derivative could pass through, so NumPy may be given the values.
_INSPECTIONS = """argpartition argwhere array2string array_equiv array_repr array_str can_cast common_type
digitize flatnonzero isin iscomplex isreal lexsort may_share_memory nanargmax nanargmin result_type save
savetxt savez savez_compressed shares_memory"""
# These keywords say how NumPy should work, and not what the result is.
_HINTS = frozenset(("casting", "optimize", "overwrite_input", "subok"))
_OPERANDS = (jc.Tensor, jc.Variable)


def _tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, _OPERANDS):
        yield value
    elif isinstance(value, list | tuple | deque):
        for item in value:
            yield from _tensors_in(item)


def _as_arrays(value: Any) -> Any:
    if isinstance(value, _OPERANDS):
        return (value if _is_convertible(value) else jc.stop_gradient(value)).__array__()
    if not any(True for _ in _tensors_in(value)):
        return value
    items = [_as_arrays(item) for item in value]
    return tuple(items) if isinstance(value, tuple) else items


def _call_on_values(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return function(*_as_arrays(arguments), **{name: _as_arrays(value) for name, value in keywords.items()})


def _is_left_to_numpy(tensors: list[Any], known: bool) -> bool:
    """In a custom rule, a tensor is both followed and convertible. Our operation keeps higher derivatives."""
    return not any(map(_is_followed, tensors)) if known else all(map(_is_convertible, tensors))


def _refusal(name: str, problem: str) -> jc.TypeError:
    return jc.TypeError(
        f"{name}: {problem}, and its argument is traced or being differentiated. Write this step with "
        "Jacana's functions, or, outside jit and vmap, give it a derivative with custom_vjp or pass "
        "stop_gradient(x)."
    )


def _call_ours(
    name: str, ours: Callable[..., Any] | None, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    if ours is None:
        raise _refusal(name, "Jacana has no such operation")
    if keywords.get("out") is not None:
        raise jc.TypeError(f"{name}: out= cannot receive a traced value or a derivative. Use the result.")
    keywords = {key: value for key, value in keywords.items() if key != "out" and key not in _HINTS}
    try:
        return ours(*arguments, **keywords)
    except Unsupported as option:
        raise _refusal(name, f"Jacana lacks {option}") from None
    except TypeError:
        try:
            inspect.signature(ours).bind(*arguments, **keywords)
        except TypeError as mismatch:
            raise _refusal(name, f"Jacana does not take these arguments ({mismatch})") from None
        raise


def _by_position(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, Any]:
    """The same call, without NumPy's names for the arguments that it requires."""
    keywords = dict(keywords)
    for name in _required(function)[len(arguments) :] if keywords else ():
        arguments = (*arguments, keywords.pop(name))
    return arguments, keywords


@functools.cache
def _required(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [own.name for own in parameters if own.default is own.empty and own.kind < own.VAR_POSITIONAL]


def array_function(
    _tensor: Any, function: Any, _types: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    tensors = list(_tensors_in([*arguments, *keywords.values()]))
    name = f"{function.__module__}.{function.__name__}"
    if not tensors:
        # They are in a container of another kind, or were given as like=.
        return getattr(function, "_implementation", function)(*arguments, **keywords)
    if function.__name__ in _INSPECTIONS.split() or _is_left_to_numpy(tensors, name in FUNCTIONS):
        return _call_on_values(function, arguments, keywords)
    return _call_ours(name, FUNCTIONS.get(name), *_by_position(function, arguments, keywords))


def _full_name(ufunc: Any) -> str:
    """A ufunc does not know its module, and another library's may share its name."""
    name = str(ufunc.__name__)
    for module, public in (("numpy", "numpy"), ("scipy.special._ufuncs", "scipy.special")):
        if getattr(sys.modules.get(module), name, None) is ufunc:
            return f"{public}.{name}"
    return name


def array_ufunc(_tensor: Any, ufunc: Any, method: str, *operands: Any, **keywords: Any) -> Any:
    name = _full_name(ufunc)
    known = name in ufuncs.UFUNCS and method in ufuncs.METHODS
    targets = (*keywords.get("out", ()), *(operands[:1] if method == "at" else ()))
    if any(isinstance(target, _OPERANDS) for target in targets):
        raise jc.TypeError(
            f"{name}: NumPy cannot write into a tensor. Use the result, or jacana.scatter_add."
        )
    if targets and targets[0] is operands[0] and _callers.is_in_place_operator(sys._getframe(1)):
        # As everywhere else, `array += tensor` binds the name to a tensor.
        _callers.check_result_is_used(sys._getframe(1))
        del keywords["out"]
    elif _is_left_to_numpy(list(_tensors_in([*operands, *keywords.values()])), known):
        return _call_on_values(getattr(ufunc, method), operands, keywords)
    ours = functools.partial(ufuncs.METHODS[method], name) if known else None
    return _call_ours(name if method == "__call__" else f"{name}.{method}", ours, operands, keywords)


def array_method(name: str) -> Callable[..., Any]:
    """A tensor's method, for a call with one of NumPy's rarer keywords."""
    ours = FUNCTIONS.get("numpy.ravel" if name == "flatten" else f"numpy.{name}")

    def method(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        if name in ("reshape", "transpose") and len(arguments) > 1:
            arguments = (arguments,)
        return _call_ours(name, ours, (tensor, *arguments), keywords)

    return method
