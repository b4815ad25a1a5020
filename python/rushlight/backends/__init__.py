"""The switches of `torch.backends` that scripts set at their start."""

from . import cudnn

__all__ = ["cudnn"]
