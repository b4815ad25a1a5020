"""The operator table as PyTorch's Python offers it: `rushlight.relu(x)` and `x.relu()`. Each is made on first use."""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _core
from ._devices import gpu_name, on_device
from ._dtypes import BY_CODE, as_dtype, dtype, find_dtype
from ._errors import Error
from ._random import Generator
from ._records import named_tuple

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

TAKES_TENSOR = re.compile(r"[^(]*\(Tensor[ (|]")
# The keywords that an operator doesn't take as Python gives them.
OPTIONS = frozenset({"device", "dtype", "generator", "out", "requires_grad"})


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
    operator = _core.PythonOperator(f"aten::{name}", overloads).__call__
    present = _presenter(name, overloads)
    # The table knows no devices, and these may compute their result from nothing but a shape.
    follows_input = name.endswith("_like") or name.startswith("new_")

    def call(*args: Any, **kwargs: Any) -> Any:
        if not follows_input and (not kwargs or OPTIONS.isdisjoint(kwargs)):
            return present(operator(*args, **kwargs))
        if (generator := kwargs.get("generator")) is not None:
            if not isinstance(generator, Generator):
                raise Error(f"{name}: the generator must be a rushlight.Generator, not {generator!r}")
            return generator._draw(lambda: call(*args, **kwargs | {"generator": None}))
        requires_grad = kwargs.pop("requires_grad", False)
        result = present(operator(*args, **_keywords(kwargs)))
        if isinstance(result, _core.Tensor) and "out" not in kwargs:
            like = (args[0] if args else kwargs.get("input")) if follows_input else None
            result = on_device(
                result, kwargs.get("device") or (like.device if isinstance(like, _core.Tensor) else None)
            )
        return result.requires_grad_() if requires_grad else result

    call.__name__ = call.__qualname__ = name
    call.__module__ = "rushlight"
    call.__doc__ = "\n".join(overloads)
    return call


def _keywords(keywords: dict[str, Any]) -> dict[str, Any]:
    if keywords.get("dtype") is not None:
        keywords["dtype"] = as_dtype(keywords["dtype"])
    if keywords.get("device") is not None:
        keywords["device"] = gpu_name(keywords["device"])
    if keywords.get("out") is None:
        keywords.pop("out", None)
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
        return (
            classes[len(result)](*map(present, result)) if type(result) is tuple and len(result) in classes else result
        )

    return present


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call an operator past any method or function of its name that adapts it."""
    found = function(name)
    assert found is not None, name
    return found(*args, **kwargs)


def target(given: Any) -> dtype | Any:
    """An argument of `to`, which may be any library's dtype or device."""
    return find_dtype(given) or (str(given) if type(given).__name__ == "device" else given)


def namespace(module: str) -> tuple[Callable[[str], Function], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a module such as `linalg`, whose operators have its name in front."""
    prefix = module.rpartition(".")[2] + "_"

    def find(name: str) -> Function:
        if prefix + name not in _schemas() or (found := function(prefix + name)) is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return found

    return find, lambda: [name.removeprefix(prefix) for name in _schemas() if name.startswith(prefix)]


def with_keywords(**synonyms: str) -> Callable[[F], F]:
    """A decorator that gives a function's parameters further names."""

    def decorate(wrapped: F) -> F:
        @functools.wraps(wrapped)
        def respelled(*args: Any, **kwargs: Any) -> Any:
            if not kwargs:
                return wrapped(*args)
            return wrapped(*args, **{synonyms.get(name, name): value for name, value in kwargs.items()})

        return cast(F, respelled)

    return decorate


# Operators take these too.
with_numpy_keywords = with_keywords(axis="dim", keepdims="keepdim")
