"""What `TensorDict` has that is written in Python. Importing this package attaches its methods."""

from . import arithmetic, conversion, methods
from .functions import assert_close, cat, pad, stack

__all__ = ["arithmetic", "assert_close", "cat", "conversion", "methods", "pad", "stack"]
