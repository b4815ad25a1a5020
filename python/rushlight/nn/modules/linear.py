"""Linear layers, and distances between vectors."""

import math
from typing import Any

from ..._core import Tensor
from .. import init
from ._layer import Layer
from ._terms import aten

__all__ = ["Bilinear", "CosineSimilarity", "Identity", "Linear", "PairwiseDistance"]


def reset_by_fan_in(layer: Layer, fan_in: int) -> None:
    """PyTorch's usual start for weights and biases: uniform within `1 / sqrt(fan_in)` of zero."""
    bound = 1 / math.sqrt(fan_in) if fan_in > 0 else 0
    for parameter in layer.parameters(recurse=False):
        init.uniform_(parameter, -bound, bound)


class Identity(Layer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Layer):
    _shown = "in_features= out_features= bias="

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(in_features=in_features, out_features=out_features)
        self._add_parameter("weight", [out_features, in_features], device, dtype)
        self._add_parameter("bias", [out_features] if bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_by_fan_in(self, self.weight.size(1))

    def forward(self, input: Tensor) -> Any:
        return aten.linear(input, self.weight, self.bias)


class Bilinear(Layer):
    _shown = "in1_features= in2_features= out_features= bias="

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(in1_features=in1_features, in2_features=in2_features, out_features=out_features)
        self._add_parameter("weight", [out_features, in1_features, in2_features], device, dtype)
        self._add_parameter("bias", [out_features] if bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_by_fan_in(self, self.weight.size(1))

    def forward(self, input1: Tensor, input2: Tensor) -> Any:
        return aten.bilinear(input1, input2, self.weight, self.bias)


class CosineSimilarity(Layer):
    _shown = ""

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__(dim=dim, eps=eps)

    def forward(self, x1: Tensor, x2: Tensor) -> Any:
        return aten.cosine_similarity(x1, x2, self.dim, float(self.eps))


class PairwiseDistance(Layer):
    _shown = ""

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        super().__init__(norm=p, eps=eps, keepdim=keepdim)

    def forward(self, x1: Tensor, x2: Tensor) -> Any:
        return aten.pairwise_distance(x1, x2, float(self.norm), float(self.eps), self.keepdim)
