"""Adapters merge, and the state dict then loads strictly into the model that it came from."""

import copy

import pytest
import safetensors.torch
import timm
import torch
from torch import nn

import rushlight as rl
from homecoming import MODELS, assert_close, build, sweep, tensors, torch_state


def with_random_adapter(layer, rank=2):
    adapter = rl.nn.LoRA(layer, rank, 3.0)
    with rl.no_grad():
        adapter.lora_B.copy_(0.05 * rl.randn(*adapter.lora_B.shape))
    return adapter


def adapt(ours, model, excluded=()):
    """Wraps each layer whose weight is its own, unless its path has an `excluded` ending. Returns their paths."""
    weights = [id(parameter) for _, parameter in model.named_parameters(remove_duplicate=False)]
    paths = [
        path
        for path, layer in model.named_modules()
        if type(layer).__name__ in ("Linear", "Conv1D", "Conv2d")
        and getattr(layer, "groups", 1) == 1
        and weights.count(id(layer.weight)) == 1
        and not path.endswith(excluded)
        and (isinstance(layer, nn.Linear) or layer.weight.dim() == 2 or hasattr(ours[path], "forward"))
    ]
    for path in paths:
        ours[path] = with_random_adapter(ours[path])
    return paths


def reloaded(module, folder):
    module.save(folder / "model.pt")
    return rl.load(folder / "model.pt")


def exported(model, example, folder):
    torch.export.save(torch.export.export(model, (), example), folder / "model.pt2")
    return rl.load(folder / "model.pt2")


ROUTES = {
    "traced": lambda model, example, _: rl.trace(model, (), example),
    "saved": lambda model, example, folder: reloaded(rl.trace(model, (), example), folder),
    "exported": exported,
    "scripted": lambda model, *_: rl.script(model),
}


def assert_goes_home(name, route, folder):
    model, draw = build(name)
    ours, inputs, before = ROUTES[route](model, draw(), folder), draw(), copy.deepcopy(model.state_dict())
    # Swin reads the weights of these layers without calling them, and an exported program can't replace such a layer.
    paths = adapt(ours, model, ("attn.qkv", "attn.proj") if (name, route) == ("swin", "exported") else ())
    want = tensors(ours(**inputs))
    if route == "saved":
        ours = reloaded(ours, folder)
    assert rl.nn.merge_lora(ours) is ours
    assert_close(ours(**inputs), want)
    state = torch_state(ours)
    assert {key for key in before if not torch.equal(state[key], before[key])} == {f"{path}.weight" for path in paths}
    assert paths

    rl.save_weights(folder / "weights.safetensors", reloaded(ours, folder).state_dict())
    rl.save_weights(folder / "weights.pt", ours.state_dict())
    for weights in (
        state,
        safetensors.torch.load_file(folder / "weights.safetensors"),
        torch.load(folder / "weights.pt"),
    ):
        home = MODELS[name][0]().eval()
        home.load_state_dict(weights, strict=True)
        assert_close(home(**inputs), want)


@pytest.mark.parametrize("route", ["saved", pytest.param("traced", marks=pytest.mark.full)])
@pytest.mark.parametrize("name", sweep("mobilenet_v2", "gpt2"))
def test_traces(name, route, tmp_path):
    assert_goes_home(name, route, tmp_path)


# LoRA wraps no convolution of an exported program, and SqueezeNet has nothing else.
@pytest.mark.parametrize("name", [each for each in sweep("gpt2") if each.values != ("squeezenet",)])
def test_exported_programs(name, tmp_path):
    assert_goes_home(name, "exported", tmp_path)


@pytest.mark.parametrize("name", [each for each in sweep("efficientnet") if "x" in MODELS[each.values[0]][1]()])
def test_scripted_models(name, tmp_path):
    assert_goes_home(name, "scripted", tmp_path)


class Untidy(nn.Module):
    """Has each kind of tensor that a state dict holds or leaves out."""

    def __init__(self):
        super().__init__()
        self.fc, self.first, self.second, self.idle = (nn.Linear(4, 4) for _ in range(4))
        self.again, self.second.weight = self.fc, self.first.weight
        self.unused, self.plain = nn.Parameter(torch.randn(2)), torch.arange(4.0)
        self.register_buffer("kept", torch.randn(4))
        self.register_buffer("passing", torch.ones(4), persistent=False)
        self.register_buffer("absent", None)

    def forward(self, x):
        x = self.second(self.first(self.again(self.fc(x))))
        return x * self.kept + self.passing + self.plain + torch.tensor([1.0, 2.0, 3.0, 4.0])


@pytest.mark.parametrize("route", ROUTES)
def test_the_keys_are_the_original_ones(route, tmp_path):
    model, x = Untidy(), torch.randn(3, 4)
    ours = ROUTES[route](model, {"x": x}, tmp_path)
    for each in (ours, reloaded(ours, tmp_path)):
        home = Untidy()
        home.load_state_dict(torch_state(each), strict=True)
        assert_close(home(x), model(x))


def test_modules_that_the_model_calls_but_does_not_hold_add_no_keys():
    class Borrowing(nn.Linear):
        def forward(self, x):
            return outside(nn.LayerNorm(4)(super().forward(x)))

    outside, model, x = nn.Linear(4, 2), Borrowing(4, 4), torch.randn(3, 4)
    traced = rl.trace(model, x)
    assert list(traced.state_dict()) == ["weight", "bias"]
    assert_close(traced(x), model(x))


def test_training_with_dropout_and_batch_norm_then_going_home():
    model, draw = build("efficientnet")
    inputs, labels = draw(), rl.tensor([0, 1, 2, 3])
    ours = rl.trace(model, (), inputs)
    adapt(ours, model)
    optimizer = rl.optim.SGD(ours.train().parameters(), lr=0.05)
    for _ in range(3):
        optimizer.zero_grad()
        rl.nn.functional.cross_entropy(ours(**inputs), labels).backward()
        optimizer.step()
    want = tensors(ours.eval()(**inputs))
    model.load_state_dict(torch_state(rl.nn.merge_lora(ours)), strict=True)
    assert model.features[0][1].num_batches_tracked == 3
    assert_close(model(**inputs), want)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_adapters_that_are_shared_or_the_root(dtype):
    layer, x = rl.nn.Linear(4, 4).to(dtype), rl.randn(3, 4).to(dtype)
    twice = with_random_adapter(layer, 3)
    model = rl.nn.Sequential(twice, rl.nn.Tanh(), twice)
    want = tensors(model(x))
    assert list(rl.nn.merge_lora(model).state_dict()) == ["0.weight", "0.bias", "2.weight", "2.bias"]
    tolerance = {"rtol": 0, "atol": 8 * torch.finfo(want[0].dtype).eps}
    torch.testing.assert_close(tensors(model(x)), want, **tolerance)
    root = with_random_adapter(layer)
    want = tensors(root(x))
    assert rl.nn.merge_lora(root) is layer
    torch.testing.assert_close(tensors(layer(x)), want, **tolerance)


@pytest.mark.parametrize("merged", [0, 1])
@pytest.mark.parametrize("kind", [nn.Linear, lambda *sizes: nn.Conv1d(*sizes, 1)])
def test_merging_one_stream_leaves_the_others(kind, merged):
    x = torch.randn(2, 4, 4)
    ours = rl.trace(nn.Sequential(kind(4, 4)), x)
    ours["0"] = with_random_adapter(ours["0"])
    streams, want = [ours, ours.stream()], tensors(ours(x))
    for order in (merged, 1 - merged):
        rl.nn.merge_lora(streams[order])
        assert_close([stream(x) for stream in streams], 2 * want)


def test_a_convolution_whose_adapter_was_unfrozen_whole():
    x = torch.randn(2, 3, 5, 5)
    ours = rl.trace(nn.Sequential(nn.Conv2d(3, 4, 3, padding=1)), x)
    ours["0"] = with_random_adapter(ours["0"])
    optimizer = rl.optim.SGD(ours.requires_grad_().parameters(), 0.5)
    ours(x).sum().backward()
    optimizer.step()
    assert ours["0.lora_down.bias"].any()
    want = tensors(ours(x))
    assert_close(rl.nn.merge_lora(ours)(x), want)


def test_a_layer_with_no_outputs():
    assert rl.nn.merge_lora(rl.nn.LoRA(rl.nn.Linear(3, 0), 2)).weight.shape == (0, 3)


def test_a_convolution_that_counts_on_its_outputs_gets_no_adapter():
    ours = rl.trace(nn.Sequential(timm.layers.StdConv2d(3, 16, 3)), torch.randn(1, 3, 6, 6))
    with pytest.raises(rl.UnsupportedError, match="only with its own number of outputs"):
        rl.nn.LoRA(ours["0"], 2)


class Squashed(nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh()


@pytest.mark.parametrize(
    ("make", "path", "shape", "reason"),
    [
        (Untidy, "second", (3, 4), "its weight is tied to 'first.weight'"),
        (Untidy, "fc", (3, 4), "its weight is tied to 'again.weight'"),
        (lambda: nn.Sequential(Squashed(4, 4)), "0", (3, 4), "isn't linear in its weight"),
        (lambda: nn.Sequential(nn.Conv2d(4, 4, 1, groups=2)), "0", (1, 4, 4, 4), "mixes the groups"),
    ],
)
def test_a_merge_that_would_change_the_results_changes_nothing(make, path, shape, reason):
    x = torch.randn(shape)
    ours = rl.trace(make(), x)
    ours[path] = with_random_adapter(ours[path])
    model = rl.nn.Sequential(with_random_adapter(rl.nn.Linear(shape[-1], shape[-1])), ours)
    before = torch_state(model)
    with pytest.raises(
        rl.UnsupportedError, match=f"merging the adapter '1.{path}': .*" + reason.replace("to '", "to '1.")
    ):
        rl.nn.merge_lora(model)
    torch.testing.assert_close(torch_state(model), before, rtol=0, atol=0)
