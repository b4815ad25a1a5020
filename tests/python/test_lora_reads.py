"""An adapter counts where a model's code reads the layer's weight, as it does where the code calls the layer."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import rushlight as rl
from homecoming import assert_close

RANK, ALPHA = 2, 3.0


class Siamese(nn.Module):
    """It calls its layer, and also uses the weight for the way back."""

    def __init__(self):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(32, 24, bias=False))

    def forward(self, x):
        return F.linear(self.inner(x).tanh(), self.inner[0].weight.t(), self.inner[0].bias)


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(32, 2, add_zero_attn=True)

    def forward(self, x):
        return self.attention(x, x, x)[0]


class Dilating(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.uncalled = nn.Conv1d(5, 32, 3, padding=1), nn.Conv1d(5, 5, 1)

    def forward(self, x):
        x = F.conv1d(x, self.uncalled.weight)
        return self.conv(x) + F.conv1d(x, self.conv.weight, self.conv.bias, padding=2, dilation=2)


ENCODER_LAYERS = ["self_attn.out_proj", "linear1", "linear2"]
MODELS = {
    "encoder": (lambda: nn.TransformerEncoderLayer(32, 2, 48, 0.0, batch_first=True), ENCODER_LAYERS),
    "attention": (Attending, ["attention.out_proj"]),
    "siamese": (Siamese, ["inner.0"]),
    "dilating": (Dilating, ["conv", "uncalled"]),
}


def reloaded(module, path):
    module.save(path)
    return rl.load(path)


ROUTES = {
    "trace": lambda model, x, _: rl.trace(model, x),
    "saved trace": lambda model, x, path: reloaded(rl.trace(model, x), path),
    "script": lambda model, *_: rl.script(model),
    "torch.jit.script": lambda model, _, path: reloaded(torch.jit.script(model), path),
    "torch.jit.trace": lambda model, x, path: reloaded(torch.jit.trace(model, x), path),
}
each_model = pytest.mark.parametrize("name", MODELS)


def adapt(ours, paths):
    """Gives each layer an adapter, and returns PyTorch's copies of the two factors of each."""
    factors = {}
    for path in paths:
        ours[path] = adapter = rl.nn.LoRA(ours[path], RANK, ALPHA)
        with rl.no_grad():
            adapter.lora_B.copy_(0.2 * rl.randn(*adapter.lora_B.shape))
        down = adapter.lora_A if adapter.lora_B.ndim == 2 else adapter.lora_down.weight
        factors[path] = [torch.from_dlpack(x.detach()).clone().requires_grad_() for x in (adapter.lora_B, down)]
    return factors


def with_corrections(model, factors, x):
    weights = {}
    for path, (up, down) in factors.items():
        weight = model.get_submodule(path).weight
        weights[f"{path}.weight"] = weight + ALPHA / RANK * (up.flatten(1) @ down.flatten(1)).view_as(weight)
    return torch.func.functional_call(model, weights, x)


def assert_runs_everywhere(ours, x, want, path):
    """Without gradients, an encoder in eval mode passes all its weights to one operator."""
    ours.save(path)
    with torch.no_grad(), rl.no_grad():
        for each in (ours, rl.load(path), rl.load(path, compile=False), torch.jit.load(path)):
            assert_close(each.eval()(x), want)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:eval.. doesn't change")
@pytest.mark.parametrize("route", ROUTES)
@each_model
def test_training_saving_and_merging(name, route, tmp_path):
    make, paths = MODELS[name]
    model, x = make(), torch.randn(2, 5, 32)
    ours = ROUTES[route](copy.deepcopy(model), x, tmp_path / "model.pt")
    factors = adapt(ours, paths)
    want, direction = with_corrections(model, factors, x), torch.randn_like(model(x))
    (want * direction).sum().backward()
    for _ in range(3):  # The later calls run plans.
        ours.zero_grad()
        (ours(rl.from_dlpack(x)) * rl.from_dlpack(direction)).sum().backward()
        assert_close([ours[path].lora_B.grad for path in paths], [up.grad for up, _ in factors.values()])

    assert_runs_everywhere(ours, x, want, tmp_path / "adapted.pt")
    torch.jit.load(tmp_path / "adapted.pt").save(tmp_path / "resaved.pt")
    for i, each in enumerate([ours, rl.load(tmp_path / "adapted.pt"), rl.load(tmp_path / "resaved.pt")]):
        assert_runs_everywhere(rl.nn.merge_lora(each), x, want, tmp_path / f"merged{i}.pt")
        assert each.state_dict().keys() == model.state_dict().keys()


@pytest.mark.parametrize("adapts_first", [False, True])
@pytest.mark.parametrize("route", ["trace", "torch.jit.script"])
@each_model
def test_a_quantized_layer(name, route, adapts_first, tmp_path):
    make, paths = MODELS[name]
    model, x = make().half().float(), torch.randn(2, 5, 32)  # So storing it in float16 loses nothing.
    ours = ROUTES[route](copy.deepcopy(model), x, tmp_path / "model.pt")
    ours = ours if adapts_first else rl.quantize(ours, "float16")
    want = with_corrections(model, adapt(ours, paths), x)
    ours = rl.quantize(ours, "float16", skip="*lora_*") if adapts_first else ours
    assert any(key.endswith("base.weight_values") for key in ours.state_dict())
    assert_runs_everywhere(ours, x, want, tmp_path / "adapted.pt")


def test_a_float_layer_takes_the_place_of_a_quantized_one_whose_weight_is_read(tmp_path):
    model, x = Siamese(), torch.randn(2, 32)
    ours = rl.quantize(rl.script(model), "int4")
    ours["inner.0"] = rl.nn.Linear(32, 24, bias=False)
    ours["inner.0"].load_state_dict(model.inner[0].state_dict())
    assert_runs_everywhere(ours, x, model(x), tmp_path / "model.pt")


def test_python_code_reads_the_corrected_weight(tmp_path):
    class Reader(rl.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = rl.nn.Linear(4, 3)

        def forward(self, x):
            return rl.nn.functional.linear(x, self.layer.weight, self.layer.bias)

    model, x = Reader(), torch.randn(2, 4)
    adapt(model, ["layer"])
    want = model.layer(x)
    assert_close(model(rl.from_dlpack(x)), want)
    assert_runs_everywhere(rl.trace(model, x), x, want, tmp_path / "model.pt")


def test_a_read_of_a_tied_weight_is_refused(tmp_path):
    """The file has the parent read the first layer's weight, and pass it to both."""
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
    model[2].weight = model[0].weight
    ours = ROUTES["torch.jit.trace"](model, torch.randn(2, 4), tmp_path / "model.pt")
    with pytest.raises(rl.UnsupportedError, match=r"reads the weight of '0', which is tied to '2\.weight'"):
        adapt(ours, ["0"])
