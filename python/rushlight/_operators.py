"""The operator table as PyTorch's Python offers it: `rushlight.relu(x)` and `x.relu()`. Each is made on first use."""

import functools
import re
from collections.abc import Callable
from typing import Any

from . import _core
from ._core import Tensor
from ._dtypes import BY_CODE, as_dtype, dtype, find_dtype
from ._records import named_tuple

Function = Callable[..., Any]

# PyTorch's Python takes these keywords beside those of the schemas.
SYNONYMS = {"input": "self", "axis": "dim", "keepdims": "keepdim"}
# The one list of ints that may be spread over the arguments, as in `zeros(2, 3)` and `x.view(2, 3)`.
SPREAD = re.compile(r"[^(]*\((Tensor(?:\(a!?\))? self, )?(?:Sym)?[iI]nt\[\] \w+(?:\) ->|, \*)")
TAKES_TENSOR = re.compile(r"[^(]*\(Tensor[ (|]")


@functools.cache
def _schemas() -> dict[str, list[str]]:
    """The overloads that concern tensors, by their name in Python."""
    schemas: dict[str, list[str]] = {}
    for schema in _core.operator_schemas():
        if (match := re.match(r"aten::(_?[a-z]\w*)", schema)) and "Tensor" in schema:
            schemas.setdefault(match[1], []).append(schema)
    return schemas


def _overloads(name: str) -> list[str]:
    schemas = _schemas()
    return schemas.get(name) or schemas.get(name.removesuffix("_")) or schemas.get(name.removesuffix("_copy")) or []


def function_names() -> list[str]:
    return list(_schemas())


def method_names() -> list[str]:
    return [name for name, overloads in _schemas().items() if any(map(TAKES_TENSOR.match, overloads))]


def method(name: str) -> Function | None:
    """The operator of that name, if a tensor can be its first argument."""
    return function(name) if any(map(TAKES_TENSOR.match, _overloads(name))) else None


@functools.cache
def function(name: str) -> Function | None:
    """The operator of that name, if there is one."""
    if not (overloads := _overloads(name)):
        return None
    qualified = f"aten::{name}"
    spread_from = next((int(bool(match[1])) for match in map(SPREAD.match, overloads) if match), None)
    present = _presenter(name, overloads)

    def call(*args: Any, **kwargs: Any) -> Any:
        if spread_from is not None and len(args) > spread_from and _is_size(args[spread_from]):
            args = (
                *args[:spread_from],
                [int(size) if isinstance(size, Tensor) else size for size in args[spread_from:]],
            )
        if not kwargs:
            return present(_core.call_operator(qualified, *args))
        requires_grad = kwargs.pop("requires_grad", False)
        result = present(_core.call_operator(qualified, *args, **_keywords(kwargs)))
        return result.requires_grad_() if requires_grad else result

    call.__name__ = call.__qualname__ = name
    call.__module__ = "rushlight"
    call.__doc__ = "\n".join(overloads)
    return call


def _is_size(given: Any) -> bool:
    return isinstance(given, int) or (hasattr(type(given), "__index__") and getattr(given, "ndim", 0) == 0)


def _keywords(given: dict[str, Any]) -> dict[str, Any]:
    keywords = {SYNONYMS.get(name, name): value for name, value in given.items()}
    if keywords.get("dtype") is not None:
        keywords["dtype"] = as_dtype(keywords["dtype"])
    if keywords.get("device") is not None:
        keywords["device"] = str(keywords["device"])
    if (out := keywords.pop("out", None)) is not None:
        keywords["out"] = out  # The table looks for it in the last place.
    return keywords


def _presenter(name: str, overloads: list[str]) -> Function:
    """What turns the table's result into Python's: a tuple for a list, with names where the schema has them."""
    results = [schema.rpartition(" -> ")[2] for schema in overloads]
    if set(results) == {"ScalarType"}:
        return BY_CODE.__getitem__
    names = [tuple(re.findall(r" (\w+)[,)]", result)) for result in results]
    classes = {len(fields): named_tuple(f"rushlight.{name}", fields) for fields in names if len(fields) > 1}

    def present(result: Any) -> Any:
        if type(result) is list:
            return tuple(result)
        return classes[len(result)](*result) if type(result) is tuple and len(result) in classes else result

    return present


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call an operator past any method or function of its name that adapts it."""
    found = function(name)
    assert found is not None, name
    return found(*args, **kwargs)


def target(given: Any) -> dtype | Any:
    """An argument of `to`, which may be any library's dtype or device."""
    return find_dtype(given) or (str(given) if type(given).__name__ == "device" else given)
