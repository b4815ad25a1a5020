"""Eager PyTorch, as the judge of an export."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch

from .._errors import Error
from .._trees import leaves, map_leaves

TOLERANCE = 1e-4  # Of the largest magnitude in a result.
ROUNDING_FACTOR = 4  # How much further from the exact result than PyTorch an export may be.


class Reference:
    def __init__(self, model: Any) -> None:
        self.model = model

    def arguments(self, inputs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Copies, since a model may write to them."""
        inputs = map_leaves(torch.clone, inputs)
        takes_names = set(inputs) <= set(inspect.signature(self.model.forward).parameters)
        return ((), inputs) if takes_names else (tuple(inputs.values()), {})

    def call(self, function: Callable[..., Any], inputs: dict[str, Any]) -> Any:
        args, kwargs = self.arguments(inputs)
        return function(*args, **kwargs)

    def answer(self, inputs: dict[str, Any], model: Any = None) -> list[Any]:
        """The leaves of the result. The model's state stays as it was."""
        model = self.model if model is None else model
        state = [(buffer, buffer._version, buffer.clone()) for buffer in model.buffers()]
        with torch.no_grad():
            try:
                return [x.clone() if isinstance(x, torch.Tensor) else x for x in leaves(self.call(model, inputs))]
            finally:
                for buffer, version, before in state:
                    if buffer._version != version:
                        buffer.copy_(before)

    def answer_if_any(self, inputs: dict[str, Any]) -> list[Any] | None:
        try:
            return self.answer(inputs)
        except Exception:  # A model refuses a shape with whichever error it likes.
            return None

    def check(self, result: Any, inputs: dict[str, Any], answer: list[Any]) -> None:
        """A result must be close to PyTorch's, or else about as close to that of a run in higher precision."""
        precise = functools.cache(lambda: self._precise_answer(inputs))
        for position, (got, want) in enumerate(zip(leaves(result), answer, strict=True)):
            if not isinstance(want, torch.Tensor) or want.numel() == 0:
                continue
            got = torch.from_dlpack(got)
            is_inexact = want.is_floating_point() or want.is_complex()
            scale = _largest(want) if is_inexact else 0
            mismatch = _mismatch(got, want, TOLERANCE * scale)
            if mismatch and is_inexact and got.dtype == want.dtype and precise():
                exact = precise()[position]
                rounding = _largest(want - exact) + torch.finfo(want.dtype).eps * scale
                mismatch = _mismatch(got.to(exact.dtype), exact, ROUNDING_FACTOR * rounding)
            if mismatch:
                shapes = ", ".join(f"{name} {list(x.shape)}" for name, x in inputs.items())
                raise Error(f"the trace disagrees with PyTorch on {shapes}, so nothing was written: {mismatch}")

    def _precise_answer(self, inputs: dict[str, Any]) -> list[Any]:
        """Empty if the model doesn't run in a wider dtype."""
        is_half = any(x.is_floating_point() and x.itemsize == 2 for x in [*self.model.parameters(), *inputs.values()])
        wider = torch.float32 if is_half else torch.float64
        try:
            widened = {name: x.to(wider) if x.is_floating_point() else x for name, x in inputs.items()}
            return self.answer(widened, copy.deepcopy(self.model).to(wider))
        except Exception:
            return []


def _largest(x: Any) -> float:
    return float(x.abs().nan_to_num(0, 0, 0).max())


def _mismatch(got: Any, want: Any, bound: float) -> str:
    try:
        torch.testing.assert_close(got, want, rtol=0, atol=bound, equal_nan=True)
    except AssertionError as error:
        return " ".join(str(error).split())
    return ""
