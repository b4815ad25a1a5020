"""The package's functions that aren't simply an operator of the same name, and the way to those that are."""

import operator
import string
from collections.abc import Sequence
from typing import Any

from . import _operators
from ._core import Tensor
from ._creation import TENSOR_TYPES, as_tensor
from ._dtypes import BY_NAME, as_dtype, dtype
from ._errors import BadValueError, Error, UnsupportedError
from ._operators import call, with_numpy_keywords
from ._properties import Size, device


def lookup(name: str) -> Any:
    """The package's `__getattr__`: a dtype, a class such as `LongTensor`, or an operator."""
    if (found := BY_NAME.get(name) or TENSOR_TYPES.get(name) or _operators.function(name)) is None:
        raise AttributeError(f"module 'rushlight' has no attribute {name!r}")
    return found


def names() -> list[str]:
    """What `lookup` finds."""
    return [*BY_NAME, *TENSOR_TYPES, *_operators.function_names()]


def is_tensor(obj: Any, /) -> bool:
    return isinstance(obj, Tensor)


def get_default_dtype() -> dtype:
    return BY_NAME["float32"]


def set_default_dtype(d: Any, /) -> None:
    if as_dtype(d) != "float32":
        raise UnsupportedError("the default dtype is always float32. Pass dtype=, or default_dtype= to load")


def get_default_device() -> device:
    return device("cpu")


def promote_types(type1: Any, type2: Any) -> dtype:
    result: dtype = call("result_type", *(call("empty", 1, dtype=each) for each in (type1, type2)))
    return result


def can_cast(from_: Any, to: Any) -> bool:
    """Whether the result of an in-place operator may be stored so: bools in integers, those in floats, and so on."""
    ranks = [(each.is_complex, each.is_floating_point, each != "bool") for each in map(as_dtype, (from_, to))]
    return ranks[0] <= ranks[1]


def broadcast_shapes(*shapes: Any) -> Size:
    scalar = call("empty", [])
    return Size(call("broadcast_tensors", [scalar, *(scalar.expand(_sizes(shape)) for shape in shapes)])[0].shape)


def _sizes(shape: int | Sequence[int]) -> list[int]:
    sizes = list(shape) if isinstance(shape, Sequence) else [shape]
    if min(sizes, default=0) < 0:
        raise BadValueError(f"the shape {sizes} has a negative size")
    return sizes


def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """The coordinates, in a tensor of that shape, of positions that count its elements row by row."""
    rest, coordinates = as_tensor(indices), []
    if "int" not in rest.dtype:
        raise Error(f"unravel_index takes integers, not {rest.dtype}")
    for size in reversed(_sizes(shape)):
        coordinates.append(rest.long() % size)
        rest = rest.long() // size
    return tuple(reversed(coordinates))


def einsum(*args: Any) -> Any:
    """Sum products of the operands, in Einstein's notation: an equation first, or a list of numbers after each."""
    if args and isinstance(args[0], str):
        return call("einsum", *args)

    def letters(numbers: Any) -> str:
        return "".join("..." if n is ... else (string.ascii_uppercase + string.ascii_lowercase)[n] for n in numbers)

    result = "->" + letters(args[-1]) if len(args) % 2 else ""
    return call("einsum", ",".join(map(letters, args[1::2])) + result, list(args[:-1:2]))


def tensordot(a: Tensor, b: Tensor, dims: Any = 2, out: Any = None) -> Any:
    """Sum products over `dims`: that many last dimensions of `a` and first ones of `b`, or a list for each."""
    if isinstance(out, list | tuple):  # The operator's form, with two lists.
        dims, out = (dims, out), None
    if isinstance(dims, Tensor) and dims.numel() > 1:
        dims = dims.tolist()
    if not isinstance(dims, list | tuple):
        if not 0 <= (count := operator.index(dims)) <= min(a.ndim, b.ndim):
            raise Error(f"tensordot can't sum over {count} dimensions of tensors that have {a.ndim} and {b.ndim}")
        dims = list(range(-count, 0)), list(range(count))
    return call("tensordot", a, b, *dims, out=out)


def meshgrid(*tensors: Any, indexing: str | None = None) -> Any:
    """One grid of coordinates for each vector."""
    return call("meshgrid", *tensors, indexing=indexing or "ij")


@with_numpy_keywords
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Any = None,
    keepdim: bool = False,
    out: Any = None,
    dtype: Any = None,
) -> Any:
    """The norm of vectors along `dim`, or of all elements. With "nuc", it is that of matrices."""
    if p is None or not isinstance(p, str) or p == "fro":
        order = 2 if p is None or isinstance(p, str) else p
        return call("linalg_vector_norm", input, order, dim, keepdim, dtype=dtype, out=out)
    return call("linalg_matrix_norm", input, p, dim or list(range(input.ndim)), keepdim, dtype=dtype, out=out)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: Any = "use_mm_for_euclid_dist_if_necessary") -> Any:
    modes = ["use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"]
    if isinstance(compute_mode, str) and compute_mode not in modes:
        raise BadValueError(f"cdist: compute_mode must be one of {modes}, not {compute_mode!r}")
    return call("cdist", x1, x2, p, modes.index(compute_mode) or None if compute_mode in modes else compute_mode)


@with_numpy_keywords
def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> Any:
    return call("split", tensor, split_size_or_sections, dim)


def _wanted(results: Any, return_inverse: bool, return_counts: bool) -> Any:
    chosen = tuple(x for x, wanted in zip(results, (True, return_inverse, return_counts), strict=True) if wanted)
    return chosen if len(chosen) > 1 else chosen[0]


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, in order."""
    flags = (sorted, return_inverse, return_counts)
    results = call("_unique2", input, *flags) if dim is None else call("unique_dim", input, dim, *flags)
    return _wanted(results, return_inverse, return_counts)


@with_numpy_keywords
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """The first of each run of equal elements, or slices along `dim`."""
    return _wanted(call("unique_consecutive", input, return_inverse, return_counts, dim), return_inverse, return_counts)


def nonzero(input: Tensor, *, out: Any = None, as_tuple: bool = False) -> Any:
    """The positions of the elements that aren't zero: one row for each, or one tensor for each dimension."""
    return call("nonzero_numpy" if as_tuple else "nonzero", input, out=out)


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Any:
    """The short-time Fourier transform."""
    frames = (n_fft, hop_length, win_length, window, center, pad_mode)
    return call("stft", input, *frames, normalized, onesided, return_complex, align_to_window)
