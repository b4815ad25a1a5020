"""Losses that want a margin between classes or embeddings."""

from collections.abc import Callable

from ..._core import Tensor
from ..._errors import BadValueError, Error
from ._activations import logsigmoid
from ._arguments import compute, tensor_of
from ._norms import pairwise_distance
from ._reductions import code_for, reduced

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss", "multi_margin_loss",
    "multilabel_margin_loss", "multilabel_soft_margin_loss", "soft_margin_loss", "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]  # fmt: skip


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return compute("hinge_embedding_loss", input, target, margin, code_for(reduction, size_average, reduce))


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return compute("cosine_embedding_loss", input1, input2, target, margin, code_for(reduction, size_average, reduce))


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return compute("margin_ranking_loss", input1, input2, target, margin, code_for(reduction, size_average, reduce))


def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    return compute("soft_margin_loss", input, target, code_for(reduction, size_average, reduce))


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    if p not in (1, 2):
        raise BadValueError(f"multi_margin_loss: p must be 1 or 2, but is {p}")
    return compute("multi_margin_loss", input, target, p, margin, weight, code_for(reduction, size_average, reduce))


def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    return compute("multilabel_margin_loss", input, target, code_for(reduction, size_average, reduce))


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    input, target = tensor_of(input), tensor_of(target)
    losses = -(target * logsigmoid(input) + (1 - target) * logsigmoid(-input))
    per_sample = compute("mean", losses if weight is None else losses * weight, -1)
    return reduced(per_sample, code_for(reduction, size_average, reduce))


def _check_margin(name: str, margin: float) -> None:
    if margin <= 0:
        raise BadValueError(f"{name}: the margin must be positive, but is {margin}")


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    _check_margin("triplet_margin_loss", margin)
    code = code_for(reduction, size_average, reduce)
    return compute("triplet_margin_loss", anchor, positive, negative, margin, p, eps, swap, code)


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    _check_margin("triplet_margin_with_distance_loss", margin)
    if len(set(dims := [anchor.ndim, positive.ndim, negative.ndim])) > 1:
        raise Error(f"the anchor, the positive and the negative must have as many dimensions, but have {dims}")
    distance = distance_function or pairwise_distance
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = compute("minimum", far, distance(positive, negative))
    return reduced(compute("clamp_min", margin + near - far, 0), code_for(reduction))
