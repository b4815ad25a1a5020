"""Divides the joint graph of a training step into a forward and a backward graph."""

import operator
from typing import Any

import torch
from torch._functorch.partitioners import min_cut_rematerialization_partition

_ATTENTION_BACKWARD = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward.default


def partition(joint: torch.fx.GraphModule, inputs: Any, **options: Any) -> Any:
    """Saves as little as it can for the backward graph, whose fused loops compute elementwise results again."""
    for node in joint.graph.find_nodes(op="call_function", target=_ATTENTION_BACKWARD):
        # Rushlight reads neither the result nor the log of the softmax's sums, which would cost a second attention.
        gradient, query, key, value, _, _, *rest = node.args
        node.args = (gradient, query, key, value, query, query, *rest)
    modules = min_cut_rematerialization_partition(joint, inputs, **options)
    for module in modules:
        _describe_tuples(module.graph)
    return modules


def _describe_tuples(graph: torch.fx.Graph) -> None:
    """To repeat a checkpointed draw, the partitioner adds calls that have no example of their results."""
    for node in graph.nodes:
        items = {user.args[1]: user.meta.get("val") for user in node.users if user.target is operator.getitem}
        if items and "val" not in node.meta:
            node.meta["val"] = tuple(items.get(i) for i in range(max(items) + 1))
