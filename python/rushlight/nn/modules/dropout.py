"""Dropout, of elements and of whole channels."""

from typing import Any, ClassVar

from ..._core import Tensor
from ._layer import Layer, check_rank, require
from ._terms import aten
from .activation import operator_of

__all__ = ["AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout"]


class _DropoutNd(Layer):
    _operator: ClassVar[str] = "feature_dropout"

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        require(0 <= p <= 1, f"the probability of dropout must be between 0 and 1, but is {p}")
        super().__init__(p=p, inplace=inplace)

    def _drop(self, input: Tensor) -> Any:
        return operator_of(self, self._operator)(input, float(self.p), self.training)

    def _drop_channels(self, input: Tensor, batched_rank: int) -> Any:
        return self._drop(input) if input.dim() == batched_rank else self._drop(input.unsqueeze(0)).squeeze(0)

    def forward(self, input: Tensor) -> Any:
        return self._drop(input)


class Dropout(_DropoutNd):
    _operator = "dropout"


class Dropout1d(_DropoutNd):
    def forward(self, input: Tensor) -> Any:
        check_rank(input, 2, 3)
        return self._drop_channels(input, 3)


class Dropout2d(_DropoutNd):
    """As in PyTorch, the first dimension is a batch even if there are only three."""


class Dropout3d(_DropoutNd):
    def forward(self, input: Tensor) -> Any:
        return self._drop_channels(input, 5)


class AlphaDropout(_DropoutNd):
    """As in PyTorch, it leaves its input alone whatever `inplace` says, and so does the next."""

    def forward(self, input: Tensor) -> Any:
        return aten.alpha_dropout(input, float(self.p), self.training)


class FeatureAlphaDropout(_DropoutNd):
    def forward(self, input: Tensor) -> Any:
        return aten.feature_alpha_dropout(input, float(self.p), self.training)
