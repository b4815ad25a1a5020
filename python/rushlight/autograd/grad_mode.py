"""Turning the recording of gradients on and off."""

import copy
import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from .._core import call_operator

F = TypeVar("F", bound=Callable[..., Any])


class _Thread(threading.local):
    in_inference = False


_thread = _Thread()


def is_grad_enabled() -> bool:
    """Whether this thread records operators on tensors that require gradients."""
    return bool(call_operator("aten::is_grad_enabled"))


def is_inference_mode_enabled() -> bool:
    return _thread.in_inference


def _set(enabled: bool, in_inference: bool) -> None:
    _thread.in_inference = in_inference
    call_operator("aten::set_grad_enabled", enabled and not in_inference)


class _Mode:
    """A context, or a decorator. Used as a decorator, it needs no parentheses."""

    enabled: bool
    in_inference: bool | None = None  # None leaves that as it is.

    def __new__(cls, mode: Any = None) -> Any:
        return cls()(mode) if callable(mode) else super().__new__(cls)

    def __enter__(self) -> None:
        self._outer = (is_grad_enabled(), _thread.in_inference)
        _set(self.enabled, _thread.in_inference if self.in_inference is None else self.in_inference)

    def __exit__(self, *exception: object) -> None:
        _set(*self._outer)

    def __call__(self, function: F) -> F:
        # Each call has a context of its own, since calls may nest, or run on several threads.
        @functools.wraps(function)
        def in_mode(*args: Any, **kwargs: Any) -> Any:
            with copy.copy(self):
                return function(*args, **kwargs)

        @functools.wraps(function)
        def resumed_in_mode(*args: Any, **kwargs: Any) -> Any:
            return (yield from self._resuming(function(*args, **kwargs)))

        return cast(F, resumed_in_mode if inspect.isgeneratorfunction(function) else in_mode)

    def _resuming(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """The mode holds while the generator runs, and not while its caller does."""
        resume: Callable[[Any], Any] = generator.send
        given: Any = None
        while True:
            try:
                with copy.copy(self):
                    item = resume(given)
            except StopIteration as end:
                return end.value
            try:
                resume, given = generator.send, (yield item)
            except BaseException as error:
                resume, given = generator.throw, error


class no_grad(_Mode):
    """A context, or a decorator, in which nothing is recorded."""

    enabled = False


class enable_grad(_Mode):
    """The opposite of `no_grad`."""

    enabled = True


class inference_mode(_Mode):
    """`no_grad`, which `enable_grad` doesn't lift. The tensors that are made in it are ordinary ones."""

    def __init__(self, mode: bool = True) -> None:
        self.enabled, self.in_inference = not mode, bool(mode)


class set_grad_enabled(_Mode):
    """Sets the mode at once. As a context or a decorator, it sets it only for what runs inside."""

    def __init__(self, mode: bool) -> None:
        self.enabled = bool(mode)
        self._before: bool | None = is_grad_enabled()
        _set(self.enabled, _thread.in_inference)

    def _take_back(self) -> None:
        if self._before is not None:
            _set(self._before, _thread.in_inference)
        self._before = None

    def __enter__(self) -> None:
        self._take_back()
        super().__enter__()

    def __call__(self, function: F) -> F:
        self._take_back()
        return super().__call__(function)
