"""What a script asks about GPUs, with the names of `torch.cuda`."""

import sys
import types
from typing import Any

from . import _core, _random
from ._devices import gpu_name
from ._errors import Error
from ._operators import call

__all__ = ["device_count", "empty_cache", "is_available", "manual_seed", "manual_seed_all", "synchronize"]


def _exists(number: int) -> bool:
    try:
        call("zeros", 1)._on_device(gpu_name(number))
    except Error:
        return False
    return True


def is_available() -> bool:
    return _exists(0)


def device_count() -> int:
    count = 0
    while _exists(count):
        count += 1
    return count


def synchronize(device: Any = None) -> None:
    _core.synchronize(gpu_name(device))


def empty_cache() -> None:
    """A hint, which changes no result. Rushlight keeps the memory for its next tensors."""


def manual_seed(seed: int) -> None:
    """GPUs draw from the same stream as the CPU, so where there is one, this restarts that stream."""
    if is_available():
        _random.manual_seed(seed)


manual_seed_all = manual_seed


class _Module(types.ModuleType):
    def __call__(self, tensor: Any) -> Any:
        """`rushlight.cuda` is an operator's name too."""
        return call("cuda", tensor)


sys.modules[__name__].__class__ = _Module
