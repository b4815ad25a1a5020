"""What the built-in layers share. Each is a C++ layer, behind a constructor with PyTorch's signature."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._modules import built_in_forward

Size = int | Sequence[int]


class Layer(_core.Module):
    forward = built_in_forward

    def _start(self, *arguments: Any) -> None:
        """Become the C++ layer that has the name of the nearest built-in class."""
        built_in = next(cls for cls in type(self).__mro__ if cls.__module__.startswith(__package__))
        _core.start_module(self, getattr(built_in, "_layer", built_in.__name__), *arguments)


def sizes(size: Size, rank: int = 1) -> list[int]:
    return [size] * rank if isinstance(size, int) else list(size)
