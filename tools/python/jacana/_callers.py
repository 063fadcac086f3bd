"""What the statement that converts or changes a tensor is doing, where Python and NumPy do not say."""

import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import jacana as jc

# They come between the arguments of a call and the call itself, or push nothing.
_PASSED_OVER = ("PRECALL", "KW_NAMES", "EXTENDED_ARG")
_LAST_ON_PATH = ("RETURN_VALUE", "RETURN_CONST", "RAISE", "JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_ABSOLUTE")


@functools.lru_cache(maxsize=64)
def _instructions(code: CodeType, offset: int) -> list[dis.Instruction]:
    """Those up to the one that is running."""
    return [instruction for instruction in dis.get_instructions(code) if instruction.offset <= offset]


def _running(frame: FrameType) -> dis.Instruction:
    return _instructions(frame.f_code, frame.f_lasti)[-1]


def is_formatting(frame: FrameType) -> bool:
    """As in "%.3f" % x."""
    running = _running(frame)
    return running.opname.endswith("_MODULO") or running.argrepr in ("%", "%=")


def _is_in_place(step: dis.Instruction) -> bool:
    return step.opname.startswith("INPLACE_") or (step.opname == "BINARY_OP" and "=" in step.argrepr)


def is_in_place_operator(frame: FrameType) -> bool:
    """As in total += x."""
    return _is_in_place(_running(frame))


def _is_only_updated(rest: list[dis.Instruction]) -> bool:
    """Whether these follow the load of x in x += y."""
    depth = 0
    for step in rest:
        if depth == 1 and _is_in_place(step):
            return True
        depth += dis.stack_effect(step.opcode, step.arg)
        if depth <= 0 or step.opcode in dis.hasjrel or step.opcode in dis.hasjabs:
            break
    return False


def _is_read_later(steps: list[dis.Instruction], start: int, name: str) -> bool:
    """On any path from this position, before the name is bound to something else."""
    positions = {step.offset: i for i, step in enumerate(steps)}
    pending, seen = [start], set()
    while pending:
        i = pending.pop()
        if i in seen or i == len(steps):
            continue
        seen.add(i)
        step = steps[i]
        if name in (step.argval if isinstance(step.argval, tuple) else (step.argval,)):
            if step.opname.startswith("LOAD_FAST") or step.opname == "LOAD_NAME":
                if step.argval != name or not _is_only_updated(steps[i + 1 :]):
                    return True
            elif step.opname == "STORE_FAST_LOAD_FAST":
                return True
            elif step.opname in ("STORE_FAST", "STORE_NAME") and not _is_in_place(steps[i - 1]):
                continue
        if step.opcode in dis.hasjrel or step.opcode in dis.hasjabs:
            pending.append(positions[step.argval])
        if not step.opname.startswith(_LAST_ON_PATH):
            pending.append(i + 1)
    return False


def _loop_variables(steps: list[dis.Instruction]) -> Iterator[Any]:
    for i, step in enumerate(steps):
        if step.opname == "FOR_ITER":
            targets = itertools.takewhile(lambda s: s.opname.startswith(("STORE", "UNPACK")), steps[i + 1 :])
            yield from (target.argval for target in targets)


@functools.lru_cache(maxsize=256)
def _unused_target(code: CodeType, offset: int) -> str | None:
    """The x of the x += y that is running, if it is a parameter or a loop's variable and is never used."""
    steps = [
        step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG" or step.is_jump_target
    ]
    at = sum(step.offset <= offset for step in steps)
    if not _is_in_place(steps[at - 1]) or steps[at].opname not in ("STORE_FAST", "STORE_NAME"):
        return None
    name = str(steps[at].argval)
    if name not in (*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *_loop_variables(steps)):
        return None
    inner = [own for own in code.co_consts if isinstance(own, CodeType)]
    if any(name in own.co_names for own in inner) or {"eval", "locals", "vars"} & set(code.co_names):
        return None
    return None if _is_read_later(steps, at + 1, name) else name


def check_result_is_used(frame: FrameType) -> None:
    """NumPy's x += y reaches the caller's array or the list's item. Ours only binds a name."""
    if name := _unused_target(frame.f_code, frame.f_lasti):
        raise jc.TypeError(
            f"an operator such as += binds only the name {name} to its result, and {name} is not used again, "
            f"so the change would be lost. Return or store the result, or write {name}[...] = value."
        )


def _made(frame: FrameType, position: int) -> dis.Instruction | None:
    """What gave the running call its argument at this position, or at -1 its function."""
    earlier = _instructions(frame.f_code, frame.f_lasti)[:-1]
    call = _running(frame)
    while earlier[-1].opname in _PASSED_OVER:
        earlier.pop()
    above = (call.arg or 0) - position - (0 if call.opname.endswith("_KW") else 1)
    for instruction in earlier[::-1]:
        if above <= 0 and instruction.opname != "PUSH_NULL":
            return instruction
        above -= dis.stack_effect(instruction.opcode, instruction.arg)
    return None


def _is_list(frame: FrameType, made: dis.Instruction) -> bool:
    """Whether the instruction gave a list or a tuple, as far as can be told."""
    if made.opname in ("LOAD_FAST", "LOAD_DEREF", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST_BORROW"):
        return isinstance(frame.f_locals.get(made.argval, frame.f_globals.get(made.argval)), list | tuple)
    # A comprehension is a call on an iterator, or from Python 3.12 a loop that restores its variable.
    steps = [step.opname for step in _instructions(frame.f_code, made.offset) if step.opname != "PRECALL"]
    is_comprehension = steps[-2:-1] == ["GET_ITER"] or made.opname == "STORE_FAST"
    return is_comprehension or made.opname in ("BUILD_LIST", "BUILD_TUPLE")


def is_looking(frame: FrameType) -> bool:
    """As in numpy.asarray(x), and not in a[:] = x, a.dot(x), numpy.array([x, y]) or SciPy's code."""
    module = str(frame.f_globals.get("__name__"))
    if module.partition(".")[0] in ("numpy", "scipy"):
        return module.startswith("numpy.testing")
    operation = _running(frame).opname
    if "CALL" not in operation or operation.endswith("_EX"):
        # As in map(numpy.asarray, tensors) or numpy.asarray(*arguments).
        return operation.startswith(("FOR_ITER", "UNPACK", "LIST_EXTEND", "CALL"))
    function, first = _made(frame, -1), _made(frame, 0)
    if function and function.opname in ("LOAD_ATTR", "LOAD_METHOD") and "array" not in function.argval:
        return False
    return not (first and _is_list(frame, first))


def is_joining(frame: FrameType) -> bool:
    """For a conversion that asks for no copy. numpy.array asks its own argument for one, but not items."""
    if "CALL" not in _running(frame).opname or _running(frame).opname.endswith("_EX"):
        return False
    function = _made(frame, -1)
    is_old = getattr(sys.modules.get("numpy"), "__version__", "1.").startswith(("1.", "2.0."))
    return not is_old and function is not None and function.argval == "array"
