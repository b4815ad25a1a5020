"""The losses. Each hands its settings to its function in `functional`, by name."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from ..._core import Tensor
from ..._module_tree import Role
from .. import functional
from ..functional._reductions import code_for
from ._layer import Layer, require
from ._terms import aten
from .linear import Linear, PairwiseDistance

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "GaussianNLLLoss",
    "HingeEmbeddingLoss", "HuberLoss", "KLDivLoss", "L1Loss", "LinearCrossEntropyLoss", "MSELoss", "MarginRankingLoss",
    "MultiLabelMarginLoss", "MultiLabelSoftMarginLoss", "MultiMarginLoss", "NLLLoss", "PoissonNLLLoss", "SmoothL1Loss",
    "SoftMarginLoss", "TripletMarginLoss", "TripletMarginWithDistanceLoss",
]  # fmt: skip

Flag = bool | None


class _Loss(Layer):
    _shown = ""
    _function: ClassVar[Callable[..., Tensor]]

    def __init__(self, size_average: Flag = None, reduce: Flag = None, reduction: str = "mean") -> None:
        self._start(reduction, size_average, reduce)

    def _start(self, reduction: str, size_average: Flag = None, reduce: Flag = None, **settings: Any) -> None:
        """The two older flags override the reduction, and weights are buffers."""
        if size_average is not None or reduce is not None:
            reduction = ("none", "mean", "sum")[code_for(reduction, size_average, reduce)]
        weights = {name: settings.pop(name) for name in ("weight", "pos_weight") if name in settings}
        Layer.__init__(self, reduction=reduction, **settings)
        for name, weight in weights.items():
            self.register_buffer(name, weight)
        self._passed = [*self._core_members(Role.SETTING), *weights]

    def _translate(self) -> str:
        """The functions check sizes and warn, which takes Python. Saving a loss traces it."""
        return ""

    def _compute(self, *inputs: Any, **options: Any) -> Tensor:
        return type(self)._function(*inputs, **{name: getattr(self, name) for name in self._passed}, **options)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return self._compute(input, target)


class _WeightedLoss(_Loss):
    def __init__(
        self, weight: Tensor | None = None, size_average: Flag = None, reduce: Flag = None, reduction: str = "mean"
    ) -> None:
        self._start(reduction, size_average, reduce, weight=weight)


class _PairLoss(_Loss):
    def __init__(
        self, margin: float = 0.0, size_average: Flag = None, reduce: Flag = None, reduction: str = "mean"
    ) -> None:
        self._start(reduction, size_average, reduce, margin=margin)

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:  # type: ignore[override]
        return self._compute(input1, input2, target)


class L1Loss(_Loss):
    _function = functional.l1_loss


class MSELoss(_Loss):
    _function = functional.mse_loss


class SoftMarginLoss(_Loss):
    _function = functional.soft_margin_loss


class MultiLabelMarginLoss(_Loss):
    _function = functional.multilabel_margin_loss


class BCELoss(_WeightedLoss):
    _function = functional.binary_cross_entropy


class MultiLabelSoftMarginLoss(_WeightedLoss):
    _function = functional.multilabel_soft_margin_loss


class CosineEmbeddingLoss(_PairLoss):
    _function = functional.cosine_embedding_loss


class MarginRankingLoss(_PairLoss):
    _function = functional.margin_ranking_loss


class SmoothL1Loss(_Loss):
    _function = functional.smooth_l1_loss

    def __init__(
        self, size_average: Flag = None, reduce: Flag = None, reduction: str = "mean", beta: float = 1.0
    ) -> None:
        self._start(reduction, size_average, reduce, beta=beta)


class HuberLoss(_Loss):
    _function = functional.huber_loss

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        self._start(reduction, delta=delta)


class KLDivLoss(_Loss):
    _function = functional.kl_div

    def __init__(
        self, size_average: Flag = None, reduce: Flag = None, reduction: str = "mean", log_target: bool = False
    ) -> None:
        self._start(reduction, size_average, reduce, log_target=log_target)


class HingeEmbeddingLoss(_Loss):
    _function = functional.hinge_embedding_loss

    def __init__(
        self, margin: float = 1.0, size_average: Flag = None, reduce: Flag = None, reduction: str = "mean"
    ) -> None:
        self._start(reduction, size_average, reduce, margin=margin)


class BCEWithLogitsLoss(_Loss):
    _function = functional.binary_cross_entropy_with_logits

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        self._start(reduction, size_average, reduce, weight=weight, pos_weight=pos_weight)


class NLLLoss(_Loss):
    _function = functional.nll_loss

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: Flag = None,
        ignore_index: int = -100,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._start(reduction, size_average, reduce, weight=weight, ignore_index=ignore_index)


class CrossEntropyLoss(_Loss):
    _function = functional.cross_entropy

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: Flag = None,
        ignore_index: int = -100,
        reduce: Flag = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        options = {"weight": weight, "ignore_index": ignore_index, "label_smoothing": label_smoothing}
        self._start(reduction, size_average, reduce, **options)


class LinearCrossEntropyLoss(_Loss):
    _function = functional.linear_cross_entropy

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: tuple[int, ...] = (),
        bias: bool = False,
        device: Any = None,
        dtype: Any = None,
        reduction: str = "mean",
        weight: Tensor | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: Any = None,
    ) -> None:
        require(weight is None or tuple(weight.shape) == (num_classes,), f"the weight must be [{num_classes}]")
        require(0 <= label_smoothing <= 1, f"label_smoothing must be from 0 to 1, but is {label_smoothing}")
        self._start(reduction, weight=weight, ignore_index=ignore_index, label_smoothing=label_smoothing)
        self.num_classes, self.out_features, self.options = num_classes, out_features, options
        self.linear = Linear(in_features, num_classes * math.prod(out_features), bias, device, dtype)

    def extra_repr(self) -> str:
        shown = {"in_features": self.linear.in_features, "num_classes": self.num_classes}
        shown |= {"out_features": self.out_features, "bias": self.linear.bias is not None}
        shown |= {name: getattr(self, name) for name in ("reduction", "ignore_index", "label_smoothing", "options")}
        return ", ".join(f"{name}={value}" for name, value in shown.items())

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        sizes, bias = [self.num_classes, *self.out_features], self.linear.bias
        weight = self.linear.weight.unflatten(0, sizes)
        return self._compute(input, weight, target, linear_bias=None if bias is None else bias.reshape(sizes))


class MultiMarginLoss(_Loss):
    _function = functional.multi_margin_loss

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        require(p in (1, 2), f"p must be 1 or 2, but is {p}")
        self._start(reduction, size_average, reduce, p=p, margin=margin, weight=weight)


class PoissonNLLLoss(_Loss):
    _function = functional.poisson_nll_loss

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        size_average: Flag = None,
        eps: float = 1e-8,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._start(reduction, size_average, reduce, log_input=log_input, full=full, eps=eps)

    def forward(self, log_input: Tensor, target: Tensor) -> Tensor:
        return self._compute(log_input, target)


class GaussianNLLLoss(_Loss):
    _function = functional.gaussian_nll_loss

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        self._start(reduction, full=full, eps=eps)

    def forward(self, input: Tensor, target: Tensor, var: Tensor | float) -> Tensor:  # type: ignore[override]
        return self._compute(input, target, var)


class CTCLoss(Layer):
    """Its lengths can't be made up, as a trace's example would have to be. So it calls the operator itself."""

    _shown = ""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        super().__init__(reduction=reduction, blank=blank, zero_infinity=zero_infinity)

    @property
    def _reduction_code(self) -> int:
        return code_for(self.reduction)

    def forward(self, log_probs: Tensor, targets: Tensor, input_lengths: Tensor, target_lengths: Tensor) -> Any:
        """The lengths may be sequences of ints too."""
        options = (self.blank, self._reduction_code, self.zero_infinity)
        return aten.ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)


class TripletMarginLoss(_Loss):
    _function = functional.triplet_margin_loss

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        require(margin > 0, f"the margin must be positive, but is {margin}")
        self._start(reduction, size_average, reduce, margin=margin, p=p, eps=eps, swap=swap)

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:  # type: ignore[override]
        return self._compute(anchor, positive, negative)


class TripletMarginWithDistanceLoss(_Loss):
    _function = functional.triplet_margin_with_distance_loss

    def __init__(
        self,
        *,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
    ) -> None:
        require(margin > 0, f"the margin must be positive, but is {margin}")
        self._start(reduction, margin=margin, swap=swap)
        self.distance_function = PairwiseDistance() if distance_function is None else distance_function

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:  # type: ignore[override]
        return self._compute(anchor, positive, negative, distance_function=self.distance_function)
