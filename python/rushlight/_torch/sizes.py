"""Sizes that the traced code may compute with. PyTorch's SymInt takes any object with these methods for its node."""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import torch

from .. import _core


def _caller() -> str:
    """Where the code that wants a number is, outside PyTorch and this package."""
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("torch", "rushlight"):
        frame = frame.f_back
    return f"as read at {frame.f_code.co_filename.rpartition('/')[2]}:{frame.f_lineno}"


class SymNode:
    """A number, and the symbol that stands for it in the trace. For a constant, the two are the same."""

    def __init__(self, symbol: Any, hint: Any) -> None:
        self.symbol, self.hint = symbol, hint

    def guard(self, *_: Any) -> Any:
        return _core.value_of(self.symbol, True, _caller())

    guard_int = guard_float = guard_bool = int_ = bool_ = evaluate = guard
    expect_true = guard_size_oblivious = guard_or_false = guard_or_true = guard

    def statically_known_true(self, *_: Any) -> bool:
        return False

    def wrap(self, number: Any) -> "SymNode":
        return SymNode(number, number)

    wrap_int = wrap_float = wrap_bool = wrap

    def is_int(self) -> bool:
        return type(self.hint) is int

    def is_float(self) -> bool:
        return type(self.hint) is float

    def is_bool(self) -> bool:
        return type(self.hint) is bool

    def has_hint(self) -> bool:
        return True

    is_symbolic = has_hint

    def is_constant(self) -> bool:
        return False

    is_nested_int = is_constant

    def maybe_as_int(self) -> None:
        return None

    constant_int = constant_bool = nested_int = maybe_as_int

    def clone(self) -> "SymNode":
        return self

    pos = clone

    def require_hint(self, *_: Any) -> Any:
        return self.hint

    def _graph_repr(self) -> str:
        return repr(self.hint)

    __repr__ = _graph_repr

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name == "str":
            return self._graph_repr
        if name not in _OPERATORS:
            raise AttributeError(name)
        operator_name, function = _OPERATORS[name]

        def compute(*others: "SymNode | None") -> "SymNode":
            nodes = [self, *(other for other in others if other is not None)]
            hint = function(*(node.hint for node in nodes))
            if operator_name is None:
                return self.wrap(function(*(node.guard() for node in nodes)))
            return SymNode(_core.symbol(operator_name, *(node.symbol for node in nodes)), hint)

        return compute


# Where TorchScript has no operator that gives what Python's does, the operands are guarded.
_OPERATORS: dict[str, tuple[str | None, Callable[..., Any]]] = {
    **{name: (f"aten::{name}", getattr(operator, name)) for name in "add sub mul neg eq ne lt le gt ge".split()},
    **dict.fromkeys(["floordiv", "int_floordiv"], ("aten::floordiv", operator.floordiv)),
    **dict.fromkeys(["truediv", "int_truediv", "float_truediv"], ("aten::div", operator.truediv)),
    **dict.fromkeys(["pow", "float_pow", "pow_by_natural"], (None, operator.pow)),
    **dict.fromkeys(["sym_and", "and_"], ("aten::__and__", operator.and_)),
    **dict.fromkeys(["sym_or", "or_"], ("aten::__or__", operator.or_)),
    **dict.fromkeys(["sym_int", "trunc"], ("aten::Int", int)),
    "mod": ("aten::remainder", operator.mod),
    "sym_not": ("aten::__not__", operator.not_),
    "sym_min": ("prim::min", min),
    "sym_max": ("prim::max", max),
    "sym_float": ("aten::Float", float),
    "sym_sqrt": ("aten::sqrt", math.sqrt),
    "abs": ("prim::abs", abs),
    "floor": ("aten::floor", math.floor),
    "ceil": ("aten::ceil", math.ceil),
    "round": (None, round),
    "is_integer": (None, float.is_integer),
    "lshift": (None, operator.lshift),
    "rshift": (None, operator.rshift),
}


def _comparison(name: str) -> Callable[[Any, Any], Any]:
    def compare(self: Any, other: Any) -> Any:
        result = getattr(torch.SymInt, name)(self, other)
        return bool(result) if isinstance(result, torch.SymBool) else result

    return compare


class Size(torch.SymInt):
    """Comparing one gives a plain bool, under a guard, because PyTorch's functions take no other for a flag."""

    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = (
        _comparison(f"__{name}__") for name in "lt le gt ge eq ne".split()
    )
    __hash__ = torch.SymInt.__hash__


def node_of(value: Any) -> SymNode | None:
    node = value.node if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) else None
    return node if isinstance(node, SymNode) else None


def symbolic(name: str, *arguments: Any) -> Any:
    """What an operator gives, as a SymInt."""
    symbol = _core.symbol(name, *arguments)
    return Size(SymNode(symbol, _core.value_of(symbol, False, "")))
