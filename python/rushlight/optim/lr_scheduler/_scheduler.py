"""What all schedulers share."""

from collections.abc import Sequence
from typing import Any

from ..._errors import BadValueError
from .._optimizer import Optimizer


class LRScheduler:
    """A subclass gives `get_lr`: the rate of each group for the step `last_epoch`."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer, self.last_epoch = optimizer, last_epoch
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(f"to resume, load the optimizer's state first. Group {number} has no 'initial_lr'")
            group.setdefault("initial_lr", group["lr"])
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def get_lr(self) -> list[float]:
        raise NotImplementedError

    def _get_closed_form_lr(self) -> list[float]:
        """The rates for a step that is jumped to, which can't depend on the present ones."""
        return self.get_lr()

    def step(self, epoch: Any = None) -> None:
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())

    def _set_rates(self, rates: list[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate

    def get_last_lr(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        """Its attributes, but for the optimizer and functions. The present rates are part of the optimizer's state."""
        state = {name: value for name, value in vars(self).items() if name != "optimizer" and not _is_code(value)}
        return state | {"_last_lr": self.get_last_lr()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        own = vars(self)
        own.update({name: value for name, value in state_dict.items() if not _is_code(own.get(name))})


def _is_code(value: Any) -> bool:
    return callable(value) or (isinstance(value, list) and any(map(callable, value)))


def per_group(optimizer: Optimizer, name: str, given: Any) -> list[Any]:
    """One value may stand for all groups."""
    count = len(optimizer.param_groups)
    if isinstance(given, Sequence) and len(given) != count:
        raise BadValueError(f"{name} has {len(given)} values, but the optimizer has {count} groups")
    return list(given) if isinstance(given, Sequence) else [given] * count


def require(condition: object, message: str) -> None:
    if not condition:
        raise BadValueError(message)
