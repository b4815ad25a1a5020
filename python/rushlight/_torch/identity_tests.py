"""Tells whether code is about to ask `y is x` of a call's result, which no object can notice for itself."""

import dis
import functools
import itertools
from types import CodeType, FrameType

from .callers import package_of

_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_ATTR")


@functools.lru_cache(maxsize=1024)
def _tested_calls(code: CodeType) -> list[range]:
    """The offsets of the calls whose result meets `is`, at once or through a variable. `is None` doesn't count."""
    steps = list(dis.get_instructions(code))
    operands: list[int] = []  # The positions of the instructions that may give `is` an operand.
    for end, step in enumerate(steps):
        if step.opname == "IS_OP" and steps[end - 1].opname != "LOAD_CONST":
            start = end - 1
            while start > 0 and steps[start].opname.startswith(_LOADS):
                start -= 1
            operands += range(start, end)
    names = {name for i in operands if steps[i].opname.startswith(_LOADS) for name in _names(steps[i])}
    return [
        range(step.offset, following.offset)
        for i, (step, following) in enumerate(itertools.pairwise(steps))
        if step.opname.startswith("CALL")
        and (i in operands or (following.opname.startswith("STORE_") and _names(following)[0] in names))
    ]


def _names(step: dis.Instruction) -> tuple[str, ...]:
    """From Python 3.13 on, one instruction may name two variables."""
    return step.argval if isinstance(step.argval, tuple) else (step.argval,)


def tests_identity_of_result(frame: FrameType) -> bool:
    """Whether the call that the frame is making is one of those, in code other than PyTorch's own."""
    if frame.f_code.co_name == "handle_torch_function" and frame.f_back and frame.f_back.f_back:
        frame = frame.f_back.f_back  # The caller of the Python function that is announcing itself.
    if package_of(frame) == "torch":
        return False
    return any(frame.f_lasti in offsets for offsets in _tested_calls(frame.f_code))
