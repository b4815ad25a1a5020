"""Hooks around a module's `forward`. Importing this module attaches the methods.

A module that Python made keeps them in its `__dict__`, where copying, pickling and the collector find them, and gives
the library one function that runs them all. Clones share the tables, so a change makes a new one.
"""

from collections.abc import Callable
from typing import Any

from ._attaching import add_members, method_of
from ._core import HookHandle, Module
from ._errors import UnsupportedError

Hook = Callable[..., Any]
attach = method_of(Module)

BEFORE, AFTER = "_forward_pre_hooks", "_forward_hooks"
# The entries that hold the library's handles of the two functions. They belong to one module, and are never copied.
HANDLES = {BEFORE: "_forward_pre_hooks_handle", AFTER: "_forward_hooks_handle"}


class RemovableHandle:
    """Removes its hook on `remove()`, or at the end of a `with`."""

    def __init__(self, attributes: dict[str, Any], table: str) -> None:
        self.attributes, self.table = attributes, table

    def remove(self) -> None:
        hooks = self.attributes.get(self.table, {})
        self.attributes[self.table] = left = {key: hook for key, hook in hooks.items() if key is not self}
        if not left and (handle := self.attributes.pop(HANDLES[self.table], None)):
            handle.remove()

    def __enter__(self) -> "RemovableHandle":
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()

    def __reduce__(self) -> tuple[Any, ...]:
        return RemovableHandle, ({}, self.table)  # `claim_handles` gives it its module.


add_members(HookHandle, {"__enter__": RemovableHandle.__enter__, "__exit__": RemovableHandle.__exit__})


def _run_before(module: Module, inputs: tuple[Any, ...]) -> tuple[Any, ...] | None:
    changed = None
    for hook in vars(module)[BEFORE].values():
        if (result := hook(module, inputs)) is not None:
            changed = inputs = result if isinstance(result, tuple) else (result,)
    return changed


def _run_after(module: Module, inputs: tuple[Any, ...], output: Any) -> Any:
    changed = None
    for hook in vars(module)[AFTER].values():
        if (result := hook(module, inputs, output)) is not None:
            changed = output = result
    return changed


def connect(module: Module, table: str) -> None:
    """Have the library run the hooks of a table."""
    is_before = table == BEFORE
    vars(module)[HANDLES[table]] = module._core_add_hook(_run_before if is_before else _run_after, is_before)


def claim_handles(copy: Module) -> None:
    """The handles are the keys of the tables, so they were copied with those."""
    for table in HANDLES:
        for handle in vars(copy).get(table, ()):
            handle.attributes = vars(copy)


def _add(module: Module, table: str, hook: Hook, prepend: bool, **unsupported: bool) -> RemovableHandle | HookHandle:
    for name in (name for name, wanted in unsupported.items() if wanted):
        raise UnsupportedError(f"hooks with {name}=True are unsupported")
    if not callable(hook):
        raise TypeError(f"a hook must be callable, but is a {type(hook).__name__}")
    if not module._core_is_from_python():
        if prepend:
            raise UnsupportedError("a loaded, traced or scripted module runs its hooks in the order of their adding")
        return module._core_add_hook(hook, table == BEFORE)
    handle, hooks = RemovableHandle(vars(module), table), vars(module).get(table, {})
    if not hooks:
        connect(module, table)
    vars(module)[table] = {handle: hook} | hooks if prepend else hooks | {handle: hook}
    return handle


@attach
def register_forward_pre_hook(self: Module, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False) -> Any:
    """`hook(module, inputs)` runs before each call, and may return other inputs."""
    return _add(self, BEFORE, hook, prepend, with_kwargs=with_kwargs)


@attach
def register_forward_hook(
    self: Module, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
) -> Any:
    """`hook(module, inputs, output)` runs after each call, and may return another output."""
    return _add(self, AFTER, hook, prepend, with_kwargs=with_kwargs, always_call=always_call)
