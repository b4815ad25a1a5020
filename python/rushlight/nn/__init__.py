"""Modules, layers and losses, with the names of `torch.nn`."""

from .._core import Module as Module
from . import functional as functional
from . import init as init
from . import parallel as parallel
from . import utils as utils
from ._containers import *
from ._lora import *
from ._merge_lora import merge_lora as merge_lora
from .modules import *
from .parameter import *
