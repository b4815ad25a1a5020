"""Operations on the batch dimensions. Each is an index, a reshape or a permutation of them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._attaching import add_members
from .._core import TensorDict
from .._creation import as_tensor
from .._dtypes import find_dtype
from .._errors import BadValueError, Error
from .._operators import call
from .arguments import attach, batch_dim, batch_dims, in_place_if, refuse, sizes_of, written_to
from .contexts import reversible, unchanged


def _sizes(args: tuple[Any, ...], kwargs: dict[str, Any], *keywords: str) -> list[int]:
    """The sizes of a call, by position or under one of the keywords. No other keyword may be left."""
    args += tuple(kwargs.pop(name) for name in keywords if name in kwargs)
    if kwargs:
        raise TypeError(f"there is no parameter {next(iter(kwargs))!r}")
    return sizes_of(args)


def _reshaped(td: TensorDict, result: TensorDict, inplace: bool = False) -> TensorDict:
    before = td.batch_size
    return reversible(td, in_place_if(inplace, td, result), lambda own: own._reshape(before))


def _named(td: TensorDict, names: list[str | None]) -> TensorDict:
    if any(names):
        td.names = names
    return td


@attach
def expand(self: TensorDict, *args: Any, **kwargs: Any) -> TensorDict:
    return self._expand(_sizes(args, kwargs, "shape", "size"))


@attach
def broadcast_to(self: TensorDict, shape: Sequence[int]) -> TensorDict:
    return self._expand(shape)


@attach
def expand_as(self: TensorDict, other: Any) -> Any:
    """To the shape of a tensor, or each entry to that of the same one in a TensorDict."""
    expanded = self._expand(other.shape)
    if not isinstance(other, TensorDict):
        return expanded
    return expanded.apply(lambda x, like: x if like is None else x.expand(like.shape), other, default=None)


@attach
def reshape(self: TensorDict, *args: Any, **kwargs: Any) -> TensorDict:
    inplace = kwargs.pop("inplace", False)
    return _reshaped(self, self._reshape(_sizes(args, kwargs, "shape", "size")), inplace)


@attach
def view(self: TensorDict, *shape: Any, size: Any = None, batch_size: Any = None) -> Any:
    """The same memory in another batch size, or as another dtype."""
    if len(shape) == 1 and (dtype := find_dtype(shape[0])):
        return self.apply(lambda x: x.view(dtype), batch_size=batch_size)
    refuse(batch_size=batch_size)
    return _reshaped(self, self._view(sizes_of(shape if size is None else (size,))))


@attach
def flatten(
    self: TensorDict, start_dim: int | None = None, end_dim: int | None = None, *, inplace: bool = False
) -> TensorDict:
    sizes, names = self.batch_size, self.names
    start, last = batch_dims(self, [start_dim or 0, -1 if end_dim is None else end_dim]) if sizes else (0, 0)
    if start > last:
        raise BadValueError(f"the dimension {start} comes after {last}, so they can't be flattened")
    flat = self._reshape([*sizes[:start], math.prod(sizes[start : last + 1]), *sizes[last + 1 :]])
    return _reshaped(self, _named(flat, [*names[:start], None, *names[last + 1 :]]), inplace)


@attach
def unflatten(self: TensorDict, dim: int, unflattened_size: Sequence[int], *, inplace: bool = False) -> TensorDict:
    dim, sizes, names = batch_dim(self, dim), self.batch_size, self.names
    split = self._reshape([*sizes[:dim], *unflattened_size, *sizes[dim + 1 :]])
    return _reshaped(self, _named(split, [*names[:dim], *[None] * (len(unflattened_size) - 1), *names[dim:]]), inplace)


@attach
def squeeze(self: TensorDict, *args: Any, **kwargs: Any) -> TensorDict:
    dim = args[0] if args else kwargs.pop("dim", None)
    refuse(**kwargs)
    return _reshaped(self, self._squeeze(dim))


@attach
def unsqueeze(self: TensorDict, *args: Any, **kwargs: Any) -> TensorDict:
    (dim,) = _sizes(args, kwargs, "dim")
    return reversible(self, self._unsqueeze(dim), lambda td: td._squeeze(dim))


@attach
def permute(self: TensorDict, *args: Any, **kwargs: Any) -> TensorDict:
    given = _sizes(args, kwargs, "dims")
    order = [dim + self.ndim if dim < 0 else dim for dim in given]
    if sorted(order) != list(range(self.ndim)):
        raise BadValueError(f"{given} is no order for the dimensions of the batch size {list(self.batch_size)}")
    return reversible(self, self._permute(order), lambda td: td._permute([order.index(d) for d in sorted(order)]))


@attach
def transpose(self: TensorDict, dim0: int, dim1: int) -> TensorDict:
    if not all(-self.ndim <= dim < self.ndim for dim in (dim0, dim1)):
        raise BadValueError(f"the batch size {list(self.batch_size)} has no dimensions {dim0} and {dim1}")
    order = list(range(self.ndim))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return self.permute(order)


@attach
def swapaxes(self: TensorDict, axis0: int, axis1: int) -> TensorDict:
    return self.transpose(axis0, axis1)


@attach
def movedim(self: TensorDict, source: Any, destination: Any) -> TensorDict:
    sources, places = batch_dims(self, source), batch_dims(self, destination)
    if not len(sources) == len(places) == len(set(sources)) == len(set(places)):
        raise BadValueError(f"the dimensions {sources} can't be moved to {places}")
    order = [dim for dim in range(self.ndim) if dim not in sources]
    for place, dim in sorted(zip(places, sources, strict=True)):
        order.insert(place, dim)
    return unchanged(self) if order == sorted(order) else self.permute(order)


def _at_least(rank: int) -> Any:
    def method(self: TensorDict) -> TensorDict:
        return self if self.ndim >= rank else _reshaped(self, self[(None,) * (rank - self.ndim)])

    return method


def _along(td: TensorDict, dim: int, index: Any) -> TensorDict:
    part: TensorDict = td[(slice(None),) * dim + (index,)]
    return part


def _taken(td: TensorDict, dim: int, operator: str, *args: Any, **kwargs: Any) -> TensorDict:
    """A copy with the elements along a dimension in the order that an operator gives their positions."""
    taken = _along(td, dim, call(operator, call("arange", td.batch_size[dim]), *args, **kwargs))
    return taken.clone() if taken.tensordicts else taken


@attach
def flip(self: TensorDict, dims: Any) -> TensorDict:
    result = self
    for dim in batch_dims(self, dims):
        result = _taken(result, dim, "flip", [0])
    return unchanged(self) if result is self else reversible(self, result, lambda td: td.flip(dims))


@attach
def fliplr(self: TensorDict) -> TensorDict:
    return self.flip(1)


@attach
def flipud(self: TensorDict) -> TensorDict:
    return self.flip(0)


@attach
def roll(self: TensorDict, shifts: Any, dims: Any = None, *, inplace: bool = False) -> TensorDict:
    """With no dimensions, the batch rolls as if it were flat."""
    amounts, result = sizes_of((shifts,)), self._reshape([-1]) if dims is None else self
    for shift, dim in zip(amounts, [0] if dims is None else batch_dims(self, dims), strict=True):
        result = _taken(result, dim, "roll", [shift])
    result = in_place_if(inplace, self, _named(result._reshape(self.batch_size), self.names))
    return reversible(self, result, lambda td: td.roll([-shift for shift in amounts], dims))


@attach
def rot90(self: TensorDict, k: int = 1, dims: Sequence[int] = (0, 1)) -> TensorDict:
    first, second = batch_dims(self, dims)
    if first == second:
        raise Error(f"a rotation takes two different dimensions, not {list(dims)}")
    flipped = self.flip([[], [second], [first, second], [first]][k % 4])
    result = flipped.transpose(first, second) if k % 2 else flipped.clone(False)
    return reversible(self, result, lambda td: td.rot90(-k, dims))


@attach
def repeat(self: TensorDict, *repeats: Any, inplace: bool = False) -> TensorDict:
    counts, result = sizes_of(repeats), self
    if len(counts) != self.ndim:
        raise BadValueError(f"there are {len(counts)} counts for the batch size {list(self.batch_size)}")
    for dim, count in enumerate(counts):
        result = result if count == 1 else _taken(result, dim, "repeat", [count])
    return in_place_if(inplace, self, self.clone() if result is self else result)


@attach
def tile(self: TensorDict, dims: Sequence[int]) -> TensorDict:
    counts = sizes_of((dims,))
    result: TensorDict = self[(None,) * (len(counts) - self.ndim)].repeat([1] * (self.ndim - len(counts)) + counts)
    return result


@attach
def repeat_interleave(
    self: TensorDict, repeats: Any, dim: int | None = None, *, output_size: int | None = None, inplace: bool = False
) -> TensorDict:
    source = self._reshape([-1]) if dim is None or not self.ndim else self
    result = _taken(source, batch_dim(source, dim or 0), "repeat_interleave", repeats, 0, output_size=output_size)
    return in_place_if(inplace, self, result)


@attach
def narrow(self: TensorDict, dim: int, start: int, length: int) -> TensorDict:
    size = self.size(dim)
    first = start + size if start < 0 else start
    if not 0 <= first <= first + length <= size:
        raise Error(f"{length} elements from {start} on don't fit a dimension of size {size}")
    return _along(self, batch_dim(self, dim), slice(first, first + length))


@attach
def split(self: TensorDict, split_size: int | Sequence[int], dim: int = 0) -> list[TensorDict]:
    return self._split(split_size, dim)


@attach
def chunk(self: TensorDict, chunks: int, dim: int = 0) -> tuple[TensorDict, ...]:
    return tuple(self._chunk(chunks, dim))


@attach
def unbind(self: TensorDict, dim: int = 0) -> tuple[TensorDict, ...]:
    return self._unbind(dim)


@attach
def tensor_split(self: TensorDict, indices_or_sections: Any, dim: int = 0) -> tuple[TensorDict, ...]:
    if isinstance(indices_or_sections, int):
        pieces = call("tensor_split", call("arange", self.size(dim)), indices_or_sections)
        return tuple(self._split([len(piece) for piece in pieces], dim))
    bounds = [None, *sizes_of((indices_or_sections,)), None]
    return tuple(_along(self, batch_dim(self, dim), slice(*pair)) for pair in itertools.pairwise(bounds))


@attach
def gather(self: TensorDict, dim: int, index: Any, out: Any = None, *, inplace: bool = False) -> TensorDict:
    if inplace and out is not None:
        raise BadValueError("the result goes to out or stays in place, not both")
    return written_to(out, in_place_if(inplace, self, self._gather(dim, index)))


@attach
def masked_select(self: TensorDict, mask: Any, *, inplace: bool = False) -> TensorDict:
    return in_place_if(inplace, self, self._masked_select(mask))


@attach
def masked_fill_(self: TensorDict, mask: Any, value: Any) -> TensorDict:
    self._masked_fill(as_tensor(mask), value)
    return self


@attach
def masked_fill(self: TensorDict, mask: Any, value: Any) -> TensorDict:
    return self.clone().masked_fill_(mask, value)


@attach
def pad(
    self: TensorDict, pad_size: Sequence[int], value: float = 0.0, inplace: bool = False, safe: bool = True
) -> TensorDict:
    """`pad_size` has what goes before and after each batch dimension, from the first on."""
    return in_place_if(inplace, self, _core.pad(self, pad_size, value))


@attach
def to_lazystack(self: TensorDict, dim: int = 0) -> TensorDict:
    return _named(_core.lazy_stack(self._unbind(dim), dim), self.names)


add_members(TensorDict, {"swapdims": swapaxes, "moveaxis": movedim})
add_members(TensorDict, {f"atleast_{rank}d": _at_least(rank) for rank in (1, 2, 3)})
