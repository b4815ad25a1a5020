"""The methods of a mapping."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._attaching import add_members
from .._core import Tensor, TensorDict
from .._errors import Error, MissingKeyError
from .arguments import NO_DEFAULT, attach, listed_keys, path_of, refuse
from .non_tensor import NonTensorData, rewrapped

IsLeaf = Callable[[type], bool] | None


class Keys(list[Any]):
    """A list that finds a path however its tuples are nested."""

    def __contains__(self, key: object) -> bool:
        try:
            path = path_of(key)
        except Error:
            return False
        return super().__contains__(path if len(path) > 1 else path[0])


def _default(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    default = args[0] if args else kwargs.pop("default", None)
    refuse(**kwargs)
    return default


def _entry(td: TensorDict, key: Any) -> Any:
    value = td[key]
    return value if isinstance(value, Tensor | TensorDict) else rewrapped(td, path_of(key), value)


@attach
def get(self: TensorDict, key: Any, *args: Any, **kwargs: Any) -> Any:
    """The entry, or else `default`, which is None. With `as_list`, a lazy stack gives that of each member."""
    if kwargs.pop("as_list", False) and self.tensordicts:
        return [member.get(key, *args, **kwargs) for member in self.tensordicts]
    default = _default(args, kwargs) if args or kwargs else None
    return _entry(self, key) if key in self else default


@attach
def get_at(self: TensorDict, key: Any, *args: Any, **kwargs: Any) -> Any:
    """`get_at(key, index, default)`."""
    index = args[0] if args else kwargs.pop("index")
    if key not in self:
        return _default(args[1:], kwargs)
    value = self[key]
    return value[index] if isinstance(value, Tensor | TensorDict) else self.select(key)[index][key]


@attach
def get_item_shape(self: TensorDict, key: Any) -> tuple[int, ...]:
    """Has -1 where the members of a lazy stack differ."""
    if self.stack_dim is None:
        return tuple(getattr(self[key], "shape", self.batch_size))
    shapes = [member.get_item_shape(key) for member in self.tensordicts]
    sizes = [each[0] if len({*each}) == 1 else -1 for each in zip(*shapes, strict=True)]
    return (*sizes[: self.stack_dim], len(shapes), *sizes[self.stack_dim :])


@attach
def entry_class(self: TensorDict, key: Any) -> type:
    return type(_entry(self, key))


@attach
def is_non_tensor(self: TensorDict, key: Any) -> bool:
    return not isinstance(self[key], Tensor | TensorDict)


def _item(item: Any, kwargs: dict[str, Any]) -> Any:
    """It may also be called `value`."""
    item = kwargs.pop("value", item)
    refuse(**kwargs)
    if item is NO_DEFAULT:
        raise TypeError("the item to set is missing")
    return item


def _set(
    self: TensorDict,
    key: Any,
    item: Any = NO_DEFAULT,
    inplace: bool = False,
    *,
    non_blocking: bool = False,
    **kwargs: Any,
) -> TensorDict:
    if kwargs or item is NO_DEFAULT:
        item = _item(item, kwargs)
    if inplace and key in self:
        self._write(key, item)
    else:
        self[key] = item
    return self


@attach
def set_(
    self: TensorDict, key: Any, item: Any = NO_DEFAULT, *, non_blocking: bool = False, **kwargs: Any
) -> TensorDict:
    """Copy into the entry that is there."""
    self._write(key, _item(item, kwargs))
    return self


@attach
def set_at_(self: TensorDict, key: Any, value: Any, index: Any, *, non_blocking: bool = False) -> TensorDict:
    if isinstance(entry := self[key], Tensor) and not self.tensordicts and entry is self[key]:
        entry[index] = TensorDict(value=value)["value"]  # The index may go on past the batch.
    else:
        self.sub_view(index)._write(key, value)
    return self


@attach
def setdefault(self: TensorDict, key: Any, default: Any, inplace: bool = False) -> Any:
    if key not in self:
        self[key] = default
    return _entry(self, key)


@attach
def create_nested(self: TensorDict, key: Any) -> TensorDict:
    self[key] = {}
    return self


@attach
def fill_(self: TensorDict, key: Any, value: Any) -> TensorDict:
    self._fill(key, value)
    return self


@attach
def del_(self: TensorDict, key: Any) -> TensorDict:
    del self[key]
    return self


@attach
def pop(self: TensorDict, key: Any, default: Any = NO_DEFAULT) -> Any:
    if default is not NO_DEFAULT and key not in self:
        return default
    value = _entry(self, key)
    del self[key]
    return value


@attach
def popitem(self: TensorDict) -> tuple[str, Any]:
    if not (names := self._keys(False, False)):
        raise MissingKeyError("the TensorDict has no entry to pop")
    return names[-1], self.pop(names[-1])


@attach
def clear(self: TensorDict) -> TensorDict:
    return self._assign(self._select([], False))


@attach
def rename_key_(self: TensorDict, old_key: Any, new_key: Any, safe: bool = False) -> TensorDict:
    if safe and new_key in self:
        raise MissingKeyError(f"the key {new_key!r} exists already")
    self._rename(old_key, new_key)
    return self


def _source(given: Any, more: dict[str, Any], keys: Any, clone: bool) -> Any:
    """What an update takes its entries from."""
    if isinstance(given, Mapping) or given is None:
        given = {**(given or {}), **more} if more or given is None else given
    elif more:
        given = TensorDict(given).update(more)
    if keys is None and not clone:
        return given
    source = given if isinstance(given, TensorDict) else TensorDict(given)
    source = source if keys is None else source._select(listed_keys(keys), False)
    return source.clone() if clone else source


@attach
def update(
    self: TensorDict,
    input_dict_or_td: Any = None,
    clone: bool = False,
    inplace: bool = False,
    *,
    non_blocking: bool = False,
    keys_to_update: Any = None,
    is_leaf: IsLeaf = None,
    update_batch_size: bool = False,
    ignore_lock: bool = False,
    **kwargs: Any,
) -> TensorDict:
    """Set each entry of a dict, and merge the nested ones."""
    refuse(is_leaf=is_leaf, ignore_lock=ignore_lock)
    if input_dict_or_td is None and list(kwargs) == ["source"] and isinstance(kwargs["source"], Mapping | TensorDict):
        input_dict_or_td = kwargs.pop("source")
    source = _source(input_dict_or_td, kwargs, keys_to_update, clone)
    if isinstance(input_dict_or_td, TensorDict):
        own, other = self.batch_size, source.batch_size
        if update_batch_size and not inplace and keys_to_update is None and set(self.keys()) <= set(source.keys()):
            return self._assign(source.clone(False))
        if any(a != b and -1 not in (a, b) for a, b in zip(own, other, strict=False)):
            raise Error(
                f"the batch sizes {list(own)} and {list(other)} differ. update_batch_size=True takes over the "
                "latter, if every entry is replaced"
            )
    self._update(source, inplace)
    return self


@attach
def update_(
    self: TensorDict,
    input_dict_or_td: Any = None,
    clone: bool = False,
    *,
    non_blocking: bool = False,
    keys_to_update: Any = None,
    **kwargs: Any,
) -> TensorDict:
    """Copy into the entries that are there."""
    self._update_(_source(input_dict_or_td, kwargs, keys_to_update, clone))
    return self


@attach
def update_at_(
    self: TensorDict,
    input_dict_or_td: Any,
    idx: Any,
    clone: bool = False,
    *,
    non_blocking: bool = False,
    keys_to_update: Any = None,
) -> TensorDict:
    self.sub_view(idx)._update_(_source(input_dict_or_td, {}, keys_to_update, clone))
    return self


@attach
def copy_(self: TensorDict, tensordict: Any, non_blocking: bool = False) -> TensorDict:
    return self.update_(tensordict)


@attach
def copy_at_(
    self: TensorDict, tensordict: Any, idx: Any, non_blocking: bool = False, *, fast: Any = True
) -> TensorDict:
    return self.update_at_(tensordict, idx)


@attach
def replace(self: TensorDict, *args: Any, **kwargs: Any) -> TensorDict:
    """A shallow copy with some entries set anew."""
    return self.clone(False).update(*args, **kwargs)


@attach
def keys(
    self: TensorDict,
    include_nested: bool = False,
    leaves_only: bool = False,
    is_leaf: IsLeaf = None,
    *,
    sort: bool = False,
) -> list[Any]:
    """The leaves are the tensors, or the entries whose class `is_leaf` accepts."""
    found = self._keys(include_nested, leaves_only and is_leaf is None)
    if is_leaf is not None:
        leaves = {
            path_of(key) for key in found if is_leaf(NonTensorData if self.is_non_tensor(key) else type(self[key]))
        }
        paths = ((key, path_of(key)) for key in found)
        found = [
            key
            for key, path in paths
            if (path in leaves or not leaves_only) and not any(path[:end] in leaves for end in range(1, len(path)))
        ]
    return Keys(sorted(found, key=lambda key: ".".join(path_of(key))) if sort else found)


@attach
def values(
    self: TensorDict,
    include_nested: bool = False,
    leaves_only: bool = False,
    is_leaf: IsLeaf = None,
    *,
    sort: bool = False,
) -> list[Any]:
    if is_leaf is None and not sort:
        found = self._values(include_nested, leaves_only)
        if leaves_only or all(isinstance(value, Tensor | TensorDict) for value in found):
            return found
    return [_entry(self, key) for key in self.keys(include_nested, leaves_only, is_leaf, sort=sort)]


@attach
def items(
    self: TensorDict,
    include_nested: bool = False,
    leaves_only: bool = False,
    is_leaf: IsLeaf = None,
    *,
    sort: bool = False,
) -> list[tuple[Any, Any]]:
    options = include_nested, leaves_only, is_leaf
    return list(zip(self.keys(*options, sort=sort), self.values(*options, sort=sort), strict=True))


@attach
def __iter__(self: TensorDict) -> Iterator[TensorDict]:
    return iter(self._unbind(0))


@attach
def __reversed__(self: TensorDict) -> Iterator[TensorDict]:
    return reversed(self._unbind(0))


@attach
def __bool__(self: TensorDict) -> bool:
    raise Error("a TensorDict has no truth value. Use all or any")


_set.__name__ = "set"
_MEMBERS: dict[str, Any] = {
    "set": _set,
    "__hash__": object.__hash__,
    "__getitems__": TensorDict.__getitem__,  # With this, PyTorch's DataLoader takes a whole batch at once.
    "sorted_keys": property(lambda self: self.keys(sort=True)),
    "depth": property(lambda self: max((len(path_of(key)) for key in self._keys(True, True)), default=1) - 1),
    "is_locked": property(TensorDict._is_locked, lambda self, locked: self._lock() if locked else self._unlock()),
}
add_members(TensorDict, _MEMBERS)
