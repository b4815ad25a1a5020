"""A model's parameters and buffers, which Rushlight reads and packs without taking a copy first."""

import weakref
from typing import Any

import torch

from ... import _core
from ..._creation import as_tensor
from .watches import LOCK, holders_of, watch_for


class Weight:
    """Stands for one torch tensor, over the same memory, for as long as that lives."""

    def __init__(self, source: torch.Tensor) -> None:
        others = holders_of(source)
        # An export of the tensor itself would keep it alive. Plans fold weights on the CPU, so one on a GPU is copied.
        self.variable = as_tensor(source.detach().cpu())
        self.constant = _core.borrow_as_weight(self.variable)  # The same, but plans may pack and fold it.
        self.watch = watch_for(source, holders_of(source) - others) if source.is_cpu else None
        self.layout = _layout_of(source)
        self.checksum: int | None = None  # Of the elements that its plans were made for.
        self.version: int | None = None  # PyTorch's count of its writes, for when it is frozen.
        self.engines: dict[Any, Any] = {}  # Those of the graphs whose first weight this is.
        key, forget = id(source), _KNOWN.pop  # The module's names may be gone by the time that the tensor dies.
        self._source = weakref.ref(source, lambda _: forget(key, None))
        # An engine drops the plans of a weight that was written, and they hold its memory.
        weakref.finalize(self, _core.mark_written, self.constant).atexit = False

    def is_quiet(self, source: torch.Tensor) -> bool:
        return self.watch is not None and self.watch.is_quiet(source)


_KNOWN: dict[int, Weight] = {}


def _layout_of(x: torch.Tensor) -> tuple[Any, ...]:
    return x.const_data_ptr(), x.dtype, x.shape, x.stride()


def weight_for(source: torch.Tensor) -> Weight:
    weight = _KNOWN.get(id(source))
    if weight is None or weight.layout != _layout_of(source):
        with LOCK:
            weight = _KNOWN[id(source)] = Weight(source)
    return weight


def find_writes(weights: list[Weight], sources: list[torch.Tensor], threads: int) -> None:
    """Has whatever was made of a weight be made again, if that has changed. Only those in doubt are read."""
    doubtful = [pair for pair in zip(weights, sources, strict=True) if not pair[0].is_quiet(pair[1])]
    if not doubtful:
        return
    checksums = _core.checksums([weight.constant for weight, _ in doubtful], threads)
    for (weight, source), checksum in zip(doubtful, checksums, strict=True):
        if checksum != weight.checksum:
            _core.mark_written(weight.constant)
            weight.checksum = checksum
        if weight.watch is not None:
            weight.watch.restart(source)


def find_counted_writes(weights: list[Weight], sources: list[torch.Tensor]) -> None:
    """The same for the writes that PyTorch counts."""
    for weight, source in zip(weights, sources, strict=True):
        if (version := 0 if source.is_inference() else source._version) != weight.version:
            if not source.is_cpu:
                torch.from_dlpack(weight.variable).copy_(source.detach())
            _core.mark_written(weight.constant)
            weight.version, weight.checksum = version, None
