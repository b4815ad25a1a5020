"""What the layers that are written in C++ share."""

from typing import Any

from .. import _core
from .._modules import built_in_forward


class NativeLayer(_core.Module):
    """A subclass gives the arguments of its C++ constructor as its `_blueprint`, so that it can be pickled."""

    forward = built_in_forward

    def _start(self, *arguments: Any) -> None:
        """Become the C++ layer that has the name of the nearest built-in class."""
        built_in = next(cls for cls in type(self).__mro__ if cls.__module__.startswith(f"{__package__}."))
        _core.start_module(self, built_in.__name__, *arguments)

    def _start_from(self, blueprint: tuple[Any, ...]) -> None:
        self._start(*blueprint)
