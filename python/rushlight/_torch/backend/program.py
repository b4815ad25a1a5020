"""Divides a graph between Rushlight, which computes, and PyTorch, which then finishes the call.

PyTorch overwrites the inputs that have changed as a whole, and takes the views that are returned. A result then shares
its storage with an input or another result just as it does in eager PyTorch.
"""

import operator

import torch
from torch.fx import Node

from .layouts import attribute, base_of, dense_order, device_of, is_plain, is_view, operator_name, reads_storage
from .operators import Callback, needs_pytorch
from .updates import update_in_place
from .writer import GraphWriter

# These read a few rows of a table, which gains nothing from being packed.
_LOOKUPS = {
    f"aten::{name}" for name in "embedding _embedding_bag _embedding_bag_forward_only index index_select".split()
}


class Program:
    """The graph's inputs are the arguments of a call, followed by the `constants`."""

    def __init__(self, module: torch.fx.GraphModule, static: list[int]) -> None:
        """`static` has the positions of the parameters and buffers."""
        graph = torch.fx.Graph(owning_module=module)
        graph.output(graph.graph_copy(module.graph, {}))
        written = {node.args[0] for node in graph.nodes if _is_write(node)}
        updates = update_in_place(graph)

        nodes = list(graph.nodes)
        constants = [node for node in nodes if node.op == "get_attr" and isinstance(attribute(node), torch.Tensor)]
        arguments = [node for node in nodes if node.op == "placeholder"]
        inputs = arguments + constants
        self.constants = list(map(attribute, constants))

        ending = _ending(nodes, updates)
        wanted = dict.fromkeys(each for node in ending for each in node.all_input_nodes)
        results = [node for node in wanted if node.op == "call_function" and node not in ending]
        calls = _calls_for(nodes, ending)
        self.callbacks: list[Callback] = []
        self.graph = GraphWriter(self.callbacks).write(inputs, calls, results)
        self.results = [(dense_order(node.meta.get("val")), _is_new(node), device_of(node)) for node in results]
        self.device = next((device for device in map(device_of, nodes) if device != "cpu"), "cpu")
        # It takes the inputs and then Rushlight's results.
        self.finish = _function_of(inputs + results, list(ending))

        read = {base_of(node.args[0]) for node in calls if reads_storage(node)}
        self.whole_storages = [i for i, node in enumerate(inputs) if node in read]
        lasting = [*static, *range(len(arguments), len(inputs))]
        steady = [i for i in lasting if is_plain(inputs[i]) and inputs[i] not in read and inputs[i] not in written]
        self.weights = [i for i in steady if _is_worth_packing(inputs[i])]
        self.tables = [i for i in steady if not _is_worth_packing(inputs[i])]


def _is_write(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and bool(node.target._schema.is_mutable)


def _is_new(node: Node) -> bool:
    """Whether its memory is surely its own. A loop that makes no trip gives back its operands."""
    source = node.args[0] if node.target is operator.getitem else node
    return isinstance(source.target, torch._ops.OpOverload) and not is_view(source) and not needs_pytorch(source)


def _ending(nodes: list[Node], updates: set[Node]) -> dict[Node, None]:
    """PyTorch's part, in order: the output, the writes other than `updates`, and the views that lead to those."""
    found = {nodes[-1], *(node for node in nodes if _is_write(node) and node not in updates)}
    for node in reversed(nodes):
        leads_out = any(user in found and (not is_view(user) or user.args[0] is node) for user in node.users)
        if leads_out and _can_view_in_pytorch(node):
            found.add(node)
    return dict.fromkeys(node for node in nodes if node in found)


def _can_view_in_pytorch(node: Node) -> bool:
    """A result comes back without any gaps that it has, so only Rushlight could look into those."""
    base = base_of(node)
    has_gaps = base.op == "call_function" and dense_order(base.meta.get("val")) is None
    return is_view(node) and not (reads_storage(node) and has_gaps)


def _calls_for(nodes: list[Node], ending: dict[Node, None]) -> list[Node]:
    """The calls that Rushlight makes: all but those that only PyTorch needs."""
    kept: set[Node] = set()
    for node in reversed(nodes):
        if node.op == "call_function" and (node not in ending or not kept.isdisjoint(node.users)):
            kept.add(node)
    return [node for node in nodes if node in kept]


def _function_of(parameters: list[Node], body: list[Node]) -> torch.fx.GraphModule:
    graph = torch.fx.Graph()
    copies = {node: graph.placeholder(f"value_{i}") for i, node in enumerate(parameters)}
    for node in body:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    return torch.fx.GraphModule(torch.nn.Module(), graph)


def _is_worth_packing(node: Node) -> bool:
    # A callback would be handed a copy of a weight.
    return not any(map(needs_pytorch, node.users)) and any(operator_name(user) not in _LOOKUPS for user in node.users)
