"""Rushlight runs PyTorch model files without PyTorch."""

import operator
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _core, ops
from ._core import Method, Module, Object, Tensor
from ._errors import Error, FileError, ModelError, NoSuchAttributeError, UnsupportedError
from ._records import MissingOperator, Plan, Profile, Step

__all__ = [
    "Error",
    "FileError",
    "Method",
    "MissingOperator",
    "ModelError",
    "Module",
    "NoSuchAttributeError",
    "Object",
    "Plan",
    "Profile",
    "Step",
    "Tensor",
    "UnsupportedError",
    "load",
    "load_weights",
    "ops",
]
__version__ = _core.version

# Tracebacks and reprs then give the names that users import.
for _class in (Error, FileError, ModelError, NoSuchAttributeError, UnsupportedError, Method, Module, Object, Tensor):
    _class.__module__ = __name__


def load(
    path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
    threads: int | None = None,
    compile: bool = True,
    *,
    winograd: bool = True,
    default_dtype: Any = "float32",
    operators: Mapping[str, Callable[..., Any]] | None = None,
) -> Module:
    """Open a model that PyTorch saved. Its weights are mapped, so leave the file as it is while the model is in use.

    Args:
        path: The model file.
        threads: The size of the model's thread pool. None takes every core that the process may use.
        compile: False runs one operator at a time, in the interpreter.
        winograd: False keeps 3x3 convolutions direct, which is slower but rounds less.
        default_dtype: What `torch.set_default_dtype` would set: a name, or a NumPy or PyTorch dtype.
        operators: Functions by schema, such as "my::scale(Tensor x, float by=2.0) -> Tensor". Each gets one
            positional argument for each parameter, and may replace a built-in operator.
    """
    if threads is not None and not 0 < threads < 2**31:
        raise Error(f"threads must be a positive number, or None for every core, but is {threads}")
    for schema, function in (operators or {}).items():
        if not isinstance(schema, str) or not callable(function):
            raise Error(f"operators must map schemas to functions, but maps {schema!r} to {function!r}")
    dtype = np.dtype(default_dtype).name if isinstance(default_dtype, type) else str(default_dtype)
    return _core.load(
        os.fsencode(path),
        operator.index(threads or 0),
        bool(compile),
        bool(winograd),
        dtype.removeprefix("torch."),
        dict(operators or {}),
    )


def load_weights(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> Any:
    """Read what `torch.save` wrote, or a safetensors file, as tensors inside ordinary dicts, lists and tuples.

    The tensors are mapped, so leave the file as it is while they are in use.
    """
    return _core.load_weights(os.fsencode(path))
