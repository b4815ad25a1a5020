"""Scripting."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar

from . import _core
from ._core import Module

_T = TypeVar("_T")
INFER = "rushlight.Infer"

# `Infer[T]` is `T` to a type checker, and tells the compiler to infer the type.
Infer: TypeAlias = Annotated[_T, INFER]


def script(module_or_function: Callable[..., Any], *, threads: int | None = None, compile: bool = True) -> Module:
    """Compile a `torch.nn.Module` or a function from its Python source, with copies of its tensors.

    Args:
        module_or_function: What to compile. A function becomes the `forward` of a module. What TorchScript has
            compiled already is loaded as it is.
        threads: The most that a call uses. None takes every available core.
        compile: False runs one operator at a time, in the interpreter.
    """
    import torch

    from ._torch import precompiled
    from ._torch.gather import Gatherer

    if isinstance(module_or_function, torch.jit.ScriptFunction):
        module_or_function = precompiled.original_of(module_or_function, is_entry=True) or module_or_function
    if isinstance(module_or_function, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        return precompiled.load(module_or_function, threads=threads, compile=compile)
    gatherer = Gatherer()
    return _core.script(gatherer, gatherer.accept(module_or_function), threads or 0, compile)
