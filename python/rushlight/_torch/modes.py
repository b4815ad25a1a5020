"""Answers torch code that reads `module.training`, so that a trace gets either mode without switching the model."""

import contextlib
import contextvars
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from .. import _core
from .._errors import UnsupportedError
from .skeleton import Skeleton

_modes: contextvars.ContextVar["Modes | None"] = contextvars.ContextVar("modes", default=None)


class Modes:
    """The modes of the modules in one run. The trace decides them, and notes which it was asked for."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton = skeleton
        self.answers: dict[int, bool] = {}
        self.assigned: dict[int, bool] = {}
        self.newborn: dict[int, torch.nn.Module] = {}  # Made by the code itself, so no call of `train` reaches them.
        self.asks_trace = True  # Otherwise the earlier answers are repeated, for a run in PyTorch alone.
        self.differs_from_model = False

    def read(self, module: Any, own: bool) -> bool:
        if id(module) in self.assigned:
            return self.assigned[id(module)]
        is_fixed = id(module) in self.newborn or self.skeleton.is_outsider(module)
        if self.asks_trace and not is_fixed and _core.is_tracing():
            with torch._C.DisableTorchFunction(), _disable_current_modes():
                proxy = self.skeleton.module_for(module)
            self.answers[id(module)] = proxy.training
            self.differs_from_model |= self.answers[id(module)] != own
        return self.answers.get(id(module), own)

    def takes(self, module: Any, mode: bool) -> bool:
        """Whether the assignment lasts only for this run."""
        if "training" not in vars(module):
            self.newborn[id(module)] = module
        if id(module) in self.newborn:
            return False
        self.assigned[id(module)] = mode
        return True

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        token = _modes.set(self)
        try:
            yield
        finally:
            _modes.reset(token)
            self.assigned.clear()
            self.asks_trace = False


class TrainingFlag:
    """Stands in `torch.nn.Module` before the `training` of each instance, while any thread is tracing."""

    def __get__(self, module: Any, _: Any = None) -> Any:
        if module is None or "training" not in vars(module):  # A scripted module keeps its own elsewhere.
            raise AttributeError("training")
        own, modes = vars(module)["training"], _modes.get()
        return own if modes is None else modes.read(module, own)

    def __set__(self, module: Any, mode: bool) -> None:
        modes = _modes.get()
        if modes is None or not modes.takes(module, mode):
            vars(module)["training"] = mode


class Generators:
    """The states of the global random generators, to put back after a run."""

    def __init__(self) -> None:
        self.torch, self.python, self.numpy = torch.get_rng_state(), random.getstate(), np.random.get_state()

    def has_drawn_outside_torch(self) -> bool:
        return random.getstate() != self.python or not all(map(np.array_equal, np.random.get_state(), self.numpy))

    def restore(self) -> None:
        torch.set_rng_state(self.torch)
        random.setstate(self.python)
        np.random.set_state(self.numpy)


def refuse_foreign_draws() -> None:
    raise UnsupportedError(
        "in this mode the code draws from the random generator of Python or NumPy, and a trace would repeat one draw "
        "for ever. Draw with torch, or turn that part off"
    )
