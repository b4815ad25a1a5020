"""Dropout, of elements and of whole channels."""

from ..._core import Tensor
from ..._errors import BadValueError, Error
from ._arguments import apply, compute

__all__ = ["alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout"]


def _drop(name: str, input: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
    if not 0 <= p <= 1:
        raise BadValueError(f"the probability of dropout must be between 0 and 1, but is {p}")
    return apply(name, inplace, input, p, training)


def _drop_channels(batched_dims: int, input: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
    if input.ndim == batched_dims:
        return _drop("feature_dropout", input, p, training, inplace)
    result = _drop("feature_dropout", compute("unsqueeze", input, 0), p, training, inplace)
    return input if inplace else compute("squeeze", result, 0)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop("dropout", input, p, training, inplace)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    if input.ndim not in (2, 3):
        raise Error(f"dropout1d takes 2 or 3 dimensions, but the input has {input.ndim}")
    return _drop_channels(3, input, p, training, inplace)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """As in PyTorch, the first dimension is a batch even if there are only three."""
    return _drop("feature_dropout", input, p, training, inplace)


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop_channels(5, input, p, training, inplace)


def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    return _drop("alpha_dropout", input, p, training, inplace)


def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    return _drop("feature_alpha_dropout", input, p, training, inplace)
