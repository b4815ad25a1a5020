"""Finds out whether code keeps state in the plain attributes of its modules, which a trace can't follow.

Many modules assign attributes harmlessly, to cache a table or to count calls. So where one has changed, the code is run
again in PyTorch, to see whether a later call gives what the first did.
"""

import collections
import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .._errors import UnsupportedError
from .._trees import leaves, map_leaves

_INTERNALS = vars(torch.nn.Module()).keys()
_CONTAINERS = (list, dict, collections.OrderedDict, collections.defaultdict, collections.deque, set)


def _contents(container: Any) -> list[Any]:
    return [part for entry in container.items() for part in entry] if isinstance(container, dict) else list(container)


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (bool, int, float, str) and a == b)


class Attributes:
    """What the attributes of some modules held, and the containers among those, at the time that each was added."""

    def __init__(self, modules: Iterable[torch.nn.Module] = ()) -> None:
        self.modules: dict[int, torch.nn.Module] = {}
        self.containers: dict[int, tuple[Any, list[Any], str]] = {}  # Each with its contents, and its path.
        for module in modules:
            self.add(module)

    def add(self, module: torch.nn.Module) -> None:
        self.modules[id(module)] = module
        self._add_container(vars(module), type(module).__name__)

    def _add_container(self, container: Any, path: str) -> None:
        if id(container) in self.containers:
            return
        self.containers[id(container)] = (container, _contents(container), path)
        for key, item in container.items() if isinstance(container, dict) else enumerate(container):
            if type(item) in _CONTAINERS and key not in _INTERNALS:
                self._add_container(item, f"{path}.{key}")

    def changes(self) -> list[str]:
        """The paths of the attributes that hold something else by now."""
        paths = []
        for container, before, path in self.containers.values():
            now = _contents(container)
            if len(now) == len(before) and all(map(_is_same, now, before)):
                continue
            if isinstance(container, dict):
                old = dict(zip(before[::2], before[1::2], strict=True))
                changed = [key for key, item in container.items() if key not in old or not _is_same(item, old[key])]
                paths += [f"{path}.{key}" for key in changed] or [path]
            else:
                paths.append(path)
        return paths

    def restore(self) -> None:
        for container, before, _ in self.containers.values():
            container.clear()
            if isinstance(container, dict):
                container.update(zip(before[::2], before[1::2], strict=True))
            else:
                (container.update if isinstance(container, set) else container.extend)(before)


class _Zeroing(TorchDispatchMode):
    """Memory that PyTorch leaves as it found it would make two calls differ by chance."""

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__
        kept = args[0].untyped_storage().nbytes() if name.startswith("resize") else 0
        result = func(*args, **kwargs or {})
        if name.startswith(("empty", "new_empty", "resize")) and result.layout == torch.strided:
            torch.empty(0, dtype=torch.uint8).set_(result.untyped_storage())[kept:].zero_()
        return result


def _copied(value: Any) -> Any:
    return map_leaves(lambda x: x.clone() if isinstance(x, torch.Tensor) else x, value)


def _shifted(value: Any) -> Any:
    return map_leaves(lambda x: x * 0.5 + 0.25 if isinstance(x, torch.Tensor) and x.is_floating_point() else x, value)


def _agree(a: list[Any], b: list[Any]) -> bool:
    try:
        torch.testing.assert_close(a, b, equal_nan=True)
    except AssertionError:
        return False
    return True


def require_no_state(
    before: Attributes, call: Callable[[Any], Any], arguments: Any, written: Iterable[torch.Tensor]
) -> None:
    """Raises if a call's result depends on the calls before it. A trace does keep the tensors in `written`."""
    if not (changes := before.changes()):
        return
    after = Attributes(before.modules.values())
    buffers = (buffer for module in before.modules.values() for buffer in module.buffers(recurse=False))
    kept = [(x, x.clone()) for x in (*buffers, *written) if x.layout == torch.strided and 0 not in x.stride()]

    def answer(given: Any) -> list[Any] | None:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(), _Zeroing(), contextlib.suppress(Exception):
            try:
                found = leaves(_copied(call(_copied(given))))
                return [x for x in found if isinstance(x, torch.Tensor | int | float | complex)]
            finally:
                for x, values in kept:
                    x.data.copy_(values)
        return None

    def first_answer() -> list[Any] | None:
        before.restore()
        return answer(arguments)

    try:
        first = first_answer()
        answer(_shifted(arguments))
        later = answer(arguments)
        # Code that differs even from the same attributes has some other cause, such as Python's random numbers.
        has_state = first is not None and not _agree(first, later or []) and _agree(first, first_answer() or [])
    finally:
        after.restore()
    if has_state:
        before.restore()
        raise UnsupportedError(
            f"a call's result depends on earlier calls, which assign {', '.join(changes)}, and a trace can't follow "
            "that. Keep the state in a buffer and write to it in place, or script the module"
        )
