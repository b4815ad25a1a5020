"""Resizing, sampling, padding and rearranging images."""

import math
from collections.abc import Sequence

from ..._core import Tensor
from ..._errors import BadValueError, Error
from ..._operators import call
from ._arguments import Sizes, compute, per_axis, position_in

__all__ = [
    "affine_grid", "channel_shuffle", "fold", "grid_sample", "interpolate", "native_channel_shuffle", "pad",
    "pixel_shuffle", "pixel_unshuffle", "unfold", "upsample", "upsample_bilinear", "upsample_nearest",
]  # fmt: skip

Scales = float | Sequence[float]

# The operator for a mode and a number of spatial dimensions.
_RESIZERS = {
    **{("nearest", n): f"upsample_nearest{n}d" for n in (1, 2, 3)},
    **{("nearest-exact", n): f"_upsample_nearest_exact{n}d" for n in (1, 2, 3)},
    **{("area", n): f"adaptive_avg_pool{n}d" for n in (1, 2, 3)},
    ("linear", 1): "upsample_linear1d",
    ("bilinear", 2): "upsample_bilinear2d",
    ("bicubic", 2): "upsample_bicubic2d",
    ("trilinear", 3): "upsample_trilinear3d",
}
_ANTIALIASED = {(mode, 2): f"_upsample_{mode}2d_aa" for mode in ("bilinear", "bicubic", "lanczos")}


def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dimensions after the first two, to a size or by a factor."""
    dims, resizers = input.ndim - 2, _ANTIALIASED if antialias else _RESIZERS
    if (mode, dims) not in resizers:
        modes = [name for name, count in resizers if count == dims]
        given = f"{input.ndim} dimensions and antialias={antialias}"
        raise BadValueError(f"interpolate: with {given}, the modes are {modes}, and not {mode!r}")
    blends = mode not in ("nearest", "nearest-exact", "area")
    if (align_corners is not None and not blends) or (align_corners and mode == "lanczos"):
        raise BadValueError(f"interpolate: align_corners doesn't go with the mode {mode!r}")
    if (size is None) == (scale_factor is None):
        raise BadValueError("interpolate takes either a size or a scale_factor")
    if size is not None and recompute_scale_factor:
        raise BadValueError("interpolate: recompute_scale_factor needs a scale_factor, and not a size")

    sizes = None if size is None else per_axis("size", size, dims)
    scales = None if scale_factor is None else [float(each) for each in per_axis("scale_factor", scale_factor, dims)]
    if scales and (recompute_scale_factor or mode == "area"):
        sizes, scales = [math.floor(call("size", input, i + 2) * scale) for i, scale in enumerate(scales)], None
    if mode == "area":
        return compute(resizers[mode, dims], input, sizes)
    return compute(resizers[mode, dims], input, sizes, *([bool(align_corners)] if blends else []), scales)


def upsample(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(input: Tensor, size: Sizes | None = None, scale_factor: Scales | None = None) -> Tensor:
    return interpolate(input, size, scale_factor)


def upsample_bilinear(input: Tensor, size: Sizes | None = None, scale_factor: Scales | None = None) -> Tensor:
    return interpolate(input, size, scale_factor, "bilinear", align_corners=True)


def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    blending = position_in(("bilinear", "nearest", "bicubic"), "mode", mode)
    outside = position_in(("zeros", "border", "reflection"), "padding_mode", padding_mode)
    return compute("grid_sampler", input, grid, blending, outside, bool(align_corners))


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    if min(size, default=0) <= 0:
        raise BadValueError(f"affine_grid: the sizes must be positive, but are {list(size)}")
    return compute("affine_grid_generator", theta, size, bool(align_corners))


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Add, or with a negative number remove, elements before and after each dimension, from the last one back."""
    if not isinstance(pad, Sequence):
        raise Error(f"pad takes a sequence of two numbers for each padded dimension, not {pad!r}")
    return compute("pad", input, list(pad), mode, value)


def unfold(input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> Tensor:
    """The patches of an image, as columns."""
    return compute("im2col", input, kernel_size, dilation, padding, stride)


def fold(
    input: Tensor, output_size: Sizes, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Sum columns of patches into an image."""
    return compute("col2im", input, output_size, kernel_size, dilation, padding, stride)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    return compute("pixel_shuffle", input, upscale_factor)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    return compute("pixel_unshuffle", input, downscale_factor)


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    return compute("channel_shuffle", input, groups)


def native_channel_shuffle(input: Tensor, groups: int) -> Tensor:
    return compute("native_channel_shuffle", input, groups)
