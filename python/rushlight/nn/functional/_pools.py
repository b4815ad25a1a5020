"""Pooling by a sliding window, and its inverse."""

import math
from collections.abc import Sequence
from typing import Any

from ..._core import Tensor
from ..._errors import BadValueError
from ..._operators import call
from ._arguments import Sizes, compute, per_axis, with_indices

__all__ = [
    "avg_pool1d", "avg_pool2d", "avg_pool3d", "lp_pool1d", "lp_pool2d", "lp_pool3d", "max_pool1d",
    "max_pool1d_with_indices", "max_pool2d", "max_pool2d_with_indices", "max_pool3d", "max_pool3d_with_indices",
    "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip


def _stride(stride: Sizes | None) -> Sizes:
    """To an operator, no stride means that of the kernel."""
    return [] if stride is None else stride


def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    window = (kernel_size, _stride(stride), padding)
    return compute("avg_pool1d", input, *window, ceil_mode, count_include_pad)


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    window = (kernel_size, _stride(stride), padding)
    return compute("avg_pool2d", input, *window, ceil_mode, count_include_pad, divisor_override, out=out)


def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    window = (kernel_size, _stride(stride), padding)
    return compute("avg_pool3d", input, *window, ceil_mode, count_include_pad, divisor_override, out=out)


def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    name = "max_pool1d_with_indices" if return_indices else "max_pool1d"
    return call(name, input, kernel_size, _stride(stride), padding, dilation, ceil_mode)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    name = "max_pool2d_with_indices" if return_indices else "max_pool2d"
    return call(name, input, kernel_size, _stride(stride), padding, dilation, ceil_mode)


def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    name = "max_pool3d_with_indices" if return_indices else "max_pool3d"
    return call(name, input, kernel_size, _stride(stride), padding, dilation, ceil_mode)


max_pool1d_with_indices = with_indices(max_pool1d)
max_pool2d_with_indices = with_indices(max_pool2d)
max_pool3d_with_indices = with_indices(max_pool3d)


def _lp_pool(dims: int, input: Tensor, p: float, kernel_size: Sizes, stride: Sizes | None, ceil_mode: bool) -> Tensor:
    window = (kernel_size, _stride(stride), 0)
    if p == 0:
        raise BadValueError(f"lp_pool{dims}d: norm_type must not be 0")
    if math.isinf(p):
        sign = 1 if p > 0 else -1
        return compute(f"max_pool{dims}d", compute("abs", input) * sign, *window, 1, ceil_mode) * sign
    mean = compute(f"avg_pool{dims}d", compute("pow", input, p), *window, ceil_mode)
    # The ReLU changes no value. It gives a window of zeros a gradient of 0, where the root's is infinite.
    total = mean.sign() * mean.abs().relu() * math.prod(per_axis("kernel_size", kernel_size, dims))
    return compute("pow", total, 1 / p)


def lp_pool1d(
    input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Tensor:
    return _lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(
    input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Tensor:
    return _lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool3d(
    input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Tensor:
    return _lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode)


def _unpooled_sizes(
    dims: int, input: Tensor, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, wanted: Sequence[int] | None
) -> list[int]:
    kernels, strides = per_axis("kernel_size", kernel_size, dims), per_axis("stride", stride or kernel_size, dims)
    windows = zip(input.shape[-dims:], kernels, strides, per_axis("padding", padding, dims), strict=True)
    least = [(size - 1) * step + kernel - 2 * margin for size, kernel, step, margin in windows]
    if wanted is None:
        return least
    sizes = per_axis("output_size", wanted[2:] if len(wanted) == dims + 2 else wanted, dims)
    if any(abs(size - plain) >= step for size, plain, step in zip(sizes, least, strides, strict=True)):
        raise BadValueError(
            f"max_unpool{dims}d: output_size, {sizes}, must be within the stride, {strides}, of {least}"
        )
    return sizes


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    sizes = _unpooled_sizes(1, input, kernel_size, stride, padding, output_size)
    columns = (compute("unsqueeze", x, -1) for x in (input, indices))
    return compute("squeeze", compute("max_unpool2d", *columns, [*sizes, 1]), -1)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    return compute("max_unpool2d", input, indices, _unpooled_sizes(2, input, kernel_size, stride, padding, output_size))


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    sizes = _unpooled_sizes(3, input, kernel_size, stride, padding, output_size)
    return compute("max_unpool3d", input, indices, sizes, stride or kernel_size, padding)
