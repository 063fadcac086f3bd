"""Jacana's functions as operations of PyTorch, which its autograd and `torch.func` can differentiate."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

import jacana as jc
from jacana._core import _owns_its_memory, _trace_uses_variables

__all__ = ["wrap"]

# From a list of tensors and the other arguments to a list of tensors and the _Trace that made them.
_Flat = Callable[[list[Any], Any], tuple[list[Any], "_Trace"]]


def _snapshot(leaf: Any) -> Any:
    """An array's present values as a tensor. Anything else stays as it is."""
    if isinstance(leaf, jc.Tensor):
        return copy.copy(leaf)
    is_array = hasattr(leaf, "__array__") and not isinstance(leaf, jc.Variable | type)
    return jc.asarray(leaf) if is_array else leaf


def _split(nest: Any, kind: type) -> tuple[list[Any], Any]:
    """The tensors of this kind in a nest, and what is left of it."""
    tensors: list[Any] = []
    taken: list[bool] = []

    def take(leaf: Any) -> Any:
        if leaf is None or isinstance(leaf, kind):
            taken.append(leaf is not None)
            tensors.extend([] if leaf is None else [leaf])
            return None
        # A copy, because the backward pass must see the values that the forward pass saw.
        return _snapshot(leaf)

    frame = jc.tree_map(take, nest, is_leaf=lambda item: item is None or isinstance(item, kind))
    return tensors, (frame, tuple(taken))


def _joined(tensors: Sequence[Any], rest: Any) -> Any:
    frame, taken = rest
    given, marks = iter(tensors), iter(taken)

    def put(leaf: Any) -> Any:
        return next(given) if leaf is None and next(marks) else leaf

    return jc.tree_map(put, frame, is_leaf=lambda item: item is None)


class _Trace:
    """Stands for one trace of the user's function. `jit` returns the same object from each replay of it."""

    def __init__(self, rest: Any) -> None:
        self.rest = rest


class _RefusingReads(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A trace would keep the values of a tensor that it reads from PyTorch, and give it no gradient."""

    _READS = frozenset(
        {"__dlpack__", "__array__", "numpy", "tolist", "item"}
        | {"__bool__", "__complex__", "__float__", "__index__", "__int__"}
    )

    def __torch_function__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", None) in self._READS:
            raise jc.ValueError(
                "torch.wrap: the function reads a tensor of PyTorch's that is not one of its arguments, so "
                "it would neither follow that tensor's changes nor give it a gradient. Pass it as an "
                "argument, or convert a constant with jacana.asarray outside the function."
            )
        return func(*args, **(kwargs or {}))


def _flattened(f: Callable[..., Any]) -> _Flat:
    def flat(tensors: list[Any], rest: Any) -> tuple[list[Any], _Trace]:
        arguments, keywords = _joined(tensors, rest)
        with _RefusingReads():
            result = jc.tree_map(_snapshot, f(*arguments, **keywords))
        if _trace_uses_variables():
            raise jc.ValueError(
                "torch.wrap: the function uses a Variable, which could change before the backward pass. "
                "Keep that state in PyTorch, and pass it as an argument."
            )
        outputs, left = _split(result, jc.Tensor)
        return outputs, _Trace(left)

    return flat


def _by_some(flat: _Flat, tensors: list[Any], rest: Any, inputs: Sequence[int], traces: list[_Trace]) -> Any:
    """The outputs as a function of the tensors at some positions."""

    def restricted(*varied: Any) -> list[Any]:
        chosen = dict(zip(inputs, varied, strict=True))
        outputs, trace = flat([chosen.get(i, x) for i, x in enumerate(tensors)], rest)
        traces.append(trace)
        return outputs

    return restricted


def _pulled_back(flat: _Flat, inputs: Sequence[int], outputs: Sequence[int]) -> _Flat:
    """Takes the tensors, and then the gradients of these outputs. Gives the gradients of these inputs."""

    def pullback(tensors: list[Any], rest: Any) -> tuple[list[Any], _Trace]:
        traces: list[_Trace] = []
        count = len(tensors) - len(outputs)
        f = _by_some(flat, tensors[:count], rest, inputs, traces)
        _, pull = jc.vjp(lambda *x: _picked(f(*x), outputs), *_picked(tensors, inputs))
        return list(pull(tensors[count:])), traces[0]

    return pullback


def _pushed_forward(flat: _Flat, inputs: Sequence[int], outputs: Sequence[int]) -> _Flat:
    """Takes the tensors, and then the tangents of these inputs. Gives the tangents of these outputs."""

    def pushforward(tensors: list[Any], rest: Any) -> tuple[list[Any], _Trace]:
        traces: list[_Trace] = []
        count = len(tensors) - len(inputs)
        f = _by_some(flat, tensors[:count], rest, inputs, traces)
        primals = _picked(tensors, inputs)
        return jc.jvp(lambda *x: _picked(f(*x), outputs), primals, tensors[count:])[1], traces[0]

    return pushforward


def _batched(flat: _Flat, axes: Sequence[int | None]) -> _Flat:
    def batch(tensors: list[Any], rest: Any) -> tuple[list[Any], _Trace]:
        traces: list[_Trace] = []
        f = _by_some(flat, tensors, rest, range(len(tensors)), traces)
        return jc.vmap(f, axes)(*tensors), traces[0]

    return batch


def _picked(items: Sequence[Any], positions: Sequence[int]) -> list[Any]:
    return [items[i] for i in positions]


def _spread(items: Sequence[Any], positions: Sequence[int], count: int) -> tuple[Any, ...]:
    found = dict(zip(positions, items, strict=True))
    return tuple(found.get(i) for i in range(count))


def _present(items: Sequence[Any]) -> tuple[int, ...]:
    return tuple(i for i, item in enumerate(items) if item is not None)


class _Compiled:
    """A flat function, and those that have been derived from it."""

    def __init__(self, flat: _Flat) -> None:
        self.run = jc.jit(flat)
        self._derived: dict[Any, _Compiled] = {}

    def derived(self, transform: Callable[..., _Flat], *how: Any) -> "_Compiled":
        if (transform, how) not in self._derived:
            self._derived[transform, how] = _Compiled(transform(self.run, *how))
        return self._derived[transform, how]


class _Call:
    """One call of the user's function, or of a derivative of that call."""

    def __init__(self, compiled: _Compiled, rest: Any, traces: list[_Trace]) -> None:
        self.compiled, self.rest, self.traces = compiled, rest, traces

    def derived(self, transform: Callable[..., _Flat], *how: Any) -> "_Call":
        return _Call(self.compiled.derived(transform, *how), self.rest, self.traces)

    def run(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        # PyTorch stores no elements for the zeros that stand in for absent tangents.
        stored = [torch.zeros_like(x) if x._is_zerotensor() else x for x in tensors]
        outputs, trace = self.compiled.run([jc.from_dlpack(x) for x in stored], self.rest)
        # PyTorch may write to the inputs as soon as this returns.
        jc.eval(outputs)
        if not self.traces:
            self.traces.append(trace)
        if trace is not self.traces[0]:
            raise jc.ValueError(
                "torch.wrap: a value that the function closes over has been replaced since the forward pass, "
                "so the derivative would be that of another function. Pass the value as an argument."
            )
        # And it may write to the outputs, of which one may be a constant of the function, or equal another.
        return tuple(
            torch.from_dlpack(y) if _owns_its_memory(y) else torch.from_dlpack(y).clone() for y in outputs
        )


class _Operation(torch.autograd.Function):  # type: ignore[misc]
    """Each derivative is another such operation, so derivatives of any order and their batches work."""

    @staticmethod
    def forward(call: _Call, *tensors: Any) -> tuple[Any, ...]:
        return call.run(tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        ctx.call, *tensors = inputs
        ctx.inexact = tuple(i for i, y in enumerate(output) if y.is_floating_point() or y.is_complex())
        ctx.output_count = len(output)
        ctx.mark_non_differentiable(*(y for i, y in enumerate(output) if i not in ctx.inexact))
        ctx.set_materialize_grads(False)
        # PyTorch raises an error if one of these has been changed in place by the time that it is needed.
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        tensors = ctx.saved_tensors
        inputs = tuple(i for i, needed in enumerate(ctx.needs_input_grad[1:]) if needed)
        outputs = tuple(i for i in _present(gradients) if i in ctx.inexact)
        if not inputs or not outputs:
            return (None,) * (1 + len(tensors))
        call = ctx.call.derived(_pulled_back, inputs, outputs)
        results = _Operation.apply(call, *tensors, *_picked(gradients, outputs))
        return None, *_spread(results, inputs, len(tensors))

    @staticmethod
    def jvp(ctx: Any, _call: None, *tangents: Any) -> tuple[Any, ...]:
        inputs = _present(tangents)
        if not inputs or not ctx.inexact:
            return _spread((), (), ctx.output_count)
        call = ctx.call.derived(_pushed_forward, inputs, ctx.inexact)
        results = _Operation.apply(call, *ctx.saved_tensors, *_picked(tangents, inputs))
        return _spread(results, ctx.inexact, ctx.output_count)

    @staticmethod
    def vmap(_info: Any, axes: tuple[Any, ...], call: _Call, *tensors: Any) -> tuple[Any, ...]:
        results = _Operation.apply(call.derived(_batched, tuple(axes[1:])), *tensors)
        return results, (0,) * len(results)


def wrap(f: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles `f` into a differentiable operation that takes and returns nests of PyTorch's tensors.

    Contiguous tensors are not copied. Other arguments are treated as `jit` treats them, and get no gradient.
    The backward pass computes again what it needs of `f`, which therefore may not use Variables.
    """
    if not callable(f):
        raise jc.TypeError(f"torch.wrap: f must be a function, not {type(f).__name__}.")
    compiled = _Compiled(_flattened(f))

    @functools.wraps(f, updated=())
    def operation(*arguments: Any, **keywords: Any) -> Any:
        tensors, rest = _split((arguments, keywords), torch.Tensor)
        call = _Call(compiled, rest, [])
        outputs = _Operation.apply(call, *tensors)
        return _joined(outputs, call.traces[0].rest)

    return operation
