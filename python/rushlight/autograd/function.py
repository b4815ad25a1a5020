"""Functions that bring their own formula for gradients."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from .._errors import Error
from .grad_mode import is_grad_enabled, no_grad

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


def _tensors_among(values: Sequence[Any]) -> list[Tensor | None]:
    return [value if isinstance(value, Tensor) else None for value in values]


def _as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


class FunctionCtx:
    """What one call's `forward` leaves for its `backward`. It takes any further attributes."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._marks: dict[str, Any] = {"saved": (), "dirty": (), "non_differentiable": (), "materialize_grads": True}
        self._restored: tuple[Any, ...] | None = None

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        for position, x in enumerate(tensors):
            if not isinstance(x, Tensor | None):
                raise TypeError(f"save_for_backward takes tensors and None, but argument {position} is {x!r}")
        self._marks["saved"] = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        if self._restored is None:
            raise Error("saved_tensors can be read only in backward")
        return self._restored

    def mark_dirty(self, *args: Tensor) -> None:
        """Name the inputs that `forward` has changed in place. It must return them."""
        self._marks["dirty"] = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        self._marks["non_differentiable"] = args

    def set_materialize_grads(self, value: bool) -> None:
        """With False, `backward` gets None, and not zeros, for an output that no gradient has reached."""
        self._marks["materialize_grads"] = bool(value)


class Function:
    """A subclass defines the static methods `forward` and `backward`, and is called through `apply`.

    `forward` takes a context first, unless the subclass fills that in `setup_context(ctx, inputs, output)`.
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a Function must define forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        raise NotImplementedError("this Function has no setup_context")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Take a gradient for each output, and return one, or None, for each input."""
        raise NotImplementedError("a Function must define backward for gradients to pass it")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        sets_up = cls.setup_context is not Function.setup_context
        if kwargs or sets_up:
            bound = inspect.signature(cls.forward).bind(*([] if sets_up else [None]), *args, **kwargs)
            if sets_up:
                bound.apply_defaults()
            args, kwargs = bound.args[0 if sets_up else 1 :], bound.kwargs
        if any(isinstance(x, Tensor) and x.requires_grad for x in kwargs.values()):
            raise Error(f"{cls.__name__}: a tensor that requires gradients must have a position among the arguments")

        ctx = FunctionCtx(tuple(isinstance(x, Tensor) and x.requires_grad for x in args))
        with no_grad():
            result = cls.forward(*args, **kwargs) if sets_up else cls.forward(ctx, *args, **kwargs)
            if sets_up:
                cls.setup_context(ctx, args, result)
        outputs = _as_tuple(result)
        marks, ctx._marks = ctx._marks, {}  # The tape owns the context, which therefore mustn't own the outputs.
        recorded = _core.record_custom_call(
            name=cls.__name__,
            inputs=_tensors_among(args),
            outputs=_tensors_among(outputs),
            backward=functools.partial(_run_backward, cls.backward, ctx),
            **marks,
        )
        results = tuple(old if new is None else new for old, new in zip(outputs, recorded, strict=True))
        if not isinstance(result, tuple):
            return results[0]
        return type(result)(*results) if hasattr(result, "_fields") else results


def _run_backward(backward: Callable[..., Any], ctx: FunctionCtx, gradients: list[Any], saved: list[Any]) -> Any:
    outer, ctx._restored = ctx._restored, tuple(saved)
    try:
        return _as_tuple(backward(ctx, *gradients))
    finally:
        ctx._restored = outer


class _Refusal(Function):
    @staticmethod
    def forward(ctx: Any, *gradients: Any) -> Any:
        return gradients

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise Error("a backward that is marked once_differentiable can't be differentiated")


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a `backward` that can't be recorded, so that a second derivative raises and isn't wrong."""

    @functools.wraps(fn)
    def backward(ctx: Any, *gradients: Any) -> Any:
        with no_grad():
            results = _as_tuple(fn(ctx, *gradients))
        if not is_grad_enabled():
            return results
        return _Refusal.apply(*(None if x is None else x.detach().requires_grad_() for x in results))

    return backward
