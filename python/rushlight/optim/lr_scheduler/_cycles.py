"""Rates that rise as well as fall. Each sets the rate, whatever it was."""

import math
from collections.abc import Callable
from typing import Any

from ... import _core
from .._optimizer import Group, Optimizer
from ._scheduler import LRScheduler, per_group, require

Rates = float | list[float]


def _set_momentum(group: Group, momentum: float) -> None:
    """Adam's first beta serves as its momentum."""
    require("momentum" in group or "betas" in group, "cycle_momentum needs an optimizer with momentum or betas")
    group.update({"betas": (momentum, *group["betas"][1:])} if "betas" in group else {"momentum": momentum})


class CosineAnnealingWarmRestarts(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        are_valid = isinstance(T_0, int) and isinstance(T_mult, int) and min(T_0, T_mult) >= 1
        require(are_valid, f"T_0 and T_mult must be positive ints, but are {T_0} and {T_mult}")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        factor = _core.cosine_factor(self.T_cur, self.T_i)
        return [self.eta_min + (first - self.eta_min) * factor for first in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        """`epoch` may be a fraction, for a step after each batch."""
        if epoch is None:
            epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
        else:
            require(epoch >= 0, f"the epoch can't be {epoch}")
            self.T_i, self.T_cur = self.T_0, epoch % self.T_0 if self.T_mult == 1 else epoch
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        super().step(math.floor(epoch))


class CyclicLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: Rates,
        max_lr: Rates,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: Rates = 0.8,
        max_momentum: Rates = 0.9,
        last_epoch: int = -1,
    ) -> None:
        modes = ["triangular", "triangular2", "exp_range"]
        require(scale_fn or mode in modes, f"the mode must be one of {modes}, but is {mode!r}")
        self.mode, self.gamma, self._scale_fn_custom = mode, gamma, scale_fn
        self.scale_mode = scale_mode if scale_fn else "iterations" if mode == "exp_range" else "cycle"
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio, self.cycle_momentum = step_size_up / self.total_size, cycle_momentum
        self.max_lrs, first_rates = per_group(optimizer, "max_lr", max_lr), per_group(optimizer, "base_lr", base_lr)
        self.base_momentums = per_group(optimizer, "base_momentum", base_momentum)
        self.max_momentums = per_group(optimizer, "max_momentum", max_momentum)
        for group, rate in zip(optimizer.param_groups, first_rates, strict=True) if last_epoch == -1 else ():
            group["lr"] = rate
        super().__init__(optimizer, last_epoch)
        self.base_lrs = first_rates

    def scale_fn(self, x: float) -> float:
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        return float(self.gamma**x if self.mode == "exp_range" else 0.5 ** (x - 1) if self.mode == "triangular2" else 1)

    def get_lr(self) -> list[float]:
        cycles, part = divmod(self.last_epoch / self.total_size, 1)
        height = part / self.step_ratio if part <= self.step_ratio else (1 - part) / (1 - self.step_ratio)
        height *= self.scale_fn(cycles + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            for group, low, high in zip(
                self.optimizer.param_groups, self.base_momentums, self.max_momentums, strict=True
            ):
                _set_momentum(group, high - (high - low) * height)
        return [low + (high - low) * height for low, high in zip(self.base_lrs, self.max_lrs, strict=True)]


class OneCycleLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: Rates,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: Rates = 0.85,
        max_momentum: Rates = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self.total_steps = (epochs or 0) * (steps_per_epoch or 0) if total_steps is None else total_steps
        require(self.total_steps > 0, "give a positive total_steps, or else epochs and steps_per_epoch")
        require(0 <= pct_start <= 1, f"pct_start must be from 0 to 1, but is {pct_start}")
        require(
            anneal_strategy in ("cos", "linear"), f"the strategy must be 'cos' or 'linear', not {anneal_strategy!r}"
        )
        self._anneal_func_type, self.cycle_momentum = anneal_strategy, cycle_momentum
        # Each corner of the schedule is a step, and the names of the group's rate and momentum there.
        rise = pct_start * self.total_steps - 1
        self._corners: list[tuple[Any, ...]] = [
            (0, "initial_lr", "max_momentum"),
            (rise, "max_lr", "base_momentum"),
            *[(2 * rise, "initial_lr", "max_momentum")] * three_phase,
            (self.total_steps - 1, "min_lr", "max_momentum"),
        ]
        given = {"max_lr": max_lr} | (
            {"max_momentum": max_momentum, "base_momentum": base_momentum} if cycle_momentum else {}
        )
        values = {name: per_group(optimizer, name, value) for name, value in given.items()}
        for number, group in enumerate(optimizer.param_groups) if last_epoch == -1 else ():
            group.update({name: each[number] for name, each in values.items()})
            group["initial_lr"] = group["max_lr"] / div_factor
            group["min_lr"] = group["initial_lr"] / final_div_factor
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        step, corners = self.last_epoch, self._corners
        require(step <= self.total_steps, f"this is step {step}, but the schedule has {self.total_steps}")
        last = next((i for i in range(1, len(corners)) if step <= corners[i][0]), len(corners) - 1)
        start, end = corners[last - 1], corners[last]
        done = (step - start[0]) / (end[0] - start[0])
        left = _core.cosine_factor(done, 1) if self._anneal_func_type == "cos" else 1 - done

        def between(group: Group, which: int) -> float:
            return float(group[end[which]] + (group[start[which]] - group[end[which]]) * left)

        for group in self.optimizer.param_groups if self.cycle_momentum else ():
            _set_momentum(group, between(group, 2))
        return [between(group, 1) for group in self.optimizer.param_groups]
