"""The backend of `torch.compile(model, backend="rushlight")`, for inference."""

from collections.abc import Callable
from typing import Any

import torch

from .._errors import UnsupportedError
from .._trace import trace
from .skeleton import as_torch


class CompiledGraph:
    """A graph takes its weights as arguments. The trace holds packed copies, and is made again when one changes."""

    def __init__(self, graph: Callable[..., Any]) -> None:
        self.graph = graph
        self.traced: Any = None
        self.versions: list[tuple[int, int]] = []

    def __call__(self, *arguments: Any) -> Any:
        if torch.is_grad_enabled() and any(isinstance(x, torch.Tensor) and x.requires_grad for x in arguments):
            raise UnsupportedError("the rushlight backend is for inference. Call the model under torch.no_grad()")
        weights = {i: x for i, x in enumerate(arguments) if isinstance(x, torch.nn.Parameter)}
        inputs = [x.detach() if isinstance(x, torch.Tensor) else x for i, x in enumerate(arguments) if i not in weights]
        versions = [(weight.data_ptr(), weight._version) for weight in weights.values()]
        if self.traced is None or versions != self.versions:
            self.traced, self.versions = trace(_WithWeights(self.graph, weights), (inputs,)), versions
        return as_torch(self.traced(inputs))


class _WithWeights(torch.nn.Module):
    def __init__(self, graph: Callable[..., Any], weights: dict[int, Any]) -> None:
        super().__init__()
        self.graph, self.positions = graph, list(weights)
        self.weights = torch.nn.ParameterList(weights.values())

    def forward(self, inputs: list[Any]) -> Any:
        arguments = list(inputs)
        for position, weight in zip(self.positions, self.weights, strict=True):
            arguments.insert(position, weight)
        return self.graph(*arguments)


def compile_graph(graph: Any, example_inputs: list[Any]) -> CompiledGraph:
    return CompiledGraph(graph.forward)
