"""Rushlight modules that stand for PyTorch's in a trace."""

import functools
import tempfile
from collections.abc import Iterator
from typing import Any

import torch

from .. import _core, load
from .._core import Module, Tensor
from .._errors import UnsupportedError
from .._trees import map_leaves
from . import precompiled
from .overlaps import copies_of_overlapping
from .subclasses import inner_tensors, is_wrapper


@functools.cache
def _class_for(original: type) -> type:
    return type(original.__name__, (Module,), {"__module__": original.__module__, "forward": lambda self, *_: None})


class Skeleton:
    """For each torch module that has been met, a module with the same tree and copies of its tensors."""

    def __init__(self, subject: Any) -> None:
        self.tensors: dict[int, tuple[torch.Tensor, Tensor]] = {}
        self.modules: dict[int, tuple[Any, Module]] = {}
        self.storages: set[int] = set()  # The addresses of the tensors' memory.
        self.overlapping: set[int] = set()
        self.copy_overlapping(subject)
        self.root = self.module_for(subject) if isinstance(subject, torch.nn.Module) else None
        self.own_modules = set(self.modules)

    def is_outsider(self, original: Any) -> bool:
        """Whether the traced module doesn't hold this one, so that its `train` doesn't reach it."""
        return self.root is not None and id(original) not in self.own_modules

    def module_for(self, original: Any) -> Module:
        """For a scripted module or function, its own code, loaded."""
        if id(original) in self.modules:
            return self.modules[id(original)][1]
        kind: Any = type(original)
        has_code = is_scripted(original) or isinstance(original, torch.jit.ScriptFunction)
        module: Module = load_scripted(original) if has_code else _class_for(kind)()
        self.modules[id(original)] = (original, module)
        if has_code:
            self._tie(original, module)
            return module
        _core.set_member(module, "training", vars(original).get("training", False))  # A trace would hear of a read.
        for name, parameter in original.named_parameters(recurse=False, remove_duplicate=False):
            if is_wrapper(parameter):
                self._add_buffer(module, name, parameter)
                continue
            module.register_parameter(name, self.copy_of(parameter))
            module[name]._freeze_as_loaded(parameter.requires_grad)
        for name, buffer in original.named_buffers(recurse=False, remove_duplicate=False):
            self._add_buffer(module, name, buffer, name not in original._non_persistent_buffers_set)
        for name, child in original._modules.items():
            if child is not None:
                module.register_module(name, self.module_for(child))
        return module

    def _add_buffer(self, module: Module, name: str, x: torch.Tensor, persistent: bool = True) -> None:
        """A tensor subclass becomes a child that holds its inner tensors."""
        if not is_wrapper(x):
            module.register_buffer(name, self.copy_of(x), persistent)
            return
        kind: Any = type(x)
        holder = _class_for(kind)()
        for inner_name, inner in inner_tensors(x):
            self._add_buffer(holder, inner_name, inner, persistent)
        module.register_module(name, holder)

    def _tie(self, original: Any, loaded: Module) -> None:
        """An archive of scripted code alone doesn't know what its tensors share with the rest of the model."""
        for tensors in (original.named_parameters, original.named_buffers) if is_scripted(original) else ():
            for path, tensor in tensors(remove_duplicate=False):
                if id(tensor) in self.overlapping:
                    _core.set_member(loaded, path, self.copy_of(tensor))

    def owner_of(self, method: Any) -> Any:
        """The scripted module that a method is bound to."""
        met = (original for original, _ in self.modules.values() if isinstance(original, torch.jit.ScriptModule))
        owner = next((module for module in met if module._c == method.owner), None)
        return torch.jit._recursive.wrap_cpp_module(method.owner) if owner is None else owner

    def copy_of(self, original: torch.Tensor) -> Tensor:
        if is_wrapper(original):
            raise UnsupportedError(
                f"script can't compile the code of the tensor subclass {type(original).__name__}. Trace the model"
            )
        if id(original) not in self.tensors:
            self.keep(original, _core.untraced_copy(original.detach().cpu()))
        return self.tensors[id(original)][1]

    def copy_overlapping(self, subject: Any) -> None:
        """A module's tensors that overlap are copied together, so that a write to one shows in the other."""
        modules = subject.modules() if isinstance(subject, torch.nn.Module) else ()
        for original, copy in copies_of_overlapping(x for module in modules for x in _own_tensors(module)):
            self.overlapping.add(id(original))
            self.keep(original, as_state(copy))

    def keep(self, original: torch.Tensor, copy: Tensor) -> None:
        self.storages.add(original.untyped_storage().data_ptr())
        is_parameter = isinstance(original, torch.nn.Parameter)
        self.tensors[id(original)] = (original, copy._as_parameter(False) if is_parameter else copy)


def _own_tensors(module: torch.nn.Module) -> Iterator[torch.Tensor]:
    found = [*module._parameters.values(), *module._buffers.values()]
    for value in vars(module).values():
        if type(value) is dict:
            found += value.values()
        elif type(value) in (list, tuple):
            found += value
        elif type(value) in (torch.Tensor, torch.nn.Parameter):
            found.append(value)
    return (item for item in found if isinstance(item, torch.Tensor))


def as_state(x: Tensor) -> Tensor:
    """A trace starts each call from a fresh copy of a constant, unless some module has held it."""
    _class_for(object)().register_buffer("state", x)
    return x


def as_torch(value: Any) -> Any:
    """Nested containers, with a torch tensor over the memory of each of Rushlight's."""
    return map_leaves(lambda leaf: torch.from_dlpack(leaf) if isinstance(leaf, Tensor) else leaf, value)


def is_scripted(value: Any) -> bool:
    """Whether it is a module that comes in through an archive, with its own code."""
    return isinstance(value, torch.jit.ScriptModule) or precompiled.is_quantized_layer(value)


def load_scripted(module: Any) -> Module:
    with tempfile.NamedTemporaryFile(suffix=".pt") as file:
        (torch.jit.script(module) if precompiled.is_quantized_layer(module) else module).save(file.name)
        return load(file.name)
