"""Modules that hold other modules, or parameters."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from ..._core import Module, Tensor
from ..._module_tree import Role
from ..._modules import bracketed
from ..parameter import Parameter
from ._layer import Layer

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


class _Container(Layer):
    """Its items are its members of one role, so there is no second list to keep in step."""

    _role: ClassVar[Role] = Role.CHILD
    _shown = ""

    def _items(self) -> dict[str, Any]:
        return self._core_members(self._role)

    def _put(self, name: str, item: Any) -> None:
        if self._role is Role.PARAMETER:
            self.register_parameter(name, item if item is None or isinstance(item, Parameter) else Parameter(item))
        elif isinstance(item, Module):
            self.register_module(name, item)
        else:
            raise TypeError(f"a {type(self).__name__} holds modules, but got {type(item).__name__}")

    def __len__(self) -> int:
        return len(self._items())


class _Sequence(_Container):
    def _name_at(self, index: Any) -> str:
        names = list(self._items())
        if not -len(names) <= operator.index(index) < len(names):
            raise IndexError(f"the index {index} is out of range for {len(names)} items")
        return names[operator.index(index)]

    def _refill(self, items: Iterable[Any]) -> None:
        """The items are numbered anew."""
        for name in self._items():
            self._unregister(name)
        self._extend(items)

    def _like(self, named: list[tuple[str, Any]]) -> Any:
        return type(self)([item for _, item in named])  # type: ignore[call-arg]

    def __getitem__(self, idx: Any) -> Any:
        if isinstance(idx, slice):
            return self._like(list(self._items().items())[idx])
        return super().__getitem__(idx if isinstance(idx, str) else self._name_at(idx))

    def __setitem__(self, idx: Any, item: Any) -> None:
        if isinstance(idx, str):
            return super().__setitem__(idx, item)
        self._put(self._name_at(idx), item)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items().values())

    def __iadd__(self, items: Iterable[Any]) -> Any:
        return self._extend(items)

    def _extend(self, items: Iterable[Any]) -> Any:
        taken = self._items()
        free = (str(number) for number in itertools.count(len(taken)) if str(number) not in taken)
        for item, name in zip(list(items), free, strict=False):
            self._put(name, item)
        return self


class _Modules(_Sequence):
    def __delitem__(self, idx: Any) -> None:
        del (modules := list(self))[idx]
        self._refill(modules)

    def append(self, module: Module) -> Any:
        return self._extend([module])

    def insert(self, index: int, module: Module) -> Any:
        if not isinstance(module, Module):
            raise TypeError(f"a {type(self).__name__} holds modules, but got {type(module).__name__}")
        (modules := list(self)).insert(index, module)
        self._refill(modules)
        return self

    def pop(self, key: Any) -> Any:
        removed = self[key]
        del self[key]
        return removed


class Sequential(_Modules):
    """Passes its input through its children in order. They are given one by one, or as a dict by name."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        for name, module in args[0].items() if len(args) == 1 and isinstance(args[0], Mapping) else enumerate(args):
            self._put(str(name), module)

    def _like(self, named: list[tuple[str, Any]]) -> Any:
        return type(self)(dict(named))

    def extend(self, sequential: Iterable[Module]) -> Any:
        return self._extend(sequential)

    def __add__(self, other: "Sequential") -> "Sequential":
        return Sequential(*self, *other) if isinstance(other, Sequential) else NotImplemented

    def __mul__(self, count: int) -> "Sequential":
        return Sequential(*list(self) * count)

    __rmul__ = __mul__

    def forward(self, input: Tensor) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleList(_Modules):
    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self._extend(() if modules is None else modules)

    def extend(self, modules: Iterable[Module]) -> Any:
        return self._extend(modules)

    def __add__(self, other: Iterable[Module]) -> "ModuleList":
        return ModuleList([*self, *other])

    def __repr__(self) -> str:
        lines, first = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            lines.append(f"({first}): {text}" if count == 1 else f"({first}-{first + count - 1}): {count} x {text}")
            first += count
        return bracketed(self._core_type_name(), [], lines)


def _parameter_lines(items: Mapping[str, Tensor | None]) -> str:
    described = {name: None if x is None else f"{x.dtype}{list(x.shape)}" for name, x in items.items()}
    return "\n".join(f"({name}): {text}" for name, text in described.items())


class ParameterList(_Sequence):
    _role = Role.PARAMETER

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._extend(() if values is None else values)

    def append(self, value: Any) -> Any:
        return self._extend([value])

    def extend(self, values: Iterable[Any]) -> Any:
        return self._extend(values)

    def extra_repr(self) -> str:
        return _parameter_lines(self._items())


class _Dict(_Container):
    def _update(self, items: Any) -> None:
        for name, item in items.items() if hasattr(items, "items") else items or ():
            self[name] = item

    def __getitem__(self, key: Any) -> Any:
        """A dotted path and the position of a child work too, as for any module."""
        if isinstance(key, str) and not self._core_has_member(key):
            raise KeyError(key)
        return super().__getitem__(key)

    def __setitem__(self, key: Any, item: Any) -> None:
        if isinstance(key, str) and "." not in key:
            return self._put(key, item)
        super().__setitem__(key, item)

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._unregister(key)

    def __contains__(self, key: str) -> bool:
        return key in self._items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._items())

    def keys(self) -> list[str]:
        return list(self._items())

    def values(self) -> list[Any]:
        return list(self._items().values())

    def items(self) -> list[tuple[str, Any]]:
        return list(self._items().items())

    def pop(self, key: str) -> Any:
        removed = self[key]
        del self[key]
        return removed

    def clear(self) -> None:
        for key in self._items():
            del self[key]


class ModuleDict(_Dict):
    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__()
        self._update(modules)

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        self._update(modules)


class ParameterDict(_Dict):
    _role = Role.PARAMETER

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(parameters)

    def update(self, parameters: Any) -> None:
        """As in PyTorch, the keys of a plain dict are sorted."""
        self._update(dict(sorted(parameters.items())) if type(parameters) is dict else parameters)

    def copy(self) -> "ParameterDict":
        return ParameterDict(self.items())

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> "ParameterDict":
        return ParameterDict((key, default) for key in keys)

    def get(self, key: str, default: Any = None) -> Any:
        return self._items().get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def popitem(self) -> tuple[str, Any]:
        key, value = self._items().popitem()
        del self[key]
        return key, value

    def extra_repr(self) -> str:
        return _parameter_lines(self._items())
