"""Ways to know, without reading it, that nothing has written to a torch tensor.

PyTorch's version counters don't serve: they miss a write through `.data`, through NumPy or by a fused optimizer.
"""

import functools
import mmap
import os
import re
import threading
from pathlib import Path

import torch

# Held while a tensor's memory is borrowed or marked. PyTorch releases the GIL to mark it, and has no lock of its own.
LOCK = threading.RLock()
os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)


class Watch:
    """This one knows nothing, which is right for memory that another library or process may write to."""

    def is_quiet(self, x: torch.Tensor) -> bool:
        """True only if there has been no write since `restart`."""
        return False

    def restart(self, x: torch.Tensor) -> None:
        pass


class CopyOnWriteWatch(Watch):
    """For memory that PyTorch allocated. It is marked as shared with a lazy copy, which is then dropped.

    PyTorch clears the mark before it gives anyone a writable pointer. With no sharer left, that copies nothing.
    """

    def __init__(self, own_holders: int) -> None:
        self.own_holders = own_holders
        self.is_set = False

    def is_quiet(self, x: torch.Tensor) -> bool:
        self.is_set = self.is_set and torch._C._is_cow_tensor(x)
        return self.is_set

    def restart(self, x: torch.Tensor) -> None:
        with LOCK:
            # Whoever else holds the storage, as a NumPy array does, may have a pointer already.
            self.is_set = holders_of(x) == self.own_holders and x._use_count() == 1 and _mark(x)


def _mark(x: torch.Tensor) -> bool:
    try:
        x.detach()._lazy_clone()
    except RuntimeError:  # The memory isn't from an allocator of PyTorch's.
        return False
    return True


class PageWatch(Watch):
    """For a private mapping of a file, where safetensors leaves a checkpoint. A write replaces the file's page."""

    def __init__(self, begin: int, size: int) -> None:
        self.begin, self.size = begin, size
        self.is_set = False

    def is_quiet(self, x: torch.Tensor) -> bool:
        page_map = _page_map()
        return self.is_set and page_map is not None and _is_unwritten(page_map, self.begin, self.size)

    def restart(self, x: torch.Tensor) -> None:
        self.is_set = True


# The last byte of a page's entry in the page map has bits for present (7), swapped (6) and a file's (5).
_UNWRITTEN = bytes(byte for byte in range(256) if byte & 0x20 or not byte & 0xC0)


def _is_unwritten(page_map: int, begin: int, size: int) -> bool:
    first, last = begin // mmap.PAGESIZE, (begin + size - 1) // mmap.PAGESIZE
    entries = os.pread(page_map, wanted := 8 * (last - first + 1), 8 * first)
    return len(entries) == wanted and not entries[7::8].translate(None, _UNWRITTEN)


@functools.cache
def _page_map() -> int | None:
    """None in a sandbox that has none, or whose own doesn't show that a new object's page was written."""
    try:
        page_map = os.open("/proc/self/pagemap", os.O_RDONLY)
        return None if _is_unwritten(page_map, id(object()), 1) else page_map
    except OSError:
        return None


os.register_at_fork(after_in_child=_page_map.cache_clear)  # The open one describes the parent.


def holders_of(x: torch.Tensor) -> int:
    """The references to a tensor's storage, other than from itself and from the storage's Python object."""
    storage = x.untyped_storage()
    return int(torch._C._storage_Use_Count(storage._cdata)) - 2


def watch_for(x: torch.Tensor, own_holders: int) -> Watch:
    """`own_holders` counts the references to its storage through which nothing will write. The caller holds LOCK."""
    if _mark(x):
        x.data_ptr()  # This clears the mark, which another watch of the storage would take for its own.
        return CopyOnWriteWatch(own_holders)
    begin = x.const_data_ptr()
    size = x.element_size() * (1 + sum((count - 1) * step for count, step in zip(x.shape, x.stride(), strict=True)))
    # A few pages are read about as fast as they are looked up.
    is_mapped = x.nbytes > 8 * mmap.PAGESIZE and _page_map() is not None and _is_private_file_mapping(begin, size)
    return PageWatch(begin, size) if is_mapped else Watch()


def _is_private_file_mapping(begin: int, size: int) -> bool:
    maps = Path("/proc/self/maps").read_bytes()
    ranges = re.findall(rb"(?m)^(\w+)-(\w+) rw-p \w+ \S+ [1-9]", maps)  # The last field is the file's inode.
    return any(int(low, 16) <= begin and begin + size <= int(high, 16) for low, high in ranges)
