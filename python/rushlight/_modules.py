"""The methods of `Module` that concern its modes, its state and its printing. Importing this attaches all methods."""

import functools
import inspect
import textwrap
from collections.abc import Mapping, MutableMapping
from typing import Any, NamedTuple

from . import _core
from ._attaching import method_of
from ._core import Module as Module
from ._core import Tensor
from ._creation import tensor as new_tensor
from ._devices import gpu_name
from ._dtypes import find_dtype
from ._errors import Error, UnsupportedError
from ._files import Destination, Source, path_for, path_or_contents
from ._module_copies import load_pickled as _restore  # noqa: F401  Older pickles name it here.
from ._module_tree import attach_yielding

attach = method_of(Module)


class IncompatibleKeys(NamedTuple):
    """What a `load_state_dict` that isn't strict passed over."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def built_in_forward(self: Module, /, *args: Any, **kwargs: Any) -> Any:
    """Run the layer, without its hooks."""
    return Module._forward(self, *args, **kwargs)


# The functions that only hand a call to the library. Any other `forward` is the user's.
BUILT_IN_FORWARDS: set[Any] = {built_in_forward}


def describe(cls: type, attributes: dict[str, Any]) -> tuple[str, bool, int, int | None]:
    """A module's class name, whether it has a `forward` of its own, and the least and most arguments that it takes."""
    name = f"{cls.__module__}.{cls.__name__}"
    if "forward" in attributes:
        return name, True, 0, None
    forward = getattr(cls, "forward", built_in_forward)
    return name, forward not in BUILT_IN_FORWARDS, *_arity(forward)


@functools.lru_cache(256)
def _arity(forward: Any) -> tuple[int, int | None]:
    parameters = list(inspect.signature(forward).parameters.values())[1:]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return sum(each.default is each.empty for each in named), len(named) if len(named) == len(parameters) else None


@attach
def __init__(self: Module, *args: Any, **kwargs: Any) -> None:
    if args or kwargs:
        raise TypeError(f"{type(self).__name__} takes no arguments")
    _core.start_module(self, "Module")


@attach
def train(self: Module, mode: bool = True) -> Module:
    self._core_train(mode)
    _call_overrides_of_train(self, mode)
    return self


def _call_overrides_of_train(module: Module, mode: bool) -> None:
    """A class may have its own `train`, as to keep its batch norms frozen."""
    done = None
    for path, inner in module._core_named_modules()[1:]:
        if type(inner).train is not train and not (done and path.startswith(done)):
            inner.train(mode)
            done = f"{path}."


@attach
def requires_grad_(self: Module, requires_grad: bool = True) -> Module:
    self._core_require_grad(requires_grad)
    return self


@attach
def zero_grad(self: Module, set_to_none: bool = True) -> None:
    if set_to_none:
        return self._core_zero_grad()
    for parameter in self.parameters():
        if parameter.grad is not None:
            parameter.grad = parameter.grad.detach().zero_()


@attach
def eval(self: Module) -> Module:
    return self.train(False)


@attach
def to(self: Module, *args: Any, **kwargs: Any) -> Module:
    """Convert the floating-point parameters and buffers, in place, or have the module run on a device.

    It takes a device, a dtype, both, or a tensor that has them.
    """
    kwargs.pop("non_blocking", None)
    if kwargs.pop("memory_format", None) is not None:
        raise UnsupportedError("a module takes no memory_format. The compiler chooses the layouts")
    device, dtype = kwargs.pop("device", None), kwargs.pop("dtype", None)
    for target in (*args, kwargs.pop("target", None), kwargs.pop("tensor", None)):
        if hasattr(target, "__dlpack__"):
            device, dtype = target.device, target.dtype
        elif find_dtype(target) is not None:
            dtype = target
        elif target is not None and not isinstance(target, bool):
            device = target
    if kwargs:
        raise TypeError(f"to() takes no argument {next(iter(kwargs))!r}")
    if device is not None:
        Module._move(self, gpu_name(device))
    if dtype is not None:
        Module._convert(self, dtype)
    return self


def _attach_conversion(name: str, dtype: str) -> None:
    def convert(self: Module) -> Module:
        return self.to(dtype)

    convert.__name__ = name
    attach_yielding(convert)


for _name, _dtype in {"half": "float16", "bfloat16": "bfloat16", "float": "float32", "double": "float64"}.items():
    _attach_conversion(_name, _dtype)


@attach
def cuda(self: Module, device: Any = None) -> Module:
    return to(self, gpu_name(device))


@attach
def cpu(self: Module) -> Module:
    return to(self, "cpu")


def _with_extra_state(root: Module, method: str) -> dict[str, Module]:
    """The modules whose classes keep more than tensors in a state dict, by their keys there."""
    owners = ((path, module) for path, module in root._core_named_modules() if hasattr(type(module), method))
    return {f"{path}._extra_state".removeprefix("."): module for path, module in owners}


@attach
def state_dict(
    self: Module,
    *args: Any,
    destination: MutableMapping[str, Any] | None = None,
    prefix: str = "",
    keep_vars: bool = False,
) -> Any:
    """The parameters and persistent buffers under all their paths. They are detached, unless `keep_vars`."""
    if args:
        raise TypeError("state_dict takes its arguments by name")
    destination = {} if destination is None else destination
    for path, tensor in self._core_state_dict().items():
        destination[prefix + path] = Module.__getitem__(self, path) if keep_vars else tensor
    for key, owner in _with_extra_state(self, "get_extra_state").items():
        destination[prefix + key] = owner.get_extra_state()
    return destination


@attach
def load_state_dict(
    self: Module, state_dict: Mapping[str, Any] | Source, strict: bool = True, assign: bool = False
) -> IncompatibleKeys:
    """Copy in the tensors of a dict or a file. If a key doesn't fit, list every fault and change nothing.

    With `assign`, the module's tensors are replaced, and so take the dtypes of those in the dict.
    """
    source: Any = state_dict if isinstance(state_dict, Mapping) else path_or_contents(state_dict)
    owners = _with_extra_state(self, "set_extra_state")
    if not isinstance(source, Mapping) and (isinstance(source, memoryview) or assign or owners):
        source = _core.load_weights(source, {}, True)
    absent = [key for key in owners if key not in source]
    if absent and strict:
        raise Error(f"the state dict lacks {', '.join(absent)}, so nothing was loaded")
    tensors = {key: value for key, value in source.items() if key not in owners} if owners else source
    missing, unexpected = Module._load_state_dict(self, tensors, strict)
    for key in (key for key in owners if key in source):
        owners[key].set_extra_state(source[key])
    for path in self._core_state_dict().keys() & source.keys() if assign else ():
        # A tensor is shared, and another library's array copied.
        own = source[path].detach() if isinstance(source[path], Tensor) else new_tensor(source[path])
        _core.set_member(self, path, own.requires_grad_(Module.__getitem__(self, path).requires_grad))
    return IncompatibleKeys(missing + absent, unexpected)


@attach
def save(self: Module, path: Destination, extra_files: Mapping[str, str | bytes] | None = None) -> None:
    """Write a TorchScript archive, with `extra_files` over the model's own. A failure leaves any earlier file whole."""
    files = {}
    for name, contents in (extra_files or {}).items():
        if not isinstance(name, str) or not isinstance(contents, str | bytes):
            raise Error(f"extra_files must map names to strings or bytes, but maps {name!r} to {type(contents)}")
        files[name] = contents.encode() if isinstance(contents, str) else contents
    with path_for(path) as file:
        Module._save(self, file, files)


@attach_yielding
def extra_repr(self: Module) -> str:
    """What printing shows between the brackets, before the children."""
    return self._core_extra_repr()


@attach
def __repr__(self: Module) -> str:
    if not self._core_is_from_python():
        return self._core_repr()
    lines = self.extra_repr().splitlines()
    children = [f"({name}): {child!r}" for name, child in self._core_named_children()]
    return bracketed(self._core_type_name(), lines, children)


def bracketed(name: str, lines: list[str], children: list[str]) -> str:
    if not children and len(lines) <= 1:
        return f"{name}({''.join(lines)})"
    return "\n".join([f"{name}(", *(textwrap.indent(part, "  ") for part in lines + children), ")"])
