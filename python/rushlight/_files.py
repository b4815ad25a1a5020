"""Tells the paths, the bytes and the open files that stand for a file apart."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

from ._errors import Error

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Source = Path | bytearray | memoryview | IO[bytes]
Destination = Path | IO[bytes]

_LONGEST_PATH = 4096


def path_or_contents(source: Source) -> bytes | memoryview:
    """A path as bytes, or the contents of a file as a view. An open file is read from its position to its end."""
    # Bytes may be either, but no path holds a zero byte, and every file that can be loaded does.
    is_path = isinstance(source, bytes) and 0 < len(source) < _LONGEST_PATH and 0 not in source
    if isinstance(source, str | os.PathLike) or (isinstance(source, bytes) and is_path):
        return os.fsencode(source)
    try:
        view = memoryview(source.read() if hasattr(source, "read") else source)
    except (TypeError, UnicodeDecodeError):
        raise Error(f"expected a path, bytes or a file that is open in binary mode, but got {type(source)}") from None
    return view if view.c_contiguous else memoryview(view.tobytes())


@contextlib.contextmanager
def path_for(destination: Destination) -> Iterator[bytes]:
    """A path to save to. For an open file it is a temporary one, which is copied there once it is whole."""
    if isinstance(destination, str | bytes | os.PathLike):
        yield os.fsencode(destination)
        return
    if not hasattr(destination, "write") or isinstance(destination, io.TextIOBase):
        raise Error(f"expected a path or a file that is open in binary mode, but got {type(destination)}")
    name = getattr(destination, "name", None)
    extension = os.path.splitext(os.fsdecode(name))[1] if isinstance(name, str | bytes | os.PathLike) else ""
    with tempfile.TemporaryDirectory() as folder:
        yield os.fsencode(path := os.path.join(folder, f"file{extension}"))  # The extension may choose the format.
        with open(path, "rb") as whole:
            shutil.copyfileobj(whole, destination)
    if hasattr(destination, "flush"):
        destination.flush()
