"""The low-rank adapter."""

from typing import Any

from .._core import Module
from ._base import NativeLayer

__all__ = ["LoRA"]


class LoRA(NativeLayer):
    """A linear layer or a convolution, which it freezes, plus a correction of low rank, scaled by `alpha / rank`."""

    def __init__(self, base: Module, rank: int, alpha: float | None = None) -> None:
        self._start(base, rank, alpha)

    def _blueprint(self) -> tuple[Any, ...]:
        return self.base, self.lora_B.shape[1], None

    def _start_from(self, blueprint: tuple[Any, ...]) -> None:
        trained = [each for each in blueprint[0].parameters() if each.requires_grad]
        self._start(*blueprint)
        for parameter in trained:
            parameter.requires_grad_()
