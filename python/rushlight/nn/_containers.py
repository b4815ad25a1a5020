"""Modules that read and write the entries of a TensorDict."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Module
from ._base import NativeLayer

__all__ = ["TensorDictModule", "TensorDictSequential"]


class _Keyed(NativeLayer):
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

    def _blueprint(self) -> tuple[Any, ...]:
        return self[0], self.in_keys, self.out_keys


class TensorDictSequential(_Keyed):
    """Passes a TensorDict through its modules in order."""

    def __init__(self, *modules: Module) -> None:
        self._start(modules)

    def _blueprint(self) -> tuple[Any, ...]:
        return ([child for _, child in self.module._core_named_children()],)
