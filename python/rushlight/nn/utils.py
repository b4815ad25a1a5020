"""Gradient clipping."""

from collections.abc import Iterable

from .. import _core
from .._core import Tensor


def _listed(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [parameters] if isinstance(parameters, Tensor) else list(parameters)


def clip_grad_norm_(parameters: Tensor | Iterable[Tensor], max_norm: float, norm_type: float = 2.0) -> float:
    """Scale the gradients down so that their joint norm is at most `max_norm`, and return the norm that they had."""
    return _core.clip_grad_norm_(_listed(parameters), float(max_norm), float(norm_type))


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Keep each element of the gradients within `clip_value` of zero."""
    _core.clip_grad_value_(_listed(parameters), float(clip_value))
