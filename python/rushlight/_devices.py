"""Putting tensors on a device."""

import warnings
from typing import Any

from ._core import Tensor
from ._errors import UnsupportedError


def gpu_name(device: Any) -> str:
    """From the argument of `cuda`, which is a device, its number or None."""
    return f"cuda:{device or 0}" if device is None or isinstance(device, int) else str(device)


def on_device(x: Tensor, device: Any) -> Tensor:
    """None leaves it where it is. A model takes its inputs from anywhere, so a missing GPU is only a warning."""
    if device is None:
        return x
    try:
        return x._on_device(gpu_name(device))
    except UnsupportedError as error:
        warnings.warn(f"the tensor stays on {x.device}. {error}", stacklevel=3)
        return x
