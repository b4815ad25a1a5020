"""PyTorch's control-flow operators as plain Python, so that a trace follows them under guards like any other code."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map

from .._errors import UnsupportedError


def _cond(test: Any, then: Any, otherwise: Any, operands: Any) -> Any:
    return (then if test else otherwise)(*operands)


def _while_loop(test: Any, body: Any, carried: Any, extra: Any) -> Any:
    while test(*carried, *extra):
        carried = body(*carried, *extra)
    return tuple(x.clone() if isinstance(x, torch.Tensor) else x for x in carried)


def _map(body: Any, tensors: Any, extra: Any) -> Any:
    results = [body(*row, *extra) for row in zip(*tensors, strict=True)]
    return tree_map(lambda *column: torch.stack(column), *results)


_PLAIN: dict[str, Callable[..., Any]] = {"cond": _cond, "while_loop": _while_loop, "map_impl": _map}


def plain_form(name: str) -> Callable[..., Any]:
    if name == "custom_function_call":
        raise UnsupportedError("a trace can't follow a transform of torch.func through an autograd.Function")
    if name not in _PLAIN:
        raise UnsupportedError(f"a trace can't follow the higher-order operator `{name}`. Use torch.export")
    return _PLAIN[name]
