"""How a loss becomes one number."""

from typing import Any

from ..._core import Tensor
from ._arguments import compute, position_in

NONE, MEAN, SUM = range(3)


def code_for(reduction: Any, size_average: bool | None = None, reduce: bool | None = None) -> int:
    """The operators' number for a reduction, which also stands for itself. PyTorch's two older flags override it."""
    if size_average is not None or reduce is not None:
        return NONE if reduce is not None and not reduce else MEAN if size_average is None or size_average else SUM
    if type(reduction) is int and reduction in (NONE, MEAN, SUM):
        return reduction
    return position_in(("none", "mean", "sum"), "reduction", "mean" if reduction == "elementwise_mean" else reduction)


def reduced(losses: Tensor, code: int) -> Tensor:
    return losses if code == NONE else compute("mean" if code == MEAN else "sum", losses)
