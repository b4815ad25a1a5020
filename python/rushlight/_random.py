"""Generators of random numbers. For one seed, the numbers differ from PyTorch's."""

import os
import threading
from collections.abc import Callable
from typing import Any

from . import _core
from ._core import Tensor, call_operator
from ._errors import Error
from ._properties import device as Device

_STATE_BYTES = 8
# A generator's state is read, advanced by a call that releases the GIL, and stored.
_drawing = threading.RLock()


class Generator:
    """A stream of random numbers of its own, for the `generator` argument of random functions."""

    def __init__(self, device: Any = "cpu") -> None:
        self.device = Device(device)
        self._state = 0
        self.manual_seed(0)

    def manual_seed(self, seed: int) -> "Generator":
        self._seed = int(seed) % 2**64
        self._draw(lambda: call_operator("aten::manual_seed", (self._seed + 2**63) % 2**64 - 2**63))
        return self

    def seed(self) -> int:
        """Restart from an unpredictable seed, and return that."""
        return self.manual_seed(int.from_bytes(os.urandom(_STATE_BYTES), "little")).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def get_state(self) -> Tensor:
        data = list(self._draw(_core.random_state).to_bytes(_STATE_BYTES, "little"))
        state: Tensor = call_operator("aten::tensor", data).byte()
        return state

    def set_state(self, new_state: Tensor) -> "Generator":
        if new_state.dtype != "uint8" or new_state.shape != (_STATE_BYTES,):
            raise Error(f"a generator's state is uint8[{_STATE_BYTES}], not {new_state.dtype}{list(new_state.shape)}")
        self._draw(lambda: _core.set_random_state(int.from_bytes(bytes(new_state.tolist()), "little")))
        return self

    def _draw(self, function: Callable[[], Any]) -> Any:
        """Call the function with this stream in the place of the process's."""
        with _drawing:
            result, self._state = _core.with_random_state(self._state, function)
        return result


class _DefaultGenerator(Generator):
    """The process's stream, which starts at an unpredictable place."""

    def __init__(self) -> None:
        self.device = Device("cpu")

    def initial_seed(self) -> int:
        """If there has been no seed, this draws one and restarts from it."""
        return self._seed if hasattr(self, "_seed") else self.seed()

    def _draw(self, function: Callable[[], Any]) -> Any:
        return function()


default_generator: Generator = _DefaultGenerator()


def manual_seed(seed: int) -> Generator:
    """Restart the random numbers."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    return default_generator.seed()


def initial_seed() -> int:
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    default_generator.set_state(new_state)
