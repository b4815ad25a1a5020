"""Adds methods that are written in Python to the extension's classes."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def method_of(cls: type) -> Callable[[F], F]:
    """A decorator that makes a function the method of the same name."""

    def attach(function: F) -> F:
        setattr(cls, function.__name__, function)
        return function

    return attach


def add_members(cls: type, members: Mapping[str, Any]) -> None:
    for name, member in members.items():
        setattr(cls, name, member)
