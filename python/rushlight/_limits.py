"""The range and the precision of each dtype."""

from typing import Any

from ._dtypes import as_dtype

# The digits of the mantissa after the point, the greatest exponent, and the decimal digits that are kept.
_FLOATS = {"float16": (10, 15, 3), "bfloat16": (7, 127, 2), "float32": (23, 127, 6), "float64": (52, 1023, 15)}


class _Limits:
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in vars(self).items())})"


class finfo(_Limits):
    """Of a floating dtype, or of the parts of a complex one."""

    def __init__(self, type: Any = "float32") -> None:
        real = as_dtype(type).to_real()
        if real not in _FLOATS:
            raise TypeError(f"finfo takes a floating dtype, not {real}. Use iinfo")
        digits, exponent, decimals = _FLOATS[real]
        self.dtype, self.bits = str(real), 8 * real.itemsize
        self.eps = 2.0**-digits
        self.max = (2 - self.eps) * 2.0**exponent
        self.min = -self.max
        self.tiny = self.smallest_normal = 2.0 ** (1 - exponent)
        self.resolution = 10.0**-decimals


class iinfo(_Limits):
    """Of an integer dtype."""

    def __init__(self, type: Any) -> None:
        dtype = as_dtype(type)
        if "int" not in dtype:
            raise TypeError(f"iinfo takes an integer dtype, not {dtype}")
        self.dtype, self.bits = str(dtype), 8 * dtype.itemsize
        self.min = 0 if "uint" in dtype else -(2 ** (self.bits - 1))
        self.max = self.min + 2**self.bits - 1
