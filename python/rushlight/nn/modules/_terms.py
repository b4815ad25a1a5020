"""What an expression of a layer's `forward` stands for while it is translated to TorchScript."""

import ast
import json
import math
from dataclasses import dataclass
from typing import Any

from ... import _core

UNKNOWN: Any = object()


class UntranslatableError(Exception):
    """Only Python can run this `forward`, with the layer as it is now."""


@dataclass(frozen=True)
class Operator:
    """An operator of the table, which both Python and TorchScript can call."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _core.call_operator(f"aten::{self.name}", *args, **kwargs)


class _Operators:
    def __getattr__(self, name: str) -> Operator:
        return Operator(name)


aten = _Operators()


@dataclass(frozen=True, eq=False)
class Term:
    """It has a spelling in TorchScript, or a value that is known before any call, or both, as a setting does."""

    spelling: str | None = None
    value: Any = UNKNOWN
    type: str = "Tensor"  # It matters only for optional values and for the result.
    items: tuple["Term", ...] | None = None  # Of a list or a tuple that is written out.

    @property
    def is_known(self) -> bool:
        return self.value is not UNKNOWN

    @property
    def text(self) -> str:
        return literal(self.value) if self.spelling is None else self.spelling

    def parts(self) -> tuple["Term", ...]:
        """The items of a sequence whose length is known."""
        if self.items is not None:
            return self.items
        if not self.is_known:
            raise UntranslatableError(f"the length of {self.text} is unknown")
        return tuple(map(known, self.value))


def known(value: Any) -> Term:
    return Term(value=value, type="None" if value is None else "Tensor")


def literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    if type(value) is str:
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]" if value else "annotate(List[int], [])"
    raise UntranslatableError(f"TorchScript can't spell {value!r}")


def is_plain(value: Any) -> bool:
    """Whether a setting can be read from the module when the code runs, and passed straight to an operator."""
    if isinstance(value, list | tuple):
        return bool(value) and all(type(item) is int for item in value)
    return type(value) in (bool, int, float, str)


def type_text(annotation: ast.expr) -> str:
    """The annotation as TorchScript spells it."""
    match annotation:
        case ast.Name(name):
            return name
        case ast.BinOp(left, ast.BitOr(), ast.Constant(None)):
            return f"Optional[{type_text(left)}]"
        case ast.Subscript(ast.Name("list" | "tuple" as kind), parts):
            items = parts.elts if isinstance(parts, ast.Tuple) else [parts]
            return f"{kind.title()}[{', '.join(map(type_text, items))}]"
    raise UntranslatableError(f"TorchScript has no type {ast.unparse(annotation)}")


def without_none(type: str) -> str:
    return type.removeprefix("Optional[")[:-1] if type.startswith("Optional[") else type


def either_type(first: str, second: str) -> str:
    plain = without_none(second if first == "None" else first)
    return f"Optional[{plain}]" if any(each.startswith(("None", "Optional[")) for each in (first, second)) else plain
