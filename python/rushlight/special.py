"""Special functions, with the names of `torch.special`. Each is the operator whose name has `special_` in front."""

from ._operators import namespace

__getattr__, __dir__ = namespace(__name__)
