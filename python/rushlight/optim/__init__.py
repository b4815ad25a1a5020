"""Optimizers, with the names of `torch.optim`."""

from . import lr_scheduler
from ._optimizers import SGD, Adam, AdamW, Optimizer

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "lr_scheduler"]
