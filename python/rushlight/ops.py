"""The operator table."""

from typing import Any

from . import _core

__all__ = ["call", "schemas"]


def schemas() -> list[str]:
    """PyTorch's schema for each operator that Rushlight has, sorted."""
    return _core.operator_schemas()


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Run one operator now, as in `call("aten::add", x, y, alpha=2)`. The arguments choose the overload."""
    return _core.call_operator(name, *args, **kwargs)
