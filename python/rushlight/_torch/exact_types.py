"""Makes `type(n) is int` hold for a size, which no object can arrange for itself.

A module's globals hide the built-in `type` from when one of its functions that may make such a test is called, until
the trace ends.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .callers import package_of
from .sizes import Real, Size


class _StandsForType(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        found = type(*args, **kwargs)
        return int if found is Size else float if found is Real else found

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, type)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, type)


class _Type(type, metaclass=_StandsForType):
    pass


_lock = threading.Lock()
_traces: list[object] = []  # One for each that is under way, on any thread.
_changed: list[dict[str, Any]] = []


def _hide_type(frame: FrameType) -> None:
    if "type" not in frame.f_globals and package_of(frame) not in ("torch", "rushlight", *sys.stdlib_module_names):
        with _lock:
            frame.f_globals["type"] = _Type
            _changed.append(frame.f_globals)


@contextlib.contextmanager
def sizes_as_exact_ints() -> Iterator[None]:
    outer = sys.gettrace()  # A debugger's, say.

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        names = frame.f_code.co_names
        if "type" in names and ("int" in names or "float" in names):
            _hide_type(frame)
        return outer and outer(frame, event, argument)

    with _lock:
        _traces.append(on_call)
    sys.settrace(on_call)
    try:
        yield
    finally:
        if sys.gettrace() is on_call:
            sys.settrace(outer)
        with _lock:
            _traces.remove(on_call)
            while _changed and not _traces:
                _changed.pop().pop("type", None)
