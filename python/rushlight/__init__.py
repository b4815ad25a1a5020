"""Rushlight runs PyTorch model files without PyTorch."""

import importlib
import operator
from collections.abc import Callable, Mapping
from math import e, inf, nan, pi
from typing import Any

from . import (
    _collation,
    _core,
    _devices,
    _files,
    _functions,
    _tensordict,
    _trees,
    autograd,
    distributed,
    nn,
    ops,
    optim,
)
from . import _tensor as _tensor  # It attaches the methods of Tensor.
from ._core import Method, Object, Picture, Tensor, TensorDict, get_num_threads, set_num_threads
from ._creation import as_tensor, asarray, from_dlpack, tensor
from ._dtypes import dtype, find_dtype
from ._errors import (
    BadValueError,
    Error,
    FileError,
    IndexingError,
    MissingKeyError,
    ModelError,
    NoSuchAttributeError,
    UnsupportedError,
)
from ._functions import (
    broadcast_shapes,
    can_cast,
    cdist,
    einsum,
    get_default_device,
    get_default_dtype,
    is_tensor,
    meshgrid,
    nonzero,
    norm,
    promote_types,
    set_default_dtype,
    split,
    stft,
    tensordot,
    unique,
    unique_consecutive,
    unravel_index,
)
from ._joins import cat, stack
from ._limits import finfo, iinfo
from ._modules import Module
from ._precision import get_float32_matmul_precision, set_float32_matmul_precision
from ._properties import (
    Size,
    channels_last,
    channels_last_3d,
    contiguous_format,
    device,
    layout,
    memory_format,
    preserve_format,
    strided,
)
from ._quantize import QuantizationReport, quantize, quantize_with_report
from ._random import Generator, default_generator, get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from ._records import MissingOperator, Plan, Profile, Step
from ._script import Infer, script
from ._tensordict import *  # noqa: F403
from ._trace import trace
from .autograd.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from .nn import TensorDictModule, TensorDictSequential

__all__ = [
    "BadValueError",
    "Error",
    "FileError",
    "Generator",
    "IndexingError",
    "Infer",
    "Method",
    "MissingKeyError",
    "MissingOperator",
    "ModelError",
    "Module",
    "NoSuchAttributeError",
    "Object",
    "Picture",
    "Plan",
    "Profile",
    "QuantizationReport",
    "Size",
    "Step",
    "Tensor",
    "TensorDict",
    "TensorDictModule",
    "TensorDictSequential",
    "UnsupportedError",
    "as_tensor",
    "asarray",
    "autograd",
    "broadcast_shapes",
    "can_cast",
    "cat",
    "cdist",
    "channels_last",
    "channels_last_3d",
    "contiguous_format",
    "default_generator",
    "device",
    "distributed",
    "draw",
    "dtype",
    "e",
    "einsum",
    "enable_grad",
    "finfo",
    "from_dlpack",
    "from_numpy",
    "get_default_device",
    "get_default_dtype",
    "get_float32_matmul_precision",
    "get_num_threads",
    "get_rng_state",
    "iinfo",
    "inf",
    "inference_mode",
    "initial_seed",
    "is_grad_enabled",
    "is_inference_mode_enabled",
    "is_tensor",
    "layout",
    "load",
    "load_metadata",
    "load_weights",
    "manual_seed",
    "memory_format",
    "meshgrid",
    "nan",
    "newaxis",
    "nn",
    "no_grad",
    "nonzero",
    "norm",
    "ops",
    "optim",
    "pi",
    "preserve_format",
    "promote_types",
    "quantize",
    "quantize_with_report",
    "save",
    "save_weights",
    "script",
    "seed",
    "set_default_dtype",
    "set_float32_matmul_precision",
    "set_grad_enabled",
    "set_num_threads",
    "set_rng_state",
    "split",
    "stack",
    "stft",
    "strided",
    "synchronize",
    "tensor",
    "tensordot",
    "trace",
    "unique",
    "unique_consecutive",
    "unravel_index",
]  # fmt: skip
__all__ += _tensordict.__all__
__version__ = _core.version

# Tracebacks and reprs then give the names that users import.
for _class in (Error, *Error.__subclasses__(), Method, Module, Object, Picture, Tensor, TensorDict, dtype):
    _class.__module__ = __name__

from_numpy = as_tensor
newaxis = None
split = _tensordict.overloaded("split", split)
_tensordict.overload_members(autograd, nn.functional)
_collation.join_data_loaders()

# These are imported when they are first used.
_SUBMODULES = ("backends", "cuda", "distributions", "fft", "linalg", "special")


def __getattr__(name: str) -> Any:
    """Each dtype and each operator of the table is a member too, as in `rushlight.zeros(3, dtype=rushlight.int8)`."""
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    return _tensordict.overloaded(name, _functions.lookup(name))


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBMODULES, *_functions.names()})


def load(
    path: _files.Source,
    threads: int | None = None,
    compile: bool = True,
    *,
    winograd: bool = True,
    default_dtype: Any = "float32",
    operators: Mapping[str, Callable[..., Any]] | None = None,
    timeout: float | None = None,
    max_memory: int | None = None,
    limits: Mapping[str, int] | None = None,
    verify_checksums: bool = True,
    realtime: bool = False,
    device: Any = "cpu",
    tf32: bool | None = None,
    skip_padding: bool = False,
    map_location: Any = None,
    weights_only: bool | None = None,
) -> Module:
    """Open a model that PyTorch saved. Its weights are mapped, so leave the file as it is while the model is in use.

    Args:
        path: The model file. Its contents as bytes, or a file that is open in binary mode, are copied instead.
        threads: The most that a call uses. None takes every available core, up to `OMP_NUM_THREADS`.
        compile: False runs one operator at a time, in the interpreter.
        winograd: False keeps convolutions direct, which is slower but rounds less.
        default_dtype: What `torch.set_default_dtype` would set: a name, or a NumPy or PyTorch dtype.
        operators: Functions by schema, such as "my::scale(Tensor x, float by=2.0) -> Tensor". Each gets one
            positional argument for each parameter, and may replace a built-in operator.
        timeout: A call that is still running after this many seconds raises.
        max_memory: The bytes that the model may hold in tensors, plans, strings and containers, beside its mapped file.
        limits: New values for the limits on files that an error names, such as {"nesting": 1000}.
        verify_checksums: False leaves those of the weights untested.
        realtime: Brings the weights into memory now, and makes a call raise if it needs a plan that `compile` hasn't
            made.
        device: "cpu", "cuda" or "cuda:N". A GPU needs the CUDA plug-in.
        tf32: Whether a GPU may round the factors of float32 products to TF32. None allows it for convolutions alone,
            as PyTorch does.
        skip_padding: Lets the CPU leave out the tokens that an attention mask hides at the end of each sequence. The
            outputs at those places then mean nothing.
        map_location: PyTorch's name for `device`.
        weights_only: Has no effect, since a file's pickled Python code is never run.
    """
    if map_location is not None:
        if str(device) not in ("cpu", _location(map_location)):
            raise Error(f"device is {device}, but map_location is {map_location}")
        device = _location(map_location)
    if threads is not None and not 0 < threads < 2**31:
        raise Error(f"threads must be a positive number, or None for every core, but is {threads}")
    for schema, function in (operators or {}).items():
        if not isinstance(schema, str) or not callable(function):
            raise Error(f"operators must map schemas to functions, but maps {schema!r} to {function!r}")
    return _core.load(
        _files.path_or_contents(path),
        threads=operator.index(threads or 0),
        compile=bool(compile),
        winograd=bool(winograd),
        default_dtype=str(find_dtype(default_dtype) or default_dtype),
        operators=dict(operators or {}),
        timeout=float(timeout or 0),
        max_memory=int(max_memory or 0),
        limits=_whole_numbers(limits),
        verify_checksums=bool(verify_checksums),
        realtime=bool(realtime),
        device=str(device),
        tf32=None if tf32 is None else bool(tf32),
        skip_padding=bool(skip_padding),
    )


def synchronize(device: Any = "cuda") -> None:
    """Wait for the work that Rushlight has queued on a GPU. Reading a result on the CPU waits by itself."""
    _core.synchronize(str(device))


def _location(map_location: Any) -> str:
    if callable(map_location) or isinstance(map_location, Mapping):
        raise UnsupportedError('map_location must be one device, such as "cpu", and not a function or a dict')
    return _devices.gpu_name(map_location)


def _whole_numbers(limits: Mapping[str, int] | None) -> dict[str, int]:
    return {name: min(int(value), 2**63 - 1) for name, value in (limits or {}).items()}


def draw(
    model: Module, /, *args: Any, method: str = "forward", stage: str = "source", depth: int = 0, **kwargs: Any
) -> Picture:
    """Picture how tensors flow through a call. Without arguments, the model's own example is used, if it has one.

    Args:
        stage: "source" for the operators of its code, "converted" for primitives, or "fused" for its plans' steps.
        depth: A module this many levels down is one box. 0 opens them all.
    """
    stages = ["source", "converted", "fused"]
    if stage not in stages:
        raise Error(f"stage must be one of {stages}, but is {stage!r}")
    return _core.draw(model, method, stages.index(stage), depth, *args, **kwargs)


def load_weights(
    path: _files.Source,
    map_location: Any = None,
    *,
    weights_only: bool | None = None,
    limits: Mapping[str, int] | None = None,
    verify_checksums: bool = True,
) -> Any:
    """Read what `torch.save` wrote, or a safetensors file, as tensors inside ordinary dicts, lists and tuples.

    The index of a sharded checkpoint gives the tensors of all its shards, and a folder stands for the checkpoint in it.
    The tensors are mapped, so leave the file as it is while they are in use. The arguments are those of `load`.
    """
    target = "cpu" if map_location is None else _location(map_location)
    weights = _core.load_weights(_files.path_or_contents(path), _whole_numbers(limits), bool(verify_checksums))
    if target == "cpu":
        return weights
    return _trees.map_leaves(lambda x: _devices.on_device(x, target) if is_tensor(x) else x, weights)


def load_metadata(path: _files.Source, *, limits: Mapping[str, int] | None = None) -> dict[str, Any]:
    """The metadata of a safetensors file, or that of a sharded checkpoint's index and shards together."""
    return _core.load_metadata(_files.path_or_contents(path), _whole_numbers(limits))


def save_weights(path: _files.Destination, weights: Any, *, metadata: Mapping[str, str] | None = None) -> None:
    """Write a flat dict of tensors as safetensors if `path` ends in `.safetensors`, and else as `torch.save` does.

    Only safetensors holds metadata.
    """
    for name, note in (metadata or {}).items():
        if not isinstance(name, str) or not isinstance(note, str):
            raise Error(f"metadata must map names to strings, but maps {name!r} to {note!r}")
    with _files.path_for(path) as file:
        _core.save_weights(file, weights, dict(metadata or {}))


def save(obj: Any, f: _files.Destination) -> None:
    """`save_weights` under PyTorch's name. `load_weights` reads the file, and so does `torch.load`."""
    save_weights(f, obj)
