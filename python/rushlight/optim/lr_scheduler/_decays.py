"""Rates that follow one curve. As in PyTorch, all but `LambdaLR` change the present rate, so several compound."""

import collections
from collections.abc import Callable, Iterable
from typing import Any

from ... import _core
from .._optimizer import Optimizer
from ._scheduler import LRScheduler, per_group, require

Lambdas = Callable[[int], float] | list[Callable[[int], float]]


class LambdaLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Lambdas, last_epoch: int = -1) -> None:
        self.lr_lambdas = per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [first * factor(self.last_epoch) for first, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)]


class MultiplicativeLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Lambdas, last_epoch: int = -1) -> None:
        self.lr_lambdas = per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.get_last_lr(), self.lr_lambdas, strict=True)
        return [rate if self._is_initial else rate * factor(self.last_epoch) for rate, factor in pairs]


class _Curve(LRScheduler):
    """A subclass gives the factor on the first rate's height above a floor, after any number of steps."""

    eta_min = 0.0
    # As in PyTorch, some take their latest step again when they are made with a `last_epoch`.
    _repeats_step = False

    def _factor(self, steps: Any) -> float:
        raise NotImplementedError

    def _ends(self) -> tuple[float, float]:
        """Two factors whose ratio is the change in the latest step."""
        return self._factor(self.last_epoch - 1), self._factor(self.last_epoch)

    def _get_closed_form_lr(self) -> list[float]:
        return [self.eta_min + (first - self.eta_min) * self._factor(self.last_epoch) for first in self.base_lrs]

    def get_lr(self) -> list[float]:
        rates, floor = self.get_last_lr(), self.eta_min
        if self._is_initial and self.last_epoch > 0 and not self._repeats_step:
            return rates
        before, now = (1, self._factor(0)) if self.last_epoch == 0 else self._ends()
        if before == now:
            return rates
        if before == 0:  # The rates are at the floor, where no ratio can lift them.
            return [rate + (first - floor) * now for rate, first in zip(rates, self.base_lrs, strict=True)]
        return [floor + (rate - floor) * (now / before) for rate in rates]


class StepLR(_Curve):
    _repeats_step = True

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, steps: Any) -> float:
        return _core.step_factor(steps, self.step_size, self.gamma)

    def _ends(self) -> tuple[float, float]:
        step = (self.last_epoch - 1) % self.step_size + 1  # All periods are like the first, which hasn't underflowed.
        return self._factor(step - 1), self._factor(step)


class ExponentialLR(StepLR):
    _repeats_step = False

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        super().__init__(optimizer, 1, gamma, last_epoch)


class MultiStepLR(_Curve):
    _repeats_step = True

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = dict(collections.Counter(milestones)), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, steps: Any) -> float:
        return float(self.gamma ** sum(count for step, count in self.milestones.items() if step <= steps))

    def _ends(self) -> tuple[float, float]:
        return 1, self.gamma ** self.milestones.get(self.last_epoch, 0)


class ConstantLR(_Curve):
    _repeats_step = True

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        require(0 <= factor <= 1, f"the factor must be from 0 to 1, but is {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, steps: Any) -> float:
        return self.factor if steps < self.total_iters else 1


class LinearLR(_Curve):
    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        are_valid = 0 < start_factor <= 1 and 0 <= end_factor <= 1
        require(
            are_valid, f"the factors must be up to 1, and the first above 0, but are {start_factor} and {end_factor}"
        )
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, steps: Any) -> float:
        if self.total_iters <= 0:
            return self.start_factor
        return _core.linear_factor(steps, self.total_iters, self.start_factor, self.end_factor)


class PolynomialLR(_Curve):
    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, steps: Any) -> float:
        return float(_core.linear_factor(steps, self.total_iters, 1, 0) ** self.power)


class CosineAnnealingLR(_Curve):
    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _factor(self, steps: Any) -> float:
        return _core.cosine_factor(steps, self.T_max) if steps else 1

    def get_lr(self) -> list[float]:
        return self._get_closed_form_lr() if self._is_initial and self.last_epoch > 0 else super().get_lr()
