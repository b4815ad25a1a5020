"""Sizes that the traced code may compute with.

To PyTorch they are SymInts, and to other code ints. Arithmetic gives further symbols. Whatever else depends on the
number, such as a comparison, a hash or a format, puts a guard on it.
"""

import contextlib
import contextvars
import math
import numbers
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from .. import _core
from .callers import caller, is_reporting, package_of, place_of

_scope: contextvars.ContextVar[object] = contextvars.ContextVar("scope", default=None)
_misses: contextvars.ContextVar[set[tuple[int, int]] | None] = contextvars.ContextVar("misses", default=None)


@contextlib.contextmanager
def noting_misses() -> Iterator[set[tuple[int, int]]]:
    """Collects each size that code tests for equality with a constant, and that constant, where they differ."""
    misses: set[tuple[int, int]] = set()
    token = _misses.set(misses)
    try:
        yield misses
    finally:
        _misses.reset(token)


@contextlib.contextmanager
def symbol_scope() -> Iterator[None]:
    """Symbols belong to one recording. A size that outlives it, as in a cache, is a constant from then on."""
    token = _scope.set(object())
    try:
        yield
    finally:
        _scope.reset(token)


class SymNode:
    """A number, and the symbol that stands for it in the trace. A SymInt takes any object with these methods."""

    def __init__(self, hint: Any, symbol: Any = None) -> None:
        self.hint, self._symbol, self._scope = hint, symbol, _scope.get()

    @property
    def varies(self) -> bool:
        return self._symbol is not None and self._scope is _scope.get()

    @property
    def operand(self) -> Any:
        """What Rushlight's operators take for it."""
        return self._symbol if self.varies else self.hint

    def guard(self, *_: Any) -> Any:
        if self.varies:
            _core.value_of(self._symbol, True, f"as read at {place_of(caller())}")
            self._symbol = None
        return self.hint

    guard_int = guard_float = guard_bool = int_ = bool_ = evaluate = guard
    expect_true = guard_size_oblivious = guard_or_false = guard_or_true = guard

    def statically_known_true(self, *_: Any) -> bool:
        return False

    def wrap(self, number: Any) -> "SymNode":
        return SymNode(number)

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
        return lambda *others: _compute(name, self, *(other for other in others if other is not None))


# Where TorchScript has no operator that gives what Python's does, the operands are guarded.
_OPERATORS: dict[str, tuple[str | None, Callable[..., Any]]] = {
    **{name: (f"aten::{name}", getattr(operator, name)) for name in "add sub mul neg eq ne lt le gt ge".split()},
    **dict.fromkeys(["floordiv", "int_floordiv"], ("aten::floordiv", operator.floordiv)),
    **dict.fromkeys(["truediv", "int_truediv", "float_truediv"], ("aten::div", operator.truediv)),
    **dict.fromkeys(["pow", "float_pow", "pow_by_natural"], ("aten::pow", operator.pow)),
    **dict.fromkeys(["sym_and", "and_", "and"], ("aten::__and__", operator.and_)),
    **dict.fromkeys(["sym_or", "or_", "or"], ("aten::__or__", operator.or_)),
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
    **{name: (None, getattr(operator, name)) for name in "lshift rshift xor invert".split()},
}


def _compute(name: str, *nodes: SymNode) -> SymNode:
    operator_name, function = _OPERATORS[name]
    hint = function(*(node.hint for node in nodes))
    fits = all(type(n) is float or (isinstance(n, int) and abs(n) < 2**53) for n in (hint, *(n.hint for n in nodes)))
    if operator_name is None or not fits or not any(node.varies for node in nodes):
        return SymNode(function(*(node.guard() for node in nodes)))
    if name in ("eq", "ne") and (misses := _misses.get()) is not None:
        constant, size = sorted(nodes, key=lambda node: node.varies)
        if not constant.varies and constant.is_int() and size.is_int() and size.hint != constant.hint:
            misses.add((size.hint, constant.hint))
    symbol = _core.symbol(operator_name, *(node.operand for node in nodes))
    if type(_core.value_of(symbol, False, "")) is not type(hint):  # TorchScript's `2 ** 3` is a float.
        symbol = _core.symbol("aten::Int" if type(hint) is int else "aten::Float", symbol)
    return SymNode(hint, symbol)


def number_for(node: SymNode) -> Any:
    """What the traced code gets. A bool is a plain one under a guard, because PyTorch takes no other for a flag."""
    if not node.varies or node.is_bool():
        return node.guard()
    return Size(node) if node.is_int() else Real(node)


def node_of(value: Any) -> SymNode | None:
    node = value.node if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) else None
    return node if isinstance(node, SymNode) else None


def hint_of(value: Any) -> Any:
    return node.hint if (node := node_of(value)) else value


def guarded(value: Any) -> Any:
    return node.guard() if (node := node_of(value)) else value


def _arithmetic(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        if not all(isinstance(each, numbers.Number) or node_of(each) for each in operands):
            return NotImplemented
        nodes = [node_of(each) or SymNode(_as_python(each)) for each in operands]
        return number_for(_compute(name, *(reversed(nodes) if reflected else nodes)))

    return method


def _as_python(number: Any) -> Any:
    return (
        int(number) if isinstance(number, int | np.integer) else float(number) if isinstance(number, float) else number
    )


class _Exactly(type):
    """Makes `type(n) == int` and `type(n) in (int, float)` hold."""

    plain: type

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.plain

    def __hash__(cls) -> int:
        return hash(cls.plain)


class _Number:
    node: SymNode

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` falls back on this."""
        return type(self.node.hint)

    def __hash__(self) -> int:
        # einops asks its cache first, and takes this error to mean that a size is symbolic.
        if self.node.varies and package_of(caller()) == "einops":
            raise TypeError("a traced size is not hashed")
        return hash(self.node.guard())

    def __format__(self, spec: str) -> str:
        return format(self.node.hint if is_reporting(caller()) else self.node.guard(), spec)

    def __repr__(self) -> str:
        return format(self)

    def __bool__(self) -> bool:
        return bool(operator.ne(self, 0))

    def __float__(self) -> float:
        return float(self.node.guard())

    def __pos__(self) -> Any:
        return self

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __round__(self, digits: int | None = None) -> Any:
        return self if digits is None and self.node.is_int() else round(self.node.guard(), digits)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.node.guard(), dtype)

    def __deepcopy__(self, memo: Any = None) -> Any:
        return self

    __copy__ = __deepcopy__

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__class__, (self.node.guard(),)

    def __getattr__(self, name: str) -> Any:
        if name == "node" or not hasattr(self.__class__, name):
            raise AttributeError(f"{'a number' if name == 'node' else self.__class__.__name__} has no {name!r}")
        return getattr(self.node.guard(), name)


for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():
    setattr(_Number, f"__r{_name}__", _arithmetic(_name, reflected=True))
    setattr(_Number, f"__{_name}__", _arithmetic(_name))
for _name in "eq ne lt le gt ge neg abs invert floor ceil trunc sym_min sym_max sym_float sym_int sym_sqrt".split():
    setattr(_Number, f"__{_name}__", _arithmetic(_name))


class Size(_Number, torch.SymInt, metaclass=_Exactly):
    plain = int


class Real(_Number, torch.SymFloat, metaclass=_Exactly):
    """What a size becomes in arithmetic with floats."""

    plain = float

    def is_integer(self) -> bool:
        return float(self).is_integer()
