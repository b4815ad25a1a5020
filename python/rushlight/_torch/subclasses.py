"""Tensor subclasses that wrap other tensors, as torchao's weights do.

A trace holds only the inner tensors, and follows what the subclass's own code does with them.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import is_traceable_wrapper_subclass


def is_wrapper(value: Any) -> bool:
    return bool(is_traceable_wrapper_subclass(value))


def inner_tensors(wrapper: Any) -> Iterator[tuple[str, torch.Tensor]]:
    return ((name, getattr(wrapper, name)) for name in wrapper.__tensor_flatten__()[0])
