"""Tensors that a module trains."""

from typing import Any

from .._core import Tensor
from .._creation import tensor

__all__ = ["Parameter"]


class _ParameterType(type):
    def __call__(cls, data: Any = None, requires_grad: bool = True) -> Any:
        is_shared = isinstance(data, Tensor) and data._shares_a_parameter
        return (data.detach() if is_shared else tensor([] if data is None else data))._as_parameter(requires_grad)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor) and instance._is_parameter


class Parameter(metaclass=_ParameterType):
    """A tensor that a module registers when it is assigned to an attribute.

    It shares the memory of another parameter, or of a view of one, and copies any other data.
    """

    def __init__(self, data: Any = None, requires_grad: bool = True) -> None: ...
