"""The backend of `torch.compile(model, backend="rushlight")`.

AOTAutograd turns what Dynamo captured into a graph of ATen operators, whose only writes are those to its inputs, at
its end. Where gradients are wanted, it makes a forward and a backward graph, and PyTorch's tape calls the second.
`program` divides a graph between Rushlight and PyTorch, and `compiled` calls it.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd

from ..decompositions import decompositions
from .compiled import CompiledGraph
from .settings import Settings
from .training import partition


def compile_graph(
    graph: Any, example_inputs: list[Any], *, mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Any:
    settings = Settings.of(mode, options or {})

    def for_inference(module: torch.fx.GraphModule, _: Any) -> Any:
        return CompiledGraph(module, list(_metadata().static_input_indices), settings)

    def for_forward(module: torch.fx.GraphModule, _: Any) -> Any:
        # An optimizer changes the other weights at each step, so plans take those as inputs.
        metadata = _metadata()
        frozen = [i for i in metadata.static_input_indices if not metadata.input_info[i].requires_grad]
        return CompiledGraph(module, frozen, settings)

    backend = aot_autograd(
        inference_compiler=for_inference,
        fw_compiler=for_forward,
        bw_compiler=lambda module, _: CompiledGraph(module, [], settings),
        partition_fn=partition,
        decompositions=decompositions,
        keep_inference_input_mutations=True,
    )
    return backend(graph, example_inputs)


def _metadata() -> Any:
    return torch._guards.TracingContext.get().fw_metadata
