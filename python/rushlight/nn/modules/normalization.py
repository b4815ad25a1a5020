"""The norms that keep no statistics."""

from collections.abc import Iterable
from typing import Any

from ..._core import Tensor
from ..._errors import BadValueError
from .. import init
from ._layer import Layer, Size, require
from ._terms import aten

__all__ = ["GroupNorm", "LayerNorm", "LocalResponseNorm", "RMSNorm"]


class Affine(Layer):
    """A norm that may end in a learnt scale and shift."""

    def _add_affine(self, sizes: Iterable[int], weight: bool, bias: bool | None, device: Any, dtype: Any) -> None:
        self._add_parameter("weight", sizes if weight else None, device, dtype)
        if bias is not None:
            self._add_parameter("bias", sizes if weight and bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.weight is not None:
            init.ones_(self.weight)
        if getattr(self, "bias", None) is not None:
            init.zeros_(self.bias)


def _shape(sizes: Size) -> tuple[int, ...]:
    return tuple(sizes) if isinstance(sizes, Iterable) else (sizes,)


class LayerNorm(Affine):
    _shown = "normalized_shape eps= elementwise_affine= bias="

    def __init__(
        self,
        normalized_shape: Size,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(normalized_shape=_shape(normalized_shape), eps=eps, elementwise_affine=elementwise_affine)
        self._add_affine(self.normalized_shape, elementwise_affine, bool(bias), device, dtype)

    def forward(self, input: Tensor) -> Any:
        return aten.layer_norm(input, self.normalized_shape, self.weight, self.bias, float(self.eps))


class RMSNorm(Affine):
    _shown = "normalized_shape eps= elementwise_affine="

    def __init__(
        self,
        normalized_shape: Size,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(normalized_shape=_shape(normalized_shape), eps=eps, elementwise_affine=elementwise_affine)
        self._add_affine(self.normalized_shape, elementwise_affine, None, device, dtype)

    def forward(self, x: Tensor) -> Any:
        return aten.rms_norm(x, self.normalized_shape, self.weight, None if self.eps is None else float(self.eps))


class GroupNorm(Affine):
    _shown = "num_groups num_channels eps= affine= bias="

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        splits = num_groups > 0 and num_channels % num_groups == 0
        require(splits, f"{num_channels} channels can't be split into {num_groups} groups")
        super().__init__(num_groups=num_groups, num_channels=num_channels, eps=eps, affine=affine)
        self._add_affine([num_channels], affine, bool(bias), device, dtype)

    def forward(self, input: Tensor) -> Any:
        return aten.group_norm(input, self.num_groups, self.weight, self.bias, float(self.eps))


class LocalResponseNorm(Layer):
    _shown = "size alpha= beta= k="

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__(size=size, alpha=alpha, beta=beta, k=k)

    def forward(self, input: Tensor) -> Any:
        if input.dim() < 3:
            raise BadValueError(f"expected at least 3D input, but got {input.dim()}D input")
        squares = aten.pad((input * input).flatten(2).unsqueeze(1), [0, 0, self.size // 2, (self.size - 1) // 2])
        means = aten.avg_pool2d(squares, [self.size, 1], 1).reshape_as(input)
        return input / (means * self.alpha + self.k) ** self.beta
