"""What training scripts do around their models, run with PyTorch and tensordict and then with Rushlight."""

import argparse
import copy
import io
import types

import pytest
import tensordict.nn
import torch
from torch.utils.data import DataLoader, TensorDataset

import rushlight
from command import PYTHON, succeeds
from oracle import assert_matches

PEER = types.SimpleNamespace(
    TensorDict=tensordict.TensorDict,
    TensorDictModule=tensordict.nn.TensorDictModule,
    TensorDictSequential=tensordict.nn.TensorDictSequential,
)


def alike(case):
    """A test that `case(library, dicts)` gives the same with both."""

    @pytest.mark.parametrize("variant", getattr(case, "variants", [None]))
    def test(variant):
        extra = [] if variant is None else [variant]
        assert_matches(case(rushlight, rushlight, *extra), case(torch, PEER, *extra))

    return test


def over(*variants):
    def mark(case):
        case.variants = variants
        return case

    return mark


def linear(T):
    layer = T.nn.Linear(2, 2)
    layer.load_state_dict({"weight": T.arange(4.0).view(2, 2), "bias": T.ones(2)})
    return layer


def roles(module):
    parameters = [(name, x.requires_grad) for name, x in module.named_parameters()]
    return sorted(parameters), sorted(name for name, _ in module.named_buffers())


@alike
@over(
    "groups[0]['params'].append(extra)",
    "groups[0]['params'] = [extra]",
    "groups[0]['params'][0] = extra",
    "groups[0]['params'].pop()",
    "groups[0]['params'].pop(); layer.bias = extra",
    "groups.insert(0, groups[0] | {'params': [extra]})",
    "groups.pop()",
)
def test_edits_to_an_optimizers_groups(T, _, edit):
    layer, extra = linear(T), T.nn.Parameter(T.ones(2))
    optimizer = T.optim.SGD(layer.parameters(), 0.5)
    exec(edit, {"groups": optimizer.param_groups, "layer": layer, "extra": extra})
    for _ in range(2):
        (layer(T.ones(2)) + extra).sum().backward()
        optimizer.step()
    return [x.detach() for x in (layer.weight, layer.bias, extra)], [len(x["params"]) for x in optimizer.param_groups]


def test_an_optimizer_follows_its_module_until_its_list_is_edited():
    layer = linear(rushlight)
    layer, optimizer = copy.deepcopy((layer, rushlight.optim.SGD(layer.parameters(), 0.5)))
    listed = optimizer.param_groups[0]["params"]
    layer.extra = rushlight.nn.Parameter(rushlight.ones(1))
    assert optimizer.param_groups[0]["params"][2] is layer.extra
    del listed[0]
    layer.more = rushlight.nn.Parameter(rushlight.ones(1))
    assert list(map(id, optimizer.param_groups[0]["params"])) == [id(layer.bias), id(layer.extra)]


@alike
@over(
    "w.detach()",
    "w.data",
    "w.data.t()",
    "w.detach()[0]",
    "layer.state_dict()['weight']",
    "w",
    "layer.get_parameter('bias')",
)
def test_what_counts_as_a_parameter(T, _, expression):
    found = []
    for is_trained in (True, False):
        layer, other = linear(T).requires_grad_(is_trained), T.nn.Module()
        other.register_buffer("average", T.zeros(2, 2))
        for name in ("average", "first"):
            setattr(other, name, eval(expression, {"w": layer.weight, "layer": layer}))
        values = other.average, other.first, copy.deepcopy(other.first)
        found.append((roles(other), [isinstance(x, T.nn.Parameter) for x in values]))
    return found


def test_the_frozen_parameters_of_a_loaded_model_are_tied():
    rushlight.nn.Sequential(linear(rushlight)).save(file := io.BytesIO())
    loaded, layer = rushlight.load(file.getvalue(), map_location="cpu", weights_only=True), linear(rushlight)
    layer.weight = loaded["0.weight"]
    layer.shift = loaded["0"].bias
    layer.bias = loaded["0"].bias.data
    assert layer.weight is loaded["0.weight"] and layer.shift is loaded["0.bias"]
    assert roles(layer) == ([("bias", True), ("shift", False), ("weight", False)], [])


@alike
@over("weights.data.clone()", "weights.detach() * 2", "weights.apply(lambda x: x * 2)")
def test_to_module_keeps_parameters_trained(T, dicts, expression):
    model = T.nn.Sequential(linear(T), T.nn.BatchNorm1d(2).eval())
    model[0].bias.requires_grad_(False)
    own = model[0].weight
    given = eval(expression, {"weights": dicts.TensorDict.from_module(model)})
    with given.to_module(model):
        inside = roles(model)
    assert model[0].weight is own
    given.to_module(model)
    (gradient,) = T.autograd.grad(model(T.ones(1, 2)).sum(), model[0].weight)
    return (
        inside,
        roles(model),
        gradient,
        given["0", "weight"].requires_grad,
        isinstance(model[0].bias.data, T.nn.Parameter),
    )


@alike
def test_apply_calls_its_function_for_each_key(T, dicts):
    shared = T.zeros(2)
    td = dicts.TensorDict(a=shared, b=shared)
    rows, noise = td.apply(lambda x: x.new_zeros(3, 2), batch_size=[3]), td.apply(T.randn_like)
    rows["a"][0] = 1
    return rows["b"], T.equal(noise["a"], noise["b"])


@alike
@over("single", "sequence")
def test_calls_of_a_tensordict_module(T, dicts, kind):
    module = dicts.TensorDictModule(lambda x, y: (x - y, x * y), ["x", ("n", "y")], ["d", ("n", "p")])
    if kind == "sequence":
        module = dicts.TensorDictSequential([module, dicts.TensorDictModule(linear(T), ["d"], ["h"])])
        assert len(module) == 2 and [step.in_keys[0] for step in module] == ["x", "d"]
    x, y = T.tensor([1.0, 2.0]), T.tensor([5.0, 3.0])
    source, out = dicts.TensorDict(x=x, n={"y": y}), dicts.TensorDict(kept=x)
    assert module(source, tensordict_out=out) is out
    keys = sorted(map(str, source.keys(True, True))), sorted(out.keys())
    alone = dicts.TensorDictModule(linear(T), ["x"], ["h"])(x)
    return (
        module(x, y),
        module(x, n_y=y),
        module(n_y=y, x=x),
        module(tensordict=source)["d"],
        out["n", "p"],
        keys,
        alone,
    )


def test_a_tensordict_module_wants_each_in_key_once():
    module, x = rushlight.TensorDictModule(abs, ["x"], ["y"]), rushlight.ones(1)
    for call in (module, lambda: module(x, x), lambda: module(x, x=x), lambda: module(z=x)):
        with pytest.raises(TypeError, match=r"one value for each of \['x'\]"):
            call()


@alike
def test_a_data_loader_stacks_tensors(T, _):
    rows = T.arange(10.0).view(5, 2)
    batches = list(DataLoader(TensorDataset(rows, T.arange(5)), 2))
    assert isinstance(batches[0][0], T.Tensor)
    return batches, list(DataLoader([{"x": row} for row in rows], 3))


def test_pytorch_may_be_imported_afterwards():
    code = """
import sys
import rushlight
assert "torch" not in sys.modules
from torch.utils.data import DataLoader
assert [x.tolist() for x in DataLoader(rushlight.arange(3), 2, num_workers=1)] == [[0, 1], [2]]
"""
    succeeds("-c", code, **PYTHON)


def test_the_keywords_of_loading():
    torch.save({"w": torch.ones(2)}, file := io.BytesIO())
    for location in (None, "cpu", torch.device("cpu"), rushlight.device("cpu")):
        expected = torch.load(io.BytesIO(file.getvalue()), location, weights_only=True)
        assert_matches(rushlight.load_weights(file.getvalue(), map_location=location, weights_only=True), expected)
    with pytest.warns(UserWarning, match="stays on cpu"):
        rushlight.load_weights(file.getvalue(), "cuda:99")
    with pytest.raises(rushlight.UnsupportedError, match="one device"):
        rushlight.load_weights(file.getvalue(), {"cuda:0": "cpu"})
    with pytest.raises(rushlight.Error, match="but map_location is cpu"):
        rushlight.load(file.getvalue(), device="cuda", map_location="cpu")


def test_saving_names_what_it_cannot_store():
    with pytest.raises(rushlight.Error, match=r"type argparse\.Namespace can't be saved"):
        rushlight.save({"args": argparse.Namespace()}, io.BytesIO())


@alike
def test_hints(T, _):
    T.cuda.empty_cache()
    T.set_float32_matmul_precision("high")
    chosen = T.get_float32_matmul_precision()
    T.set_float32_matmul_precision("highest")
    return chosen, T.backends.cudnn.benchmark, T.backends.cudnn.deterministic


@alike
def test_a_conversion_keeps_the_hooks_of_parameters(T, _):
    layer, seen = linear(T), []
    layer.weight.register_hook(lambda gradient: gradient * 3)
    layer.bias.register_post_accumulate_grad_hook(lambda x: seen.append(x.grad.clone()))
    layer.to(T.float64)(T.ones(2, dtype=T.float64)).sum().backward()
    return layer.weight.grad, seen


def test_add_param_group_takes_its_released_keyword():
    optimizer = rushlight.optim.SGD(linear(rushlight).parameters(), 0.5)
    optimizer.add_param_group(group={"params": linear(rushlight).parameters()})
    assert len(optimizer.param_groups) == 2
