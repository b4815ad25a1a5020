"""Schedules. Each sets a group's rate from its first one and the count of steps, so two of them don't compound."""

import math
from collections.abc import Callable, Sequence

from ._optimizers import Optimizer


class LRScheduler:
    def __init__(self, optimizer: Optimizer, rate: Callable[[float, int], float]) -> None:
        self.optimizer, self._rate = optimizer, rate
        self.load_state_dict({"last_epoch": 0})

    def step(self) -> None:
        self.load_state_dict({"last_epoch": self.last_epoch + 1})

    def get_last_lr(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, int]:
        return {"last_epoch": self.last_epoch}

    def load_state_dict(self, state_dict: dict[str, int]) -> None:
        self.last_epoch = state_dict["last_epoch"]
        for group in self.optimizer.param_groups:
            group["lr"] = self._rate(group.setdefault("initial_lr", group["lr"]), self.last_epoch)


class LambdaLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Callable[[int], float]) -> None:
        super().__init__(optimizer, lambda first, steps: first * lr_lambda(steps))


class StepLR(LambdaLR):
    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        super().__init__(optimizer, lambda steps: gamma ** (steps // step_size))


class MultiStepLR(LambdaLR):
    def __init__(self, optimizer: Optimizer, milestones: Sequence[int], gamma: float = 0.1) -> None:
        super().__init__(optimizer, lambda steps: gamma ** sum(steps >= milestone for milestone in milestones))


class ExponentialLR(StepLR):
    def __init__(self, optimizer: Optimizer, gamma: float) -> None:
        super().__init__(optimizer, 1, gamma)


class LinearLR(LambdaLR):
    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1.0, total_iters: int = 5
    ) -> None:
        slope = (end_factor - start_factor) / total_iters
        super().__init__(optimizer, lambda steps: start_factor + slope * min(steps, total_iters))


class CosineAnnealingLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        def rate(first: float, steps: int) -> float:
            return eta_min + (first - eta_min) * (1 + math.cos(math.pi * steps / T_max)) / 2

        super().__init__(optimizer, rate)
