"""Keeps gradients from passing through what traced torch code does under `no_grad`, such as updating an average.

The arguments of those operators are detached. That holds whichever gradient mode the trace is later called in, and
costs a plan nothing.
"""

from typing import Any

from .. import _core


class Gradients:
    def __init__(self) -> None:
        self.modes = [True]
        self.made: dict[int, Any] = {}  # The proxies that the innermost block has computed, which need no detaching.
        self.lost_rules: dict[str, None] = {}  # What the code adds to PyTorch's backward pass, in the order met.

    @property
    def are_off(self) -> bool:
        return not self.modes[-1]

    def enter(self, is_enabled: bool) -> None:
        self.modes.append(is_enabled)
        self.made.clear()

    def exit(self) -> None:
        if len(self.modes) > 1:  # A generator may leave a block that it entered before this run.
            self.modes.pop()
        self.made.clear()

    def lose(self, rule: str) -> None:
        if not self.are_off:
            self.lost_rules[rule] = None

    def note(self, proxy: Any) -> Any:
        self.made[id(proxy)] = proxy
        return proxy

    def cut(self, proxy: Any) -> Any:
        """An argument of an operator, detached if gradients are off."""
        needs_it = self.are_off and isinstance(proxy, _core.Tensor) and id(proxy) not in self.made
        return _core.call_operator("aten::detach", proxy) if needs_it else proxy
