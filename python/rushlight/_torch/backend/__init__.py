"""The backend of `torch.compile(model, backend="rushlight")`, for inference.

AOTAutograd turns what Dynamo captured into a graph of ATen operators that writes to nothing. It applies the model's
writes to the caller's tensors itself, so Rushlight only ever reads those.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func

from ..._errors import UnsupportedError
from .compiled import CompiledGraph
from .operators import decompositions
from .settings import Settings


def compile_graph(
    graph: Any, example_inputs: list[Any], *, mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Any:
    settings = Settings.of(mode, options or {})

    def for_inference(functional: torch.fx.GraphModule, _: Any) -> Any:
        return CompiledGraph(functional, _steady_inputs(), settings)

    backend = aot_autograd(inference_compiler=for_inference, fw_compiler=_for_training, decompositions=decompositions)
    return backend(graph, example_inputs)


def _steady_inputs() -> list[int]:
    """The positions of the parameters and buffers that the graph being compiled doesn't write to."""
    facts = torch._guards.TracingContext.get().fw_metadata
    written = {len(facts.tokens) + i for i, each in enumerate(facts.input_info) if each.mutates_data}
    return sorted(set(facts.static_input_indices) - written)


def _for_training(*_: Any) -> Any:
    """Dynamo would wrap an error from here in one of its own, so the call raises it."""

    def refuse(*_: Any) -> None:
        raise UnsupportedError("the rushlight backend is for inference. Call the model under torch.no_grad()")

    return make_boxed_func(refuse)
