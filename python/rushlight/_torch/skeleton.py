"""Rushlight modules that stand for PyTorch's in a trace."""

import functools
import tempfile
from typing import Any

import torch

from .. import _core, load
from .._core import Module, Tensor
from .._trees import map_leaves


@functools.cache
def _class_for(original: type) -> type:
    return type(original.__name__, (Module,), {"__module__": original.__module__, "forward": lambda self, *_: None})


class Skeleton:
    """For each torch module that has been met, a module with the same tree and copies of its tensors."""

    def __init__(self, subject: Any) -> None:
        self.tensors: dict[int, tuple[torch.Tensor, Tensor]] = {}
        self.modules: dict[int, tuple[Any, Module]] = {}
        self.storages: set[int] = set()  # The addresses of the tensors' memory.
        self.root = self.module_for(subject) if isinstance(subject, torch.nn.Module) else None

    def module_for(self, original: Any) -> Module:
        """For a scripted module or function, its own code, loaded."""
        if id(original) in self.modules:
            return self.modules[id(original)][1]
        kind: Any = type(original)
        has_code = is_scripted(original) or isinstance(original, torch.jit.ScriptFunction)
        module: Module = load_scripted(original) if has_code else _class_for(kind)()
        self.modules[id(original)] = (original, module)
        if has_code:
            return module
        module.training = original.training
        for name, parameter in original.named_parameters(recurse=False, remove_duplicate=False):
            module.register_parameter(name, self.copy_of(parameter))
            module[name]._freeze_as_loaded(parameter.requires_grad)
        for name, buffer in original.named_buffers(recurse=False, remove_duplicate=False):
            module.register_buffer(name, self.copy_of(buffer), name not in original._non_persistent_buffers_set)
        for name, child in original._modules.items():
            if child is not None:
                module.register_module(name, self.module_for(child))
        return module

    def owner_of(self, method: Any) -> Any:
        """The scripted module that a method is bound to."""
        met = (original for original, _ in self.modules.values() if isinstance(original, torch.jit.ScriptModule))
        owner = next((module for module in met if module._c == method.owner), None)
        return torch.jit._recursive.wrap_cpp_module(method.owner) if owner is None else owner

    def copy_of(self, original: torch.Tensor) -> Tensor:
        if id(original) not in self.tensors:
            copy = _core.untraced_copy(original.detach().cpu())
            self.storages.add(original.untyped_storage().data_ptr())
            is_parameter = isinstance(original, torch.nn.Parameter)
            self.tensors[id(original)] = (original, copy._as_parameter(False) if is_parameter else copy)
        return self.tensors[id(original)][1]


def as_torch(value: Any) -> Any:
    """Nested containers, with a torch tensor over the memory of each of Rushlight's."""
    return map_leaves(lambda leaf: torch.from_dlpack(leaf) if isinstance(leaf, Tensor) else leaf, value)


def is_scripted(value: Any) -> bool:
    return isinstance(value, torch.jit.ScriptModule)


def load_scripted(module: Any) -> Module:
    with tempfile.NamedTemporaryFile(suffix=".pt") as file:
        module.save(file.name)
        return load(file.name)
