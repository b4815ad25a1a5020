"""The types of a tensor's properties, other than its dtype."""

import functools
import math
from typing import Any

from ._errors import Error


class Size(tuple[int, ...]):
    """The sizes of a tensor's dimensions. It compares and prints as a tuple does."""

    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        found = tuple.__getitem__(self, index)
        return Size(found) if type(index) is slice else found

    def __add__(self, other: Any) -> "Size":
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: Any) -> "Size":
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented


class device(str):
    """Where a tensor lies. It is also its own name, so `x.device == "cpu"` holds."""

    __slots__ = ()

    def __new__(cls, type: Any, index: int | None = None) -> "device":
        name = f"cuda:{type}" if isinstance(type, int) else str(type) if index is None else f"{type}:{index}"
        kind, colon, number = name.partition(":")
        if kind not in ("cpu", "cuda") or (colon and not number.isdigit()):
            raise Error(f'a device is "cpu", "cuda" or "cuda:N", not {name!r}')
        return super().__new__(cls, name)

    @property
    def type(self) -> str:
        return self.partition(":")[0]

    @property
    def index(self) -> int | None:  # type: ignore[override]
        return int(self.partition(":")[2]) if ":" in self else None


@functools.cache
def device_named(name: str) -> device:
    """For the name that a back end gives its device, which needs no check."""
    return str.__new__(device, name)


class _Constant(int):
    """One of PyTorch's named constants, which operators take by its number."""

    name: str

    def __new__(cls, number: int, name: str = "") -> Any:
        constant = super().__new__(cls, number)
        constant.name = name
        return constant

    def __repr__(self) -> str:
        return f"rushlight.{self.name}"


class memory_format(_Constant):
    """An order of a tensor's dimensions in memory."""


class layout(_Constant):
    """How a tensor stores its elements. There is only `strided`."""


contiguous_format = memory_format(0, "contiguous_format")
preserve_format = memory_format(1, "preserve_format")
channels_last = memory_format(2, "channels_last")
channels_last_3d = memory_format(3, "channels_last_3d")
strided = layout(0, "strided")
