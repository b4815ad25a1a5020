"""Normalisation and distances."""

import math
from collections.abc import Sequence

from ..._core import Tensor
from ..._errors import BadValueError, Error
from ..._operators import with_numpy_keywords
from ._arguments import Sizes, compute, sizes_to_check, tensor_of

__all__ = [
    "batch_norm", "cosine_similarity", "group_norm", "instance_norm", "layer_norm", "local_response_norm", "normalize",
    "pairwise_distance", "pdist", "rms_norm",
]  # fmt: skip


def _require_several(name: str, count: int, input: Tensor) -> None:
    if count == 1:
        sizes = list(sizes_to_check(input))
        raise BadValueError(f"{name} needs more than one value to take statistics from, but the input is {sizes}")


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if training:
        sizes = sizes_to_check(input)
        _require_several("batch_norm", math.prod(sizes[:1] + sizes[2:]), input)
    if eps < 0 or (training and eps == 0):
        raise BadValueError(f"batch_norm: eps must be positive, or 0 outside training, but is {eps}")
    return compute("batch_norm", input, weight, bias, running_mean, running_var, training, momentum, eps, True)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if use_input_stats:
        _require_several("instance_norm", math.prod(sizes_to_check(input)[2:]), input)
    statistics = (running_mean, running_var, use_input_stats, momentum)
    return compute("instance_norm", input, weight, bias, *statistics, eps, True)


def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    if len(sizes := sizes_to_check(input)) >= 2 and num_groups > 0:
        _require_several("group_norm", math.prod(sizes[:2]) // num_groups * math.prod(sizes[2:]), input)
    return compute("group_norm", input, num_groups, weight, bias, eps)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    return compute("layer_norm", input, normalized_shape, weight, bias, eps)


def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    return compute("rms_norm", input, normalized_shape, weight, eps)


def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """Divide by a power of the mean square over `size` neighbouring channels."""
    input = tensor_of(input)
    if input.ndim < 3:
        raise BadValueError(f"local_response_norm takes at least 3 dimensions, but the input has {input.ndim}")
    if 0 in sizes_to_check(input):
        return input
    squares = compute("pad", (input * input).flatten(2).unsqueeze(1), [0, 0, size // 2, (size - 1) // 2])
    means = compute("avg_pool2d", squares, [size, 1], 1).reshape_as(input)
    return compute("div", input, (means * alpha + k).pow(beta))


def normalize(
    input: Tensor, p: float = 2.0, dim: Sizes | None = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Divide by the p-norm along `dim`, or by `eps` where that is greater."""
    if isinstance(p, str):
        raise Error(f"normalize: p must be a number, not {p!r}")
    return compute("div", input, compute("linalg_vector_norm", input, p, dim, True).clamp_min(eps), out=out)


@with_numpy_keywords
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    return compute("cosine_similarity", x1, x2, dim, eps)


@with_numpy_keywords
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> Tensor:
    return compute("pairwise_distance", x1, x2, p, eps, keepdim)


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    return compute("pdist", input, p)
