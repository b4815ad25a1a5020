"""To and from plain dicts, pickles and Python tensordict's class."""

import collections
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._attaching import add_members
from .._core import Tensor, TensorDict
from .._creation import as_tensor
from .._errors import Error, UnsupportedError
from .applying import dense, map_tensors
from .arguments import attach, refuse
from .classes import furnish
from .non_tensor import NonTensorData, NonTensorStack


def is_theirs(value: Any) -> bool:
    is_their_class = getattr(type(value), "_is_tensorclass", False) and not is_ours(value)
    return is_their_class or any(cls.__name__ == "TensorDictBase" for cls in type(value).__mro__)


def is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple | range):
        return len(value) > 0 and all(map(is_numeric, value))
    return isinstance(value, int | float | complex | np.number | np.bool_) or hasattr(value, "__dlpack__")


def as_entry(value: Any) -> tuple[Any, int | None]:
    """What a TensorDict keeps for an object that is no array and no dict, and if it is wrapped, its stacked dims."""
    if isinstance(value, NonTensorData | NonTensorStack):
        return value.data, len(value.batch_size) if isinstance(value, NonTensorStack) else 0
    if is_theirs(value):
        if type(value).__name__ == "NonTensorStack":
            return value.tolist(), len(value.batch_size)
        return (value.data, 0) if getattr(value, "_is_non_tensor", False) else (from_tensordict(value), None)
    return _plain_entry(value), None


def _plain_entry(value: Any) -> Any:
    if isinstance(value, Mapping):
        return TensorDict(dict(value))
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, np.generic):
        return value.item() if isinstance(value, str) else as_tensor(value)
    if isinstance(value, list) and value and all(map(is_ours, value)):
        return _core.lazy_stack(value, 0)
    return as_tensor(value) if isinstance(value, list | tuple | range) and is_numeric(value) else value


def _as_dicts(root: TensorDict, leaf: Callable[[Any], Any]) -> dict[str, Any]:
    made: dict[int, tuple[TensorDict, dict[str, Any]]] = {id(root): (root, {})}
    pending = [root]
    while pending:
        source = pending.pop()
        for key in source.keys():
            value = source[key]
            if is_ours(value) and id(value) not in made:
                made[id(value)] = (value, {})
                pending.append(value)
            made[id(source)][1][key] = made[id(value)][1] if is_ours(value) else leaf(value)
    return made[id(root)][1]


def is_ours(value: Any) -> bool:
    return isinstance(value, TensorDict)


def from_tensordict(source: Any) -> TensorDict:
    """A TensorDict over the memory of one of Python tensordict's."""
    source = source._tensordict if getattr(type(source), "_is_tensorclass", False) else source
    if hasattr(source, "stack_dim"):
        return _core.lazy_stack([from_tensordict(member) for member in source.tensordicts], source.stack_dim)
    result = TensorDict({}, source.batch_size)
    for key in source.keys():
        entry = source.get(key)
        is_plain = getattr(entry, "_is_non_tensor", False) and isinstance(source[key], str | None)
        result[key] = source[key] if is_plain else entry
    result.names = source.names if any(source.names) else None
    return result


@attach
def to_torch(self: TensorDict) -> Any:
    """One of Python tensordict's, over the same memory."""
    import tensordict
    import torch

    if self.tensordicts:
        return tensordict.lazy_stack([to_torch(member) for member in self.tensordicts], self.stack_dim)
    if self.has_cycle():
        raise UnsupportedError(f"tensordict can't hold the cycle at {self.find_cycle()}")

    def converted(key: str) -> Any:
        value = self[key]
        if is_ours(value) or isinstance(value, Tensor):
            return to_torch(value) if is_ours(value) else torch.from_dlpack(value)
        is_listed = self.ndim and isinstance(value, list) and len(value) == len(self)
        return value if is_listed else tensordict.NonTensorData(value, batch_size=self.batch_size)

    names = self.names if any(self.names) else None
    return tensordict.TensorDict({key: converted(key) for key in self.keys()}, self.batch_size, names=names)


def _ordinary(td: TensorDict) -> TensorDict:
    """A dict with the same tensors and no sub-view in it, so that `is` tells its nodes apart."""
    return map_tensors(td, lambda x: x)


@attach
def to_dict(
    self: TensorDict, *, retain_none: bool = True, convert_tensors: Any = False, tolist_first: bool = False
) -> Any:
    """Plain dicts over the same tensors, or over lists or "numpy" arrays. A cycle stays a cycle."""
    refuse(tolist_first=tolist_first)

    def leaf(value: Any) -> Any:
        if not convert_tensors or not isinstance(value, Tensor):
            return value
        return value.detach().cpu().numpy() if convert_tensors == "numpy" else value.tolist()

    nones = [] if retain_none else [key for key, value in self.non_tensor_items(True) if value is None]
    return _as_dicts(dense(self.exclude(*nones) if nones else self), leaf)


@attach
def numpy(self: TensorDict) -> Any:
    return self.to_dict(convert_tensors="numpy")


@attach
def tolist(
    self: TensorDict,
    *,
    convert_nodes: bool = True,
    convert_tensors: Any = False,
    tolist_first: bool = False,
    as_linked_list: bool = False,
) -> Any:
    """Nested lists along the batch, with a dict for each element."""
    refuse(tolist_first=tolist_first, as_linked_list=as_linked_list)
    if convert_tensors and not convert_nodes:
        raise TypeError("convert_tensors needs convert_nodes")
    if self.ndim:
        return [row.tolist(convert_nodes=convert_nodes, convert_tensors=convert_tensors) for row in self]
    return self.to_dict(convert_tensors=convert_tensors) if convert_nodes else self


@attach
def to_namedtuple(self: TensorDict, dest_cls: Any = None) -> Any:
    if self.has_cycle():
        raise Error(f"a tuple can't hold the cycle at {self.find_cycle()}")
    fields = {key: value.to_namedtuple() if is_ours(value := self[key]) else value for key in self.keys()}
    return (dest_cls or collections.namedtuple("GenericDict", list(fields)))(**fields)


def _restored(cls: Any, batch_size: Any) -> TensorDict:
    td: TensorDict = cls.__new__(cls)
    TensorDict.__init__(td, {}, batch_size)
    return td


@attach
def __reduce__(self: TensorDict) -> tuple[Any, ...]:
    names = self.names if any(self.names) else None
    if self.stack_dim is not None:
        return _restacked, (self.tensordicts, self.stack_dim), ({}, names, None)
    whole = self if all(value is self[key] for key, value in self.items() if is_ours(value)) else _ordinary(self)
    return _restored, (type(self), tuple(self.batch_size)), (dict(whole.items()), names, self.device)


def _restacked(members: list[TensorDict], dim: int) -> TensorDict:
    return _core.lazy_stack(members, dim)


@attach
def __setstate__(self: TensorDict, state: tuple[dict[str, Any], Any, Any]) -> None:
    entries, names, device = state
    for key, value in entries.items():
        self[key] = value
    furnish(self, TensorDict, device, names)


add_members(TensorDict, {"from_tensordict": staticmethod(from_tensordict)})
