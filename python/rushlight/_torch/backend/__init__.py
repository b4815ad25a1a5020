"""The backend of `torch.compile(model, backend="rushlight")`, for inference.

AOTAutograd turns what Dynamo captured into a graph of ATen operators, whose only writes are those to its inputs, at
its end. `program` divides that between Rushlight and PyTorch, and `compiled` calls it.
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

    def for_inference(module: torch.fx.GraphModule, _: Any) -> Any:
        return CompiledGraph(
            module, list(torch._guards.TracingContext.get().fw_metadata.static_input_indices), settings
        )

    backend = aot_autograd(
        inference_compiler=for_inference,
        fw_compiler=_for_training,
        decompositions=decompositions,
        keep_inference_input_mutations=True,
    )
    return backend(graph, example_inputs)


def _for_training(*_: Any) -> Any:
    """Dynamo would wrap an error from here in one of its own, so the call raises it."""

    def refuse(*_: Any) -> None:
        raise UnsupportedError("the rushlight backend is for inference. Call the model under torch.no_grad()")

    return make_boxed_func(refuse)
