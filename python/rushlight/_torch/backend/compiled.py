"""A call of a compiled graph."""

import functools
import weakref
from typing import Any

import torch

from ... import _core
from ..._creation import as_tensor
from .operators import CALLBACK_SCHEMA, Callback
from .program import Program
from .settings import Settings
from .weights import borrow, can_borrow


class _Engine:
    """Holds the plans and the packed weights of all the graphs that Dynamo makes of one model, as for other sizes."""

    def __init__(self, threads: int, settings: Settings) -> None:
        operators = {CALLBACK_SCHEMA: Callback.call}
        self.engine = _core.GraphEngine(threads, settings.winograd, settings.default_dtype, operators)
        self.modules: weakref.WeakKeyDictionary[Program, _core.Module] = weakref.WeakKeyDictionary()

    def module_for(self, program: Program) -> _core.Module:
        if program not in self.modules:
            self.modules[program] = self.engine.add(program.graph)
        return self.modules[program]


class CompiledGraph:
    """Dynamo shares one among the instances of a class, so what depends on a model's weights is kept with those."""

    _boxed_call = True  # Tells AOTAutograd to pass the arguments as one list.

    def __init__(self, module: torch.fx.GraphModule, steady: list[int], settings: Settings) -> None:
        self.module, self.steady, self.settings = module, steady, settings
        self.engines: dict[Any, _Engine] = {}  # For a graph with no weights.

    @functools.cached_property
    def program(self) -> Program:
        """Made on the first call, so that Dynamo doesn't wrap an UnsupportedError in an error of its own."""
        return Program(self.module, self.steady)

    def __call__(self, arguments: list[Any]) -> Any:
        program, settings = self.program, self.settings
        threads = settings.threads or torch.get_num_threads()
        given = [*arguments, *program.constants]
        inputs = list(given)

        positions = [i for i in program.weights if can_borrow(given[i])]
        weights = borrow([given[i] for i in positions], settings.freezing, threads)
        for i, weight in zip(positions, weights, strict=True):
            inputs[i] = weight.tensor
        for i in program.whole_storages:
            inputs[i] = _in_whole_storage(given[i])

        engines = weights[0].engines if weights else self.engines
        if (threads, settings) not in engines:
            engines[threads, settings] = _Engine(threads, settings)
        with torch.no_grad():
            results = engines[threads, settings].module_for(program)(*inputs)
        return program.finish.forward(*given, *map(_as_result, results, program.orders))


def _in_whole_storage(x: torch.Tensor) -> Any:
    """DLPack hands over only the memory that a tensor covers."""
    whole = x.detach().as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
    return as_tensor(whole).as_strided(tuple(x.shape), x.stride(), x.storage_offset())


def _as_result(value: Any, order: list[int] | None) -> Any:
    """A copy with the strides that PyTorch expects. A tensor over our memory could not grow, as `out=` may ask."""
    if not isinstance(value, _core.Tensor):
        return value
    x = torch.from_dlpack(value)
    return x.clone() if order is None else torch.empty_permuted(x.shape, order, dtype=x.dtype, device="cpu").copy_(x)
