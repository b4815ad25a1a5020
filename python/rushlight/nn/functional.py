"""The functions of `torch.nn.functional` whose signatures aren't an operator's. Any other name gives the operator."""

from typing import Any

from .._core import Tensor
from .._errors import Error
from .._functions import lookup
from .._operators import call


def __getattr__(name: str) -> Any:
    return lookup(name)


def _loss(name: str, input: Any, target: Any, reduction: str, **options: Any) -> Any:
    reductions = ["none", "mean", "sum"]
    if reduction not in reductions:
        raise Error(f"the reduction must be one of {reductions}, not {reduction!r}")
    return call(name, input, target, reduction=reductions.index(reduction), **options)


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:
    options = {"weight": weight, "ignore_index": ignore_index, "label_smoothing": label_smoothing}
    return _loss("cross_entropy_loss", input, target, reduction, **options)


def mse_loss(input: Any, target: Any, *, reduction: str = "mean") -> Any:
    return _loss("mse_loss", input, target, reduction)


def l1_loss(input: Any, target: Any, *, reduction: str = "mean") -> Any:
    return _loss("l1_loss", input, target, reduction)


def binary_cross_entropy(input: Any, target: Any, weight: Any = None, *, reduction: str = "mean") -> Any:
    return _loss("binary_cross_entropy", input, target, reduction, weight=weight)


def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, *, reduction: str = "mean", pos_weight: Any = None
) -> Any:
    return _loss("binary_cross_entropy_with_logits", input, target, reduction, weight=weight, pos_weight=pos_weight)


def dropout(input: Tensor, p: float = 0.5, training: bool = True) -> Any:
    return call("dropout", input, p, training)


def embedding(input: Any, weight: Tensor, padding_idx: int | None = None) -> Any:
    return call("embedding", weight, input, -1 if padding_idx is None else padding_idx % len(weight))
