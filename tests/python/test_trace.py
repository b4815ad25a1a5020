"""Tracing, of Rushlight's code and of PyTorch's. Each test runs for both."""

import collections
import dataclasses

import pytest
import torch

import rushlight
from oracle import load
from rushlight import TensorDict, nn
from saving import assert_same, run_saved

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Batch:
    image: object
    scale: float


@pytest.fixture(params=[torch, rushlight], ids=["torch", "rushlight"])
def library(request):
    return request.param


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "trace.pt")


def in_torch(value):
    return torch.utils._pytree.tree_map(lambda x: torch.from_dlpack(x) if hasattr(x, "__dlpack__") else x, value)


def assert_saved_gives(traced, file, expected, *args):
    traced.save(file)
    for result in run_saved(file, *in_torch(args)):
        assert_same(result, expected)


def assert_saved_refuses(traced, file, message, *args):
    traced.save(file)
    with pytest.raises(rushlight.ModelError, match=message):
        rushlight.load(file)(*args)
    with pytest.raises(torch.jit.Error, match=message):
        torch.jit.load(file)(*in_torch(args))


def test_a_dict_output(library):
    traced = rushlight.trace(lambda x: {"out": x}, library.arange(3))
    assert_same(traced(library.arange(5)), {"out": library.arange(5)})


@pytest.mark.parametrize(
    "function",
    [
        lambda x: {"z": {"b": x + 1, "a": x * 2}, "y": {"c": x}},
        lambda x: {"tensor": x, "list": [x + 1, x + 2], "nothing": None, "n": 3, "inner": {"s": "text", "t": (x, 1.5)}},
        lambda x: collections.OrderedDict(b=[Pair(x, x - 1)], a=[]),
    ],
)
def test_nested_outputs_keep_keys_order_and_nesting(library, file, function):
    traced, x = rushlight.trace(function, library.ones(2)), library.randn(3)
    assert_same(traced(x), function(x))
    assert_saved_gives(traced, file, function(x), x)


def test_named_tuples_and_dataclasses(library, file):
    def function(pair):
        return Pair(pair.right, pair[0] * 2)

    pair = Pair(library.randn(2), library.randn(3))
    assert_saved_gives(rushlight.trace(function, pair), file, function(pair), pair)
    traced = rushlight.trace(lambda batch: Batch(batch.image * batch.scale, 1.0), Batch(pair.left, 2.0))
    assert_same(traced(Batch(pair.right, 3.0)).image, pair.right * 3)


def test_inputs_bind_by_key(library, file):
    a, b = library.randn(2), library.randn(2)
    traced = rushlight.trace(lambda d: d["a"] - d["b"], {"a": a, "b": b})
    assert_saved_gives(traced, file, b - a, {"b": a, "a": b})
    assert_saved_refuses(traced, file, "'b'", {"a": a})
    with pytest.raises(KeyError, match="b"):
        traced({"a": a})


def test_one_tensor_passed_twice_counts_as_two(library):
    x = library.ones(2)
    assert_same(rushlight.trace(lambda a, b: a - b, (x, x))(x * 3, x), x * 2)


def test_sizes_that_were_not_read_are_free(library, file):
    traced, x = rushlight.trace(lambda x: (x[:, :100], x.flatten(1)), library.ones(1, 50, 2)), library.randn(3, 200, 2)
    assert_saved_gives(traced, file, (x[:, :100], x.flatten(1)), x)


@pytest.mark.parametrize(
    ("function", "guard"),
    [
        (lambda x: x + 1 if x.sum() > 0 else x - 1, "is_nonzero"),
        (lambda x: x * 2 if x.size(0) == 2 else x, r"size\(x, 0\)"),
        (lambda x: x * x[0].item(), "item"),
        (lambda x: x * x.tolist()[0], "x is tensor"),
        (lambda x: x * float(x.numpy()[0]), r"x is tensor|size\(x\)"),
        (lambda x: sum(x), "x"),
    ],
)
def test_a_guard_retraces_or_is_named(library, file, function, guard):
    traced, other = rushlight.trace(function, library.ones(2)), -library.ones(3)
    assert_saved_refuses(traced, file, guard, other)
    assert_same(traced(other), function(other))
    assert_same(traced(library.ones(2)), function(library.ones(2)))
    assert_saved_gives(traced, file, function(other), other)


def test_a_write_before_a_failed_guard_happens_once(library):
    def function(x):
        return x.add_(1) * (2 if x.sum() > 0 else 3)

    traced, x = rushlight.trace(function, library.ones(2)), library.full([2], -5.0)
    assert traced(x).tolist() == [-12, -12] and x.tolist() == [-4, -4]


def test_examples_become_branches(library, file):
    def function(d, mask=None):
        y = d["x"] + d["extra"] if "extra" in d else d["x"]
        return {"y": y} if mask is None else {"y": y * mask, "masked": True}

    x = library.randn(3)
    traced = rushlight.trace(function, {"x": x, "extra": x})
    traced.add_example({"x": x})
    traced.add_example({"x": x}, mask=x)
    for args in (({"x": x * 2},), ({"extra": x, "x": x * 2},), ({"x": x}, x * 3)):
        assert_saved_gives(traced, file, function(*args), *args)


def test_tensors_made_inside_start_afresh(library):
    def function(x):
        total = library.tensor([1.0, 2.0])
        total[0] += x[1]
        return total + library.rand(2) * 0, library.rand(50)

    traced = rushlight.trace(function, library.ones(2))
    first, second = traced(library.ones(2)), traced(library.ones(2))
    assert first[0].tolist() == second[0].tolist() == [2, 2] and first[1].tolist() != second[1].tolist()


def test_a_scripted_module_keeps_its_control_flow(library, file):
    class Sign(torch.nn.Module):
        def forward(self, x):
            return x + 1 if x.sum() > 0 else x - 1

    inner = torch.jit.script(Sign()) if library is torch else load(Sign())
    traced = rushlight.trace(lambda x: inner(x * 2), library.ones(2))
    assert_saved_gives(traced, file, library.full([2], -3.0), -library.ones(2))


def network(layers):
    class Block(layers.Module):
        def __init__(self):
            super().__init__()
            self.linear, self.act, self.skip = layers.Linear(4, 4), layers.ReLU(), layers.Identity()

        def forward(self, x):
            return self.act(self.act(self.linear(x)) - self.skip(x)) + x

    class Net(layers.Module):
        def __init__(self):
            super().__init__()
            self.blocks, self.head = layers.Sequential(Block(), Block()), layers.Linear(4, 2)

        def forward(self, x):
            return {"logits": self.head(self.blocks(x))}

    return Net().eval()


def test_the_module_tree_is_kept_and_editable(library, file):
    layers = torch.nn if library is torch else nn
    model, x = network(layers), library.randn(3, 4)
    traced = rushlight.trace(model, x)
    assert list(traced.state_dict()) == list(model.state_dict())
    with rushlight.no_grad():
        assert len(traced.profile(x).plans) == 1
    for path in ("blocks.1.act", "blocks.0.skip"):
        traced.replace_module(path, nn.Tanh())
    model.blocks[1].act, model.blocks[0].skip = layers.Tanh(), layers.Tanh()
    assert_saved_gives(traced, file, model(x), x)


def test_declared_dimensions():
    def function(x):
        return x.view(x.shape[0] * 2, -1)[: x.size(0) // 2] / x.shape[1]

    traced = rushlight.trace(function, torch.ones(1, 4), dynamic={"x": [0]}).clone()
    assert_same(traced(torch.ones(6, 8)), function(torch.ones(6, 8)))
    with pytest.raises(rushlight.Error, match=r"declared dynamic.*size\(x, 0\)"):
        rushlight.trace(lambda x: x + 1 if x.shape[0] == 1 else x, torch.ones(1), dynamic={"x": 0})


def test_tracing_leaves_the_state_as_it_was():
    norm, x = torch.nn.BatchNorm1d(3), torch.randn(8, 3)
    traced = rushlight.trace(norm, x)
    assert not norm.running_mean.any() and not traced.running_mean.any()
    assert_same(traced(x), norm(x))
    assert_same(traced.running_mean, norm.running_mean)
    assert_same(traced.eval()(x), norm.eval()(x))


def test_tensordicts_run_and_save_unless_cyclic(file):
    td = TensorDict({"a": rushlight.ones(2), "n": {"b": rushlight.ones(2, 3)}}, [2])
    traced, other = rushlight.trace(lambda d: d * 2, td), rushlight.cat([td, td + 1])
    rushlight.assert_close(traced(other), other * 2)
    traced.save(file)
    assert_same(rushlight.load(file)(other), (other * 2).to_dict())
    result = traced(td.set("self", td))
    assert result["self"] is result and result["a"].tolist() == [2, 2]
    with pytest.raises(rushlight.UnsupportedError, match="contains itself"):
        traced.save(file)


@pytest.mark.parametrize(
    ("function", "message"), [(lambda x: {1: x, "a": x}, "mixed key types"), (lambda x: Pair([x, 1], x), "'left'")]
)
def test_what_torchscript_cannot_express_is_refused_by_name(library, file, function, message):
    traced = rushlight.trace(function, library.ones(1))
    assert_same(traced(library.ones(2)), function(library.ones(2)))
    with pytest.raises(rushlight.UnsupportedError, match=message):
        traced.save(file)


@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (lambda: torch.nn.LSTM(4, 5, 2, batch_first=True), [(2, 3, 4), (5, 7, 4)]),
        (lambda: torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), [(2, 3, 8), (5, 7, 8)]),
        (
            lambda: torch.nn.Sequential(torch.nn.Upsample(scale_factor=2), torch.nn.AdaptiveAvgPool2d(3)),
            [(1, 2, 4, 4), (3, 2, 5, 6)],
        ),
    ],
)  # fmt: skip
def test_torch_layers_at_another_shape(file, make, shapes):
    model, x = make().eval(), torch.randn(shapes[1])
    assert_saved_gives(rushlight.trace(model, torch.randn(shapes[0])), file, model(x), x)
