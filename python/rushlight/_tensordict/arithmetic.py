"""Operators and reductions over every tensor."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._attaching import add_members
from .._core import TensorDict
from .._errors import UnsupportedError
from .._operators import call
from .conversion import is_numeric


def _reduction(name: str) -> Callable[..., Any]:
    def method(self: TensorDict, dim: Any = None, keepdim: bool = False, *, reduce: bool = False) -> Any:
        if dim == "feature":
            return self.apply(lambda x: call(name, x.reshape(*self.batch_size, -1), -1))
        if reduce and dim is None:
            return call(name, call("cat", [x.flatten() for x in self.values(True, True)]))
        if reduce:
            raise UnsupportedError("reduce=True along a dimension is unsupported")
        if dim is None and name in ("all", "any"):
            return getattr(self, f"_{name}")()
        result = self
        for each in sorted((d % self.ndim for d in dim), reverse=True) if isinstance(dim, Sequence) else [dim]:
            result = result._reduce(f"aten::{name}", each, keepdim)
        return result

    return method


def _arithmetic(symbol: str, name: str) -> dict[str, Callable[..., Any]]:
    operator = f"aten::{name}"
    return {
        **dict.fromkeys([name, f"__{symbol}__"], lambda self, other: self._combine(operator, other, False)),
        **dict.fromkeys([f"{name}_", f"__i{symbol}__"], lambda self, other: self._combine_(operator, other)),
        f"__r{symbol}__": lambda self, other: self._combine(operator, other, True),
    }


def _comparison(name: str) -> Callable[..., Any]:
    def method(self: TensorDict, other: Any) -> Any:
        comparable = isinstance(other, TensorDict | Mapping) or is_numeric(other)
        return self._combine(f"aten::{name}", other, False) if comparable else NotImplemented

    return method


def _elementwise(name: str) -> dict[str, Callable[..., Any]]:
    return {
        name: lambda self: self.apply(lambda x: call(name, x)),
        f"{name}_": lambda self: self.apply_(lambda x: call(name, x)),
    }


_MEMBERS: dict[str, Any] = {
    "__array_ufunc__": None,  # Leaves `array + dict` to the dict.
    **{name: _reduction(name) for name in ("sum", "mean", "prod", "amax", "amin", "all", "any")},
    **{f"__{name}__": _comparison(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}
for _symbol, _name in {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "pow": "pow"}.items():
    _MEMBERS |= _arithmetic(_symbol, _name)
for _symbol in ("and", "or", "xor"):
    _MEMBERS |= _arithmetic(_symbol, f"bitwise_{_symbol}")
for _name in ("abs", "neg", "exp", "log", "sqrt", "tanh", "sigmoid", "bitwise_not"):
    _MEMBERS |= _elementwise(_name)
_MEMBERS |= {"__neg__": _MEMBERS["neg"], "__abs__": _MEMBERS["abs"], "__invert__": _MEMBERS["bitwise_not"]}
add_members(TensorDict, _MEMBERS)
