"""Schedulers that are made of others."""

import bisect
from collections.abc import Sequence
from typing import Any

from .._optimizer import Optimizer
from ._plateau import ReduceLROnPlateau
from ._scheduler import LRScheduler, require


class _Combination(LRScheduler):
    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        require(schedulers, f"{type(self).__name__} needs at least one scheduler")
        self.optimizer, self._schedulers = optimizer or schedulers[0].optimizer, list(schedulers)
        for each in schedulers:
            require(each.optimizer is self.optimizer, "the schedulers must all belong to the same optimizer")
            require(not isinstance(each, ReduceLROnPlateau), "ReduceLROnPlateau needs a metric, so step it yourself")

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [each.state_dict() for each in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)


class ChainedScheduler(_Combination):
    """Each step is one of all its schedulers."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        super().__init__(optimizer, schedulers)

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()


class SequentialLR(_Combination):
    """At each milestone the next scheduler takes over, and starts from the first rates."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, schedulers)
        require(len(milestones) == len(schedulers) - 1, f"{len(schedulers)} schedulers need one milestone fewer")
        self._milestones, self.last_epoch = list(milestones), last_epoch + 1
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"]
        _undo_first_steps(self)
        schedulers[0]._initial_step()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        passed = bisect.bisect_right(self._milestones, self.last_epoch)
        if passed > 0 and self._milestones[passed - 1] == self.last_epoch:
            self._schedulers[passed].step(0)
        else:
            self._schedulers[passed].step()


def _undo_first_steps(scheduler: LRScheduler) -> None:
    """Each constructor has taken one."""
    if isinstance(scheduler, _Combination):
        for part in scheduler._schedulers:
            _undo_first_steps(part)
    else:
        scheduler.last_epoch -= 1
