"""Gradients, with the names of `torch.autograd`."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from .. import _core
from .._core import Tensor, call_operator
from .._errors import BadValueError, Error, UnsupportedError
from .._operators import call
from . import function
from .function import Function
from .grad_mode import enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled

__all__ = [
    "Function", "backward", "enable_grad", "function", "grad", "inference_mode", "is_grad_enabled", "no_grad",
    "set_grad_enabled",
]  # fmt: skip

Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: Any) -> Any:
    return None if tensors is None else [tensors] if hasattr(tensors, "__dlpack__") else list(tensors)


def _sixth_allows_unused(wrapped: Callable[..., tuple[Any, ...]]) -> Callable[..., tuple[Any, ...]]:
    """Programs may pass `allow_unused` as the sixth and last argument, where PyTorch has one that it ignores."""

    @functools.wraps(wrapped)
    def grad(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return wrapped(*args[:5], **{"allow_unused": args[5], **kwargs}) if len(args) == 6 else wrapped(*args, **kwargs)

    return grad


@_sixth_allows_unused
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the outputs with respect to each input. No leaf's `grad` changes.

    An input that no output depends on is an error, or gets None with `allow_unused`, or zeros with `materialize_grads`.
    """
    if is_grads_batched:
        raise UnsupportedError("is_grads_batched is unsupported. Call grad once for each gradient, with retain_graph")
    if materialize_grads and allow_unused is False:
        raise BadValueError("materialize_grads needs allow_unused")
    lists = [_listed(each) for each in (outputs, inputs, grad_outputs)]
    found = call_operator("aten::grad", *lists, retain_graph, create_graph, bool(allow_unused or materialize_grads))
    if materialize_grads:
        pairs = zip(found, lists[1], strict=True)
        found = [call("zeros_like", x, requires_grad=create_graph) if g is None else g for g, x in pairs]
    return tuple(found)


def backward(
    tensors: Tensors,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: Any = None,
    inputs: Tensors | None = None,
) -> None:
    """Add to the `grad` of each of the `inputs`, or else of each leaf that the tensors were computed from."""
    outputs, gradients = _listed(tensors), _listed(grad_variables if grad_tensors is None else grad_tensors)
    if inputs is None:
        call_operator("aten::backward", outputs, gradients, retain_graph, create_graph)
        return
    if not (targets := _listed(inputs)):
        raise Error("backward was given an empty list of inputs")
    if _core.is_tracing():
        raise UnsupportedError("a trace can't record backward with inputs. Use grad")
    retain = create_graph if retain_graph is None else retain_graph
    _core.backward_to_inputs(outputs, targets, gradients or [], bool(retain), bool(create_graph))
