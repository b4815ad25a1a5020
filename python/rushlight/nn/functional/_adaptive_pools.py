"""Pooling to a given size."""

from collections.abc import Sequence
from typing import Any

from ..._core import Tensor
from ..._errors import BadValueError
from ..._operators import call
from ._arguments import Sizes, compute, per_axis, with_indices

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices", "adaptive_max_pool2d", "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d", "adaptive_max_pool3d_with_indices", "fractional_max_pool2d",
    "fractional_max_pool2d_with_indices", "fractional_max_pool3d", "fractional_max_pool3d_with_indices",
]  # fmt: skip

OutputSize = int | Sequence[int | None]
Ratios = float | Sequence[float]


def _filled(sizes: OutputSize, input: Tensor) -> Any:
    """None stands for the input's size."""
    if not isinstance(sizes, Sequence):
        return sizes
    return [call("size", input, i - len(sizes)) if size is None else size for i, size in enumerate(sizes)]


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    return compute("adaptive_avg_pool1d", input, _filled(output_size, input))


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    return compute("adaptive_avg_pool2d", input, _filled(output_size, input))


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    return compute("adaptive_avg_pool3d", input, _filled(output_size, input))


def _chosen(results: tuple[Tensor, Tensor], return_indices: bool) -> Any:
    return results if return_indices else results[0]


def adaptive_max_pool1d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    return _chosen(call("adaptive_max_pool1d", input, _filled(output_size, input)), return_indices)


def adaptive_max_pool2d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    return _chosen(call("adaptive_max_pool2d", input, _filled(output_size, input)), return_indices)


def adaptive_max_pool3d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    return _chosen(call("adaptive_max_pool3d", input, _filled(output_size, input)), return_indices)


def _fractional(
    dims: int, input: Tensor, kernel_size: Sizes, sizes: Sizes | None, ratios: Ratios | None, samples: Tensor | None
) -> Any:
    name = f"fractional_max_pool{dims}d"
    if sizes is None:
        if ratios is None:
            raise BadValueError(f"{name} needs an output_size or an output_ratio")
        pairs = zip(input.shape[-dims:], per_axis("output_ratio", ratios, dims), strict=True)
        sizes = [int(size * ratio) for size, ratio in pairs]
    if samples is None:
        batch = input.shape[0] if input.ndim == dims + 2 else 1
        samples = compute("new_empty", input, [batch, input.shape[-dims - 1], dims]).uniform_()
    return call(name, input, kernel_size, sizes, samples)


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    return _chosen(_fractional(2, input, kernel_size, output_size, output_ratio, _random_samples), return_indices)


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    return _chosen(_fractional(3, input, kernel_size, output_size, output_ratio, _random_samples), return_indices)


adaptive_max_pool1d_with_indices = with_indices(adaptive_max_pool1d)
adaptive_max_pool2d_with_indices = with_indices(adaptive_max_pool2d)
adaptive_max_pool3d_with_indices = with_indices(adaptive_max_pool3d)
fractional_max_pool2d_with_indices = with_indices(fractional_max_pool2d)
fractional_max_pool3d_with_indices = with_indices(fractional_max_pool3d)
