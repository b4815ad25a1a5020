"""Pooling by a sliding window or to a given size, and its inverse."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from ..._core import Tensor
from ..._errors import BadValueError
from .. import functional
from ._layer import Layer, Size, per_dimension, require
from ._terms import aten

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "FractionalMaxPool2d", "FractionalMaxPool3d",
    "LPPool1d", "LPPool2d", "LPPool3d", "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d",
    "MaxUnpool3d",
]  # fmt: skip


class _Pool(Layer):
    _rank: ClassVar[int]

    def _operator(self, stem: str, suffix: str = "") -> Any:
        return getattr(aten, stem + str(self._rank) + "d" + suffix)


class _MaxPoolNd(_Pool):
    _shown = "kernel_size= stride= padding= dilation= ceil_mode="

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        dilation: Size = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        window = {"kernel_size": kernel_size, "stride": stride or kernel_size, "padding": padding, "dilation": dilation}
        super().__init__(**window, return_indices=return_indices, ceil_mode=ceil_mode)

    def forward(self, input: Tensor) -> Any:
        window = (self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode)
        if not self.return_indices:
            return self._operator("max_pool")(input, *window)
        output, indices = self._operator("max_pool", "_with_indices")(input, *window)
        return output, indices


class _MaxUnpoolNd(_Pool):
    def __init__(self, kernel_size: Size, stride: Size | None = None, padding: Size = 0) -> None:
        window = {"kernel_size": kernel_size, "stride": stride or kernel_size, "padding": padding}
        super().__init__(**{name: per_dimension(size, self._rank, name) for name, size in window.items()})

    def _size(self, input: Tensor, output_size: list[int] | None, axis: int) -> Any:
        plain = (input.size(axis) - 1) * self.stride[axis] + (self.kernel_size[axis] - 2 * self.padding[axis])
        if output_size is None:
            return plain
        size = output_size[axis]
        if size <= plain - self.stride[axis] or size >= plain + self.stride[axis]:
            raise BadValueError(f"output_size must differ from {plain} by less than the stride, but is {size}")
        return size

    def forward(self, input: Tensor, indices: Tensor, output_size: list[int] | None = None) -> Any:
        sizes = [self._size(input, output_size, axis) for axis in range(-self._rank, 0)]
        if self._rank == 1:
            return aten.max_unpool2d(input.unsqueeze(-1), indices.unsqueeze(-1), [*sizes, 1]).squeeze(-1)
        if self._rank == 2:
            return aten.max_unpool2d(input, indices, sizes)
        return aten.max_unpool3d(input, indices, sizes, self.stride, self.padding)


class AvgPool1d(Layer):
    _shown = "kernel_size= stride= padding="

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        window = {"kernel_size": kernel_size, "stride": stride or kernel_size, "padding": padding}
        window = {name: per_dimension(size, 1, name) for name, size in window.items()}
        super().__init__(**window, ceil_mode=ceil_mode, count_include_pad=count_include_pad)

    def forward(self, input: Tensor) -> Any:
        window = (self.kernel_size, self.stride, self.padding)
        return aten.avg_pool1d(input, *window, self.ceil_mode, self.count_include_pad)


class _AvgPoolNd(_Pool):
    _shown = "kernel_size= stride= padding="

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        window = {"kernel_size": kernel_size, "stride": stride or kernel_size, "padding": padding}
        divisor = {"count_include_pad": count_include_pad, "divisor_override": divisor_override}
        super().__init__(**window, ceil_mode=ceil_mode, **divisor)

    def forward(self, input: Tensor) -> Any:
        window = (self.kernel_size, self.stride, self.padding, self.ceil_mode)
        return self._operator("avg_pool")(input, *window, self.count_include_pad, self.divisor_override)


class _LPPoolNd(_Pool):
    def __init__(
        self, norm_type: float, kernel_size: Size, stride: Size | None = None, ceil_mode: bool = False
    ) -> None:
        require(norm_type != 0, "norm_type must not be 0")
        super().__init__(norm_type=norm_type, kernel_size=kernel_size, stride=stride, ceil_mode=ceil_mode)

    @property
    def _window_size(self) -> int:
        return math.prod(per_dimension(self.kernel_size, self._rank, "kernel_size"))

    def forward(self, input: Tensor) -> Any:
        window = (self.kernel_size, self.kernel_size if self.stride is None else self.stride, 0)
        if math.isinf(self.norm_type):
            sign = 1 if self.norm_type > 0 else -1
            return self._operator("max_pool")(input.abs() * sign, *window, 1, self.ceil_mode) * sign
        mean = self._operator("avg_pool")(input**self.norm_type, *window, self.ceil_mode)
        # The ReLU changes no value. It gives a window of zeros a gradient of 0, where the root's is infinite.
        return (mean.sign() * mean.abs().relu() * self._window_size) ** (1 / self.norm_type)


class _AdaptivePool(_Pool):
    _shown = "output_size="

    def _sizes(self, input: Tensor) -> Any:
        """None stands for the input's size."""
        sizes = self.output_size
        if isinstance(sizes, int):
            return sizes
        return [input.size(axis) if sizes[axis] is None else sizes[axis] for axis in range(-len(sizes), 0)]


class _AdaptiveAvgPoolNd(_AdaptivePool):
    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__(output_size=output_size)

    def forward(self, input: Tensor) -> Any:
        return self._operator("adaptive_avg_pool")(input, self._sizes(input))


class _AdaptiveMaxPoolNd(_AdaptivePool):
    def __init__(self, output_size: int | Sequence[int | None], return_indices: bool = False) -> None:
        super().__init__(output_size=output_size, return_indices=return_indices)

    def forward(self, input: Tensor) -> Any:
        output, indices = self._operator("adaptive_max_pool")(input, self._sizes(input))
        return (output, indices) if self.return_indices else output


class _FractionalMaxPoolNd(_Pool):
    _shown = ""

    def __init__(
        self,
        kernel_size: Size,
        output_size: Size | None = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        require((output_size is None) != (output_ratio is None), "give either an output_size or an output_ratio")
        sizes = {"kernel_size": kernel_size, "output_size": output_size, "output_ratio": output_ratio}
        sizes = {name: None if x is None else per_dimension(x, self._rank, name) for name, x in sizes.items()}
        require(all(0 < ratio < 1 for ratio in sizes["output_ratio"] or ()), "output_ratio must be between 0 and 1")
        super().__init__(**sizes, return_indices=return_indices)
        self.register_buffer("_random_samples", _random_samples)

    def forward(self, input: Tensor) -> Any:
        pool = functional.fractional_max_pool2d if self._rank == 2 else functional.fractional_max_pool3d
        sizes = (self.kernel_size, self.output_size, self.output_ratio)
        return pool(input, *sizes, self.return_indices, self._random_samples)


class MaxPool1d(_MaxPoolNd):
    _rank = 1


class MaxPool2d(_MaxPoolNd):
    _rank = 2


class MaxPool3d(_MaxPoolNd):
    _rank = 3


class MaxUnpool1d(_MaxUnpoolNd):
    _rank = 1


class MaxUnpool2d(_MaxUnpoolNd):
    _rank = 2


class MaxUnpool3d(_MaxUnpoolNd):
    _rank = 3


class AvgPool2d(_AvgPoolNd):
    _rank = 2


class AvgPool3d(_AvgPoolNd):
    _rank = 3


class LPPool1d(_LPPoolNd):
    _rank = 1


class LPPool2d(_LPPoolNd):
    _rank = 2


class LPPool3d(_LPPoolNd):
    _rank = 3


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    _rank = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    _rank = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    _rank = 3


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    _rank = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    _rank = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    _rank = 3


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    _rank = 2


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    _rank = 3
