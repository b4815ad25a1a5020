"""PyTorch's leave to round the factors of float32 products. Rushlight notes it, and rounds no more than before."""

from ._errors import BadValueError

_PRECISIONS = ("highest", "high", "medium")
_allowed = "highest"


def get_float32_matmul_precision() -> str:
    return _allowed


def set_float32_matmul_precision(precision: str) -> None:
    """It changes no result. `load(tf32=True)` lets a model on a GPU round."""
    global _allowed
    if precision not in _PRECISIONS:
        raise BadValueError(f"the precision must be one of {_PRECISIONS}, but is {precision!r}")
    _allowed = precision
