"""Lets PyTorch's `DataLoader` stack Rushlight's tensors into batches, without importing PyTorch."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ._core import Tensor
from ._joins import stack

_COLLATE = "torch.utils.data._utils.collate"


def _extend(collate: ModuleType) -> None:
    table = getattr(collate, "default_collate_fn_map", {})
    table[Tensor] = lambda batch, collate_fn_map=None: stack(list(batch))


class _Watcher:
    """A finder that leaves the search to the others, and extends the one module once that has been imported."""

    def __init__(self) -> None:
        self.is_searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _COLLATE or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec is not None:
            spec.loader = _Extending(spec.loader)  # type: ignore[assignment]
        return spec


class _Extending:
    """Another loader, with one more step."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def create_module(self, spec: ModuleSpec) -> Any:
        return self.loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        _extend(module)


def join_data_loaders() -> None:
    if _COLLATE in sys.modules:
        _extend(sys.modules[_COLLATE])
    else:
        sys.meta_path.insert(0, _Watcher())
