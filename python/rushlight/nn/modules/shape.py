"""Layers that reshape, rearrange or resize."""

from collections.abc import Sequence
from typing import Any

from ..._core import Tensor
from ..._errors import BadValueError
from ._layer import Layer, Size, check_rank, require
from ._terms import aten

__all__ = [
    "ChannelShuffle", "Flatten", "Fold", "PixelShuffle", "PixelUnshuffle", "Unflatten", "Unfold", "Upsample",
    "UpsamplingBilinear2d", "UpsamplingNearest2d",
]  # fmt: skip

Scales = float | Sequence[float]
_BLENDING = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}  # Each is for one number of dimensions.
_OTHERS = {"nearest": "upsample_nearest", "nearest-exact": "_upsample_nearest_exact", "area": "adaptive_avg_pool"}


class Flatten(Layer):
    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__(start_dim=start_dim, end_dim=end_dim)

    def forward(self, input: Tensor) -> Any:
        return aten.flatten(input, self.start_dim, self.end_dim)


class Unflatten(Layer):
    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        if not isinstance(dim, int) or not isinstance(unflattened_size, tuple | list):
            raise TypeError(f"Unflatten takes a dimension and a tuple of sizes, not {dim!r} and {unflattened_size!r}")
        super().__init__(dim=dim, unflattened_size=unflattened_size)

    def forward(self, input: Tensor) -> Any:
        return aten.unflatten(input, self.dim, self.unflattened_size)


class PixelShuffle(Layer):
    def __init__(self, upscale_factor: int) -> None:
        super().__init__(upscale_factor=upscale_factor)

    def forward(self, input: Tensor) -> Any:
        return aten.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Layer):
    def __init__(self, downscale_factor: int) -> None:
        super().__init__(downscale_factor=downscale_factor)

    def forward(self, input: Tensor) -> Any:
        return aten.pixel_unshuffle(input, self.downscale_factor)


class ChannelShuffle(Layer):
    def __init__(self, groups: int) -> None:
        super().__init__(groups=groups)

    def forward(self, input: Tensor) -> Any:
        return aten.channel_shuffle(input, self.groups)


class Unfold(Layer):
    def __init__(self, kernel_size: Size, dilation: Size = 1, padding: Size = 0, stride: Size = 1) -> None:
        super().__init__(kernel_size=kernel_size, dilation=dilation, padding=padding, stride=stride)

    def forward(self, input: Tensor) -> Any:
        return aten.im2col(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Layer):
    def __init__(
        self, output_size: Size, kernel_size: Size, dilation: Size = 1, padding: Size = 0, stride: Size = 1
    ) -> None:
        window = {"kernel_size": kernel_size, "dilation": dilation, "padding": padding, "stride": stride}
        super().__init__(output_size=output_size, **window)

    def forward(self, input: Tensor) -> Any:
        return aten.col2im(input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)


class Upsample(Layer):
    _shown = "scale_factor=? size=? mode=!"

    def __init__(
        self,
        size: Size | None = None,
        scale_factor: Scales | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        modes = [*_OTHERS, *_BLENDING]
        require(mode in modes, f"the mode must be one of {modes}, but is {mode!r}")
        if scale_factor is not None:
            scale_factor = (
                tuple(map(float, scale_factor)) if isinstance(scale_factor, Sequence) else float(scale_factor)
            )
        options = {"mode": mode, "align_corners": align_corners, "recompute_scale_factor": recompute_scale_factor}
        super().__init__(size=size, scale_factor=scale_factor, **options)

    @property
    def _rank(self) -> int | None:
        """How many dimensions it resizes, if its settings tell."""
        lengths = [len(each) for each in (self.size, self.scale_factor) if isinstance(each, Sequence)]
        return _BLENDING.get(self.mode, lengths[0] if lengths else None)

    def _resized(self, input: Tensor, rank: int) -> Any:
        check_rank(input, rank + 2, rank + 2)
        sizes = [self.size] * rank if isinstance(self.size, int) else self.size
        scales = [self.scale_factor] * rank if isinstance(self.scale_factor, int | float) else self.scale_factor
        if scales is not None:
            scales = [float(scale) for scale in scales]
            if self.recompute_scale_factor or self.mode == "area":
                sizes, scales = [int(input.size(axis) * scales[axis]) for axis in range(-len(scales), 0)], None
        if self.mode in _BLENDING:
            resize = getattr(aten, "upsample_" + self.mode + str(rank) + "d")
            return resize(input, sizes, bool(self.align_corners), scales)
        resize = getattr(aten, _OTHERS[self.mode] + str(rank) + "d")
        return resize(input, sizes) if self.mode == "area" else resize(input, sizes, scales)

    def forward(self, input: Tensor) -> Any:
        if (self.size is None) == (self.scale_factor is None):
            raise BadValueError("Upsample takes either a size or a scale_factor")
        if self.align_corners is not None and self.mode in _OTHERS:
            raise BadValueError(f"align_corners doesn't go with the mode {self.mode}")
        if self._rank is not None:
            return self._resized(input, self._rank)
        if input.dim() == 3:
            return self._resized(input, 1)
        return self._resized(input, 2) if input.dim() == 4 else self._resized(input, 3)


class UpsamplingNearest2d(Upsample):
    def __init__(self, size: Size | None = None, scale_factor: Scales | None = None) -> None:
        super().__init__(size, scale_factor)


class UpsamplingBilinear2d(Upsample):
    def __init__(self, size: Size | None = None, scale_factor: Scales | None = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)
