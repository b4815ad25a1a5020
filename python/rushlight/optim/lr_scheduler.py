"""Schedules. As in PyTorch, all but `LambdaLR` change the current rate, so several of them compound."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._errors import Error
from ._optimizers import Optimizer


class LRScheduler:
    """A subclass gives `get_lr`: the rate of each group for the step `last_epoch`."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer, self.last_epoch = optimizer, -1
        self.base_lrs = [group.setdefault("initial_lr", group["lr"]) for group in optimizer.param_groups]
        self.step()

    def get_lr(self) -> list[float]:
        raise NotImplementedError

    def step(self) -> None:
        self.last_epoch += 1
        for group, rate in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
            group["lr"] = rate

    def get_last_lr(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        """The current rates are part of the optimizer's state."""
        return {"last_epoch": self.last_epoch, "base_lrs": list(self.base_lrs)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.last_epoch, self.base_lrs = state_dict["last_epoch"], list(state_dict["base_lrs"])

    def _scaled(self, factor: float) -> list[float]:
        return [rate * factor for rate in self.get_last_lr()]

    def _moved(self, curve: Callable[[int], float], step: int, floor: float = 0) -> list[float]:
        """The current rates, whose heights above `floor` change as the curve does in reaching `step`."""
        before, now, rates = curve(step - 1), curve(step), self.get_last_lr()
        if before == 0:  # The rates are at the floor, where no ratio can lift them.
            return [rate + (first - floor) * now for rate, first in zip(rates, self.base_lrs, strict=True)]
        return [floor + (rate - floor) * (now / before) for rate in rates]


class LambdaLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Callable[[int], float]) -> None:
        self.lr_lambda = lr_lambda
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        return [first * self.lr_lambda(self.last_epoch) for first in self.base_lrs]


class StepLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self.get_last_lr()
        # Every period is like the first, where the curve hasn't underflowed.
        step = (self.last_epoch - 1) % self.step_size + 1
        return self._moved(lambda steps: _core.step_factor(steps, self.step_size, self.gamma), step)


class ExponentialLR(StepLR):
    def __init__(self, optimizer: Optimizer, gamma: float) -> None:
        super().__init__(optimizer, 1, gamma)


class MultiStepLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, milestones: Sequence[int], gamma: float = 0.1) -> None:
        self.milestones, self.gamma = list(milestones), gamma
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        return self._scaled(self.gamma ** self.milestones.count(self.last_epoch))


class LinearLR(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1.0, total_iters: int = 5
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise Error(f"the factors must be up to 1, and the first above 0, but are {start_factor} and {end_factor}")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer)

    def _curve(self, steps: int) -> float:
        return _core.linear_factor(steps, self.total_iters, self.start_factor, self.end_factor)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self._scaled(self.start_factor)
        return self._moved(self._curve, self.last_epoch) if self.last_epoch <= self.total_iters else self.get_last_lr()


class CosineAnnealingLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self.get_last_lr()
        return self._moved(lambda steps: _core.cosine_factor(steps, self.T_max), self.last_epoch, self.eta_min)
