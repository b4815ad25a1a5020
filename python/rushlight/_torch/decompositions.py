"""Which of PyTorch's operators Rushlight's table has, and how to run the others."""

import functools
import re
from collections.abc import Callable
from typing import Any

import torch

from .. import _core


@functools.cache
def _table() -> set[str]:
    return {re.split(r"[.(]", schema)[0] for schema in _core.operator_schemas()}


def is_in_table(op: Any) -> bool:
    return op._schema.name in _table() or op._schema.name.removesuffix("_copy") in _table()


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """PyTorch's ways of writing the operators that the table lacks in terms of others."""
    aten = torch.ops.aten
    known = {
        **torch._decomp.core_aten_decompositions(),
        **torch._decomp.get_decompositions([aten.rrelu_with_noise_backward]),
        # PyTorch's own way takes the saved statistics for constants, which spoils a second derivative.
        aten.batch_norm_backward.default: lambda *args: aten.native_batch_norm_backward(*args[:-1]),
        aten._efficientzerotensor.default: aten.zeros.default,
    }.items()
    return {op: way for op, way in known if not is_in_table(op) and torch.Tag.nondeterministic_seeded not in op.tags}
