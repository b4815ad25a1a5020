"""To and from plain dicts, pickles and Python tensordict's class."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._attaching import add_members, method_of
from .._core import Tensor, TensorDict
from .._creation import as_tensor
from .._errors import UnsupportedError

attach = method_of(TensorDict)


def is_theirs(value: Any) -> bool:
    return any(cls.__name__ == "TensorDictBase" for cls in type(value).__mro__)


def is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple | range):
        return len(value) > 0 and all(map(is_numeric, value))
    return isinstance(value, int | float | complex | np.number | np.bool_) or hasattr(value, "__dlpack__")


def as_entry(value: Any) -> Any:
    """What a TensorDict keeps for an object that is no array and no dict."""
    if is_theirs(value):
        return from_tensordict(value)
    if isinstance(value, Mapping):
        return TensorDict(dict(value))
    if isinstance(value, np.generic):
        return value.item() if isinstance(value, str) else as_tensor(value)
    return as_tensor(value) if isinstance(value, list | tuple | range) and is_numeric(value) else value


def _convert(root: Any, is_node: Callable[[Any], bool], make: Callable[[Any], Any], leaf: Callable[[Any], Any]) -> Any:
    """A copy of a graph of dicts as another kind of dict. `make` gives an empty one."""
    made = {id(root): (root, make(root))}
    pending = [root]
    while pending:
        source = pending.pop()
        for key in list(source.keys()):
            value = source[key]
            if is_node(value) and id(value) not in made:
                made[id(value)] = (value, make(value))
                pending.append(value)
            made[id(source)][1][key] = made[id(value)][1] if is_node(value) else leaf(value)
    return made[id(root)][1]


def is_ours(value: Any) -> bool:
    return isinstance(value, TensorDict)


def from_tensordict(source: Any) -> TensorDict:
    """A TensorDict over the memory of one of Python tensordict's."""
    if hasattr(source, "stack_dim"):
        return _core.lazy_stack([from_tensordict(member) for member in source.tensordicts], source.stack_dim)
    entries = {key: source[key] for key in source.keys()}
    varied = [key for key in entries if type(source.get(key)).__name__ == "NonTensorStack"]
    if varied:
        return _core.stack([from_tensordict(row) for row in source.unbind(0)], 0)
    result: TensorDict = _convert(source, is_theirs, lambda node: TensorDict({}, node.batch_size), lambda leaf: leaf)
    return result


@attach
def to_torch(self: TensorDict) -> Any:
    """One of Python tensordict's, over the same memory."""
    import tensordict
    import torch

    if self.tensordicts:
        stack_dim = next(d for d in range(self.ndim) if self[(slice(None),) * d + (0,)] is self.tensordicts[0])
        return tensordict.lazy_stack([to_torch(member) for member in self.tensordicts], stack_dim)
    if self.has_cycle():
        raise UnsupportedError(f"tensordict can't hold the cycle at {self.find_cycle()}")

    def make(node: TensorDict) -> Any:
        return tensordict.TensorDict({}, node.batch_size)

    return _convert(self, is_ours, make, lambda leaf: torch.from_dlpack(leaf) if isinstance(leaf, Tensor) else leaf)


def _ordinary(self: TensorDict) -> TensorDict:
    """A dict with the same tensors and no lazy part, so that `is` tells its nodes apart."""
    return self._apply(lambda tensor: tensor, [], None)


@attach
def to_dict(self: TensorDict) -> dict[str, Any]:
    """Plain dicts over the same tensors. A cycle becomes a dict that contains itself."""
    result: dict[str, Any] = _convert(_ordinary(self), is_ours, lambda _: {}, lambda leaf: leaf)
    return result


@attach
def __reduce__(self: TensorDict) -> tuple[Any, ...]:
    return (
        TensorDict,
        ({}, self.batch_size),
        None,
        None,
        iter(_ordinary(self).items() if _is_lazy(self) else self.items()),
    )


def _is_lazy(self: TensorDict) -> bool:
    return any(is_ours(value) and value is not self[key] for key, value in self.items())


add_members(TensorDict, {"from_tensordict": staticmethod(from_tensordict)})
