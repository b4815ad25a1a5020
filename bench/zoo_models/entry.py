"""What the zoo knows of a model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Entry(NamedTuple):
    build: Callable[[], nn.Module]
    inputs: Callable[[], tuple[Tensor, ...]]


def noise(*sizes: int, dtype: torch.dtype = torch.float32) -> Callable[[], tuple[Tensor]]:
    return lambda: (torch.randn(sizes, dtype=dtype),)


class Output(nn.Module):
    """One of the outputs of a model that returns a dict."""

    def __init__(self, model: nn.Module, key: str, **options: Any) -> None:
        super().__init__()
        self.model, self.key, self.options = model, key, options

    def forward(self, *inputs: Tensor) -> Tensor:
        output: Tensor = self.model(*inputs, **self.options)[self.key]
        return output
