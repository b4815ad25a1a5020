"""`with td.transpose(0, 1) as turned:` and the like, which undo their operation at the end."""

import weakref
from collections.abc import Callable
from typing import Any

from .._core import TensorDict
from .._errors import Error
from .arguments import attach

# Gets the dict that was entered, and whether the block ended without an error.
Undo = Callable[[TensorDict, bool], object]

# By the `id` of a dict: how to undo the last operation that gave it, and those of the blocks that it is in.
_last: dict[int, tuple[weakref.ref[TensorDict], Undo]] = {}
_entered: dict[int, list[Undo]] = {}


def undone_by(result: TensorDict, undo: Undo) -> TensorDict:
    key, last = id(result), _last
    last[key] = weakref.ref(result, lambda _: last.pop(key, None)), undo
    return result


def reversible(source: TensorDict, result: TensorDict, inverse: Callable[[TensorDict], TensorDict]) -> TensorDict:
    """At the end of a block, the source takes the entries of the result, turned back."""
    if result is source:
        return undone_by(result, lambda td, ok: ok and td._assign(inverse(td)))
    _last.pop(id(source), None)  # Or a chain of results would keep all its sources.

    def write_back(td: TensorDict, ok: bool) -> None:
        if ok:
            source._update(inverse(td), source.is_locked)

    return undone_by(result, write_back)


def unchanged(td: TensorDict) -> TensorDict:
    return undone_by(td, lambda _td, _ok: None)


@attach
def __enter__(self: TensorDict) -> TensorDict:
    if id(self) not in _last:
        raise Error("a with block takes the result of an operation that can be undone, such as unlock_ or transpose")
    _entered.setdefault(id(self), []).append(_last[id(self)][1])
    return self


@attach
def __exit__(self: TensorDict, kind: Any, error: Any, traceback: Any) -> None:
    undo = _entered[id(self)].pop()
    if not _entered[id(self)]:
        del _entered[id(self)]
    undo(self, kind is None)


@attach
def lock_(self: TensorDict) -> TensorDict:
    """Forbid binding and removing keys. In a `with` statement, only until the block ends."""
    return unchanged(self._lock()) if self._is_locked() else undone_by(self._lock(), lambda td, _: td._unlock())


@attach
def unlock_(self: TensorDict) -> TensorDict:
    return undone_by(self._unlock(), lambda td, _: td._lock()) if self._is_locked() else unchanged(self._unlock())
