"""A rate that falls when a metric stops getting better."""

import math
from typing import Any

from .._optimizer import Optimizer
from ._scheduler import LRScheduler, per_group, require


class ReduceLROnPlateau(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | list[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        require(factor < 1, f"the factor must be below 1, but is {factor}")
        require(mode in ("min", "max"), f"the mode must be 'min' or 'max', but is {mode!r}")
        require(threshold_mode in ("rel", "abs"), f"threshold_mode must be 'rel' or 'abs', but is {threshold_mode!r}")
        self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience
        self.threshold, self.threshold_mode, self.cooldown, self.eps = threshold, threshold_mode, cooldown, eps
        self.min_lrs = per_group(optimizer, "min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0

    @property
    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def _is_better(self, value: float) -> bool:
        step = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + step) if self.threshold_mode == "rel" else self.best + step
        return value < bar if self.mode == "min" else value > bar

    def step(self, metrics: Any, epoch: Any = None) -> None:  # type: ignore[override]
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_better(value := float(metrics)):
            self.best, self.num_bad_epochs = value, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs <= self.patience:
            return
        self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        groups = self.optimizer.param_groups
        if len(groups) != len(self.min_lrs):  # A group has been added.
            floors = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = per_group(self.optimizer, "min_lr", floors)
        for group, floor in zip(groups, self.min_lrs, strict=True):
            if group["lr"] - (lower := max(group["lr"] * self.factor, floor)) > self.eps:
                group["lr"] = lower
