"""Modules that hold others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import _core
from .._core import Module
from ._base import Layer

__all__ = ["ModuleDict", "ModuleList", "Sequential", "TensorDictModule", "TensorDictSequential"]


class _Container(Layer):
    def _fill(self, children: Mapping[str, Module] | Iterable[Module] | None) -> None:
        self._start()
        named = children.items() if isinstance(children, Mapping) else enumerate(children or ())
        for name, child in named:
            self.register_module(str(name), child)

    def __len__(self) -> int:
        return len(self.named_children())


class _Sequence(_Container):
    def append(self, module: Module) -> "_Sequence":
        names = dict(self.named_children())
        self.register_module(next(str(n) for n in range(len(names), 2 * len(names) + 1) if str(n) not in names), module)
        return self

    def extend(self, modules: Iterable[Module]) -> "_Sequence":
        for module in modules:
            self.append(module)
        return self

    def __iter__(self) -> Iterator[Module]:
        return iter(self.children())


class Sequential(_Sequence):
    """Passes a tensor through its children in order. They are given one by one, or as a dict by name."""

    def __init__(self, *modules: Any) -> None:
        self._fill(modules[0] if len(modules) == 1 and isinstance(modules[0], Mapping) else modules)


class ModuleList(_Sequence):
    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self._fill(modules)


class ModuleDict(_Container):
    def __init__(self, modules: Mapping[str, Module] | None = None) -> None:
        self._fill(dict(modules or {}))

    def keys(self) -> list[str]:
        return [name for name, _ in self.named_children()]

    def values(self) -> list[Module]:
        return self.children()

    def items(self) -> list[tuple[str, Module]]:
        return self.named_children()

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())


class _Keyed(Layer):
    @property
    def in_keys(self) -> list[Any]:
        return _core.tensordict_keys(self)[0]

    @property
    def out_keys(self) -> list[Any]:
        return _core.tensordict_keys(self)[1]


class _Function(Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


class TensorDictModule(_Keyed):
    """Calls a module or a function on entries of a TensorDict, and sets the results in that same dict."""

    def __init__(self, module: Any, in_keys: Sequence[Any], out_keys: Sequence[Any]) -> None:
        keys = ([given] if isinstance(given, str) else list(given) for given in (in_keys, out_keys))
        self._start(module if isinstance(module, Module) else _Function(module), *keys)


class TensorDictSequential(_Keyed):
    """Passes a TensorDict through its modules in order."""

    def __init__(self, *modules: Module) -> None:
        self._start(modules)
