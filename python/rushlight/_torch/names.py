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
    "range reversed round slice sorted str sum super tuple zip"
)
# PyTorch's own numbers for them, which archives use.
_DTYPES = (
    "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 "
    "bool qint8 quint8 qint32 bfloat16"
)
_FORMATS = "contiguous_format preserve_format channels_last channels_last_3d"
_SCHEMES = "per_tensor_affine per_channel_affine per_tensor_symmetric per_channel_symmetric"
NUMBERS = {
    getattr(torch, name): i
    for names in (_DTYPES, _FORMATS, _SCHEMES, "strided")
    for i, name in enumerate(names.split())
}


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
    known |= {name: [getattr(torch.nn.modules.utils, f"_{name}")] for name in "single pair triple quadruple".split()}
    known["Tensor"] += list(torch._tensor_classes)  # Such as torch.LongTensor.
    known["dtype"] += [torch.layout, torch.memory_format, torch.qscheme]
    known["fork"] += [torch.jit._awaitable]
    known["wait"] += [torch.jit._awaitable_wait, torch.jit._awaitable_nowait]
    known["Future"] += [torch._awaits._Await]
    known["marker"] = [torch.autograd.profiler.record_function, torch.jit.strict_fusion]
    known["unwrap"] = [torch.jit._unwrap_optional]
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


def schemas(name: str) -> list[str]:
    """Those that PyTorch has for an operator such as "aten::add"."""
    return [str(schema) for schema in torch._C._jit_get_schemas_for_operator(name)]


def is_native_class(value: Any) -> bool:
    """Such as `torch.Generator`, whose objects compiled code can't hold."""
    return isinstance(value, type) and value.__module__ in ("torch", "torch._C")


def operator_name(value: Any) -> str | None:
    """Such as "aten::add"."""
    if isinstance(value, torch._ops.OpOverload):
        value = value.overloadpacket
    if isinstance(value, torch._ops.OpOverloadPacket):
        return str(value._qualified_op_name)
    if any(value is function for function in (bin, chr, hash, hex, oct, ord)):
        return f"aten::{value.__name__}"
    if value is id:
        return "prim::id"
    if is_native_class(value):
        return None
    # TorchScript's table has every function of torch. Those that stand for no operator are compiled from their source.
    name: str | None = torch.jit._builtins._get_builtin_table().get(id(value))
    if name and (schemas(name) or name in ("aten::broadcast_shapes", "aten::list_with_default")):
        return name
    if not isinstance(value, types.BuiltinFunctionType):
        return None
    owner = value.__module__ or value.__qualname__
    is_ours = value.__self__ is math or owner.startswith(("torch", "_VariableFunctions"))
    return f"aten::{value.__name__}" if is_ours else None
