"""The classes that stand for a TensorDict, and what its constructor does beyond setting entries."""

import inspect
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._attaching import add_members
from .._core import TensorDict
from .._errors import BadValueError, Error
from .arguments import attach, refuse

TensorDictBase = TensorDict
_CLASSES: dict[str, type] = {}


def name_of(cls: type) -> str:
    """The name under which a dict remembers a subclass. Classes of one name are numbered."""
    if "_registered_name" not in vars(cls):
        name = f"{cls.__module__}.{cls.__qualname__}"
        name += f"#{len(_CLASSES)}" if name in _CLASSES else ""
        _CLASSES[name] = cls
        add_members(cls, {"_registered_name": name})
    return str(vars(cls)["_registered_name"])


def class_named(name: str) -> type | None:
    return _CLASSES.get(name)


def refuse_both() -> None:
    raise BadValueError("the entries are given as a source or as keywords, not both")


def furnish(made: TensorDict, cls: type, device: Any, names: Sequence[str | None] | None) -> None:
    """Gives a new dict its class, device and names."""
    if cls is not TensorDict:
        made._class_name = name_of(cls)
    if device is not None:
        made.device = device
    if names is not None:
        made.names = names


def is_tensor_collection(datatype: Any) -> bool:
    """Whether it is a TensorDict or a tensorclass, or the class of one."""
    return issubclass(datatype if isinstance(datatype, type) else type(datatype), TensorDict)


class _LazyStackType(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, TensorDict) and instance.stack_dim is not None

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(TensorDict, name)


class LazyStackedTensorDict(metaclass=_LazyStackType):
    """Makes lazy stacks, and tells them from other dicts in `isinstance`. Their own class is `TensorDict`."""

    def __new__(
        cls,
        *tensordicts: TensorDict,
        stack_dim: int = 0,
        hook_out: Any = None,
        hook_in: Any = None,
        batch_size: Any = None,
        device: Any = None,
        names: Any = None,
        stack_dim_name: str | None = None,
        strict_shape: bool = False,
    ) -> Any:
        refuse(hook_out=hook_out, hook_in=hook_in)
        stack = _core.lazy_stack(tensordicts, stack_dim)
        if (strict_shape and -1 in stack.batch_size) or (batch_size is not None and tuple(batch_size) != stack.shape):
            raise Error(f"the members give the stack the batch size {list(stack.batch_size)}")
        if stack_dim_name is not None:
            names = stack.names
            names[stack_dim] = stack_dim_name
        furnish(stack, TensorDict, device, names)
        return stack


@attach
def insert(self: TensorDict, index: int, tensordict: TensorDict) -> None:
    """Add a member to a lazy stack, as to a list."""
    self._insert(len(self.tensordicts[:index]), tensordict)


@attach
def append(self: TensorDict, tensordict: TensorDict) -> None:
    self._insert(-1, tensordict)


@attach
def extend(self: TensorDict, tensordict: Any) -> None:
    members = tensordict.unbind(self.stack_dim or 0) if isinstance(tensordict, TensorDict) else tensordict
    for member in list(members):
        self._insert(-1, member)


def _constructor(
    source: Any = None,
    batch_size: Any = None,
    device: Any = None,
    names: Any = None,
    non_blocking: bool | None = None,
    lock: bool = False,
    **kwargs: Any,
) -> None:
    """The extension's, which `inspect` can't read."""


add_members(TensorDict, {"__signature__": inspect.signature(_constructor)})
