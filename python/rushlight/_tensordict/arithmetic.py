"""Elementwise operators over every tensor. The other operand is a dict, a number, or a tensor over the batch."""

from collections.abc import Callable, Mapping
from typing import Any

from .. import _core
from .._attaching import add_members
from .._core import TensorDict
from .._creation import as_tensor
from .._errors import Error, MissingKeyError
from .._operators import call
from .applying import dense, map_tensors
from .arguments import attach, batch_dim, refuse, written_to
from .conversion import is_numeric

Method = Callable[..., Any]


def _over_both(td: TensorDict, other: TensorDict, function: Method) -> TensorDict:
    """Calls a function for the keys of either dict, with None for the tensor that one of them lacks."""
    result: TensorDict = td.apply(function, other, default=None)
    rest = other.filter_non_tensor_data().apply(lambda y, x: function(None, y) if x is None else None, td, default=None)
    return result if rest.is_empty() else result.update(rest)


def _combined(name: str, td: TensorDict, other: Any, default: Any = None, reverse: bool = False) -> TensorDict:
    """`default` stands in for what one dict lacks, or is "intersection" to leave that out."""
    if default is None or not isinstance(other, TensorDict):
        return td._combine(f"aten::{name}", other, reverse)

    def each(*pair: Any) -> Any:
        if isinstance(default, str) and any(x is None for x in pair):
            return None
        operands = [as_tensor(default) if x is None else x for x in pair]
        return call(name, *(operands[::-1] if reverse else operands))

    if isinstance(default, str) and default != "intersection":
        raise Error(f'the default is a tensor or "intersection", not {default!r}')
    return _over_both(td, other, each)


def _scaled(other: Any, alpha: Any) -> Any:
    return other if alpha is None else (TensorDict(other) if isinstance(other, Mapping) else other) * alpha


def _sum(name: str, reverse: bool = False) -> Method:
    def method(self: TensorDict, other: Any, *, alpha: Any = None, default: Any = None) -> TensorDict:
        if reverse:
            return _combined(name, _scaled(self, alpha), other, default, True)
        return _combined(name, self, _scaled(other, alpha), default)

    return method


def _sum_(name: str) -> Method:
    def method(self: TensorDict, other: Any, alpha: Any = None) -> TensorDict:
        return self._combine_(f"aten::{name}", _scaled(other, alpha))

    return method


def _binary(name: str) -> Method:
    def method(self: TensorDict, other: Any, default: Any = None) -> TensorDict:
        return _combined(name, self, other, default)

    return method


def _binary_(name: str) -> Method:
    def method(self: TensorDict, other: Any) -> TensorDict:
        return self._combine_(f"aten::{name}", other)

    return method


def _operators(symbol: str, name: str) -> dict[str, Method]:
    operator = f"aten::{name}"
    return {
        f"__{symbol}__": lambda self, other: self._combine(operator, other, False),
        f"__i{symbol}__": lambda self, other: self._combine_(operator, other),
        f"__r{symbol}__": lambda self, other: self._combine(operator, other, True),
    }


def _comparison(name: str) -> Method:
    def method(self: TensorDict, other: Any) -> Any:
        comparable = isinstance(other, TensorDict | Mapping) or is_numeric(other)
        return self._combine(f"aten::{name}", other, False) if comparable else NotImplemented

    return method


def _unary(name: str, inplace: bool = False) -> Method:
    def method(self: TensorDict) -> TensorDict:
        return map_tensors(self, lambda x: call(name, x), inplace)

    return method


@attach
def clamp(self: TensorDict, min: Any = None, max: Any = None, *, out: Any = None) -> TensorDict:
    if min is None and max is None:
        raise Error("clamp needs a min or a max")
    raised = self if min is None else self.clamp_min(min)
    return written_to(out, raised if max is None else raised.clamp_max(max))


@attach
def lerp(self: TensorDict, end: Any, weight: Any) -> TensorDict:
    return self.add(self.rsub(end) * weight)


@attach
def lerp_(self: TensorDict, end: Any, weight: Any) -> TensorDict:
    return self.add_(self.rsub(end) * weight)


@attach
def addcmul(self: TensorDict, other1: Any, other2: Any, *, value: Any = 1) -> TensorDict:
    return self.add(other1 * other2, alpha=value)


@attach
def addcmul_(self: TensorDict, other1: Any, other2: Any, *, value: Any = 1) -> TensorDict:
    return self.add_(other1 * other2, alpha=value)


@attach
def addcdiv(self: TensorDict, other1: Any, other2: Any, value: Any = 1) -> TensorDict:
    return self.add(other1 / other2, alpha=value)


@attach
def addcdiv_(self: TensorDict, other1: Any, other2: Any, *, value: Any = 1) -> TensorDict:
    return self.add_(other1 / other2, alpha=value)


@attach
def softmax(self: TensorDict, dim: int, dtype: Any = None) -> TensorDict:
    """Along a batch dimension."""
    along = batch_dim(self, dim)
    return map_tensors(dense(self), lambda x: call("softmax", x, along, dtype=dtype))


@attach
def where(
    self: TensorDict, condition: Any, other: Any, *, out: Any = None, pad: Any = None, update_batch_size: bool = False
) -> TensorDict:
    """This dict where a mask over the batch holds, and `other` elsewhere. `pad` stands in for what either lacks."""
    refuse(update_batch_size=update_batch_size)
    mask = as_tensor(condition)

    def each(x: Any, y: Any) -> Any:
        if pad is None and (x is None or y is None):
            raise MissingKeyError("a key is in only one of the dicts, and no pad is given")
        like = y if x is None else x
        x, y = (call("full_like", like, pad) if side is None else side for side in (x, y))
        return call("where", mask.reshape([*mask.shape, *[1] * (like.ndim - mask.ndim)]), x, y)

    if not isinstance(other, TensorDict):
        return written_to(out, map_tensors(dense(self), lambda x: each(x, other)))
    result = _over_both(dense(self), dense(other), each)
    if keys := [key for key, _ in self.non_tensor_items(True) if key in other]:
        picks = mask.reshape([1, *mask.shape, *[1] * (self.ndim - mask.ndim)]).long()
        result.update(_core.stack([other.select(*keys), self.select(*keys)], 0).gather(0, picks)[0])
    return written_to(out, result)


_UNARY = """abs acos asin atan bitwise_not ceil cos cosh erf erfc exp expm1 floor frac lgamma log log10 log1p log2 neg
    reciprocal round sigmoid sign sin sinh sqrt tan tanh trunc""".split()
_BINARY = "mul div pow bitwise_and bitwise_or bitwise_xor clamp_min clamp_max".split()
_MEMBERS: dict[str, Any] = {
    "__array_ufunc__": None,  # Leaves `array + dict` to the dict.
    **{f"__{name}__": _comparison(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: _unary(name) for name in [*_UNARY, "isfinite", "isnan", "isneginf", "isposinf", "isreal"]},
    **{f"{name}_": _unary(name, inplace=True) for name in _UNARY},
    **{name: _binary(name) for name in _BINARY},
    **{f"{name}_": _binary_(name) for name in _BINARY},
    **{name: _sum(name) for name in ("add", "sub")},
    **{f"{name}_": _sum_(name) for name in ("add", "sub")},
    "rsub": _sum("sub", reverse=True),
    "mod": _binary("remainder"),
    "logical_and": lambda self, other, *, default=None: _combined(
        "logical_and", self, as_tensor(other) if isinstance(other, int | float) else other, default
    ),
    # Clamping is the same, and also takes numbers.
    "maximum": _binary("clamp_min"),
    "minimum": _binary("clamp_max"),
    "maximum_": _binary_("clamp_min"),
    "minimum_": _binary_("clamp_max"),
}
_SYMBOLS = {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "pow": "pow", "mod": "remainder"}
for _symbol, _name in (_SYMBOLS | {symbol: f"bitwise_{symbol}" for symbol in ("and", "or", "xor")}).items():
    _MEMBERS |= _operators(_symbol, _name)
_MEMBERS |= {"__neg__": _MEMBERS["neg"], "__abs__": _MEMBERS["abs"], "__invert__": _MEMBERS["bitwise_not"]}
add_members(TensorDict, _MEMBERS)
