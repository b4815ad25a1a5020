"""Tracing."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

from . import _core
from ._core import Module
from ._errors import Error
from ._trees import leaves, map_leaves

Dynamic = Mapping[str, Any]
GUARD_FAILURE = "the trace doesn't hold"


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
    `torch.nn.Module`, or a function that is given torch tensors, runs in PyTorch. The result follows `train()` and
    `eval()`, and the original is never switched.

    Args:
        fn_or_module: What to trace.
        example_inputs: A tuple of arguments, or one argument.
        example_kwargs: Arguments by name.
        dynamic: For each argument's name, its dimensions that must be free to vary, as in `{"input_ids": [0, 1]}`.
            For a container, they are those of each tensor in it. Libraries are then told that they are being
            exported, and a guard on one of those sizes is an error.
        threads: The most that a call uses. None takes every available core.
    """
    if isinstance(fn_or_module, _core.Tensor):  # `torch.trace` is the sum of a matrix's diagonal.
        return fn_or_module.trace()
    args = example_inputs if type(example_inputs) is tuple else (example_inputs,)
    kwargs = dict(example_kwargs or {})
    traced = record(fn_or_module, args, kwargs, exporting=bool(dynamic), threads=threads)
    if dynamic:
        _require_free(traced, dict(zip(_names_for(fn_or_module, args), args, strict=True)) | kwargs, dynamic)
    return traced


def record(
    subject: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    exporting: bool,
    threads: int | None = None,
    follows_modes: bool = True,
) -> Module:
    """Without `follows_modes`, torch code is recorded in its present modes for good."""
    module = subject if isinstance(subject, Module) else None
    torch = sys.modules.get("torch")
    if torch and module is None:
        given = [subject, *leaves((args, kwargs))]
        if any(isinstance(each, torch.Tensor | torch.nn.Module | torch.jit.ScriptFunction) for each in given):
            return _record_torch(subject, args, kwargs, exporting, threads or 0, follows_modes)
    return _core.trace(subject, module, parameter_names(subject), args, kwargs, threads or 0)


def _record_torch(
    subject: Any, args: tuple[Any, ...], kwargs: dict[str, Any], exporting: bool, threads: int, follows_modes: bool
) -> Module:
    from ._torch.cache_trace import taking_caches
    from ._torch.caches import with_flat_caches
    from ._torch.shadow import Shadow

    args, kwargs = with_flat_caches((args, kwargs))
    shadow = Shadow(subject, (args, kwargs), exporting, follows_modes)
    traced = _core.trace(shadow, shadow.skeleton.root, parameter_names(subject), args, kwargs, threads)
    return taking_caches(traced) if shadow.has_caches else traced


def parameter_names(subject: Any) -> list[str]:
    try:
        parameters = inspect.signature((getattr(type(subject), "forward", None) and subject.forward) or subject)
    except (TypeError, ValueError):
        return []
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [name for name, each in parameters.parameters.items() if each.kind in positional and name != "self"]


def _names_for(subject: Any, args: tuple[Any, ...]) -> list[str]:
    """As the trace calls its positional arguments."""
    names = parameter_names(subject)
    return [names[i] if i < len(names) else f"input{i or ''}" for i in range(len(args))]


def _grown(named: Mapping[str, Any], dynamic: Dynamic, doubled: bool) -> dict[str, Any]:
    """The arguments, with each declared dimension one longer, or twice as long."""

    def grow(name: str, leaf: Any) -> Any:
        if not hasattr(leaf, "__dlpack__"):
            return leaf
        x, dims = _core.call_operator("aten::alias", leaf), dynamic[name]
        if x.ndim == 0 and leaf is not named[name]:  # Such as the size of a cache's sliding window.
            return leaf
        for dim in [dims] if isinstance(dims, int) else dims:
            if not -x.ndim <= dim < x.ndim:
                raise Error(f"dynamic names the dimension {dim} of a tensor that has {x.ndim}")
            sizes = list(x.shape)
            sizes[dim] = 1
            more = x.new_zeros(sizes) if x.size(dim) == 0 else x if doubled else x.narrow(dim, 0, 1)
            x = _core.call_operator("aten::cat", [x, more], dim)
        return x

    holders = [name for name, value in named.items() if any(hasattr(leaf, "__dlpack__") for leaf in leaves(value))]
    for name in dynamic.keys() - holders:
        raise Error(f"dynamic names {name!r}, but the arguments that hold tensors are {holders}")
    return {**named, **{name: map_leaves(functools.partial(grow, name), named[name]) for name in dynamic}}


def _require_free(traced: Module, named: Mapping[str, Any], dynamic: Dynamic) -> None:
    """A model may take only multiples of some size, so twice the example will do too."""
    if type(traced) is not Module:
        from ._torch.caches import with_flat_copies

        named = with_flat_copies(named)  # The calls below would add tokens to the example's caches.
    failures = []
    for arguments in (_grown(named, dynamic, doubled) for doubled in (False, True)):
        try:
            Module.__call__(_core.clone_as_recorded(traced), **arguments)  # It can't trace again.
            return
        except Error as error:
            failures.append(error)
    raise Error(f"the dimensions {dict(dynamic)} were declared dynamic, but with one more in each: {failures[0]}")
