"""Turns a write to part of an input, such as a row of a cache, back into a write in place.

AOTAutograd has made it a changed copy of the whole input, which a last `copy_` puts back.
"""

from collections.abc import Callable, Iterator

import torch
from torch.fx import Graph, Node

from .layouts import base_of, is_plain, is_view

aten = torch.ops.aten

_IN_PLACE = {
    aten.index_put.default: aten.index_put_.default,
    aten.index_copy.default: aten.index_copy_.default,
    aten.index_add.default: aten.index_add_.default,
    aten.scatter.src: aten.scatter_.src,
    aten.scatter.value: aten.scatter_.value,
    aten.scatter_add.default: aten.scatter_add_.default,
}
# Each of these copies its second argument into a view of the first.
_VIEWS = {aten.slice_scatter.default: aten.slice.Tensor, aten.select_scatter.default: aten.select.int}


def update_in_place(graph: Graph) -> set[Node]:
    """Rewrites the graph wherever nothing reads the old contents afterwards. Returns the writes that it adds."""
    rewriter = _Rewriter(graph)
    for write in graph.find_nodes(op="call_function", target=aten.copy_.default):
        target, value = write.args[:2]
        if target.op == "placeholder" and is_plain(target):
            rewriter.absorb(write, target, value)
    return rewriter.apply()


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.updates: list[Node] = []  # Each comes to change its first argument.
        self.needless: set[Node] = set()  # Writes of a value that is by then in its place already.

    def absorb(self, write: Node, target: Node, value: Node) -> None:
        self._absorb([write], lambda node: node is target, value)

    def _absorb(self, writes: list[Node], is_place: Callable[[Node], bool], value: Node) -> None:
        """The last of `writes` copies `value` to a place, and the others carry that on to the input."""
        chain = []
        while not is_place(value):
            if not (value.target in _IN_PLACE or value.target in _VIEWS) or not _is_last_reader(value, writes):
                return
            chain.append(value)
            value = value.args[0]
        self.needless.add(writes[-1])
        self.updates += chain
        for update in chain:
            if update.target in _VIEWS and len(update.args[1].users) == 1:
                self._absorb([*writes, update], _is_part_written_by(update), update.args[1])

    def apply(self) -> set[Node]:
        writes = set()
        for node in dict.fromkeys([*self.updates, *self.needless]):
            with self.graph.inserting_before(node):
                if node not in self.needless:
                    writes.add(self._write_for(node))
            node.replace_all_uses_with(node.args[0])
            self.graph.erase_node(node)
        return writes

    def _write_for(self, update: Node) -> Node:
        if update.target in _IN_PLACE:
            write = self.graph.call_function(_IN_PLACE[update.target], update.args, update.kwargs)
        else:
            whole, part, *where = update.args
            view = self.graph.call_function(_VIEWS[update.target], (whole, *where), update.kwargs)
            view.meta = dict(part.meta)
            write = self.graph.call_function(aten.copy_.default, (view, part))
        write.meta = dict(update.meta)
        return write


def _is_part_written_by(update: Node) -> Callable[[Node], bool]:
    view, (whole, _, *where) = _VIEWS[update.target], update.args
    return lambda node: (
        (node.target, node.args[1:], node.kwargs) == (view, tuple(where), update.kwargs)
        and _is_same_view(node.args[0], whole)
    )


def _is_same_view(a: Node, b: Node) -> bool:
    alike = is_view(a) and (a.target, a.args[1:], a.kwargs) == (b.target, b.args[1:], b.kwargs)
    return a is b or (alike and _is_same_view(a.args[0], b.args[0]))


def _is_last_reader(update: Node, writes: list[Node]) -> bool:
    """Whether it could overwrite its first argument without any node but `writes` seeing that."""
    base = base_of(update.args[0])
    others: list[Node] = []
    torch.fx.map_arg((update.args[1:], update.kwargs), others.append)
    if any(base_of(other) is base for other in others):
        return False
    return all(reader <= update or (reader in writes and not _copies_from(reader, base)) for reader in _readers(base))


def _copies_from(write: Node, base: Node) -> bool:
    return base_of(write.args[1]) is base


def _readers(node: Node) -> Iterator[Node]:
    for user in node.users:
        if is_view(user) and user.args[0] is node:
            yield from _readers(user)
        else:
            yield user
