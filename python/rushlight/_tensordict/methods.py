"""The methods of a mapping, and those that adapt the extension's to Python tensordict's signatures."""

from collections.abc import Callable, Iterator
from typing import Any

from .. import _core
from .._attaching import add_members, method_of
from .._core import Module, TensorDict
from .._dtypes import find_dtype
from .._errors import Error

attach = method_of(TensorDict)
_NO_DEFAULT: Any = object()


@attach
def get(self: TensorDict, key: Any, default: Any = None) -> Any:
    return self[key] if key in self else default


@attach
def pop(self: TensorDict, key: Any, default: Any = _NO_DEFAULT) -> Any:
    if default is not _NO_DEFAULT and key not in self:
        return default
    value = self[key]
    self.del_(key)
    return value


def _set(self: TensorDict, key: Any, value: Any, inplace: bool = False) -> TensorDict:
    if key in self and inplace:
        return self.set_(key, value)
    self[key] = value
    return self


@attach
def rename_key_(self: TensorDict, old_key: Any, new_key: Any, safe: bool = False) -> TensorDict:
    if safe and new_key in self:
        raise Error(f"the key {new_key!r} exists already")
    self._rename(old_key, new_key)
    return self


@attach
def update(self: TensorDict, source: Any, clone: bool = False, inplace: bool = False) -> TensorDict:
    self._update(TensorDict(source).clone() if clone else source, inplace)
    return self


@attach
def items(self: TensorDict, include_nested: bool = False, leaves_only: bool = False) -> list[tuple[Any, Any]]:
    return list(zip(self.keys(include_nested, leaves_only), self.values(include_nested, leaves_only), strict=True))


@attach
def select(self: TensorDict, *keys: Any, strict: bool = True) -> TensorDict:
    return self._select(keys, strict)


@attach
def exclude(self: TensorDict, *keys: Any) -> TensorDict:
    return self._exclude(keys)


@attach
def entry_class(self: TensorDict, key: Any) -> type:
    return type(self[key])


@attach
def apply(
    self: TensorDict, fn: Callable[..., Any], *others: TensorDict, batch_size: Any = None, inplace: bool = False
) -> TensorDict:
    """Call `fn` on the tensors under each path. A result of None leaves the entry out."""
    return self.apply_(fn, *others) if inplace else self._apply(fn, others, batch_size)


@attach
def to(self: TensorDict, target: Any = None, *, dtype: Any = None) -> TensorDict:
    if (found := find_dtype(target) or dtype) is not None:
        return self._to(found)
    device = str(target)
    if device == "cpu" and not any(getattr(leaf, "is_cuda", False) for leaf in self.values(True, True)):
        return self
    return self._apply(lambda tensor: tensor._on_device(device), [], None)


@attach
def to_module(self: TensorDict, module: Module) -> TensorDict:
    """Make the tensors the module's own, and return those that it had."""
    return _core.to_module(self, module)


@attach
def __iter__(self: TensorDict) -> Iterator[TensorDict]:
    return iter(self.unbind(0))


@attach
def __bool__(self: TensorDict) -> bool:
    raise Error("a TensorDict has no truth value. Use all or any")


_MEMBERS: dict[str, Any] = {
    "set": _set,
    "from_module": staticmethod(_core.from_module),
    "__delitem__": TensorDict.del_,
    "__len__": lambda self: self.batch_size[0] if self.batch_size else 0,
    "__hash__": object.__hash__,
    "shape": property(lambda self: self.batch_size),
    "device": "cpu",
    **dict.fromkeys(["ndim", "batch_dims"], property(lambda self: len(self.batch_size))),
}
add_members(TensorDict, _MEMBERS)
