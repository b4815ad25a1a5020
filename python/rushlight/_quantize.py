"""Storing a model's weights in fewer bits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from . import _core
from ._errors import BadValueError
from ._modules import Module

Scheme = Literal["int8", "int4", "float16", "bfloat16"]
_LAYERS_SHOWN = 10


@dataclass(frozen=True)
class OutputError:
    """How far one output is from the float32 model's."""

    name: str
    error: float
    largest_difference: float


@dataclass(frozen=True)
class LayerError:
    """How one weight is stored, and the error of its layer's own result, if that was measured."""

    name: str
    format: str
    bytes: int
    error: float | None


@dataclass(frozen=True)
class QuantizationReport:
    """What quantizing cost.

    An error is the Euclidean norm of a difference, over that of the float32 model's values. For integers it is the
    share that differ. Without samples there are no outputs, times or errors. The layers that lose most come first.
    """

    bytes_before: int
    bytes_after: int
    seconds_before: float | None
    seconds_after: float | None
    outputs: list[OutputError]
    layers: list[LayerError]

    def __str__(self) -> str:
        lines = [f"size: {self.bytes_before / 1e6:.3g} MB -> {self.bytes_after / 1e6:.3g} MB"]
        if self.seconds_before is not None and self.seconds_after is not None:
            lines.append(f"time: {self.seconds_before * 1e3:.3g} ms -> {self.seconds_after * 1e3:.3g} ms")
        lines += [f"error of {output.name or 'the result'}: {output.error:.2%}" for output in self.outputs]
        measured = [layer for layer in self.layers if layer.error is not None][:_LAYERS_SHOWN]
        return "\n".join(lines + [f"  {layer.error:6.2%}  {layer.name} ({layer.format})" for layer in measured])


def _calls(given: Iterable[Any] | None, name: str) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
    if given is None:
        return []
    if hasattr(given, "shape") or isinstance(given, str | Mapping):
        raise BadValueError(f"{name} takes the arguments of several calls, as in [(x,), (y,)], not those of one")
    calls: list[tuple[tuple[Any, ...], dict[str, Any]]] = []
    for call in given:
        if isinstance(call, Mapping):
            calls.append(((), dict(call)))
        else:
            calls.append((tuple(call) if isinstance(call, tuple | list) else (call,), {}))
    if not calls:
        raise BadValueError(f"{name} is empty. A generator can be used only once")
    return calls


def _run(
    model: _core.Module,
    scheme: str,
    calibration: Iterable[Any] | None,
    samples: Iterable[Any] | None,
    skip: str | Iterable[str],
    max_error: float | None,
    method: str,
    *,
    reports: bool,
) -> Any:
    if not isinstance(model, _core.Module):
        raise TypeError(f"quantize takes a Rushlight module, not a {type(model).__name__}. Load or trace it first")
    calls = _calls(calibration, "calibration"), _calls(samples, "samples")
    patterns = [skip] if isinstance(skip, str) else list(skip)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise TypeError(f"skip takes patterns of names, such as 'layer*.conv1', but got {patterns}")
    budget = () if max_error is None else (float(max_error),)
    return _core.quantize(model, scheme, *calls, patterns, budget, method, reports)


def quantize(
    model: _core.Module,
    scheme: Scheme = "int8",
    calibration: Iterable[Any] | None = None,
    *,
    samples: Iterable[Any] | None = None,
    skip: str | Iterable[str] = (),
    max_error: float | None = None,
    method: str = "forward",
) -> Module:
    """Make a new model whose weights are stored in fewer bits. It saves as plain TorchScript.

    Args:
        model: Any module that can be saved. It is left as it is.
        scheme: "int8", "int4", "float16" or "bfloat16".
        calibration: Typical calls, each a tuple of arguments, a dict of them by name, or a single one. With them,
            convolutions run in integers too.
        samples: The calls on which errors are measured. By default, some of those for calibration.
        skip: Shell patterns for the modules and the weights to leave in float32.
        max_error: Leaves the layers that lose most in float32, until no output's relative error is above this.
        method: What the calls call.
    """
    quantized: Module = _run(model, scheme, calibration, samples, skip, max_error, method, reports=False)
    return quantized


def quantize_with_report(
    model: _core.Module,
    scheme: Scheme = "int8",
    calibration: Iterable[Any] | None = None,
    *,
    samples: Iterable[Any] | None = None,
    skip: str | Iterable[str] = (),
    max_error: float | None = None,
    method: str = "forward",
) -> tuple[Module, QuantizationReport]:
    """Do what `quantize` does, and say what it cost in size, time and error."""
    quantized, fields = _run(model, scheme, calibration, samples, skip, max_error, method, reports=True)
    bytes_before, bytes_after, seconds_before, seconds_after, outputs, layers = fields
    errors = [OutputError(*output) for output in outputs], [LayerError(*layer) for layer in layers]
    return quantized, QuantizationReport(bytes_before, bytes_after, seconds_before, seconds_after, *errors)
