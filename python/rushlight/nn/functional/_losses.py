"""Losses for regression and classification."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

from ..._core import Tensor
from ..._errors import BadValueError, Error
from ._arguments import compute, sizes_to_check, tensor_of
from ._reductions import MEAN, NONE, SUM, code_for, reduced

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "ctc_loss", "gaussian_nll_loss",
    "huber_loss", "kl_div", "l1_loss", "linear_cross_entropy", "mse_loss", "nll_loss", "poisson_nll_loss",
    "smooth_l1_loss",
]  # fmt: skip


def _require_sizes(name: str, input: Tensor, role: str, other: Tensor) -> None:
    if (own := sizes_to_check(input)) != (theirs := sizes_to_check(other)):
        raise BadValueError(f"{name}: the input is {list(own)}, but the {role} is {list(theirs)}")


def _regression(name: str, input: Tensor, target: Tensor, code: int, weight: Tensor | None, *options: Any) -> Tensor:
    if (own := sizes_to_check(input)) != (theirs := sizes_to_check(target)):
        sizes = f"the input is {list(own)}, but the target is {list(theirs)}"
        warnings.warn(f"{name}: {sizes}. They are broadcast, which is seldom what is meant", stacklevel=3)
    if weight is None:
        return compute(name, input, target, code, *options)
    _require_sizes(name, input, "weight", weight)
    losses = compute(name, input, target, NONE, *options) * weight
    # PyTorch divides the Huber loss by the number of elements, and the others by their weight.
    return (
        reduced(losses, SUM) / compute("sum", weight)
        if code == MEAN and name != "huber_loss"
        else reduced(losses, code)
    )


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    return _regression("mse_loss", input, target, code_for(reduction, size_average, reduce), weight)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    return _regression("l1_loss", input, target, code_for(reduction, size_average, reduce), weight)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    code = code_for(reduction, size_average, reduce)
    if beta == 0:
        return _regression("l1_loss", input, target, code, None)
    return _regression("smooth_l1_loss", input, target, code, None, beta)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    return _regression("huber_loss", input, target, code_for(reduction), weight, delta)


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return compute("poisson_nll_loss", input, target, log_input, full, eps, code_for(reduction, size_average, reduce))


def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """`var` has the input's sizes, except that one of them may be 1, or the last be missing."""
    var = compute("full_like", input, var) if isinstance(var, int | float) else tensor_of(var)
    if (var < 0).any():
        raise BadValueError("gaussian_nll_loss: a variance is negative")
    own, theirs = sizes_to_check(input), sizes_to_check(var)
    if len(theirs) < len(own) and theirs == own[:-1]:
        var = compute("unsqueeze", var, -1)
    elif len(theirs) != len(own) or [b for a, b in zip(own, theirs, strict=True) if a != b] not in ([], [1]):
        raise BadValueError(f"gaussian_nll_loss: the input is {list(own)}, but the variance is {list(theirs)}")
    var = var.detach().clamp_min(eps) + (var - var.detach())  # The gradient passes the clamp.
    losses = 0.5 * (compute("log", var) + compute("sub", input, target) ** 2 / var)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, code_for(reduction))


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The reduction "batchmean" divides the sum by the size of the first dimension."""
    per_sample = reduction == "batchmean"
    code = code_for("sum" if per_sample else reduction, size_average, reduce)
    loss = compute("kl_div", input, target, code, log_target=log_target)
    return loss / compute("_shape_as_tensor", input)[0] if per_sample and input.ndim > 0 else loss


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return compute("nll_loss_nd", input, target, weight, code_for(reduction, size_average, reduce), ignore_index)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    code = code_for(reduction, size_average, reduce)
    return compute("cross_entropy_loss", input, target, weight, code, ignore_index, label_smoothing)


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: Any = None,
) -> Tensor:
    """`cross_entropy` of `linear`. The `options` only save memory in PyTorch, and have no effect."""
    if input.ndim not in (1, 2) or linear_weight.ndim < 2 or (input.ndim == 1 and linear_weight.ndim > 2):
        sizes = f"{list(sizes_to_check(input))} and the linear_weight {list(sizes_to_check(linear_weight))}"
        raise Error(f"linear_cross_entropy: the input {sizes} have the wrong numbers of dimensions")
    if ignore_index is not None and tensor_of(target).is_floating_point():
        raise Error("linear_cross_entropy: ignore_index doesn't go with a target of probabilities")
    bias = None if linear_bias is None else compute("flatten", linear_bias)
    logits = compute("linear", input, compute("flatten", linear_weight, 0, -2), bias)
    logits = logits.unflatten(-1, linear_weight.shape[:-1])
    ignored = -100 if ignore_index is None else ignore_index
    return cross_entropy(logits, target, weight, None, ignored, None, reduction, label_smoothing)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    _require_sizes("binary_cross_entropy", input, "target", target)
    return compute("binary_cross_entropy", input, target, weight, code_for(reduction, size_average, reduce))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    _require_sizes("binary_cross_entropy_with_logits", input, "target", target)
    code = code_for(reduction, size_average, reduce)
    return compute("binary_cross_entropy_with_logits", input, target, weight, pos_weight, code)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    lengths = (input_lengths, target_lengths)
    return compute("ctc_loss", log_probs, targets, *lengths, blank, code_for(reduction), zero_infinity)
