"""The processes that `mpirun` started, with the names of `torch.distributed`.

Every rank must make the same collective calls in the same order. They write to their arguments, which may be tensors,
NumPy arrays or torch tensors.
"""

import datetime
import enum
import os
from typing import Any

from . import _core
from ._creation import as_tensor
from ._errors import Error, UnsupportedError
from .autograd import no_grad

__all__ = [
    "ReduceOp",
    "all_gather",
    "all_reduce",
    "barrier",
    "broadcast",
    "destroy_process_group",
    "get_rank",
    "get_world_size",
    "init_process_group",
    "is_initialized",
]


class ReduceOp(enum.Enum):
    """How `all_reduce` combines the ranks' elements."""

    SUM = 0
    AVG = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4


def init_process_group(backend: str | None = None, *, timeout: datetime.timedelta | float = 1800) -> None:
    """Join the other ranks. A process that no launcher started is a group of one, and needs no MPI.

    Args:
        backend: Only "mpi".
        timeout: The longest that a later call waits for the others, as a `timedelta` or in seconds.
    """
    if backend not in (None, "mpi"):
        raise UnsupportedError(f"the backend {backend!r} is unsupported. Use 'mpi'")
    _core.init_process_group(timeout.total_seconds() if isinstance(timeout, datetime.timedelta) else float(timeout))
    if get_world_size() == 1 and (expected := os.environ.get("WORLD_SIZE", "1")) != "1":
        destroy_process_group()
        raise Error(f"WORLD_SIZE is {expected}, as under torchrun, but MPI knows of no other rank. Start with mpirun")


def destroy_process_group() -> None:
    """Wait until every rank leaves or makes its next call, which then raises. A program that ends does so by itself."""
    _core.destroy_process_group()


def is_initialized() -> bool:
    return _core.has_process_group()


def get_rank() -> int:
    return _core.get_rank()


def get_world_size() -> int:
    return _core.get_world_size()


def barrier() -> None:
    """Return when every rank has called it."""
    _core.barrier()


def all_reduce(tensor: Any, op: ReduceOp = ReduceOp.SUM) -> None:
    """Overwrite each rank's tensor with the same combination of them all."""
    if not isinstance(op, ReduceOp):
        raise Error(f"op must be a rushlight.distributed.ReduceOp, but is {op!r}")
    _core.all_reduce(_target(tensor), op.value)


def broadcast(tensor: Any, src: int) -> None:
    """Overwrite each rank's tensor with that of rank `src`."""
    _core.broadcast(_target(tensor), src)


def all_gather(tensor_list: list[Any], tensor: Any) -> None:
    """Overwrite the tensors of the list with each rank's `tensor`."""
    own, targets = as_tensor(tensor), list(map(_target, tensor_list))
    if len(targets) != get_world_size() or any((x.dtype, x.shape) != (own.dtype, own.shape) for x in targets):
        raise Error(f"the list must hold {get_world_size()} tensors of {own.dtype} with the shape {list(own.shape)}")
    with no_grad():
        for target, part in zip(targets, _core.all_gather(own), strict=True):
            target.copy_(part)


def _target(given: Any) -> _core.Tensor:
    """A number or a list would be copied, and its owner would never see the result."""
    if not hasattr(given, "__dlpack__"):
        raise Error(
            f"a collective writes to its argument, so it takes a tensor or an array, not {type(given).__name__}"
        )
    return as_tensor(given)
