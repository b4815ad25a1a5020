"""The methods of `TensorDict` that are written in Python. Importing this module attaches them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._core import Module, Tensor, TensorDict
from ._creation import as_tensor
from ._dtypes import find_dtype
from ._errors import Error, UnsupportedError
from ._operators import call

F = TypeVar("F", bound=Callable[..., Any])
_NO_DEFAULT: Any = object()


def attach(function: F) -> F:
    setattr(TensorDict, function.__name__, function)
    return function


def _is_theirs(value: Any) -> bool:
    return any(cls.__name__ == "TensorDictBase" for cls in type(value).__mro__)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple | range):
        return len(value) > 0 and all(map(_is_numeric, value))
    return isinstance(value, int | float | complex | np.number | np.bool_) or hasattr(value, "__dlpack__")


def as_entry(value: Any) -> Any:
    """What a TensorDict keeps for an object that is no array and no dict."""
    if _is_theirs(value):
        return from_tensordict(value)
    if isinstance(value, Mapping):
        return TensorDict(dict(value))
    if isinstance(value, np.generic):
        return value.item() if isinstance(value, str) else as_tensor(value)
    return as_tensor(value) if isinstance(value, list | tuple | range) and _is_numeric(value) else value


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


def _is_ours(value: Any) -> bool:
    return isinstance(value, TensorDict)


def from_tensordict(source: Any) -> TensorDict:
    """A TensorDict over the memory of one of Python tensordict's."""
    if hasattr(source, "stack_dim"):
        return _core.lazy_stack([from_tensordict(member) for member in source.tensordicts], source.stack_dim)
    entries = {key: source[key] for key in source.keys()}
    varied = [key for key in entries if type(source.get(key)).__name__ == "NonTensorStack"]
    if varied:
        return _core.stack([from_tensordict(row) for row in source.unbind(0)], 0)
    result: TensorDict = _convert(source, _is_theirs, lambda node: TensorDict({}, node.batch_size), lambda leaf: leaf)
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

    return _convert(self, _is_ours, make, lambda leaf: torch.from_dlpack(leaf) if isinstance(leaf, Tensor) else leaf)


def _ordinary(self: TensorDict) -> TensorDict:
    """A dict with the same tensors and no lazy part, so that `is` tells its nodes apart."""
    return self._apply(lambda tensor: tensor, [], None)


@attach
def to_dict(self: TensorDict) -> dict[str, Any]:
    """Plain dicts over the same tensors. A cycle becomes a dict that contains itself."""
    result: dict[str, Any] = _convert(_ordinary(self), _is_ours, lambda _: {}, lambda leaf: leaf)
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
    return any(_is_ours(value) and value is not self[key] for key, value in self.items())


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
    if str(target) != "cpu":
        raise UnsupportedError(f"a TensorDict converts to a dtype, and lives on the CPU, so it can't go to {target!r}")
    return self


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


def _reduction(name: str) -> Callable[..., Any]:
    def method(self: TensorDict, dim: Any = None, keepdim: bool = False, *, reduce: bool = False) -> Any:
        if dim == "feature":
            return self.apply(lambda x: call(name, x.reshape(*self.batch_size, -1), -1))
        if reduce and dim is None:
            return call(name, call("cat", [x.flatten() for x in self.values(True, True)]))
        if reduce:
            raise UnsupportedError("reduce=True along a dimension is unsupported")
        if dim is None and name in ("all", "any"):
            return getattr(self, f"_{name}")()
        result = self
        for each in sorted((d % self.ndim for d in dim), reverse=True) if isinstance(dim, Sequence) else [dim]:
            result = result._reduce(f"aten::{name}", each, keepdim)
        return result

    return method


def _arithmetic(symbol: str, name: str) -> dict[str, Callable[..., Any]]:
    operator = f"aten::{name}"
    return {
        **dict.fromkeys([name, f"__{symbol}__"], lambda self, other: self._combine(operator, other, False)),
        **dict.fromkeys([f"{name}_", f"__i{symbol}__"], lambda self, other: self._combine_(operator, other)),
        f"__r{symbol}__": lambda self, other: self._combine(operator, other, True),
    }


def _comparison(name: str) -> Callable[..., Any]:
    def method(self: TensorDict, other: Any) -> Any:
        comparable = isinstance(other, TensorDict | Mapping) or _is_numeric(other)
        return self._combine(f"aten::{name}", other, False) if comparable else NotImplemented

    return method


def _elementwise(name: str) -> dict[str, Callable[..., Any]]:
    return {
        name: lambda self: self.apply(lambda x: call(name, x)),
        f"{name}_": lambda self: self.apply_(lambda x: call(name, x)),
    }


_MEMBERS: dict[str, Any] = {
    "set": _set,
    "from_module": staticmethod(_core.from_module),
    "from_tensordict": staticmethod(from_tensordict),
    "__delitem__": TensorDict.del_,
    "__len__": lambda self: self.batch_size[0] if self.batch_size else 0,
    "__hash__": object.__hash__,
    "__array_ufunc__": None,  # Leaves `array + dict` to the dict.
    "shape": property(lambda self: self.batch_size),
    "device": "cpu",
    **dict.fromkeys(["ndim", "batch_dims"], property(lambda self: len(self.batch_size))),
    **{name: _reduction(name) for name in ("sum", "mean", "prod", "amax", "amin", "all", "any")},
    **{f"__{name}__": _comparison(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}
for _symbol, _name in {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "pow": "pow"}.items():
    _MEMBERS |= _arithmetic(_symbol, _name)
for _symbol in ("and", "or", "xor"):
    _MEMBERS |= _arithmetic(_symbol, f"bitwise_{_symbol}")
for _name in ("abs", "neg", "exp", "log", "sqrt", "tanh", "sigmoid", "bitwise_not"):
    _MEMBERS |= _elementwise(_name)
_MEMBERS |= {"__neg__": _MEMBERS["neg"], "__abs__": _MEMBERS["abs"], "__invert__": _MEMBERS["bitwise_not"]}
for _name, _member in _MEMBERS.items():
    setattr(TensorDict, _name, _member)


def stack(items: Sequence[Any], dim: int = 0) -> Any:
    """Join tensors, or TensorDicts, along a new dimension."""
    return _core.stack(items, dim) if len(items) and _is_ours(items[0]) else call("stack", items, dim)


def cat(items: Sequence[Any], dim: int = 0) -> Any:
    """Join tensors, or TensorDicts, along a dimension that they have."""
    return _core.cat(items, dim) if len(items) and _is_ours(items[0]) else call("cat", items, dim)


def pad(input: Any, pad_size: Sequence[int], value: float = 0.0) -> Any:
    """Pad a TensorDict's batch dimensions from the first on or, as PyTorch does, a tensor's from the last."""
    if _is_ours(input):
        return _core.pad(input, pad_size, value)
    return call("constant_pad_nd", input, list(pad_size), value)


def assert_close(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    same_cycles: bool = True,
) -> None:
    """Raise an AssertionError, which names the path, unless two TensorDicts or two tensors are nearly equal."""

    def wrapped(value: Any, other: Any) -> TensorDict:
        if _is_ours(value) or _is_theirs(value):
            return value if _is_ours(value) else from_tensordict(value)
        return TensorDict(value if isinstance(value, Mapping) else {"": value}, getattr(other, "batch_size", ()))

    try:
        _core.assert_close(wrapped(actual, expected), wrapped(expected, actual), rtol, atol, equal_nan, same_cycles)
    except Error as error:
        raise AssertionError(str(error)) from None
