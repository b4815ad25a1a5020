"""Optimizers, with the names of `torch.optim`."""

from . import lr_scheduler
from ._optimizer import Optimizer
from ._optimizers import SGD, Adagrad, Adam, AdamW, RMSprop

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]
