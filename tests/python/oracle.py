"""Compares Rushlight with PyTorch.

matches_torch(F.hardswish, randn(3, 17), trace=True)
matches_torch(lambda x, y: x @ y, randn(2, 3), randn(3, 4), plans=1)
matches_torch(from_source("def forward(self, n: int):\\n    return n // 2"), -7)
"""

import contextlib
import enum
import inspect
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import torch

import rushlight

TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float64: 1e-10, torch.complex128: 1e-10}
DEFAULT_TOLERANCE = 1e-5
MODES = ("interpreted", "compiled")


def matches_torch(model, *args, kwargs=None, trace=None, method=None, calls=1, tolerance=None, plans=None, **options):
    """Assert that Rushlight, interpreted and compiled, returns what PyTorch does and changes the arguments alike.

    model: a function or a module. It is scripted, unless it is already, or is a lambda or a builtin, which are traced.
    kwargs: keyword arguments for the model.
    trace: True or False overrides that choice. Tracing fixes the arguments that hold no tensor.
    method: the name of the method to call, in place of the module itself.
    calls: how many calls to compare, on one instance. More than one tests state and the reuse of plans.
    tolerance: see `assert_matches`.
    plans: how many plans the compiled call must run.
    options: passed to `rushlight.load`.

    Returns the compiled model.
    """
    kwargs = kwargs or {}
    if needs_tracing(model) if trace is None else trace:
        module, args, kwargs = *traced(model, args, kwargs), {}
    else:
        module = torch.jit.script(model)

    with saved(module) as path:
        reference = torch.jit.load(path)
        models = {mode: rushlight.load(path, compile=mode == "compiled", **{"threads": 1, **options}) for mode in MODES}

    if plans is not None:
        example_args, example_kwargs = clone((args, kwargs))
        found = getattr(models["compiled"], method or "forward").profile(*example_args, **example_kwargs).plans
        assert len(found) == plans, f"expected {plans} plans, got {found}"
    for call in range(calls):
        want, want_inputs = run(reference, method, args, kwargs)
        for mode, loaded in models.items():
            got, got_inputs = run(loaded, method, args, kwargs)
            assert_matches(got, want, tolerance, f"{mode} call {call}: result")
            assert_matches(got_inputs, want_inputs, tolerance, f"{mode} call {call}: inputs afterwards")
    return models["compiled"]


def assert_matches(got, want, tolerance=None, where="result"):
    """Assert that `got` has the structure, dtypes, shapes and values of `want`.

    Integers, NaNs and infinities must be equal. Other values may differ by `tolerance` times the largest finite
    magnitude in their tensor. The default tolerance suits the dtype.
    """
    if isinstance(want, torch.Tensor | np.ndarray):
        assert hasattr(got, "__dlpack__"), f"{where}: expected a tensor, got {got!r}"
        assert_tensors_match(as_torch(got), as_torch(want), tolerance, where)
    elif isinstance(want, dict):
        assert isinstance(got, dict) and len(got) == len(want), f"{where}: expected the keys {list(want)}, got {got!r}"
        assert_matches(list(got), list(want), 0, f"{where}.keys()")
        for key, got_item in zip(want, got.values()):
            assert_matches(got_item, want[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(want, list | tuple):
        kind = list if isinstance(want, list) else tuple
        assert isinstance(got, kind) and len(got) == len(want), f"{where}: expected {want!r}, got {got!r}"
        if hasattr(want, "_fields"):
            assert getattr(got, "_fields", None) == want._fields, f"{where}: expected the fields {want._fields}"
        for position, (got_item, want_item) in enumerate(zip(got, want)):
            assert_matches(got_item, want_item, tolerance, f"{where}[{position}]")
    elif isinstance(want, enum.Enum):
        assert (got.name, got.value) == (want.name, want.value), f"{where}: expected {want!r}, got {got!r}"
    elif isinstance(want, float | complex):
        assert type(got) is type(want), f"{where}: expected {want!r}, got {got!r}"
        # A Python float often comes from a float32 tensor's item().
        tolerance = DEFAULT_TOLERANCE if tolerance is None else tolerance
        assert_tensors_match(as_torch(np.array(got)), as_torch(np.array(want)), tolerance, where)
    else:
        want = str(want) if isinstance(want, torch.device) else want
        assert type(got) is type(want) and got == want, f"{where}: expected {want!r}, got {got!r}"


def from_source(source, **attributes):
    """Compile TorchScript text into something that `matches_torch` and `load` take.

    The text is either methods, `forward(self, ...)` among them, of a module with these attributes, or free functions,
    of which the last is the model.
    """
    source = textwrap.dedent(source).strip() + "\n"
    last = [line for line in source.splitlines() if line.startswith("def ")][-1]
    name, _, parameters = last.removeprefix("def ").partition("(")
    if not parameters.startswith("self"):
        return getattr(torch.jit.CompilationUnit(source), name)
    # PyTorch keeps one script type for each class, so methods defined on a shared class would pile up.
    holder = type("Source", (torch.nn.Module,), {})()
    for key, value in attributes.items():
        setattr(holder, key, value)
    module = torch.jit.script(holder)
    module.define(source)
    return module


def load(model, **options):
    """Script a function or a module, unless that is done, and load it in Rushlight."""
    with saved(torch.jit.script(model)) as path:
        return rushlight.load(path, **{"threads": 1, **options})


@contextlib.contextmanager
def saved(module):
    """The path of a temporary file that holds a scripted or traced module. A model loaded from it outlives it."""
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "model.pt")
        module.save(path)
        yield path


def needs_tracing(model):
    if isinstance(model, torch.nn.Module | torch.jit.ScriptFunction):
        return False
    return not inspect.isfunction(model) or model.__name__ == "<lambda>"


def traced(model, args, kwargs):
    """The trace, and the arguments that it takes: those that hold tensors."""
    if isinstance(model, torch.nn.Module) and not kwargs and all(map(tensors_in, args)):
        return torch.jit.trace(model, clone(args), strict=False, check_trace=False), args
    given = dict(enumerate(args)) | kwargs
    inputs = {key: value for key, value in given.items() if tensors_in(value)}

    class Traced(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *values):
            bound = given | dict(zip(inputs, values))
            return self.model(*(bound[i] for i in range(len(args))), **{key: bound[key] for key in kwargs})

    example = tuple(inputs.values())
    return torch.jit.trace(Traced(), clone(example), strict=False, check_trace=False), example


def run(module, method, args, kwargs):
    """The result of a call on copies of the arguments, and the tensors among those copies."""
    args, kwargs = clone((args, kwargs))
    with torch.no_grad(), torch.jit.optimized_execution(False):
        result = (getattr(module, method) if method else module)(*args, **kwargs)
    return result, tensors_in((args, kwargs))


def tensors_in(value):
    if isinstance(value, dict):
        return tensors_in(list(value.values()))
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def clone(value):
    """A deep copy that keeps the strides of tensors, and which of them share memory."""
    storages, copies = {}, {}

    def visit(item):
        if isinstance(item, torch.Tensor) and item.layout != torch.strided:
            return item.detach().clone()
        if isinstance(item, torch.Tensor):
            if id(item) not in copies:
                plain = item.detach().resolve_conj().resolve_neg()
                storage = plain.untyped_storage()
                _, copy = storages.setdefault(storage.data_ptr(), (storage, storage.clone()))
                copies[id(item)] = plain.new_empty(0).set_(copy, plain.storage_offset(), plain.shape, plain.stride())
            return copies[id(item)]
        if isinstance(item, dict):
            return {visit(key): visit(entry) for key, entry in item.items()}
        if hasattr(item, "_fields"):
            return type(item)(*map(visit, item))
        return type(item)(map(visit, item)) if isinstance(item, list | tuple) else item

    return visit(value)


def as_torch(array):
    if isinstance(array, torch.Tensor):
        return array.detach().resolve_conj().resolve_neg().cpu()
    if isinstance(array, rushlight.Tensor) and array.device != "cpu":
        # A plain copy would close any gaps between the elements.
        extent = array.numel() and 1 + sum((size - 1) * step for size, step in zip(array.shape, array.stride()))
        return as_torch(array.as_strided([extent], [1]).cpu()).as_strided(array.shape, array.stride())
    return torch.from_dlpack(array.copy() if isinstance(array, np.ndarray) else array)


def assert_tensors_match(got, want, tolerance, where):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (
        f"{where}: expected {want.dtype}{list(want.shape)}, got {got.dtype}{list(got.shape)}"
    )
    bound = 0.0
    if want.is_floating_point() or want.is_complex():
        tolerance = TOLERANCES.get(want.dtype, DEFAULT_TOLERANCE) if tolerance is None else tolerance
        got, want = (torch.view_as_real(x).double() if x.is_complex() else x.double() for x in (got, want))
        bound = tolerance * np.abs(want[want.isfinite()].numpy()).max(initial=0)
        wrong = ~torch.isclose(got, want, rtol=0, atol=bound, equal_nan=True)
    else:
        wrong = got != want
    if wrong.any():
        first = tuple(wrong.nonzero()[0].tolist())
        raise AssertionError(
            f"{where}: {int(wrong.sum())} of {wrong.numel()} values are off by more than {bound:.3g}. "
            f"At {list(first)}, expected {want[first].item()}, got {got[first].item()}"
        )
