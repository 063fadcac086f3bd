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
    for instruction in reversed(earlier):
        if above <= 0 and instruction.opname != "PUSH_NULL":
            return instruction
        above -= dis.stack_effect(instruction.opcode, instruction.arg)
    return None


def is_looking(frame: FrameType) -> bool:
    """As in numpy.asarray(x), and not in a[:] = x, numpy.array([x, y]), numpy.float64(x) or SciPy's code."""
    module = str(frame.f_globals.get("__name__"))
    if module.partition(".")[0] in ("numpy", "scipy"):
        return module.startswith("numpy.testing")
    if "CALL" not in _running(frame).opname:
        return False
    function, first = _made(frame, -1), _made(frame, 0)
    if function and str(function.argval).rstrip("0123456789") in ("float", "complex", "double"):
        return False
    return not (first and first.opname in ("BUILD_LIST", "BUILD_TUPLE"))
