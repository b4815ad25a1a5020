"""Divides a graph between Rushlight, which computes, and PyTorch, which then takes the views that are returned.

A result then shares its storage with an input or another result just as it does in eager PyTorch.
"""

import torch
from torch.fx import Node

from .layouts import base_of, dense_order, is_view, operator_name, reads_storage
from .operators import Callback, needs_pytorch
from .writer import GraphWriter, attribute

# These read a few rows of a table, which gains nothing from being packed.
_LOOKUPS = {
    f"aten::{name}" for name in "embedding _embedding_bag _embedding_bag_forward_only index index_select".split()
}


class Program:
    """The graph's inputs are the arguments of a call, followed by the `constants`."""

    def __init__(self, module: torch.fx.GraphModule, steady: list[int]) -> None:
        nodes = list(module.graph.nodes)
        constants = [node for node in nodes if node.op == "get_attr" and isinstance(attribute(node), torch.Tensor)]
        arguments = [node for node in nodes if node.op == "placeholder"]
        inputs, output = arguments + constants, module.graph.output_node()
        self.constants = list(map(attribute, constants))

        views = _returned_views(nodes)
        wanted = dict.fromkeys(each for node in (*views, output) for each in node.all_input_nodes)
        results = [node for node in wanted if node.op == "call_function" and node not in views]
        calls = _calls_for(nodes, views)
        self.callbacks: list[Callback] = []
        self.graph = GraphWriter(self.callbacks).write(inputs, calls, results)
        self.orders = [dense_order(node.meta.get("val")) for node in results]
        # It takes the inputs and then Rushlight's results.
        self.finish = _function_of(inputs + results, [*views, output])

        read = {base_of(node.args[0]) for node in calls if reads_storage(node)}
        self.whole_storages = [i for i, node in enumerate(inputs) if node in read]
        candidates = [*steady, *range(len(arguments), len(inputs))]
        self.weights = [i for i in candidates if inputs[i] not in read and _is_worth_packing(inputs[i])]


def _returned_views(nodes: list[Node]) -> dict[Node, None]:
    """The views that lead to an output, in order."""
    found = {nodes[-1]}
    for node in reversed(nodes):
        leads_out = any(user in found and (user.op == "output" or user.args[0] is node) for user in node.users)
        if leads_out and _can_view_in_pytorch(node):
            found.add(node)
    return dict.fromkeys(node for node in nodes[:-1] if node in found)


def _can_view_in_pytorch(node: Node) -> bool:
    """A result comes back without any gaps that it has, so only Rushlight could look into those."""
    base = base_of(node)
    has_gaps = base.op == "call_function" and dense_order(base.meta.get("val")) is None
    return is_view(node) and not (reads_storage(node) and has_gaps)


def _calls_for(nodes: list[Node], views: dict[Node, None]) -> list[Node]:
    """The calls that Rushlight makes: all but the views that only PyTorch needs."""
    kept: set[Node] = set()
    for node in reversed(nodes):
        if node.op == "call_function" and (node not in views or not kept.isdisjoint(node.users)):
            kept.add(node)
    return [node for node in nodes if node in kept]


def _function_of(parameters: list[Node], body: list[Node]) -> torch.fx.GraphModule:
    graph = torch.fx.Graph()
    copies = {node: graph.placeholder(f"value_{i}") for i, node in enumerate(parameters)}
    for node in body:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    return torch.fx.GraphModule(torch.nn.Module(), graph)


def _is_worth_packing(node: Node) -> bool:
    if node.op == "placeholder" and not isinstance(node.meta.get("val"), torch.Tensor):
        return False
    # A callback would be handed a copy of a weight.
    return not any(map(needs_pytorch, node.users)) and any(operator_name(user) not in _LOOKUPS for user in node.users)
