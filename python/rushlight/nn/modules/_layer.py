"""What the built-in layers share."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, TypeAlias

from ... import _core
from ..._core import Module, Tensor
from ..._errors import BadValueError
from ..._module_tree import Role
from ..._modules import BUILT_IN_FORWARDS
from ..._operators import call
from ._terms import UntranslatableError
from ._translation import is_built_in, translate

Size: TypeAlias = int | Sequence[int]


class Layer(Module):
    """A built-in layer is a constructor, which passes its settings on to this one, and a `forward`.

    That `forward` is translated to TorchScript for the layer's present settings, and so runs without Python, compiles
    with the model around it, and is saved. Python runs it only where that can't be done, as with a function of the
    user's among the settings.
    """

    # What printing shows, if not all settings by name. "x" gives the value, "x=" the name too. A "!" quotes the
    # value, and a "?" leaves out one that has its default.
    _shown: ClassVar[str | None] = None
    _definition: ClassVar[Callable[..., Any] | None] = None

    def __init__(self, **settings: Any) -> None:
        _core.start_layer(self, settings, self._definition is not None)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if is_built_in(cls) and "forward" in vars(cls):
            cls._definition = vars(cls)["forward"]
            setattr(cls, "forward", _entry_for(vars(cls)["forward"]))  # noqa: B010

    def _blueprint(self) -> dict[str, Any]:
        return self._core_members(Role.SETTING)

    def _start_from(self, blueprint: dict[str, Any]) -> None:
        Layer.__init__(self, **blueprint)

    def _translate(self) -> str:
        """The library asks for this when the layer has changed. Without code, it calls `_definition`."""
        definition = type(self)._definition
        try:
            return translate(self, definition) if definition else ""
        except UntranslatableError:
            return ""

    def _add_parameter(self, name: str, sizes: Iterable[int] | None, device: Any, dtype: Any) -> None:
        """Its values are left to `reset_parameters`. Without sizes it is absent."""
        tensor = None if sizes is None else call("empty", list(sizes), device=device, dtype=dtype)._as_parameter(True)
        self.register_parameter(name, tensor)

    def extra_repr(self) -> str:
        built_in = next(cls for cls in type(self).__mro__ if is_built_in(cls))
        defaults = {name: each.default for name, each in inspect.signature(built_in).parameters.items()}
        words = (
            self._shown.split()
            if self._shown is not None
            else [f"{name}=" for name in self._core_members(Role.SETTING)]
        )
        parts = []
        for word in words:
            name = word.rstrip("=?!")
            value, default = getattr(self, name), defaults.get(name, 0)
            if name == "bias" and not isinstance(value, bool):
                value = value is not None
            if word.endswith("?") and (value == default or (isinstance(value, tuple) and set(value) == {default})):
                continue
            text = repr(value) if "!" in word else str(value)
            parts.append(f"{name}={text}" if "=" in word else text)
        return ", ".join(parts)


def _entry_for(definition: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(definition)
    def forward(self: Module, /, *args: Any, **kwargs: Any) -> Any:
        return Module._forward(self, *args, **kwargs)

    BUILT_IN_FORWARDS.add(forward)
    return forward


class Plain(Layer):
    """A layer with no settings."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if args or kwargs:
            raise TypeError(f"{type(self).__name__} takes no arguments")
        super().__init__()


def require(condition: object, message: str) -> None:
    if not condition:
        raise BadValueError(message)


def per_dimension(size: Size, rank: int, name: str = "size") -> tuple[int, ...]:
    """One size may stand for all."""
    sizes = tuple(size) if isinstance(size, Iterable) else (size,)
    require(len(sizes) in (1, rank), f"{name} must be one number or {rank}, but is {size}")
    return sizes * (rank // len(sizes))


def check_rank(input: Tensor, least: int, most: int) -> None:
    if input.dim() < least or input.dim() > most:
        if least == most:
            raise BadValueError(f"expected {least}D input, but got {input.dim()}D input")
        raise BadValueError(f"expected {least}D or {most}D input, but got {input.dim()}D input")
