"""Tracing."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

from . import _core
from ._core import Module
from ._errors import Error
from ._trees import leaves

Dynamic = Mapping[str, Any]


def trace(
    fn_or_module: Callable[..., Any],
    example_inputs: Any = (),
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic: Dynamic | None = None,
    threads: int | None = None,
) -> Module:
    """Run a function or a module on an example, and return a module that repeats its operator calls, compiled.

    Whatever it read to take its path becomes a guard. When one fails, it is traced again; a saved trace raises. A
    `torch.nn.Module`, or a function that is given torch tensors, runs in PyTorch.

    Args:
        fn_or_module: What to trace.
        example_inputs: A tuple of arguments, or one argument.
        example_kwargs: Arguments by name.
        dynamic: For each argument's name, its dimensions that must be free to vary, as in `{"input_ids": [0, 1]}`.
            Libraries are then told that they are being exported, and a guard on one of those sizes is an error.
        threads: The most that a call uses. None takes every available core.
    """
    args = example_inputs if type(example_inputs) is tuple else (example_inputs,)
    kwargs = dict(example_kwargs or {})
    names = parameter_names(fn_or_module)
    function, module = fn_or_module, fn_or_module if isinstance(fn_or_module, Module) else None
    torch = sys.modules.get("torch")
    if torch and module is None:
        given = [fn_or_module, *leaves((args, kwargs))]
        if any(isinstance(each, torch.Tensor | torch.nn.Module) for each in given):
            from ._torch.shadow import Shadow

            function = Shadow(fn_or_module, (args, kwargs), exporting=bool(dynamic))
            module = function.skeleton.root
    traced = _core.trace(function, module, names, args, kwargs, threads or 0)
    if dynamic:
        _require_free(traced, dict(zip(names, args, strict=False)) | kwargs, dynamic)
    return traced


def parameter_names(subject: Any) -> list[str]:
    try:
        parameters = inspect.signature((getattr(type(subject), "forward", None) and subject.forward) or subject)
    except (TypeError, ValueError):
        return []
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [name for name, each in parameters.parameters.items() if each.kind in positional and name != "self"]


def other_shape(named: Mapping[str, Any], dynamic: Dynamic) -> dict[str, Any]:
    """The arguments, with each declared dimension one longer."""
    grown = dict(named)
    for name, dims in dynamic.items():
        if not hasattr(named.get(name), "__dlpack__"):
            raise Error(f"dynamic names {name!r}, but the tensors among the arguments are {list(named)}")
        tensor = _core.call_operator("aten::alias", named[name])
        for dim in [dims] if isinstance(dims, int) else dims:
            tensor = _core.call_operator("aten::cat", [tensor, tensor.narrow(dim, 0, 1)], dim)
        grown[name] = tensor
    return grown


def _require_free(traced: Module, named: Mapping[str, Any], dynamic: Dynamic) -> None:
    try:
        traced.clone()(**other_shape(named, dynamic))  # A clone has only the paths that a saved file would.
    except Error as error:
        raise Error(
            f"the dimensions {dict(dynamic)} were declared dynamic, but with one more in each: {error}"
        ) from None
