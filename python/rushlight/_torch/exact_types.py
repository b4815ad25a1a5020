"""Makes `type(n) is int` hold for a size, which no object can arrange for itself.

While a function that may make such a test is running, a global of its module hides the built-in `type`.
"""

import collections
import contextlib
import dis
import functools
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from .callers import package_of
from .sizes import Real, Size


class _Type:
    """Serves wherever `type` does."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        found = type(*args, **kwargs)
        return int if found is Size else float if found is Real else found

    def __getattribute__(self, name: str) -> Any:
        return (lambda _: (type,)) if name == "__mro_entries__" else getattr(type, name)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, type)

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(subclass, type)

    def __getitem__(self, item: Any) -> Any:
        return type[item]

    def __or__(self, other: Any) -> Any:
        return type | other

    __ror__ = __or__


_TYPE = _Type()
_lock = threading.Lock()
_users: collections.Counter[int] = collections.Counter()  # For each module's globals, the frames on all threads.


@functools.lru_cache(maxsize=1024)
def _tests_exact_type(code: CodeType) -> bool:
    instructions = list(dis.get_instructions(code))
    names = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    return "type" in names and bool(names & {"int", "float"}) and any(each.opname == "IS_OP" for each in instructions)


def _needs_it(frame: FrameType) -> bool:
    if package_of(frame) in ("torch", "rushlight") or package_of(frame) in sys.stdlib_module_names:
        return False
    return frame.f_globals.get("type", _TYPE) is _TYPE and _tests_exact_type(frame.f_code)


def _count_user(names: dict[str, Any], change: int) -> None:
    with _lock:
        _users[id(names)] += change
        names["type"] = _TYPE
        if _users[id(names)] == 0:
            del _users[id(names)], names["type"]


@contextlib.contextmanager
def sizes_as_exact_ints() -> Iterator[None]:
    outer: Any = sys.gettrace()  # A debugger's, say.

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        inner = outer and outer(frame, event, argument)
        if "type" not in frame.f_code.co_names or not _needs_it(frame):
            return inner

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal inner
            if event == "return":
                _count_user(frame.f_globals, -1)
            inner = inner and inner(frame, event, argument)
            return on_event

        _count_user(frame.f_globals, 1)
        return on_event

    sys.settrace(on_call)
    try:
        yield
    finally:
        if sys.gettrace() is on_call:
            sys.settrace(outer)
