"""The norms that can keep running statistics: those of a batch and of an instance."""

from typing import Any, ClassVar

from ..._core import Tensor
from ..._errors import BadValueError
from ..._operators import call
from .. import init
from ._layer import check_rank
from ._terms import aten
from .normalization import Affine

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d"]


class _NormBase(Affine):
    _shown = "num_features eps= momentum= affine= bias= track_running_stats="

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features=num_features,
            eps=eps,
            momentum=momentum,
            affine=affine,
            track_running_stats=track_running_stats,
        )
        for name, sizes, kind in (
            ("running_mean", [num_features], dtype),
            ("running_var", [num_features], dtype),
            ("num_batches_tracked", [], "int64"),
        ):
            self.register_buffer(name, call("empty", sizes, device=device, dtype=kind) if track_running_stats else None)
        self._add_affine([num_features], affine, bias, device, dtype)

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            init.zeros_(self.running_mean)
            init.ones_(self.running_var)
            init.zeros_(self.num_batches_tracked)

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()


class _BatchNorm(_NormBase):
    """Without a `momentum`, the running statistics are the plain average of all batches."""

    _ranks: ClassVar[tuple[int, int]]

    def _normalize(self, input: Tensor, statistics: tuple[Any, Any], from_batch: bool, momentum: float) -> Any:
        if from_batch and input.numel() == input.size(1):
            raise BadValueError(f"a batch norm needs more than 1 value per channel to train on, but got {input.size()}")
        return aten.batch_norm(input, self.weight, self.bias, *statistics, from_batch, momentum, float(self.eps), True)

    def forward(self, input: Tensor) -> Any:
        check_rank(input, *self._ranks)
        running = (self.running_mean, self.running_var)
        if not self.training:
            return self._normalize(input, running, self.running_mean is None and self.running_var is None, 0.0)
        if not self.track_running_stats:
            return self._normalize(input, (None, None), True, 0.0)
        momentum = 0.0 if self.momentum is None else float(self.momentum)
        if self.num_batches_tracked is not None:
            count = self.num_batches_tracked.add_(1)
            momentum = 1.0 / float(count) if self.momentum is None else momentum
        return self._normalize(input, running, True, momentum)


class BatchNorm1d(_BatchNorm):
    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    _ranks = (4, 4)


class BatchNorm3d(_BatchNorm):
    _ranks = (5, 5)


class _InstanceNorm(_NormBase):
    _batched_rank: ClassVar[int]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _normalize(self, batch: Tensor) -> Any:
        from_input = self.training if self.track_running_stats else True
        if from_input and batch.numel() == batch.size(0) * batch.size(1) and batch.numel() > 0:
            raise BadValueError(f"an instance norm needs more than 1 value per channel, but got {batch.size()}")
        momentum = 0.0 if self.momentum is None else float(self.momentum)
        tensors = (self.weight, self.bias, self.running_mean, self.running_var)
        return aten.instance_norm(batch, *tensors, from_input, momentum, float(self.eps), True)

    def forward(self, input: Tensor) -> Any:
        check_rank(input, self._batched_rank - 1, self._batched_rank)
        if input.dim() == self._batched_rank:
            return self._normalize(input)
        return self._normalize(input.unsqueeze(0)).squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    _batched_rank = 3


class InstanceNorm2d(_InstanceNorm):
    _batched_rank = 4


class InstanceNorm3d(_InstanceNorm):
    _batched_rank = 5
