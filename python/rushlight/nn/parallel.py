"""Training on several ranks, with the names of `torch.nn.parallel`."""

import contextlib
from collections.abc import Iterator

from .. import _core
from .._errors import Error
from .._modules import built_in_forward

__all__ = ["DistributedDataParallel"]


class DistributedDataParallel(_core.Module):
    """Wraps a module that every rank trains on its own samples, and keeps it as `module`.

    Making one gives every rank the weights of rank 0. Each backward pass that reaches its parameters ends with their
    gradients averaged over the ranks. A missing gradient counts as zero, but stays missing if no rank has it.

    Args:
        module: Replace its submodules, and choose its dtype and what is trainable, before wrapping it.
        broadcast_buffers: Gives every rank the buffers of rank 0, now and whenever the gradients are averaged.
        bucket_cap_mb: Gradients travel in buckets of about this many MiB, each as soon as it is full.
        find_unused_parameters: Has no effect, since they are always found.
    """

    forward = built_in_forward

    def __init__(
        self,
        module: _core.Module,
        *,
        broadcast_buffers: bool = True,
        bucket_cap_mb: float = 25,
        find_unused_parameters: bool = False,
    ) -> None:
        if not isinstance(module, _core.Module):
            raise Error(f"DistributedDataParallel wraps a rushlight.Module, but got {type(module).__name__}")
        if not 0 < bucket_cap_mb < 2**40:
            raise Error(f"bucket_cap_mb must be a positive number, but is {bucket_cap_mb}")
        _core.start_data_parallel(self, module, max(int(bucket_cap_mb * 2**20), 1), bool(broadcast_buffers))

    def _blueprint(self) -> None:
        raise Error("DistributedDataParallel can't be pickled. Pickle its `module`")

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """A context in which backward passes only add to each rank's own gradients."""
        before = _core.require_backward_grad_sync(self, False)
        try:
            yield
        finally:
            _core.require_backward_grad_sync(self, before)

    def average_gradients(self) -> None:
        """Average the gradients that there are. A rank with no samples for a step calls it in place of `backward`."""
        _core.average_gradients(self)
