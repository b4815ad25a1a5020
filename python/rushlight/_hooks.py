"""Hooks on a tensor's gradient."""

from collections.abc import Callable
from typing import Any

from . import _core
from ._core import Tensor


class RemovableHandle:
    """Removes a hook when asked to, or at the end of a `with`."""

    def __init__(self, remove: Callable[[], None]) -> None:
        self.remove = remove

    def __enter__(self) -> "RemovableHandle":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def register_hook(self: Tensor, hook: Callable[[Tensor], Any]) -> RemovableHandle:
    """Call `hook(gradient)` in each backward pass. A tensor that it returns takes the gradient's place."""
    return RemovableHandle(_core.register_hook(self, hook))


def register_post_accumulate_grad_hook(self: Tensor, hook: Callable[[Tensor], None]) -> RemovableHandle:
    """Call `hook(leaf)` whenever a pass has added to the leaf's `grad`. The leaf lives until the hook is removed."""
    return RemovableHandle(_core.register_post_accumulate_grad_hook(self, lambda: hook(self)))
