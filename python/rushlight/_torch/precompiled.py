"""Modules and functions that TorchScript has compiled already, which come in through their archives."""

import tempfile
import types
from typing import Any

import torch

import rushlight


def load(compiled: Any, **options: Any) -> rushlight.Module:
    """Load a scripted, traced or loaded module or function of PyTorch's."""
    with tempfile.NamedTemporaryFile(suffix=".pt") as file:
        try:
            compiled.save(file.name)
        except RuntimeError as error:
            raise rushlight.UnsupportedError(
                f"code that TorchScript has compiled comes in through an archive, and PyTorch can't save this: {error}"
            ) from None
        return rushlight.load(file.name, **options)


def _holds_native(module: torch.nn.Module) -> bool:
    return any(isinstance(value, torch.ScriptObject) for value in vars(module).values())


def is_quantized_layer(module: Any) -> bool:
    """Whether it is one of PyTorch's layers with packed weights, which it may keep in a child."""
    if not isinstance(module, torch.nn.Module) or isinstance(module, torch.jit.ScriptModule):
        return False
    is_pytorchs = any(cls.__module__.startswith("torch.ao.nn.") for cls in type(module).__mro__)
    return is_pytorchs and any(map(_holds_native, module.modules()))


def compiled_form(module: torch.nn.Module) -> Any:
    """None for a module that is to be compiled from source.

    A quantized layer holds objects of C++ classes, which show their contents only to PyTorch's own archive writer.
    """
    if isinstance(module, torch.jit.ScriptModule):
        return module
    return torch.jit.script(module) if _holds_native(module) or is_quantized_layer(module) else None


def original_of(function: Any, *, is_entry: bool = False) -> types.FunctionType | None:
    """The Python function behind a scripted one whose signature wouldn't survive in an archive.

    That would define the user's classes a second time, as other types than the caller's. It drops the `*` before
    keyword-only parameters, and the defaults of the function that is its entry.
    """
    is_lost = any(
        "__torch__" in value.type.annotation_str or value.kwarg_only or (is_entry and value.has_default_value())
        for value in [*function.schema.arguments, *function.schema.returns]
    )
    is_scripted = getattr(function, "__name__", "") == "ScriptFunction"  # A traced one has an original too.
    return getattr(function, "_torchdynamo_inline", None) if is_lost and is_scripted else None


def caller_of(function: Any) -> Any:
    """A module whose `forward` calls the function. PyTorch would save the function alone as a method."""
    arguments = function.schema.arguments
    parameters = "".join(f", _{i}: {argument.type.annotation_str}" for i, argument in enumerate(arguments))
    passed = (f"{argument.name}=_{i}" if argument.kwarg_only else f"_{i}" for i, argument in enumerate(arguments))
    internals: Any = torch._C
    module = internals.ScriptModule("__torch__.Caller", internals.CompilationUnit(), True)
    source = f"def forward(self{parameters}):\n  return function({', '.join(passed)})\n"
    module._define(internals.ConcreteModuleType.from_jit_type(module._type()), source, {"function": function}.get)
    return module
