"""Gradients, with the names of `torch.autograd`."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from ._core import Tensor, call_operator

__all__ = ["backward", "enable_grad", "grad", "is_grad_enabled", "no_grad"]

Tensors = Tensor | Sequence[Tensor]


def is_grad_enabled() -> bool:
    """Whether this thread records operators on tensors that require gradients."""
    return bool(call_operator("aten::is_grad_enabled"))


@contextlib.contextmanager
def _mode(enabled: bool) -> Iterator[None]:
    before = is_grad_enabled()
    call_operator("aten::set_grad_enabled", enabled)
    try:
        yield
    finally:
        call_operator("aten::set_grad_enabled", before)


def no_grad() -> contextlib._GeneratorContextManager[None]:
    """A context, or a decorator, in which nothing is recorded."""
    return _mode(False)


def enable_grad() -> contextlib._GeneratorContextManager[None]:
    """The opposite of `no_grad`."""
    return _mode(True)


def _listed(tensors: Any) -> list[Any] | None:
    return None if tensors is None else list(tensors) if isinstance(tensors, list | tuple) else [tensors]


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    allow_unused: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the outputs with respect to each input. No tensor's `grad` changes."""
    lists = map(_listed, (outputs, inputs, grad_outputs))
    return tuple(call_operator("aten::grad", *lists, retain_graph, create_graph, allow_unused))


def backward(
    tensors: Tensors, grad_tensors: Any = None, retain_graph: bool | None = None, create_graph: bool = False
) -> None:
    """Add to the `grad` of each leaf that the tensors were computed from."""
    call_operator("aten::backward", _listed(tensors), _listed(grad_tensors), retain_graph, create_graph)
