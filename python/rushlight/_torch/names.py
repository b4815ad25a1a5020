"""The functions, types and constants of Python and PyTorch that the compiler knows by name."""

import builtins
import collections
import collections.abc
import functools
import math
import types
import typing
import warnings
from typing import Any

import torch

from .._script import Infer

_PYTHON = (
    "abs all any bool complex dict divmod enumerate float getattr hasattr int isinstance len list max min pow print "
    "range reversed round sorted str sum super tuple zip"
)
# PyTorch's own numbers for them, which archives use.
_DTYPES = (
    "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 "
    "bool qint8 quint8 qint32 bfloat16"
)
_FORMATS = "contiguous_format preserve_format channels_last channels_last_3d"
NUMBERS = {getattr(torch, name): i for names in (_DTYPES, _FORMATS, "strided") for i, name in enumerate(names.split())}


@functools.cache
def builtin_names() -> dict[int, str]:
    """By the identity of the object."""
    overrides, compiler = torch.overrides, torch.compiler
    known: dict[str, list[Any]] = {name: [getattr(builtins, name)] for name in _PYTHON.split()}
    known |= {
        name: [getattr(typing, name)] for name in "Any ClassVar Final Literal Optional Union Annotated cast".split()
    }
    known |= {name: [getattr(typing, name), getattr(collections.abc, name)] for name in ("Sequence", "Mapping")}
    known |= {name: [getattr(torch, name)] for name in "Tensor Size device dtype no_grad enable_grad".split()}
    known |= {name: [getattr(torch.jit, name)] for name in ("annotate", "fork", "wait", "Future")}
    known |= {name: [getattr(torch.nn, name)] for name in ("Module", "Parameter")}
    known["list"] += [vars(typing)["List"]]
    known["tuple"] += [vars(typing)["Tuple"]]
    known["dict"] += [vars(typing)["Dict"], collections.OrderedDict]
    known["isinstance"] += [torch.jit.isinstance]
    known["true"] = [torch.jit.is_scripting]
    known["false"] = [
        *(overrides.has_torch_function, overrides.has_torch_function_unary, overrides.has_torch_function_variadic),
        *(torch.jit.is_tracing, torch._C._get_tracing_state, compiler.is_compiling, compiler.is_exporting),
    ]
    known |= {"Infer": [Infer], "NoneType": [type(None)], "warn": [warnings.warn], "assert": [torch._assert]}
    return {id(value): name for name, values in known.items() for value in values}


@functools.cache
def _wrapped_operators() -> dict[int, str]:
    """Functions that are written in Python, but in a way that can't be scripted."""
    names = "einsum meshgrid split broadcast_tensors norm atleast_1d atleast_2d atleast_3d block_diag cartesian_prod"
    functions = {name: getattr(torch, name) for name in names.split()}
    functions |= {"grad": torch.autograd.grad, "list_with_default": torch.nn.modules.utils._list_with_default}
    return {id(function): f"aten::{name}" for name, function in functions.items()}


def operator_name(value: Any) -> str | None:
    """Such as "aten::add"."""
    if isinstance(value, torch._ops.OpOverload):
        value = value.overloadpacket
    if isinstance(value, torch._ops.OpOverloadPacket):
        return str(value._qualified_op_name)
    if not isinstance(value, types.BuiltinFunctionType):
        return _wrapped_operators().get(id(value))
    owner = value.__module__ or value.__qualname__
    is_ours = value.__self__ is math or owner.startswith(("torch", "_VariableFunctions"))
    return f"aten::{value.__name__}" if is_ours else None
