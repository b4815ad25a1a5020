"""Modules that read and write the entries of a TensorDict."""

from collections.abc import Iterator, Sequence
from typing import Any

from .. import _core
from .._core import Module, TensorDict
from .._modules import built_in_forward
from ._base import NativeLayer
from .modules.container import ModuleList

__all__ = ["TensorDictModule", "TensorDictSequential"]


def _keyword(key: Any) -> str:
    return key if isinstance(key, str) else "_".join(key)


class _Keyed(NativeLayer):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes a dict, or the values of the in keys. For those it gives the values of the out keys."""
        if type(self).forward is not built_in_forward or "forward" in vars(self):
            return super().__call__(*args, **kwargs)
        if "tensordict" in kwargs or (args and hasattr(args[0], "keys")):
            return self._call_on_dict(*args, **kwargs)
        done = self._call_on_dict(self._dict_of(args, kwargs))
        results = tuple(done[key] for key in self.out_keys if key != "_")
        return results[0] if len(results) == 1 else results

    def _call_on_dict(self, tensordict: Any, tensordict_out: Any = None) -> Any:
        if tensordict_out is None:
            return super().__call__(tensordict)
        done = super().__call__(TensorDict(tensordict).copy())
        return tensordict_out.update(done.select(*(key for key in self.out_keys if key != "_")))

    def _dict_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> TensorDict:
        keys = list(dict.fromkeys(self.in_keys))
        by_name = {_keyword(key): key for key in keys[len(args) :]}
        if len(args) > len(keys) or kwargs.keys() != by_name.keys():
            raise TypeError(
                f"{type(self).__name__} takes a TensorDict or one value for each of {list(map(_keyword, keys))}, "
                f"but got {len(args)} by position and {list(kwargs)} by name"
            )
        return TensorDict(dict(zip(keys, args, strict=False)) | {by_name[name]: x for name, x in kwargs.items()})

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

    def __init__(self, *modules: Any) -> None:
        is_listed = len(modules) == 1 and isinstance(modules[0], list | tuple | ModuleList)
        self._start(list(modules[0] if is_listed else modules))

    def __len__(self) -> int:
        return len(self.module._core_named_children())

    def __iter__(self) -> Iterator[Module]:
        return (child for _, child in self.module._core_named_children())

    def _blueprint(self) -> tuple[Any, ...]:
        return (list(self),)
