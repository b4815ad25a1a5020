"""Gradient clipping, and parameters as one vector."""

import math
from collections.abc import Iterable
from typing import Any

from ... import _core
from ..._core import Tensor
from ..._creation import tensor
from ..._errors import Error
from ..._operators import call
from ...autograd import no_grad
from . import rnn

__all__ = [
    "clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "get_total_norm", "parameters_to_vector", "rnn",
    "vector_to_parameters",
]  # fmt: skip

Tensors = Tensor | Iterable[Tensor]


class Norm(float):
    """A float that also has the methods of the tensor which PyTorch gives, such as `item`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(tensor(float(self)), name)


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensors) -> list[Tensor]:
    return [each.grad for each in _listed(parameters) if each.grad is not None]


def get_total_norm(
    tensors: Tensors, norm_type: float = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of all their elements together. Here and below, `foreach` has no effect."""
    norms = [call("linalg_vector_norm", each.detach(), float(norm_type)) for each in _listed(tensors)]
    total: Tensor = call("linalg_vector_norm", call("stack", norms), float(norm_type)) if norms else tensor(0.0)
    if error_if_nonfinite and not math.isfinite(total):
        raise Error(f"the norm is {float(total)}, so it can't be clipped")
    return total


def clip_grads_with_norm_(parameters: Tensors, max_norm: float, total_norm: Any, foreach: bool | None = None) -> None:
    """Scale the gradients down as their joint norm, which is given, requires."""
    if not (factor := max_norm / (float(total_norm) + 1e-6)) >= 1:
        with no_grad():
            for gradient in _gradients(parameters):
                gradient.mul_(factor)


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Norm:
    """Scale the gradients down so that their joint norm is at most `max_norm`, and return the norm that they had."""
    parameters = _listed(parameters)
    if error_if_nonfinite:
        get_total_norm(_gradients(parameters), norm_type, error_if_nonfinite)
    return Norm(_core.clip_grad_norm_(parameters, float(max_norm), float(norm_type)))


def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Keep each element of the gradients within `clip_value` of zero."""
    _core.clip_grad_value_(_listed(parameters), float(clip_value))


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    vector: Tensor = call("cat", [each.reshape(-1) for each in parameters])
    return vector


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Copy the vector's elements into the parameters, in order."""
    start = 0
    with no_grad():
        for parameter in parameters:
            parameter.copy_(call("narrow", vec, 0, start, parameter.numel()).reshape(parameter.shape))
            start += parameter.numel()
