"""The Python package: modules, their attributes, options and errors. Values are in test_binding_values.py."""

import ast
import gc
import os
import re
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import rushlight
from command import PYTHON, ROOT, finished
from oracle import assert_matches, from_source, load, saved

SCALE = "binding::scale(Tensor x, float by=2.0) -> Tensor"
library = torch.library.Library("binding", "DEF")
library.define(SCALE.removeprefix("binding::"))


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 2), nn.ReLU())
        self.register_buffer("total", torch.zeros(2))
        self.calls = 0
        self.labels = ["a", "b"]

    def forward(self, x: Tensor, gain: float = 1.0) -> Tensor:
        self.calls += 1
        self.total += self.body(x) * gain
        return self.total.clone()

    @torch.jit.export
    def reset(self) -> None:
        self.calls = 0
        self.total.zero_()

    @torch.jit.export
    def threads(self) -> str:
        return "the model's own"


def scaled(x: Tensor) -> Tensor:
    return torch.ops.binding.scale(x + 1) + torch.ops.binding.scale(x, by=10.0)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.fixture(params=[False, True], ids=["interpreted", "compiled"])
def pair(request):
    """A PyTorch module with state, and the same in Rushlight."""
    module = Counter().requires_grad_(False)
    module.body[0].bias.fill_(3)
    return module, load(module, compile=request.param)


def test_calls_take_keywords_and_keep_state(pair):
    module, model = pair
    x = torch.randn(3)
    assert_matches(model(x), module(x))
    assert_matches(model(x, gain=3), module(x, 3.0))
    assert_matches(model.forward(gain=0.5, x=x), module(x, 0.5))
    assert model.calls == 3
    assert model.reset() is None
    assert (model.calls, model.total.tolist()) == (0, [0, 0])


def test_compile_and_profile_change_no_state(pair):
    _, model = pair
    model.compile(ones(3), gain=2.0)
    model.forward.compile(ones(3))
    assert model.profile(ones(3)).steps
    assert (model.calls, model.total.tolist()) == (0, [0, 0])


def test_profile_describes_steps_and_plans():
    module = nn.Sequential(nn.Linear(8, 4))
    profile = load(module).profile(ones(2, 8))
    [step], [plan] = profile.steps, profile.plans
    assert (step.module, step.result, step.plan, step.runs, step.flops) == ("0", "float32[2, 4]", 0, 1, 2 * 2 * 8 * 4)
    assert "forward" in plan.begins and (plan.ends, plan.runs) == ("", 1)

    interpreted = load(module, compile=False).profile(ones(2, 8))
    assert interpreted.plans == [] and {step.plan for step in interpreted.steps} == {None}


def test_submodules_and_their_tensors(pair):
    module, model = pair
    x = torch.randn(5, 3)
    assert_matches(model.body(x), module.body(x))
    assert_matches(model["body.0"](x), module.body[0](x))
    assert_matches(list(model.named_parameters()), list(module.named_parameters()))
    assert_matches(list(model.named_buffers()), list(module.named_buffers()))
    assert model.named_parameters(recurse=False) == []
    assert [(name, repr(child).partition("(")[0]) for name, child in model.named_children()] == [("body", "Sequential")]


def test_the_module_describes_itself(pair):
    _, model = pair
    assert sorted(model.method_names()) == ["forward", "reset", "threads"]
    assert model.forward.signature == "forward(x: Tensor, gain: float = 1.0) -> Tensor"
    assert repr(model.reset) == "<method Counter.reset() -> None>"
    assert {"body", "calls", "compile", "reset", "total"} <= set(dir(model))


def test_indexing_reaches_a_name_that_the_class_hides(pair):
    _, model = pair
    assert (model.threads, model["threads"]()) == (1, "the model's own")


def test_assigned_values_take_effect_and_are_copied(pair):
    module, model = pair
    x = torch.randn(3)
    model(x)
    weight, total, labels = ones(2, 3), ones(2), ["c"]
    model["body.0.weight"], model.total, model.labels, model.calls = weight, total, labels, np.int64(7)
    module.body[0].weight.fill_(1)
    module.total.fill_(1)
    weight[:] = 50
    labels.append("d")
    assert_matches(model(x), module(x))
    assert (model.labels, model.calls, total.tolist()) == (["c"], 8, [1, 1])


def test_a_weight_leaves_read_only_or_copied(pair):
    module, model = pair
    weight = model["body.0.weight"]
    assert not np.asarray(weight).flags.writeable and not weight.numpy().flags.writeable
    torch.from_dlpack(weight).zero_()
    assert_matches(weight, module.body[0].weight)
    with pytest.raises(BufferError, match="only leave as a copy"):
        weight.__dlpack__(copy=False)


def test_attribute_errors(pair):
    _, model = pair
    assert not hasattr(model, "nothing")
    with pytest.raises(rushlight.NoSuchAttributeError, match="nothing"):
        model.nothing = 1
    with pytest.raises(rushlight.Error, match="nothing"):
        model["body.nothing"]
    with pytest.raises(rushlight.Error, match=r"calls.*int"):
        model.calls = "many"
    assert model.calls == 0


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "'x' is missing"),
        ((ones(3), 1.0, 2), {}, "at most 2 positional arguments, but got 3"),
        ((ones(3),), {"bias": 1}, "no parameter 'bias'"),
        ((ones(3),), {"x": ones(3)}, "'x' twice"),
        (("text",), {}, "x must be of type Tensor, but it is the string 'text'"),
        ((ones(3), object()), {}, "the argument 'gain': a model can't take an object of type object"),
        ((ones(4),), {}, r"\[4\].*\[2, 3\]"),
        ((np.ones(3),), {}, "float64.*float32"),
    ],
)
def test_bad_arguments(pair, args, kwargs, message):
    with pytest.raises(rushlight.Error, match=message):
        pair[1](*args, **kwargs)


def test_errors_of_the_model_survive_bytes_that_are_not_utf8():
    model = load(from_source("def fail(text: str):\n    raise ValueError(text)"))
    with pytest.raises(rushlight.ModelError, match=r"caf\\xe9"):
        model(b"caf\xe9")


def test_load_takes_paths_and_gives_extra_files(tmp_path):
    path = tmp_path / os.fsdecode(b"mod\xe8le.pt")
    path.write_bytes(torch.jit.script(nn.ReLU()).save_to_buffer(_extra_files={"notes": b"\x00\xff"}))
    for spelling in (path, str(path), bytes(path)):
        assert rushlight.load(spelling).extra_files == {"notes": b"\x00\xff"}
    assert rushlight.load(path, 3).threads == 3


def test_a_trace_keeps_its_example_inputs():
    x = torch.randn(2, 3)
    [example] = load(torch.jit.trace(nn.ReLU(), x)).forward.example_inputs
    assert example.shape == (2, 3)
    assert load(nn.ReLU()).forward.example_inputs is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads must be a positive number"),
        ({"default_dtype": np.int64}, "default_dtype must be .* not int64"),
        ({"operators": {SCALE: 3}}, "must map schemas to functions"),
        ({"operators": {"no schema": print}}, "no schema"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(rushlight.Error, match=message):
        load(nn.ReLU(), **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(rushlight.FileError, match=r"absent\.pt"):
        rushlight.load(tmp_path / "absent.pt")


@pytest.mark.parametrize("dtype", ["float64", np.float64, np.dtype("float64"), torch.float64])
def test_default_dtype(dtype):
    assert load(from_source("def make():\n    return torch.ones([2])"), default_dtype=dtype)().dtype == "float64"


def test_a_missing_operator_is_listed_and_fails_when_reached():
    model = load(scaled)
    [missing] = model.missing_operators()
    assert (missing.name, len(missing.locations)) == ("binding::scale", 2)
    with pytest.raises(rushlight.UnsupportedError, match="binding::scale"):
        model(ones(2))


@pytest.mark.parametrize("compile", [False, True])
def test_custom_operators(compile):
    model = load(scaled, compile=compile, operators={SCALE: lambda x, by: x.numpy() * by})
    assert model.missing_operators() == []
    assert [model(ones(1) * value).item() for value in (1, 2)] == [14, 26]


def test_a_custom_operator_raises_its_own_exception_and_dies_with_the_model():
    def fail(x, by):
        raise ZeroDivisionError("mine")

    model, alive = load(scaled, operators={SCALE: fail}), weakref.ref(fail)
    with pytest.raises(ZeroDivisionError, match="mine"):
        model(ones(2))
    del model, fail
    gc.collect()
    assert alive() is None


def test_a_call_releases_the_gil():
    # The model spins until another thread sees that it has begun and writes the flag, which takes the GIL.
    model = load(
        from_source("""
        def wait(flags: Tensor) -> bool:
            flags[0] = 1
            for _ in range(5000000):
                if bool(flags[1]):
                    return True
            return False
        """),
        compile=False,
    )
    flags = np.zeros(2, np.int64)

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    threading.Thread(target=answer, daemon=True).start()
    assert model(flags)


def test_threads_share_a_model():
    module = nn.Sequential(nn.Linear(16, 16), nn.Tanh())
    model, inputs = load(module, threads=2), [torch.randn(1 + i % 5, 16) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert_matches(list(pool.map(model, inputs)), [module(x) for x in inputs])


def test_operators_are_listed_and_called():
    schemas = rushlight.ops.schemas()
    assert schemas == sorted(schemas) and any(schema.startswith("aten::linear(") for schema in schemas)
    assert rushlight.ops.call("aten::add", ones(2), ones(2), alpha=2).tolist() == [3, 3]
    with pytest.raises(rushlight.UnsupportedError, match="aten::nothing"):
        rushlight.ops.call("aten::nothing")


def test_it_needs_no_torch_and_exits_quietly_with_objects_alive():
    source = """
import re
import sys, numpy, rushlight
model = rushlight.load(sys.argv[1], operators={sys.argv[2]: lambda x, by: model and x})
result = model(numpy.ones(2))
assert "torch" not in sys.modules
"""
    with saved(torch.jit.script(scaled)) as path:
        result = finished("-c", source, path, SCALE, **PYTHON)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_stubs_list_what_the_extension_has():
    stubs = ast.parse((ROOT / "python/rushlight/_core.pyi").read_text())
    schemas = " ".join(rushlight.ops.schemas())
    for stub in (node for node in stubs.body if isinstance(node, ast.ClassDef)):
        declared = {getattr(member, "name", None) or re.match(r"\w+", ast.unparse(member))[0] for member in stub.body}
        actual = set(vars(getattr(rushlight._core, stub.name)))
        # A tensor's operators are added to its class as they are first used.
        operators = {name for name in actual if stub.name == "Tensor" and f"::{name.rstrip('_')}" in schemas}
        assert {name for name in actual - operators if not name.startswith("_")} <= declared <= actual
