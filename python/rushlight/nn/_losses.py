"""The losses as modules. Each takes the further arguments of its function."""

from collections.abc import Callable
from typing import Any, ClassVar

from .._core import Module
from . import functional

__all__ = ["BCELoss", "BCEWithLogitsLoss", "CrossEntropyLoss", "L1Loss", "MSELoss"]


class _Loss(Module):
    function: ClassVar[Callable[..., Any]]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__()
        self.arguments, self.options = arguments, options

    def forward(self, input: Any, target: Any) -> Any:
        return type(self).function(input, target, *self.arguments, **self.options)


class CrossEntropyLoss(_Loss):
    function = functional.cross_entropy


class MSELoss(_Loss):
    function = functional.mse_loss


class L1Loss(_Loss):
    function = functional.l1_loss


class BCELoss(_Loss):
    function = functional.binary_cross_entropy


class BCEWithLogitsLoss(_Loss):
    function = functional.binary_cross_entropy_with_logits
