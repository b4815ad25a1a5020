"""Writes an FX graph in the form that a graph has in a .pt2 file, which the library reads."""

import operator
from collections.abc import Iterable
from typing import Any

import torch
from torch.fx import Node

from ..._dtypes import find_dtype
from ..._errors import UnsupportedError
from ..._trees import leaves
from .layouts import attribute, base_of, dense_order, example_of, operator_name, reads_storage
from .operators import CALLBACK_TARGET, Callback, needs_pytorch

Json = dict[str, Any]

_POSITIONAL, _KEYWORD = 1, 2
_LITERALS = {bool: "as_bool", int: "as_int", float: "as_float", str: "as_string", type(None): "as_none"}
_MEMORY_FORMATS = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d, torch.preserve_format)
_STRIDED = 7


class GraphWriter:
    def __init__(self, callbacks: list[Callback]) -> None:
        self.callbacks = callbacks  # Receives those that the graph names, which must live as long as it is used.
        self.values: dict[Node, Json] = {}
        self.nodes: list[Json] = []

    def write(self, inputs: list[Node], calls: list[Node], outputs: list[Any]) -> Json:
        self.values = {node: _named(node.name, example_of(node)) for node in inputs}
        arguments = list(self.values.values())
        self._read_sizes(inputs)
        read = {base_of(node.args[0]) for node in calls if reads_storage(node)}
        for node in calls:
            self._call(node)
            if node in read:
                self._lay_out(node)
        return {"inputs": arguments, "nodes": self.nodes, "outputs": list(map(self._argument, outputs))}

    def _read_sizes(self, inputs: list[Node]) -> None:
        """Takes each dynamic size from a tensor that has it. A plan ends at a scalar argument that keeps changing."""
        tensors = [node for node in inputs if isinstance(example_of(node), torch.Tensor)]
        places = {str(size): (x, d) for x in tensors for d, size in enumerate(example_of(x).shape)}
        for node in inputs:
            if isinstance(example_of(node), torch.SymInt) and (place := places.get(str(example_of(node)))):
                self._add(node, "torch.ops.aten.size", place)

    def _call(self, node: Node) -> None:
        if node.target is operator.getitem:
            self.values[node] = self.values[node.args[0]]["as_list"][node.args[1]]
            return
        self.values[node] = _named(node.name, example_of(node))
        if node.target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default):
            # Nothing is written, so a copy serves where the strides aren't those that PyTorch would have chosen.
            self._add(node, "torch.ops.aten.reshape", node.args)
        elif node.target is torch.ops.prims.convert_element_type.default:  # Dynamo's way to use a float that varies.
            self._add(node, "torch.ops.aten._to_copy", node.args[:1], {"dtype": node.args[1]})
        elif needs_pytorch(node):
            self.callbacks.append(Callback(node))
            self._add(node, CALLBACK_TARGET, (id(self.callbacks[-1]), *node.all_input_nodes))
        else:
            self._add(node, _target_name(node.target), node.args, node.kwargs)

    def _lay_out(self, node: Node) -> None:
        """Gives a result the strides that PyTorch would have."""
        if (order := dense_order(example_of(node))) is not None:
            self._add(node, "torch.ops.aten.permute", (node, order))
            self._add(node, "torch.ops.aten.contiguous", (node,))
            self._add(node, "torch.ops.aten.permute", (node, [order.index(d) for d in sorted(order)]))
        elif operator_name(node) not in ("aten::as_strided_scatter", "aten::empty_strided"):
            raise UnsupportedError(f"as_strided is unsupported on a result of {node.target} that has gaps")

    def _add(self, node: Node, target: str, args: Iterable[Any], kwargs: Json | None = None) -> None:
        """Adds a call whose result stands for `node` from here on."""
        inputs = [{"name": "", "kind": _POSITIONAL, "arg": self._argument(each)} for each in args]
        inputs += [{"name": key, "kind": _KEYWORD, "arg": self._argument(each)} for key, each in (kwargs or {}).items()]
        result = self.values[node]
        outputs = result.get("as_list", [result]) if target.startswith("torch.ops.higher_order.") else [result]
        metadata = {"stack_trace": node.meta.get("stack_trace")}
        self.nodes.append({"target": target, "inputs": inputs, "outputs": outputs, "metadata": metadata})

    def _argument(self, value: Any) -> Json:
        if isinstance(value, Node):
            return self.values[value] if value in self.values else self._subgraph(value)
        if type(value) in _LITERALS:
            return {_LITERALS[type(value)]: value}
        if isinstance(value, list | tuple):
            return {"as_list": list(map(self._argument, value))}
        if isinstance(value, complex):
            return {"as_complex": {"real": value.real, "imag": value.imag}}
        if isinstance(value, torch.dtype) and (dtype := find_dtype(value)):
            return {"as_int": dtype.code}
        if isinstance(value, torch.device):
            return {"as_device": {"type": value.type}}
        if isinstance(value, torch.memory_format):
            return {"as_memory_format": 1 + _MEMORY_FORMATS.index(value)}
        if value is torch.strided:
            return {"as_layout": _STRIDED}
        if isinstance(value, torch._ops.OperatorBase):
            return {"as_operator": _target_name(value)}
        if isinstance(value, dict):  # Hints for a compiler.
            return {"as_string_to_argument": {key: self._argument(each) for key, each in value.items()}}
        raise UnsupportedError(f"the argument {value!r} of an operator is unsupported")

    def _subgraph(self, node: Node) -> Json:
        module = attribute(node)
        if not isinstance(module, torch.fx.GraphModule):
            raise UnsupportedError(f"a constant {type(module).__name__} in a branch or a loop is unsupported")
        inputs = [each for each in module.graph.nodes if each.op == "placeholder"]
        calls = [each for each in module.graph.nodes if each.op == "call_function"]
        graph = GraphWriter(self.callbacks).write(inputs, calls, leaves(module.graph.output_node().args[0]))
        return {"as_graph": {"graph": graph}}


def _target_name(target: Any) -> str:
    return f"{target.__module__.replace('torch._ops', 'torch.ops')}.{target.__name__}"


def _named(name: str, example: Any) -> Json:
    """The Argument for a value like `example`. Each item of a list has a name of its own."""
    if isinstance(example, list | tuple):
        return {"as_list": [_named(f"{name}.{i}", item) for i, item in enumerate(example)]}
    if isinstance(example, torch.Tensor):
        if not (example.is_cpu and example.layout is torch.strided and find_dtype(example.dtype)):
            kind = f"{example.dtype} and {example.layout} on {example.device}"
            raise UnsupportedError(f"tensors of {kind} are unsupported".replace("torch.", ""))
        return {"as_tensor": {"name": name}}
    if isinstance(example, bool | torch.SymBool):
        return {"as_sym_bool": {"as_name": name}}
    if isinstance(example, int | torch.SymInt):
        return {"as_sym_int": {"as_name": name}}
    return {"as_sym_float": {"as_name": name}} if isinstance(example, float | torch.SymFloat) else {"as_name": name}
