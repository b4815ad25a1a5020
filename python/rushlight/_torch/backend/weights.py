"""A model's parameters and buffers, as weights that Rushlight packs without taking a copy first."""

import weakref
from typing import Any

import torch

from ... import _core


class Weight:
    """Stands for one torch tensor, over the same memory, for as long as that lives."""

    def __init__(self, source: torch.Tensor) -> None:
        # An export of the tensor itself would keep it alive.
        self.tensor = _core.borrow_as_weight(source.detach())
        self.layout = _layout_of(source)
        self.checksum: int | None = None  # Of the elements that its plans were made for.
        self.version: int | None = None  # PyTorch's count of its writes, for when it is frozen.
        self.engines: dict[Any, Any] = {}  # Those of the graphs whose first weight this is.
        key, forget = id(source), _KNOWN.pop  # The module's names may be gone by the time that the tensor dies.
        self._source = weakref.ref(source, lambda _: forget(key, None))


_KNOWN: dict[int, Weight] = {}


def _layout_of(x: torch.Tensor) -> tuple[Any, ...]:
    return x.data_ptr(), x.dtype, x.shape, x.stride()


def can_borrow(x: torch.Tensor) -> bool:
    """One that PyTorch conjugates or negates lazily crosses as a copy."""
    return not (x.is_conj() or x.is_neg())


def borrow(sources: list[torch.Tensor], freezing: bool, threads: int) -> list[Weight]:
    """The weight for each tensor. Whatever was made of one that has changed since the last call is made again.

    PyTorch's version counters miss a write through `.data`, through NumPy or by a fused optimizer, so unless it is
    `freezing`, this reads the elements.
    """
    weights = list(map(_weight_for, sources))
    if freezing:
        for weight, source in zip(weights, sources, strict=True):
            if (version := 0 if source.is_inference() else source._version) != weight.version:
                _core.mark_written(weight.tensor)
                weight.version, weight.checksum = version, None
    else:
        for weight, checksum in zip(weights, _core.checksums([w.tensor for w in weights], threads), strict=True):
            if checksum != weight.checksum:
                _core.mark_written(weight.tensor)
                weight.checksum = checksum
    return weights


def _weight_for(source: torch.Tensor) -> Weight:
    weight = _KNOWN.get(id(source))
    if weight is None or weight.layout != _layout_of(source):
        if weight is not None:
            _core.mark_written(weight.tensor)  # So that the plans that hold its old memory are dropped.
        weight = _KNOWN[id(source)] = Weight(source)
    return weight
