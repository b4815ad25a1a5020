"""A call of a compiled graph."""

import functools
import weakref
from typing import Any

import torch

from ... import _core
from ..._creation import as_tensor
from .operators import CALLBACK_SCHEMA, Callback, to_torch
from .program import Program
from .settings import Settings
from .weights import find_counted_writes, find_writes, weight_for

# A tensor over Rushlight's memory can't grow, as `out=` may ask of a small one.
_MOST_BYTES_COPIED = 64 << 10


class _Engine:
    """Holds the plans and the packed weights of all the graphs that Dynamo makes of one model, as for other sizes."""

    def __init__(self, threads: int, settings: Settings, device: str) -> None:
        operators = {CALLBACK_SCHEMA: Callback.call}
        self.engine = _core.GraphEngine(
            threads, settings.winograd, settings.default_dtype, operators, device, settings.tf32
        )
        self.modules: weakref.WeakKeyDictionary[Program, _core.Module] = weakref.WeakKeyDictionary()

    def module_for(self, program: Program) -> _core.Module:
        if (module := self.modules.get(program)) is None:
            module = self.modules[program] = self.engine.add(program.graph)
        return module


class CompiledGraph:
    """Dynamo shares one among the instances of a class, so what depends on a model's weights is kept with those."""

    def __init__(self, module: torch.fx.GraphModule, static: list[int], settings: Settings) -> None:
        self.module, self.static, self.settings = module, static, settings
        self.engines: dict[Any, _Engine] = {}  # For a graph with no weights.
        # Tells AOTAutograd to pass the arguments as one list. Dynamo's wrapper wouldn't copy it from the class.
        self._boxed_call = True

    @functools.cached_property
    def program(self) -> Program:
        """Made on the first call, so that Dynamo doesn't wrap an UnsupportedError in an error of its own."""
        return Program(self.module, self.static)

    def __call__(self, arguments: list[Any]) -> Any:
        if torch.is_grad_enabled():  # No result needs gradients, though an argument may.
            with torch.no_grad():
                return self(arguments)
        program, settings = self.program, self.settings
        threads = settings.threads or torch.get_num_threads()
        given = [*arguments, *program.constants]
        inputs = list(given)

        # Writes to a GPU's memory can't be watched, so a weight there is built into plans only if it is frozen.
        packed = [i for i in program.weights if settings.freezing or given[i].is_cpu]
        sources = [given[i] for i in packed]
        weights = list(map(weight_for, sources))
        if settings.freezing:
            find_counted_writes(weights, sources)
        else:
            find_writes(weights, sources, threads)
        for i, weight in zip(packed, weights, strict=True):
            inputs[i] = weight.constant
        for i in program.tables:
            inputs[i] = weight_for(given[i]).variable if given[i].is_cpu else given[i]
        for i in program.whole_storages:
            inputs[i] = _in_whole_storage(given[i])

        engines = weights[0].engines if weights else self.engines
        if (engine := engines.get((threads, settings))) is None:
            engine = engines[threads, settings] = _Engine(threads, settings, settings.device or program.device)
        results = engine.module_for(program)(*inputs)
        return program.finish.forward(*given, *map(_as_result, results, program.results))


def _in_whole_storage(x: torch.Tensor) -> Any:
    """DLPack hands over only the memory that a tensor covers."""
    whole = x.detach().as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
    return as_tensor(whole).as_strided(tuple(x.shape), x.stride(), x.storage_offset())


def _as_result(value: Any, expected: tuple[list[int] | None, bool, str]) -> Any:
    """A torch tensor with memory of its own, and the strides that PyTorch expects."""
    if not isinstance(value, _core.Tensor):
        return value
    order, is_new, device = expected
    x = torch.from_dlpack(value.__dlpack__()) if device == value.device == "cpu" else to_torch(value, device)
    if order is None:  # It has gaps, as from `empty_strided`.
        return x if is_new else x.clone()
    may_stay = is_new and x.nbytes > _MOST_BYTES_COPIED
    if order == sorted(order):
        return x.contiguous() if may_stay else x.clone(memory_format=torch.contiguous_format)
    if may_stay and x.permute(order).is_contiguous():
        return x
    return torch.empty_permuted(x.shape, order, dtype=x.dtype, device=x.device).copy_(x)
