"""The batch size, and the names of its dimensions."""

from collections.abc import Sequence
from typing import Any

from .._attaching import add_members
from .._core import TensorDict
from .._errors import BadValueError, Error
from .._properties import Size
from .arguments import attach, batch_dim, refuse


def _set_names(self: TensorDict, names: Sequence[str | None] | None) -> None:
    try:
        self._names = [""] * self.ndim if names is None else [name or "" for name in names]
    except Error as error:
        raise BadValueError(str(error)) from None


@attach
def rename_(self: TensorDict, *names: str | None, **rename_map: str | None) -> TensorDict:
    """Name all the dimensions, or some by their present names. `rename_(None)` removes the names."""
    if names and rename_map:
        raise BadValueError("the names are given in order or by keyword, not both")
    if unknown := rename_map.keys() - set(self.names):
        raise BadValueError(f"no dimension has the name {unknown.pop()!r}. The names are {self.names}")
    self.names = None if names == (None,) else names or [rename_map.get(name or "", name) for name in self.names]
    return self


@attach
def rename(self: TensorDict, *names: str | None, **rename_map: str | None) -> TensorDict:
    return self.clone(False).rename_(*names, **rename_map)


@attach
def refine_names(self: TensorDict, *names: Any) -> TensorDict:
    """Name dimensions that have no name, in place. An ellipsis stands for those that stay as they are."""
    wanted, own = list(names), self.names
    if ... in wanted:
        at = wanted.index(...)
        wanted[at : at + 1] = own[at : len(own) - (len(wanted) - at - 1)]
    if any(old is not None and old != new for old, new in zip(own, wanted, strict=False)):
        raise Error(f"the names {own} can't be refined to {wanted}")
    self.names = wanted
    return self


@attach
def auto_batch_size_(self: TensorDict, batch_dims: int | None = None, keep_compliant_size: bool = False) -> TensorDict:
    """Take all the leading dimensions that the entries share, or at most `batch_dims` of them."""
    refuse(keep_compliant_size=keep_compliant_size)
    self._auto_batch_size(batch_dims)
    return self


@attach
def size(self: TensorDict, dim: int | None = None) -> Any:
    return self.batch_size if dim is None else self._batch_size[batch_dim(self, dim)]


@attach
def numel(self: TensorDict) -> int:
    """The number of elements in the batch, and at least 1."""
    return max(1, self.batch_size.numel())


@attach
def dim(self: TensorDict) -> int:
    return len(self._batch_size)


@attach
def __len__(self: TensorDict) -> int:
    return (self._batch_size or [0])[0]


def _set_batch_size(self: TensorDict, sizes: Any) -> None:
    self._batch_size = sizes


_MEMBERS: dict[str, Any] = {
    "ndimension": dim,
    "names": property(lambda self: [name or None for name in self._names], _set_names),
    **dict.fromkeys(["batch_size", "shape"], property(lambda self: Size(self._batch_size), _set_batch_size)),
    **dict.fromkeys(["ndim", "batch_dims"], property(dim)),
}
add_members(TensorDict, _MEMBERS)
