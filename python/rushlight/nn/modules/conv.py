"""Convolutions, and transposed ones."""

import math
from typing import Any, ClassVar

from ..._core import Tensor
from ..._errors import BadValueError
from ._layer import Layer, Size, check_rank, per_dimension, require
from ._terms import aten
from .linear import reset_by_fan_in

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]


class _ConvNd(Layer):
    _shown = (
        "in_channels out_channels kernel_size= stride= padding=? dilation=? output_padding=? groups=? bias=? "
        "padding_mode=?"
    )
    _rank: ClassVar[int]

    def __init__(
        self,
        channels: tuple[int, int],
        groups: int,
        bias: bool,
        padding_mode: str,
        transposed: bool,
        device: Any,
        dtype: Any,
        **sizes: Any,
    ) -> None:
        inputs, outputs = channels
        splits = groups > 0 and inputs % groups == 0 and outputs % groups == 0
        require(splits, f"{inputs} inputs and {outputs} outputs can't be split into {groups} groups")
        modes = ["zeros"] if transposed else ["zeros", "reflect", "replicate", "circular"]
        require(padding_mode in modes, f"padding_mode must be one of {modes}, but is {padding_mode!r}")
        sizes = {key: x if isinstance(x, str) else per_dimension(x, self._rank, key) for key, x in sizes.items()}
        if isinstance(padding := sizes["padding"], str):
            require(padding in ("same", "valid") and not transposed, f"{padding!r} is no padding for this layer")
            require(padding == "valid" or set(sizes["stride"]) == {1}, "the padding 'same' needs a stride of 1")
        sizes |= {"groups": groups, "padding_mode": padding_mode, "transposed": transposed}
        super().__init__(in_channels=inputs, out_channels=outputs, **sizes)
        first, second = (inputs, outputs) if transposed else (outputs, inputs)
        self._add_parameter("weight", [first, second // groups, *self.kernel_size], device, dtype)
        self._add_parameter("bias", [outputs] if bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_by_fan_in(self, math.prod(self.weight.shape[1:]))


class _Conv(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        sizes: Any = {"kernel_size": kernel_size, "stride": stride, "padding": padding, "dilation": dilation}
        options = (groups, bias, padding_mode, False, device, dtype)
        super().__init__((in_channels, out_channels), *options, **sizes, output_padding=0)

    @property
    def _reversed_padding_repeated_twice(self) -> list[int]:
        """The padding as `pad` takes it. Where "same" is odd, the end gets more."""
        if isinstance(self.padding, str):
            windows = zip(self.dilation, self.kernel_size, strict=True)
            totals = [step * (size - 1) if self.padding == "same" else 0 for step, size in windows]
        else:
            totals = [2 * margin for margin in per_dimension(self.padding, self._rank)]
        return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        convolve = getattr(aten, "conv" + str(self._rank) + "d")
        if self.padding_mode == "zeros":
            return convolve(input, weight, bias, self.stride, self.padding, self.dilation, self.groups)
        padded = aten.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
        return convolve(padded, weight, bias, self.stride, 0, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Any:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    _rank = 1


class Conv2d(_Conv):
    _rank = 2


class Conv3d(_Conv):
    _rank = 3


class _ConvTransposeNd(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        sizes: Any = {"kernel_size": kernel_size, "stride": stride, "padding": padding, "dilation": dilation}
        options = (groups, bias, padding_mode, True, device, dtype)
        super().__init__((in_channels, out_channels), *options, **sizes, output_padding=output_padding)

    def _extra_size(self, input: Tensor, output_size: list[int], axis: int) -> Any:
        """The output padding along one of the last dimensions that gives the size which is asked for."""
        reach = self.dilation[axis] * (self.kernel_size[axis] - 1) + 1 - 2 * self.padding[axis]
        least = (input.size(axis) - 1) * self.stride[axis] + reach
        extra = output_size[axis] - least
        if extra < 0 or extra >= self.stride[axis]:
            raise BadValueError(
                f"output_size must be from {least} to {least + self.stride[axis] - 1}, but is {output_size[axis]}"
            )
        return extra

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Any:
        convolve = getattr(aten, "conv_transpose" + str(self._rank) + "d")
        window = (input, self.weight, self.bias, self.stride, self.padding)
        if output_size is None:
            return convolve(*window, self.output_padding, self.groups, self.dilation)
        check_rank(input, self._rank + 1, self._rank + 2)
        if len(output_size) != self._rank and len(output_size) != input.dim():
            raise BadValueError(f"output_size must have {self._rank} or {input.dim()} sizes, but is {output_size}")
        extra = [self._extra_size(input, output_size, axis) for axis in range(-self._rank, 0)]
        return convolve(*window, extra, self.groups, self.dilation)


class ConvTranspose1d(_ConvTransposeNd):
    _rank = 1


class ConvTranspose2d(_ConvTransposeNd):
    _rank = 2


class ConvTranspose3d(_ConvTransposeNd):
    _rank = 3
