"""Runs PyTorch code, and repeats each of its operator calls in Rushlight, where the trace hears of them."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import _core
from .._errors import Error, UnsupportedError
from .._trees import is_dataclass, map_leaves
from .attributes import require_no_state
from .autograd import hooked_weights, warn_of_lost_rules
from .caches import call_with_caches, is_flat
from .calls import PATCHES, reporting_calls
from .exact_types import sizes_as_exact_ints
from .listener import listening
from .modes import Generators, refuse_foreign_draws
from .run import Run, require_strided, twin_of, unheard
from .sizes import hint_of, node_of, symbol_scope
from .skeleton import Skeleton, is_scripted
from .subclasses import is_wrapper


class Shadow:
    """A PyTorch function or module, as a function of Rushlight's tensors."""

    def __init__(self, subject: Callable[..., Any], example: Any, exporting: bool, follows_modes: bool) -> None:
        map_leaves(require_strided, example)
        self.subject, self.exporting, self.follows_modes = subject, exporting, follows_modes
        self.skeleton = Skeleton(subject)
        self.classes = {type(each).__name__: type(each) for each in _records_in(example)}
        self.needs_plain_sizes = False
        self.has_caches = False
        self.draws_outside_torch = False  # In the modes that the model itself is in.
        self.warned_of: set[str] = set()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        run = Run(self.skeleton, has_symbols=not self.needs_plain_sizes)
        run.modes.asks_trace = self.follows_modes
        self.needs_plain_sizes = False
        for module in self._torch_modules():
            run.attributes.add(module)
        with PATCHES, self._leaving_no_mark(run):
            result = self._run(run, args, kwargs)
        self._warn_of_lost_rules(run)
        return result

    def _warn_of_lost_rules(self, run: Run) -> None:
        rules = dict(run.gradients.lost_rules)
        with unheard():
            for module in self._torch_modules():
                rules |= {f"the hooks on {type(module).__name__}.{name}": None for name in hooked_weights(module)}
        if new := [rule for rule in rules if rule not in self.warned_of]:
            self.warned_of.update(new)
            warn_of_lost_rules(new)

    @contextlib.contextmanager
    def _leaving_no_mark(self, run: Run) -> Iterator[None]:
        """Puts back the random generators, and whatever the code assigns in a mode that the model isn't in."""
        generators = Generators()
        buffers = [(module._buffers, dict(module._buffers)) for module in self._torch_modules()]
        try:
            yield
            if generators.has_drawn_outside_torch() and not self.draws_outside_torch:
                if run.modes.differs_from_model:
                    refuse_foreign_draws()
                self.draws_outside_torch = True
        finally:
            generators.restore()
            for present, before in buffers:
                present.update(before)
            if run.modes.differs_from_model and run.attributes.changes():
                run.attributes.restore()

    def _run(self, run: Run, args: Any, kwargs: Any) -> Any:
        given = map_leaves(twin_of, (args, kwargs))
        args, kwargs = self._with_classes(map_leaves(run.adopt, (args, kwargs)))
        buffers = {id(module): dict(module._buffers) for module in self._torch_modules()}
        with symbol_scope():
            try:
                with self._flags(), run.modes.in_force(), reporting_calls(run), listening(run), sizes_as_exact_ints():
                    result = call_with_caches(self.subject, args, kwargs)
            except Exception as error:
                if isinstance(error, Error) or not run.gave_symbols:
                    raise
                # Some code takes nothing but a real int, as `json.dumps` does. Any other fault will come again.
                self.needs_plain_sizes = True
                return _core.start_again()
            finally:
                run.restore_weights()
                self._forget_symbols()
            self._require_same_buffers(run, buffers)
            self.has_caches |= any(map(is_flat, _records_in(result)))
            result = map_leaves(run.proxy, result)
        require_no_state(
            run.attributes, functools.partial(self._call_eagerly, run), given, (x for x, _ in run.overwritten)
        )
        return result

    def _call_eagerly(self, run: Run, arguments: Any) -> Any:
        args, kwargs = self._with_classes(arguments)
        with self._flags(), run.modes.in_force():
            return call_with_caches(self.subject, args, kwargs)

    def _torch_modules(self) -> list[Any]:
        met = (original for original, _ in self.skeleton.modules.values())
        return [each for each in met if isinstance(each, torch.nn.Module) and not is_scripted(each)]

    def _forget_symbols(self) -> None:
        """A module may have kept a size, which PyTorch's kernels wouldn't take in a later call."""
        for module in self._torch_modules():
            attributes = vars(module)
            for name, value in attributes.items():
                if node_of(value):
                    attributes[name] = hint_of(value)
                elif type(value) in (list, tuple, torch.Size) and any(map(node_of, value)):
                    attributes[name] = type(value)(map(hint_of, value))

    def _require_same_buffers(self, run: Run, before: dict[int, dict[str, Any]]) -> None:
        for module in self._torch_modules():
            for name, buffer in module.named_buffers(recurse=False):
                # As in `self.table = self.table.to(x.device)`, which changes nothing.
                if id(buffer) in run.unconverted and run.unconverted[id(buffer)] is before.get(id(module), {}).get(
                    name
                ):
                    module._buffers[name] = run.unconverted[id(buffer)]
                elif id(buffer) not in self.skeleton.tensors and not is_wrapper(buffer):
                    raise UnsupportedError(f"{type(module).__name__} assigns its buffer {name!r}. Write to it in place")

    def _with_classes(self, value: Any) -> Any:
        """Dataclasses and named tuples have crossed as plain named tuples."""
        if isinstance(value, dict):
            return {key: self._with_classes(item) for key, item in value.items()}
        if not isinstance(value, list | tuple):
            return value
        items = [self._with_classes(item) for item in value]
        if not hasattr(value, "_fields"):
            return type(value)(items)
        cls: Any = self.classes.get(type(value).__name__, type(value))
        return cls._make(items) if hasattr(cls, "_make") else cls(*items)

    @contextlib.contextmanager
    def _flags(self) -> Iterator[None]:
        """Libraries skip their shortcuts, such as transformers' `mask.all()`, when they are told of an export."""
        before = torch.compiler._is_compiling_flag, torch.compiler._is_exporting_flag
        torch.compiler._is_compiling_flag = torch.compiler._is_exporting_flag = self.exporting
        try:
            yield
        finally:
            torch.compiler._is_compiling_flag, torch.compiler._is_exporting_flag = before


def _records_in(value: Any) -> Iterator[Any]:
    if is_dataclass(value) or hasattr(value, "_make"):
        yield value
    parts = vars(value) if is_dataclass(value) else value
    for part in parts.values() if isinstance(parts, dict) else parts if isinstance(parts, list | tuple) else ():
        yield from _records_in(part)
