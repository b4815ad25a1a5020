"""Copies of tensors that overlap, such as a buffer and a row of it, which overlap in the same way."""

import collections
from collections.abc import Iterable, Iterator

import torch

from .. import _core
from .._core import Tensor
from .._dtypes import as_dtype

ALIGNMENT = 16  # Bytes in the widest element.


def _start(x: torch.Tensor) -> int:
    return int(x.storage_offset() * x.itemsize)


def _end(x: torch.Tensor) -> int:
    extent = 1 + sum((size - 1) * step for size, step in zip(x.shape, x.stride(), strict=True))
    return _start(x) + int(extent * x.itemsize)


def _has_storage(x: torch.Tensor) -> bool:
    return type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided


def _is_plain(x: torch.Tensor) -> bool:
    return not (x.is_nested or x.is_quantized or x.is_meta or x.is_conj() or x.is_neg()) and x.numel() > 0


def _overlapping_groups(tensors: Iterable[torch.Tensor]) -> Iterator[list[torch.Tensor]]:
    by_storage: dict[int, dict[int, torch.Tensor]] = collections.defaultdict(dict)
    for x in tensors:
        if _has_storage(x):
            by_storage[x.untyped_storage().data_ptr()][id(x)] = x
    for sharers in (each.values() for each in by_storage.values() if len(each) > 1):
        groups: list[list[torch.Tensor]] = []
        reach = 0
        for x in sorted(filter(_is_plain, sharers), key=_start):
            if _start(x) >= reach:
                groups.append([])
            groups[-1].append(x)
            reach = max(reach, _end(x))
        yield from (group for group in groups if len(group) > 1)


def are_overlapping(tensors: Iterable[torch.Tensor]) -> bool:
    return any(_overlapping_groups(tensors))


def copies_of_overlapping(tensors: Iterable[torch.Tensor]) -> Iterator[tuple[torch.Tensor, Tensor]]:
    """Each tensor that overlaps another, with its copy."""
    for group in _overlapping_groups(tensors):
        first = _start(group[0]) // ALIGNMENT * ALIGNMENT
        whole = torch.empty(0, dtype=torch.uint8, device=group[0].device).set_(group[0].untyped_storage())
        span = _core.untraced_copy(whole[first : max(map(_end, group))].cpu())
        for x in group:
            elements = span[_start(x) - first : _end(x) - first].view(dtype=as_dtype(x.dtype))
            yield x, elements.as_strided(x.shape, x.stride()).detach()
