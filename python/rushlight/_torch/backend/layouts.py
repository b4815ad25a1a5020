"""What a graph assumes about the memory of its tensors."""

import operator
from typing import Any

import torch
from torch.fx import Node

# These see past a tensor's elements, to how it lies in its storage.
_STORAGE_READERS = {
    f"aten::{name}" for name in "as_strided as_strided_copy as_strided_scatter sym_storage_offset sym_stride".split()
}
# Views whose schemas don't say so.
_UNSAFE_VIEWS = {f"aten::{name}" for name in "_unsafe_view unsafe_chunk unsafe_split unsafe_split_with_sizes".split()}


def operator_name(node: Node) -> str | None:
    return node.target._schema.name if isinstance(node.target, torch._ops.OpOverload) else None


def attribute(node: Node) -> Any:
    """The constant or the subgraph that a `get_attr` node stands for."""
    return operator.attrgetter(node.target)(node.graph.owning_module)


def example_of(node: Node) -> Any:
    return attribute(node) if node.op == "get_attr" else node.meta.get("val")


def device_of(node: Node) -> str:
    """Where PyTorch would have its tensors."""
    example = example_of(node)
    first = example[0] if isinstance(example, list | tuple) and example else example
    return str(first.device) if isinstance(first, torch.Tensor) else "cpu"


def is_plain(node: Node) -> bool:
    """Whether it is a tensor whose memory can be shared. One that PyTorch conjugates or negates lazily is copied."""
    example = example_of(node)
    return isinstance(example, torch.Tensor) and not (example.is_conj() or example.is_neg())


def reads_storage(node: Node) -> bool:
    return operator_name(node) in _STORAGE_READERS


def is_view(node: Node) -> bool:
    """Whether it is a view of its first argument, or one of a list of views."""
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return isinstance(node.target, torch._ops.OpOverload) and (
        node.target.is_view or operator_name(node) in _UNSAFE_VIEWS
    )


def base_of(node: Node) -> Node:
    """The node that owns the memory."""
    while is_view(node):
        node = node.args[0]
    return node


def dense_order(example: Any) -> list[int] | None:
    """The dimensions of a fake tensor from the outermost in memory inwards. None unless it fills its storage."""
    if not isinstance(example, torch.Tensor):
        return None
    sizes, strides = ([_hint(n) for n in numbers] for numbers in (example.shape, example.stride()))
    if None in sizes or None in strides:
        return list(range(example.dim()))  # The sizes depend on values. Whatever is made to such a size is row-major.
    order, step = sorted(range(example.dim()), key=lambda d: -strides[d]), 1
    for d in reversed(order):
        if sizes[d] > 1 and strides[d] != step and 0 not in sizes:
            return None
        step *= sizes[d]
    return order if not _hint(example.storage_offset()) else None


def _hint(number: Any) -> Any:
    """Comparing a symbolic size itself would add a guard."""
    return number.node.hint if isinstance(number, torch.SymInt) else number
