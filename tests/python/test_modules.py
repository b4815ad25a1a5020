"""Layers, and replacing, cloning and saving modules of every kind."""

import gc
import weakref

import numpy as np
import pytest
import torch

import rushlight
from oracle import assert_matches, load, saved
from rushlight import nn, optim
from saving import assert_same, run_saved

IMAGE, SEQUENCE = (2, 4, 6, 6), (3, 2, 4)
LAYERS = [
    ("Linear", (4, 5), SEQUENCE),
    ("Linear", (4, 5, False), SEQUENCE),
    ("Conv1d", (2, 4, 3, 1, 1), SEQUENCE),
    ("Conv2d", (4, 6, (3, 2), 2, 1, 1, 2), IMAGE),
    ("ConvTranspose2d", (4, 2, 3, 2, 1, 1), IMAGE),
    ("BatchNorm1d", (2, 1e-3, 0.2, False, False), SEQUENCE),
    ("BatchNorm2d", (4,), IMAGE),
    ("LayerNorm", ((2, 4),), SEQUENCE),
    ("GroupNorm", (2, 4), IMAGE),
    ("Embedding", (5, 3, -1), None),
    ("LSTM", (4, 3, 2, True, True, 0.0, True), SEQUENCE),
    ("LSTM", (4, 3), (5, 4)),
    ("GRU", (4, 3, 2, False), SEQUENCE),
    ("Dropout", (0.0,), IMAGE),
    *((name, (), IMAGE) for name in "Identity Flatten ReLU ReLU6 LeakyReLU ELU GELU SiLU Sigmoid Tanh".split()),
    *((name, (), IMAGE) for name in ("Hardswish", "Hardsigmoid")),
    *(
        (name, (2,), IMAGE)
        for name in "Softmax LogSoftmax MaxPool2d AvgPool2d AdaptiveAvgPool2d AdaptiveMaxPool2d".split()
    ),
    *((name, (2,), SEQUENCE) for name in ("MaxPool1d", "AvgPool1d", "AdaptiveAvgPool1d")),
]


def first(result):
    return result[0] if isinstance(result, tuple) else result


def check_layer(ours, theirs, path, *args, **kwargs):
    ours.load_state_dict({name: value.detach() for name, value in theirs.state_dict().items()})
    assert list(ours.state_dict()) == list(theirs.state_dict())
    got, want = ours(*args, **kwargs), theirs(*args, **kwargs)
    assert_same(got, want)
    if first(want).requires_grad:
        (first(got) ** 3).sum().backward()
        (first(want) ** 3).sum().backward()
        assert_same([x.grad for x in ours.parameters()], [x.grad for x in theirs.parameters()], 1e-4)
    assert_same(ours.state_dict(), dict(theirs.state_dict()))
    ours.eval().save(path)
    for result in run_saved(path, *args, **kwargs):
        assert_same(result, theirs.eval()(*args, **kwargs))


@pytest.mark.parametrize(("name", "arguments", "shape"), LAYERS)
def test_layer(tmp_path, name, arguments, shape):
    x = torch.randn(shape) if shape else torch.tensor([[4, 0], [0, 2]])
    check_layer(getattr(nn, name)(*arguments), getattr(torch.nn, name)(*arguments), tmp_path / "layer.pt", x)


@pytest.mark.parametrize("name", ["ReLU", "ReLU6", "LeakyReLU", "ELU", "SiLU", "Hardswish", "Hardsigmoid"])
def test_in_place_layers_overwrite_their_input(tmp_path, name):
    ours, theirs = (
        layers.Sequential(layers.Linear(4, 5), getattr(layers, name)(inplace=True)) for layers in (nn, torch.nn)
    )
    check_layer(ours, theirs, tmp_path / "layer.pt", torch.randn(3, 4))
    x = torch.linspace(-8, 8, 9)
    want = theirs[1](x.clone())
    ours[1](x)
    torch.testing.assert_close(x, want)


def test_in_place_dropout_overwrites_its_input():
    x = torch.ones(100)
    nn.Dropout(0.5, inplace=True)(x)
    assert set(x.tolist()) == {0, 2}


@pytest.mark.parametrize("batch_first", [False, True])
def test_attention(tmp_path, batch_first):
    ours, theirs = (layers.MultiheadAttention(4, 2, batch_first=batch_first) for layers in (nn, torch.nn))
    masks = {"key_padding_mask": torch.eye(3).bool(), "attn_mask": torch.zeros(3, 3).bool()}
    check_layer(ours, theirs, tmp_path / "layer.pt", *torch.randn(3, 3, 3, 4), **masks)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("Linear", (200, 300)), ("ConvTranspose2d", (60, 90, 3)), ("LSTM", (99, 99)), ("MultiheadAttention", (128, 2))],
)
def test_initial_values_are_spread_as_in_pytorch(name, arguments):
    for ours, theirs in zip(*(getattr(layers, name)(*arguments).parameters() for layers in (nn, torch.nn))):
        assert float(ours.std()) == pytest.approx(theirs.std().item(), rel=0.2)


def net(layers):
    class Net(layers.Module):
        def __init__(self):
            super().__init__()
            self.body = layers.Sequential(layers.Linear(4, 6), layers.ReLU())
            self.fc = layers.Linear(6, 3)

        def forward(self, x):
            return self.fc(self.body(x))

    return Net()


X = torch.linspace(-1, 1, 8).view(2, 4)


def exported(tmp_path, decomposed=False):
    program = torch.export.export(net(torch.nn), (X,))
    torch.export.save(program.run_decompositions() if decomposed else program, tmp_path / "net.pt2")
    return rushlight.load(tmp_path / "net.pt2")


KINDS = {
    "hand-written": lambda _: net(nn),
    "scripted": lambda _: load(net(torch.nn)),
    "jit-traced": lambda _: load(torch.jit.trace(net(torch.nn), X)),
    "traced": lambda _: rushlight.trace(net(torch.nn), X),
    "exported": exported,
    "decomposed": lambda folder: exported(folder, True),
}


@pytest.fixture(params=KINDS)
def model(request, tmp_path):
    return KINDS[request.param](tmp_path)


def features(model):
    return (X @ torch.from_dlpack(model["body.0.weight"]).T + torch.from_dlpack(model["body.0.bias"])).relu()


@pytest.mark.parametrize("way", ["replace_module", "attribute", "item"])
def test_a_new_head_is_called_listed_and_saved(model, tmp_path, way):
    model(X)
    head = nn.Linear(6, 5)
    result = {"replace_module": model.replace_module, "attribute": model.__setattr__, "item": model.__setitem__}[way](
        "fc", head
    )
    assert result in (head, None) and model.fc is head is dict(model.named_modules())["fc"]
    assert dict(model.named_parameters())["fc.weight"] is head.weight
    assert_same(model(X), head(features(model)))
    model.save(tmp_path / "new.pt")
    for answer in run_saved(tmp_path / "new.pt", X):
        assert_same(answer, head(features(model)))


def test_a_replacement_may_wrap_the_old_child(model, tmp_path):
    class Doubled(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, x):
            return self.inner(x) * 2

    before = model(X).detach()
    model.fc = Doubled(model.fc)
    model["body.0"] = nn.LoRA(model["body.0"], 2)
    assert_same(model(X), before * 2)
    model.save(tmp_path / "new.pt")
    for answer in run_saved(tmp_path / "new.pt", X):
        assert_same(answer, before * 2)


def test_neighbours_are_resized_one_at_a_time(model):
    model["body.0"] = nn.Linear(4, 9)
    with pytest.raises(rushlight.Error, match=r"9.*6|6.*9"):
        model(X)
    model.fc = nn.Linear(9, 2)
    assert model(X).shape == (2, 2)


def test_a_bad_replacement_leaves_the_model_as_it_was(model):
    before = model(X)
    with pytest.raises(rushlight.Error, match=r"Did you mean 'body\.0'"):
        model.replace_module("bdoy.0", nn.Identity())
    with pytest.raises(rushlight.Error, match="1 argument"):
        model.fc = nn.MultiheadAttention(6, 1)
    assert_same(model(X), before)


def test_a_child_that_freezing_erased():
    with pytest.raises(rushlight.Error, match="freezing"):
        load(torch.jit.freeze(torch.jit.script(net(torch.nn).eval()))).replace_module("fc", nn.Identity())


@pytest.mark.parametrize("given", [lambda model: model, lambda model: model.parameters()])
def test_an_optimizer_follows_a_replacement(model, given):
    optimizer = optim.SGD(given(model), lr=0.1)
    head = model.replace_module("fc", nn.Linear(6, 2))
    before = head.bias.detach().clone()
    model(X).sum().backward()
    optimizer.step()
    assert_same(head.bias, before - 0.2)


def test_plans_follow_a_layers_members():
    model = load(net(torch.nn))
    model.fc = nn.Sequential(nn.Linear(6, 2), nn.LeakyReLU(0.5))
    with rushlight.no_grad():
        assert len(model.profile(X).plans) == 1
        model.fc[0].weight.zero_()
        model.fc[0].bias = np.array([-2, 2], np.float32)
        assert model(X)[0].tolist() == [-1, 2]
        model.fc[1].negative_slope = 0.25
        assert model(X)[0].tolist() == [-0.5, 2]


def test_frozen_and_trained_parts_run_compiled_in_a_training_step():
    model = load(net(torch.nn))
    model.fc.requires_grad_()
    assert [(step.module, step.plan is None) for step in model.profile(X).steps] == [("body.0", False), ("fc", False)]
    model.requires_grad_(False)
    assert len(model.profile(X).plans) == 1


def test_hooks_on_a_loaded_child():
    model, seen = load(net(torch.nn)), []
    before = model(X)
    handle = model.fc.register_forward_hook(lambda module, inputs, output: seen.append(module) or output * 2)
    assert_same(model(X), before * 2)
    handle.remove()
    assert_same(model(X), before)
    assert seen == [model.fc]


def test_clone_keeps_names_types_and_ties():
    source = nn.Sequential({"in": nn.Linear(3, 3), "act": nn.ReLU(), "out": nn.Linear(3, 3)})
    source.act = nn.Tanh()
    source.out.weight = source["in.weight"]
    copy = source.clone()
    assert [(name, type(child)) for name, child in copy.named_children()] == [
        ("in", nn.Linear),
        ("act", nn.Tanh),
        ("out", nn.Linear),
    ]
    assert copy.out.weight is copy["in.weight"]
    with rushlight.no_grad():
        copy.out.weight.zero_()
    assert source.out.weight.any()


def test_a_cloned_lstm_reads_its_own_weights():
    source = load(torch.jit.trace(torch.nn.LSTM(4, 3), X))
    copy = source.clone()
    copy.load_state_dict({name: value * 0 for name, value in source.state_dict().items()})
    assert not copy(X)[0].any() and source(X)[0].any()


def test_children_with_odd_names_load_and_save(tmp_path):
    original = torch.nn.Sequential()
    for name in ("0", "1", "a/b"):
        original.add_module(name, torch.nn.Linear(4, 4))
    model = load(original)
    model["1"] = nn.Sequential({"c/d": model["1"]})
    model.save(tmp_path / "odd.pt")
    for answer in run_saved(tmp_path / "odd.pt", X):
        assert_same(answer, original(X))


def test_load_state_dict_lists_every_fault_first(tmp_path):
    model, theirs = net(nn), net(torch.nn)
    torch.save(theirs.state_dict(), tmp_path / "weights.pt")
    model.load_state_dict(tmp_path / "weights.pt")
    faulty = {"body.0.weight": torch.zeros(6, 4), "fc.weight": torch.zeros(1), "fc.bias": torch.zeros(3), "x": X}
    with pytest.raises(rushlight.Error, match=r"(?s)missing keys: body\.0\.bias.*unexpected keys: x.*fc\.weight is"):
        model.load_state_dict(faulty)
    assert_same(model(X), theirs(X))


def test_a_model_is_freed_with_its_plans():
    def operator(x):
        return x

    with saved(torch.jit.script(net(torch.nn))) as path:
        model = rushlight.load(path, operators={"my::op(Tensor x) -> Tensor": operator})
    model.fc = nn.LoRA(model.fc, 2)
    with rushlight.no_grad():
        assert_matches(model(X), model(X).numpy())
    alive = weakref.ref(operator)
    del model, operator
    gc.collect()
    assert alive() is None


def test_printing():
    assert "(fc): Linear(in_features=6, out_features=3, bias=True)" in repr(net(nn))
