"""What the statement that converts a tensor is doing, where Python and NumPy do not say."""

import dis
import functools
from types import CodeType, FrameType

# They come between the arguments of a call and the call itself, or push nothing.
_PASSED_OVER = ("PRECALL", "KW_NAMES", "EXTENDED_ARG")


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


def is_in_place_operator(frame: FrameType) -> bool:
    """As in total += x."""
    running = _running(frame)
    return running.opname.startswith("INPLACE_") or (running.opname == "BINARY_OP" and "=" in running.argrepr)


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
