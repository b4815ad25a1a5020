"""The operators of a graph that PyTorch has to run."""

import functools
import weakref
from typing import Any, ClassVar

import torch
from torch.fx import Node

from ... import _core
from ..._trees import map_leaves
from ..decompositions import is_in_table
from .layouts import device_of

CALLBACK_SCHEMA = "python::call_back(int callback, ...) -> Any"
CALLBACK_TARGET = "torch.ops.python.call_back"

# These take an operator and its arguments.
_WRAPPERS = (
    "with_effects",
    "auto_functionalized",
    "auto_functionalized_v2",
    "run_and_save_rng_state",
    "run_with_rng_state",
)


def needs_pytorch(node: Node) -> bool:
    """Random operators need its generators, and those from `torch.library` its code.

    So do the kernels that step an optimizer, and the odd `prims` operator that Dynamo writes for one.
    """
    op = node.target
    if isinstance(op, torch._ops.HigherOrderOperator) and op.name() in _WRAPPERS:
        op = next((each for each in node.args if isinstance(each, torch._ops.OpOverload)), None)
    if not isinstance(op, torch._ops.OpOverload):
        return False
    if op.namespace != "aten" or op._schema.name.startswith(("aten::_foreach_", "aten::_fused_")):
        return not is_in_table(op)
    # Attention comes here only without dropout, which PyTorch's kernel for the CPU lacks.
    is_attention = op is torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default
    return torch.Tag.nondeterministic_seeded in op.tags and not is_attention


class Callback:
    """Runs one node in PyTorch. A graph names it by its `id`, and passes the values of the node's inputs."""

    _alive: ClassVar["weakref.WeakValueDictionary[int, Callback]"] = weakref.WeakValueDictionary()

    def __init__(self, node: Node) -> None:
        self.node = node
        self._alive[id(self)] = self

    @classmethod
    def call(cls, callback: int, *inputs: Any) -> Any:
        node = cls._alive[callback].node
        values = {
            source: map_leaves(functools.partial(to_torch, device=device_of(source)), value)
            for source, value in zip(node.all_input_nodes, inputs, strict=True)
        }
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
        return node.target(*args, **kwargs)


def to_torch(value: Any, device: str) -> Any:
    """A tensor on that device, over the same memory if it is there already."""
    return torch.from_dlpack(value._on_device(device)) if isinstance(value, _core.Tensor) else value
