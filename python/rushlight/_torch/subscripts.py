"""Python's brackets as operators. PyTorch's own leave out a slice that happens to take everything."""

from typing import Any

import torch

from .sizes import node_of

aten = torch.ops.aten


def _is_position(index: Any) -> bool:
    return (isinstance(index, int) and not isinstance(index, bool)) or node_of(index) is not None


def _as_index(index: Any) -> Any:
    if index is None or index is Ellipsis or isinstance(index, slice | torch.Tensor) or _is_position(index):
        return index
    if isinstance(index, bool | list | tuple | range) or getattr(index, "ndim", 0) > 0:
        positions = torch.tensor(list(index) if isinstance(index, range) else index)
        return positions.long() if positions.numel() == 0 else positions
    return index.__index__()


def _dims_taken(index: Any) -> int:
    if isinstance(index, torch.Tensor) and index.dtype in (torch.bool, torch.uint8):
        return int(index.dim())
    return 0 if index is None or index is Ellipsis else 1


def _view(x: torch.Tensor, subscript: Any) -> tuple[torch.Tensor, list[Any]]:
    """What the plain indices select, and for each of its first dimensions, the tensor that indexes it or None."""
    indices = [_as_index(index) for index in (subscript if isinstance(subscript, tuple) else (subscript,))]
    tensors: list[Any] = []
    dim = 0
    for index in indices:
        if _is_position(index):
            x = aten.select(x, dim, index)
        elif isinstance(index, torch.Tensor):
            if index.dim() == 0 and index.dtype == torch.bool:
                x, index = aten.unsqueeze(x, dim), aten.unsqueeze(index, 0)
            tensors.append(index)
            dim += _dims_taken(index)
        else:
            if index is None:
                x = aten.unsqueeze(x, dim)
            elif index is not Ellipsis and any(part is not None for part in (index.start, index.stop, index.step)):
                parts = (int(part) if isinstance(part, torch.Tensor) else part for part in (index.start, index.stop))
                x = aten.slice(x, dim, *parts, 1 if index.step is None else index.step)
            later = indices[[each is Ellipsis for each in indices].index(True) + 1 :] if index is Ellipsis else []
            count = x.dim() - dim - sum(map(_dims_taken, later)) if index is Ellipsis else 1
            tensors += [None] * count
            dim += count
    while tensors and tensors[-1] is None:
        tensors.pop()
    return x, tensors


def get_item(x: torch.Tensor, subscript: Any) -> Any:
    view, tensors = _view(x, subscript)
    return aten.index(view, tensors) if tensors else aten.alias(view) if view is x else view


def set_item(x: torch.Tensor, subscript: Any, value: Any) -> None:
    view, tensors = _view(x, subscript)
    if not isinstance(value, torch.Tensor):
        value = aten.full([], value, dtype=x.dtype)
    if tensors:
        aten.index_put_(view, tensors, value)
        return
    while value.dim() > view.dim():
        value = aten.squeeze(value, 0)
    aten.copy_(view, value)
