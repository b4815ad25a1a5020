"""The methods of `Module` that are written in Python. Importing this module attaches them."""

import inspect
import io
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _core
from ._attaching import add_members, method_of
from ._core import Module as Module
from ._core import Tensor
from ._devices import gpu_name
from ._dtypes import find_dtype
from ._errors import Error
from ._files import Destination, Source, path_for, path_or_contents

attach = method_of(Module)


class Parameters(list[Tensor]):
    """A module's parameters. They remember the module, so that an optimizer can follow replacements."""

    module: Module | None = None


class IncompatibleKeys(NamedTuple):
    """What a `load_state_dict` that isn't strict passed over."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def built_in_forward(self: Module, /, *args: Any, **kwargs: Any) -> Any:
    """Run the layer, without its hooks."""
    return self._forward(*args, **kwargs)


def describe(cls: type) -> tuple[str, bool, int, int | None]:
    """A subclass's name, whether it has a `forward` of its own, and the least and most arguments that this takes."""
    name = f"{cls.__module__}.{cls.__name__}"
    forward = getattr(cls, "forward", built_in_forward)
    if forward is built_in_forward:
        return name, False, 0, None
    parameters = list(inspect.signature(forward).parameters.values())[1:]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    least = sum(each.default is each.empty for each in named)
    return name, True, least, len(named) if len(named) == len(parameters) else None


@attach
def __init__(self: Module) -> None:
    _core.start_module(self, "Module")


@attach
def __delattr__(self: Module, name: str) -> None:
    if name in self.__dict__:
        del self.__dict__[name]
    else:
        self._unregister(name)


@attach
def __deepcopy__(self: Module, memo: Any) -> Module:
    return self.clone()


@attach
def parameters(self: Module, recurse: bool = True) -> Parameters:
    found = Parameters(tensor for _, tensor in self.named_parameters(recurse))
    found.module = self if recurse else None
    return found


@attach
def buffers(self: Module, recurse: bool = True) -> list[Tensor]:
    return [tensor for _, tensor in self.named_buffers(recurse)]


@attach
def children(self: Module) -> list[Module]:
    return [child for _, child in self.named_children()]


@attach
def modules(self: Module) -> list[Module]:
    return [module for _, module in self.named_modules()]


@attach
def eval(self: Module) -> Module:
    return self.train(False)


@attach
def to(self: Module, target: Any = None, dtype: Any = None, *, device: Any = None) -> Module:
    """Convert the floating-point parameters and buffers, in place, or have the module run on a device."""
    if find_dtype(target) is not None:
        dtype = target
    elif target is not None:
        device = target
    if device is not None:
        self._move(gpu_name(device))
    if dtype is not None:
        self._convert(dtype)
    return self


@attach
def cuda(self: Module, device: Any = None) -> Module:
    return to(self, gpu_name(device))


@attach
def cpu(self: Module) -> Module:
    return to(self, "cpu")


_register_buffer = Module.register_buffer


@attach
def register_buffer(self: Module, name: str, tensor: Any, persistent: bool = True) -> None:
    """Add a tensor that isn't trained. Unless it is `persistent`, state dicts leave it out."""
    _register_buffer(self, name, tensor)
    left_out = set(getattr(self, "_non_persistent_buffers_set", ()))
    if persistent == (name in left_out):
        _core.set_member(self, "_non_persistent_buffers_set", sorted(left_out ^ {name}))


@attach
def load_state_dict(self: Module, state_dict: Mapping[str, Any] | Source, strict: bool = True) -> IncompatibleKeys:
    """Copy in the tensors of a dict or a file. If a key doesn't fit, list every fault and change nothing."""
    source = state_dict if isinstance(state_dict, Mapping) else path_or_contents(state_dict)
    if isinstance(source, memoryview):
        source = _core.load_weights(source, {}, True)
    return IncompatibleKeys(*self._load_state_dict(source, strict))


@attach
def save(self: Module, path: Destination, extra_files: Mapping[str, str | bytes] | None = None) -> None:
    """Write a TorchScript archive, with `extra_files` over the model's own. A failure leaves any earlier file whole."""
    files = {}
    for name, contents in (extra_files or {}).items():
        if not isinstance(name, str) or not isinstance(contents, str | bytes):
            raise Error(f"extra_files must map names to strings or bytes, but maps {name!r} to {type(contents)}")
        files[name] = contents.encode() if isinstance(contents, str) else contents
    with path_for(path) as file:
        self._save(file, files)


@attach
def __reduce__(self: Module) -> tuple[Any, ...]:
    """A module pickles as the archive that it saves, and so comes back as a loaded one."""
    self.save(archive := io.BytesIO())
    return _restore, (archive.getvalue(), getattr(self, "threads", None))


def _restore(archive: bytes, threads: int | None) -> Module:
    from . import load

    return load(archive, threads)


_MEMBERS = {
    "add_module": Module.register_module,
    "double": lambda self: to(self, "float64"),
    "float": lambda self: to(self, "float32"),
}
add_members(Module, _MEMBERS)
