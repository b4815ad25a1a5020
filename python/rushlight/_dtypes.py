"""The element types."""

from typing import Any

import numpy as np

from ._errors import Error


class dtype(str):
    """An element type, such as `rushlight.float32`. It is also its own name, so `x.dtype == "float32"` holds."""

    code: int  # PyTorch's number for it, which is what operators take.
    itemsize: int

    @property
    def is_floating_point(self) -> bool:
        return "float" in self

    @property
    def is_complex(self) -> bool:
        return "complex" in self

    @property
    def is_signed(self) -> bool:
        return self != "bool" and "uint" not in self

    def to_real(self) -> "dtype":
        return BY_NAME[f"float{4 * self.itemsize}"] if self.is_complex else self

    def to_complex(self) -> "dtype":
        return (
            self
            if self.is_complex
            else as_dtype({"float32": "complex64", "float64": "complex128"}.get(self, f"complex {self}"))
        )

    def __repr__(self) -> str:
        return f"rushlight.{self}"

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (str(self),)


def _define(name: str, code: int, itemsize: int) -> dtype:
    result = dtype(name)
    result.code, result.itemsize = code, itemsize
    return result


BY_CODE = {
    code: _define(name, code, itemsize)
    for name, code, itemsize in [
        ("uint8", 0, 1),
        ("int8", 1, 1),
        ("int16", 2, 2),
        ("int32", 3, 4),
        ("int64", 4, 8),
        ("float16", 5, 2),
        ("float32", 6, 4),
        ("float64", 7, 8),
        ("complex64", 9, 8),
        ("complex128", 10, 16),
        ("bool", 11, 1),
        ("qint8", 12, 1),
        ("quint8", 13, 1),
        ("qint32", 14, 4),
        ("bfloat16", 15, 2),
    ]
}
ALIASES = {
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
BY_NAME = {str(each): each for each in BY_CODE.values()}
BY_NAME |= {alias: BY_NAME[name] for alias, name in ALIASES.items()}


def find_dtype(given: Any) -> dtype | None:
    """The dtype that a name, a Python type, or a NumPy or PyTorch dtype stands for, if any."""
    if isinstance(given, type):
        return BY_NAME.get(np.dtype(given).name)
    if isinstance(given, str) or "dtype" in type(given).__name__.lower():
        return BY_NAME.get(str(given).removeprefix("torch."))
    return None


def as_dtype(given: Any) -> dtype:
    """The same, but anything else is an error."""
    if (found := find_dtype(given)) is None:
        raise Error(f"{given!r} is not a dtype. The dtypes are {', '.join(BY_CODE.values())}")
    return found
