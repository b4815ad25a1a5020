"""Padding of the last dimensions. The sizes go from the last dimension backwards, two for each."""

from collections.abc import Iterable
from typing import Any, ClassVar

from ..._core import Tensor
from ._layer import Layer, Size, check_rank
from ._terms import aten

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d", "ConstantPad3d",
    "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d",
    "ReplicationPad3d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


def _sides(padding: Size, rank: int) -> tuple[int, ...]:
    return tuple(padding) if isinstance(padding, Iterable) else (padding,) * (2 * rank)


class _Pad(Layer):
    _shown = "padding"
    _mode: ClassVar[str]
    _rank: ClassVar[int]

    def __init__(self, padding: Size) -> None:
        super().__init__(padding=_sides(padding, self._rank))

    def forward(self, input: Tensor) -> Any:
        if self._mode == "circular":
            check_rank(input, self._rank + 1, self._rank + 2)
        return aten.pad(input, self.padding, self._mode)


class _ConstantPadNd(Layer):
    _rank: ClassVar[int]

    def __init__(self, padding: Size, value: float) -> None:
        super().__init__(padding=_sides(padding, self._rank), value=value)

    def forward(self, input: Tensor) -> Any:
        return aten.pad(input, self.padding, "constant", float(self.value))


class CircularPad1d(_Pad):
    _mode, _rank = "circular", 1


class CircularPad2d(_Pad):
    _mode, _rank = "circular", 2


class CircularPad3d(_Pad):
    _mode, _rank = "circular", 3


class ReflectionPad1d(_Pad):
    _mode, _rank = "reflect", 1


class ReflectionPad2d(_Pad):
    _mode, _rank = "reflect", 2


class ReflectionPad3d(_Pad):
    _mode, _rank = "reflect", 3


class ReplicationPad1d(_Pad):
    _mode, _rank = "replicate", 1


class ReplicationPad2d(_Pad):
    _mode, _rank = "replicate", 2


class ReplicationPad3d(_Pad):
    _mode, _rank = "replicate", 3


class ConstantPad1d(_ConstantPadNd):
    _rank = 1


class ConstantPad2d(_ConstantPadNd):
    _rank = 2


class ConstantPad3d(_ConstantPadNd):
    _rank = 3


class ZeroPad1d(ConstantPad1d):
    _shown = "padding"

    def __init__(self, padding: Size) -> None:
        super().__init__(padding, 0.0)


class ZeroPad2d(ConstantPad2d):
    _shown = "padding"

    def __init__(self, padding: Size) -> None:
        super().__init__(padding, 0.0)


class ZeroPad3d(ConstantPad3d):
    _shown = "padding"

    def __init__(self, padding: Size) -> None:
        super().__init__(padding, 0.0)
