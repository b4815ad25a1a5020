"""Linear algebra, with the names of `torch.linalg`. Each is the operator whose name has `linalg_` in front."""

from ._operators import namespace

__getattr__, __dir__ = namespace(__name__)
