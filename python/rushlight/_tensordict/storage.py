"""Folders, consolidated files and shared memory. Options that only tune speed are accepted, and do nothing."""

import os
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from .._attaching import add_members
from .._core import TensorDict
from .._errors import BadValueError, FileError
from .._operators import call
from .arguments import attach, path_of, refuse


def _delivered(result: TensorDict, return_early: bool) -> Any:
    if not return_early:
        return result
    future: Future[TensorDict] = Future()
    future.set_result(result)
    return future


def _on_cpu(mapped: TensorDict) -> TensorDict:
    mapped._device = "cpu"
    return mapped


def _folder(prefix: Any, existsok: bool, **unsupported: Any) -> Any:
    refuse(**unsupported)
    refuse(archive=str(prefix).endswith(".tdz"))
    if not existsok and prefix is not None and os.path.exists(os.path.join(prefix, "meta.json")):
        raise FileError(f"{prefix} holds a TensorDict already")
    return "" if prefix is None else prefix


@attach
def memmap(
    self: TensorDict,
    prefix: Any = None,
    copy_existing: bool = False,
    *,
    num_threads: int = 0,
    return_early: bool = False,
    share_non_tensor: bool = False,
    existsok: bool = True,
    robust_key: bool | None = True,
    archive: bool | None = None,
    compression: Any = None,
    atomic: bool = False,
) -> Any:
    """Write a folder, and return a dict that is mapped from it. With no folder, the memory belongs to no file."""
    folder = _folder(prefix, existsok, share_non_tensor=share_non_tensor, archive=archive, compression=compression)
    return _delivered(_on_cpu(self._memmap(folder) if folder else self.detach().clone()._memmap_("")), return_early)


@attach
def memmap_(
    self: TensorDict,
    prefix: Any = None,
    copy_existing: bool = False,
    *,
    num_threads: int = 0,
    return_early: bool = False,
    share_non_tensor: bool = False,
    existsok: bool = True,
    robust_key: bool | None = True,
    atomic: bool = False,
) -> Any:
    return _delivered(
        _on_cpu(self._memmap_(_folder(prefix, existsok, share_non_tensor=share_non_tensor))), return_early
    )


@attach
def memmap_like(
    self: TensorDict,
    prefix: Any = None,
    copy_existing: bool = False,
    *,
    existsok: bool = True,
    num_threads: int = 0,
    return_early: bool = False,
    share_non_tensor: bool = False,
    robust_key: bool | None = True,
    archive: bool | None = None,
) -> Any:
    """A mapped dict of zeros. Its files take no room until they are written."""
    zeros = self._apply(lambda _key, _, x: call("zeros", [], dtype=x.dtype).expand(x.shape), (), None, False, False)
    return zeros.memmap(
        prefix, existsok=existsok, return_early=return_early, share_non_tensor=share_non_tensor, archive=archive
    )


def load_memmap(
    prefix: Any,
    device: Any = None,
    non_blocking: bool = False,
    *,
    out: Any = None,
    robust_key: bool | None = True,
    subpath: Any = None,
    mode: str | None = None,
    num_threads: int = 0,
    allow_pickle: bool | None = None,
) -> TensorDict:
    """Map a folder. Writes to the tensors reach the files, unless `mode` is "r", which reads them into memory."""
    if mode not in (None, "r", "r+"):
        raise BadValueError(f'the mode is "r" or "r+", not {mode!r}')
    loaded = _on_cpu(TensorDict._load_memmap(prefix))
    if subpath is not None:
        loaded = loaded[tuple(filter(None, subpath.split("/"))) if isinstance(subpath, str) else path_of(subpath)]
    loaded = loaded.clone() if mode == "r" else loaded
    loaded = loaded if device is None or str(device) == "cpu" else loaded.to(device)
    return loaded if out is None else _replaced(out, loaded)


def _replaced(td: TensorDict, loaded: TensorDict) -> TensorDict:
    """Gives a dict the entries of another, whether or not it is locked."""
    was_locked = td.is_locked
    td._unlock()._assign(loaded.clone(False))
    return td._lock() if was_locked else td


@attach
def load_memmap_(
    self: TensorDict, prefix: Any, robust_key: bool | None = True, *, allow_pickle: Any = None, mode: str | None = None
) -> TensorDict:
    return load_memmap(prefix, out=self, mode=mode)


@attach
def load_(self: TensorDict, prefix: Any, *args: Any, **kwargs: Any) -> TensorDict:
    return self.load_memmap_(prefix, *args, **kwargs)


def _load(prefix: Any, *args: Any, **kwargs: Any) -> TensorDict:
    return load_memmap(prefix, *args, **kwargs)


@attach
def consolidate(
    self: TensorDict,
    filename: Any = None,
    *,
    num_threads: int = 0,
    device: Any = None,
    non_blocking: bool = False,
    inplace: bool = False,
    return_early: bool = False,
    use_buffer: bool = False,
    share_memory: bool = False,
    pin_memory: bool = False,
    metadata: bool = False,
) -> Any:
    """A copy whose tensors lie in one block of memory or, given a path, in one file."""
    refuse(share_memory=share_memory, pin_memory=pin_memory, device=None if str(device) == "cpu" else device)
    result = self._consolidate(filename or "")
    if self.device or device is not None or filename:
        result.device = "cpu"
    return _delivered(_replaced(self, result)._lock() if inplace else result, return_early)


def from_consolidated(filename: Any) -> TensorDict:
    """Map a file that `consolidate` wrote."""
    return TensorDict._from_consolidated(filename)


@attach
def share_memory_(self: TensorDict) -> TensorDict:
    """Move the tensors to memory that a forked process shares."""
    return self._share_memory()


@attach
def is_memmap(self: TensorDict) -> bool:
    return self._is_memmap()


@attach
def is_shared(self: TensorDict) -> bool:
    return self._is_shared()


@attach
def is_consolidated(self: TensorDict) -> bool:
    return self._is_consolidated()


def _saved_path(self: TensorDict) -> Path:
    if not (folder := self._saved_path()):
        raise AttributeError("the TensorDict isn't mapped from a folder")
    return Path(folder)


_MEMBERS: dict[str, Any] = {
    **dict.fromkeys(["save", "dumps"], memmap),
    "load": staticmethod(_load),
    "load_memmap": staticmethod(load_memmap),
    "from_consolidated": staticmethod(from_consolidated),
    "saved_path": property(_saved_path),
}
add_members(TensorDict, _MEMBERS)
