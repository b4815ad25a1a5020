"""Dicts over some of the entries, or over the same ones under other keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._core import Tensor, TensorDict
from .._errors import MissingKeyError
from .._operators import call
from .arguments import NO_DEFAULT, attach, in_place_if, path_of, refuse
from .contexts import reversible
from .non_tensor import NonTensorData


@attach
def select(
    self: TensorDict, *keys: Any, inplace: bool = False, strict: bool = True, as_tensordict: bool = False
) -> TensorDict:
    result = in_place_if(inplace, self, self._select(keys, strict))
    return TensorDict(result) if as_tensordict and type(result) is not TensorDict else result


@attach
def exclude(self: TensorDict, *keys: Any, inplace: bool = False) -> TensorDict:
    return in_place_if(inplace, self, self._exclude(keys))


@attach
def empty(
    self: TensorDict,
    recurse: bool = False,
    *,
    batch_size: Any = None,
    device: Any = NO_DEFAULT,
    names: Any = NO_DEFAULT,
) -> TensorDict:
    """A dict like this one with no leaves. With `recurse` it has the nested dicts."""
    bare = self._filter_non_tensor_data() if recurse else self._select([], False)
    if recurse or batch_size is not None or device is not NO_DEFAULT or names is not NO_DEFAULT:
        bare = bare.apply(lambda _: None, batch_size=batch_size, device=device, names=names)
    return bare


@attach
def is_empty(self: TensorDict) -> bool:
    return self._is_empty()


@attach
def filter_empty_(self: TensorDict) -> TensorDict:
    return self._filter_empty()


@attach
def flatten_keys(self: TensorDict, separator: str = ".", inplace: bool = False, is_leaf: Any = None) -> TensorDict:
    refuse(is_leaf=is_leaf)
    flat = in_place_if(inplace, self, self._flatten_keys(separator))
    return reversible(self, flat, lambda td: td._unflatten_keys(separator))


@attach
def unflatten_keys(self: TensorDict, separator: str = ".", inplace: bool = False) -> TensorDict:
    nested = in_place_if(inplace, self, self._unflatten_keys(separator))
    return reversible(self, nested, lambda td: td._flatten_keys(separator))


@attach
def rename_keys(self: TensorDict, mapping: Mapping[Any, Any], *, strict: bool = True) -> TensorDict:
    """A shallow copy, with all the keys renamed at once."""
    renamed = self.clone(False)
    moved = [(new, renamed.pop(old)) for old, new in mapping.items() if strict or old in self]
    for key, value in moved:
        if key in renamed:
            raise MissingKeyError(f"the key {key!r} exists already")
        renamed[key] = value
    return renamed


def _part(td: TensorDict, keys: Sequence[Any], default: Any, strict: bool) -> TensorDict:
    part = td._select(keys, strict and default is NO_DEFAULT)
    for key in keys:
        if default is not NO_DEFAULT and key not in part:
            part[key] = NonTensorData(None) if default is None else default
    return part


@attach
def split_keys(
    self: TensorDict,
    *key_sets: Any,
    inplace: bool = False,
    default: Any = NO_DEFAULT,
    strict: bool = True,
    reproduce_struct: bool = False,
) -> tuple[TensorDict, ...]:
    """One dict for each set of keys, and a last one with the rest."""
    parts = [_part(self, list(keys), default, strict) for keys in key_sets]
    if reproduce_struct:
        parts = [self.empty(True).update(part) for part in parts]
    rest = self._exclude([key for keys in key_sets for key in keys]).clone(False)
    return (*parts, in_place_if(inplace, self, rest if reproduce_struct else rest._filter_empty()))


@attach
def separates(
    self: TensorDict, *keys: Any, default: Any = NO_DEFAULT, strict: bool = True, filter_empty: bool = True
) -> TensorDict:
    """Move some entries to a new dict."""
    part = _part(self, keys, default, strict)
    self._assign(self._exclude(keys))
    if filter_empty:
        self._filter_empty()
    return part


def _joined(operator: str, td: TensorDict, dim: int, order: Any, out: Any) -> Tensor:
    keys = td.keys(True, True, sort=order is True) if order is None or isinstance(order, bool) else order
    result: Tensor = call(operator, [td[key] for key in keys], dim, out=out)
    return result


@attach
def cat_from_tensordict(self: TensorDict, dim: int = 0, *, sorted: Any = None, out: Any = None) -> Tensor:
    """All the tensors as one."""
    return _joined("cat", self, dim, sorted, out)


@attach
def stack_from_tensordict(self: TensorDict, dim: int = 0, *, sorted: Any = None, out: Any = None) -> Tensor:
    return _joined("stack", self, dim, sorted, out)


def _join_entries(operator: str, td: TensorDict, keys: Any, out_key: Any, dim: int, keep_entries: bool) -> TensorDict:
    td[out_key] = _joined(operator, td, dim, keys, None)
    for path in set() if keep_entries else {path_of(key) for key in keys} - {path_of(out_key)}:
        del td[path]
    return td


@attach
def cat_tensors(self: TensorDict, *keys: Any, out_key: Any, dim: int = 0, keep_entries: bool = False) -> TensorDict:
    """Replace some entries with their concatenation."""
    return _join_entries("cat", self, keys, out_key, dim, keep_entries)


@attach
def stack_tensors(self: TensorDict, *keys: Any, out_key: Any, dim: int = 0, keep_entries: bool = False) -> TensorDict:
    return _join_entries("stack", self, keys, out_key, dim, keep_entries)
