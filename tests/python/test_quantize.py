"""`rushlight.quantize` and the command of that name."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F

import rushlight
from command import fails, succeeds

pytestmark = pytest.mark.filterwarnings("ignore")

# The most relative error for each scheme, and the least factor by which it shrinks a matrix.
SCHEMES = {"int8": (0.05, 3.7), "int4": (0.25, 7), "float16": (0.002, 1.99), "bfloat16": (0.02, 1.99)}


def error(given, wanted):
    given, wanted = (np.asarray(x.detach()) for x in (given, wanted))
    assert (given.shape, given.dtype) == (wanted.shape, wanted.dtype)
    return np.linalg.norm(given - wanted) / np.linalg.norm(wanted)


def steps(model, *inputs):
    return [step.operation.split("+")[0] for step in model.profile(*inputs).steps]


def formats(report):
    return {layer.name: layer.format for layer in report.layers}


class Tied(nn.Module):
    """It reads a child's weight itself, and multiplies by a parameter of its own as GPT-2 does."""

    def __init__(self):
        super().__init__()
        self.embed, self.mix = nn.Embedding(50, 70), nn.Linear(70, 45)
        self.back = nn.Parameter(torch.randn(45, 70) / 7)

    def forward(self, tokens):
        hidden = F.gelu(self.mix(self.embed(tokens)))
        return F.linear(hidden @ self.back, self.embed.weight)


class CrossAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attend = nn.MultiheadAttention(64, 4)

    def forward(self, x):
        return self.attend(x[:2], x, x)[0]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(20, 32), nn.Linear(32, 9)

    def forward(self, x):
        return self.head(self.lstm(x)[0])


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())
        wide = nn.Conv2d(16, 48, 1), nn.ReLU6(), nn.Conv2d(48, 48, 3, padding=1, groups=48), nn.SiLU()
        self.block = nn.Sequential(*wide, nn.Conv2d(48, 16, 1))
        self.fc = nn.Linear(16, 20)

    def forward(self, x):
        x = self.stem(x)
        return self.fc((x + self.block(x)).mean((2, 3)))


class Experts(nn.Module):
    """Its method calls the module by another name than `self`."""

    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Parameter(torch.randn(2, 64, 40) / 6), nn.Parameter(torch.randn(2, 64, 64) / 8)

    def forward(module, x):
        return torch.bmm(torch.stack([F.linear(x, module.up[0]), F.linear(x, module.up[1])]), module.down)


MODELS = {
    "experts": (Experts, lambda: torch.randn(3, 40)),
    "tied": (Tied, lambda: torch.randint(50, (2, 5))),
    "attention": (CrossAttention, lambda: torch.randn(5, 2, 64)),
    "encoder": (lambda: nn.TransformerEncoderLayer(64, 4, 96, batch_first=True), lambda: torch.randn(2, 5, 64)),
    "recurrent": (Recurrent, lambda: torch.randn(4, 2, 20)),
    "residual": (Residual, lambda: torch.randn(2, 3, 9, 9)),
}


def loaded(module, **options):
    torch.jit.save(module, buffer := io.BytesIO())
    return rushlight.load(buffer.getvalue(), **options)


def exported(model, x):
    torch.export.save(torch.export.export(model, (x,)), buffer := io.BytesIO())
    return rushlight.load(buffer.getvalue())


WAYS_IN = {
    "jit.trace": lambda model, x: loaded(torch.jit.trace(model, x, check_trace=False)),
    "jit.script": lambda model, _: loaded(torch.jit.script(model)),
    "jit.freeze": lambda model, x: loaded(torch.jit.freeze(torch.jit.trace(model, x, check_trace=False))),
    "export": exported,
    "trace": rushlight.trace,
    "script": lambda model, _: rushlight.script(model),
}


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize("name", MODELS)
def test_every_scheme_of_every_kind_of_model_runs_here_and_in_pytorch(name, way, tmp_path):
    build, sample = MODELS[name]
    eager, x = build().eval(), sample()
    model, want = WAYS_IN[way](eager, x), eager(x)
    for scheme, calibration in [*((scheme, None) for scheme in SCHEMES), ("int8", [(x,), (sample(),)])]:
        quantized = rushlight.quantize(model, scheme, calibration)
        quantized.save(path := tmp_path / "small.pt")
        assert 0 < error(quantized(x), want) < SCHEMES[scheme][0]
        assert error(torch.jit.load(path)(x), want) < SCHEMES[scheme][0]
        assert error(rushlight.load(path)(x), quantized(x)) == 0
        # A rounding that goes the other way changes a result by a small part of what they all do.
        assert error(rushlight.load(path, compile=False)(x), quantized(x)) < SCHEMES[scheme][0] / 5
    assert error(model(x), want) < 1e-5


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_file_is_small_and_plain_and_stays_fast_when_pytorch_saves_it_again(scheme, tmp_path):
    eager, x = nn.Sequential(nn.Linear(1024, 2048, bias=False), nn.GELU()).eval(), torch.randn(3, 1024)
    rushlight.quantize(loaded(torch.jit.script(eager)), scheme).save(path := tmp_path / "small.pt")
    assert path.stat().st_size < eager[0].weight.nbytes / SCHEMES[scheme][1]
    operators = {node.kind() for node in torch.jit.load(path).inlined_graph.nodes()}
    assert all(re.match("(aten|prim)::", name) and "quant" not in name for name in operators)
    torch.jit.load(path).save(again := tmp_path / "again.pt")
    # The limit leaves no room for the weight in float32.
    model = rushlight.load(again, max_memory=eager[0].weight.nbytes * 3 // 4)
    product = "compressed_linear" if scheme.startswith("int") else "linear"
    assert [step.operation for step in model.profile(x).steps] == [f"{product}+gelu"]


def test_a_changed_function_in_the_file_is_run_as_it_stands(tmp_path):
    x = torch.randn(2, 64)
    rushlight.quantize(rushlight.nn.Linear(64, 8, bias=False)).save(tmp_path / "a.pt")
    with zipfile.ZipFile(tmp_path / "a.pt") as given, zipfile.ZipFile(tmp_path / "b.pt", "w") as changed:
        for name in given.namelist():
            data = given.read(name)
            changed.writestr(name, data.replace(b"torch.mul", b"torch.add") if name.endswith("quantized.py") else data)
    assert error(rushlight.load(tmp_path / "b.pt")(x), torch.jit.load(tmp_path / "b.pt")(x)) < 1e-5


CONVOLUTIONS = [
    (nn.Conv1d, (8, 24, 5), {"dilation": 2}),
    (nn.Conv1d, (64, 64, 4), {"groups": 64, "padding": "same"}),
    (nn.Conv2d, (1, 40, 7), {"stride": 3, "padding": 3}),
    (nn.Conv2d, (32, 32, 3), {"padding": 1}),
    (nn.Conv2d, (32, 32, 3), {"padding": 1, "padding_mode": "reflect"}),
    (nn.Conv2d, (13, 35, (2, 4)), {"padding": "same"}),
    (nn.Conv2d, (21, 21, 5), {"groups": 21, "stride": 2}),
    (nn.Conv2d, (20, 26, 1), {"groups": 2, "stride": 2}),
    (nn.Conv3d, (5, 16, 3), {"stride": (1, 2, 1), "padding": 1}),
]


@pytest.mark.parametrize(("kind", "sizes", "options"), CONVOLUTIONS)
@pytest.mark.parametrize("activation", [nn.Identity, nn.ReLU, nn.Hardswish])
def test_calibrated_convolutions_of_every_form(kind, sizes, options, activation):
    rank = int(kind.__name__[-2])
    eager = nn.Sequential(kind(*sizes, **options), activation(), kind(sizes[1], 24, 1)).eval()
    ranges = torch.logspace(-1, 0, sizes[0]).view(-1, *[1] * rank)  # Channels differ, and are not centred.
    calibration = [(torch.rand(4, sizes[0], *[14] * rank) - 0.3) * ranges for _ in range(3)]
    quantized = rushlight.quantize(loaded(torch.jit.script(eager)), "int8", calibration)
    x = calibration[0][:3, ..., :11]
    assert error(quantized(x), eager(x)) < 0.04
    ran = steps(quantized, x)
    assert (ran.count("integer_convolution"), ran.count("quantize_channels")) == (2, 1)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 24, 3), nn.Conv2d(24, 16, 1)

    def forward(self, x):
        y = F.silu(self.first(x))
        return self.second(torch.tanh(y.mean((2, 3), keepdim=True) * 9) * y)


@pytest.mark.parametrize("batch", [1, 2])
def test_the_gates_of_one_image_scale_the_steps_of_its_rounding(batch):
    eager, x = Gated().eval(), torch.randn(batch, 3, 12, 12)
    quantized = rushlight.quantize(loaded(torch.jit.script(eager)), "int8", [x])
    assert error(quantized(x), eager(x)) < 0.04
    products = [step.result for step in quantized.profile(x).steps if step.operation.endswith("mul")]
    assert any(result.endswith("10, 10]") for result in products) == (batch > 1)


@pytest.mark.parametrize(
    "layer", [nn.ConvTranspose2d(16, 16, 3, 2), nn.Conv2d(16, 3, 3), nn.Conv2d(16, 16, 3, groups=4)]
)
def test_convolutions_that_integers_would_slow_are_only_stored_small(layer):
    x = torch.randn(1, 16, 8, 8)
    quantized, report = rushlight.quantize_with_report(loaded(torch.jit.script(layer)), "int8", [x])
    assert formats(report) == {"weight": "int8 stored"}
    assert error(quantized(x), layer(x)) < 0.01


def test_the_errors_of_calibrated_weights_cancel_on_smooth_inputs(tmp_path):
    layer = nn.Conv2d(32, 32, 3, bias=False)
    x = F.interpolate(torch.rand(4, 32, 2, 2), size=32, mode="bilinear") + 1
    errors = []
    for calibration in (None, [x]):
        rushlight.quantize(loaded(torch.jit.script(layer)), "int8", calibration).save(tmp_path / "small.pt")
        errors.append(error(torch.jit.load(tmp_path / "small.pt")(x), layer(x)))
    # Calibrated weights have steps three times as coarse, for the sake of short sums.
    assert errors[1] < errors[0]


def test_calibration_follows_state_and_passes_over_what_no_grid_suits():
    class Streaming(nn.Module):
        def __init__(self):
            super().__init__()
            self.given, self.past, self.twice, self.idle = (nn.Conv1d(16, 16, 3, padding=1) for _ in range(4))
            self.register_buffer("state", torch.zeros(1, 16, 9))

        def forward(self, x):
            self.state = torch.tanh(self.given(x) + self.past(self.state))
            return self.state + self.twice(x / 100) + self.twice(x) + self.idle(x * 0)

    eager, calls = Streaming().requires_grad_(False), [torch.randn(1, 16, 9) for _ in range(20)]
    quantized, report = rushlight.quantize_with_report(loaded(torch.jit.script(eager)), "int8", calls)
    assert {name for name, kind in formats(report).items() if kind == "int8 static"} == {"given.weight", "past.weight"}
    assert max(error(quantized(x), eager(x)) for x in calls) < 0.03


def test_a_model_that_takes_gradients_itself_can_be_measured():
    class Forces(nn.Module):
        def __init__(self):
            super().__init__()
            self.energy = nn.Sequential(nn.Linear(32, 64), nn.Tanh())

        def forward(self, x):
            x = x.detach().requires_grad_(True)
            return torch.autograd.grad([self.energy(x).sum()], [x])[0]

    _, report = rushlight.quantize_with_report(loaded(torch.jit.script(Forces())), samples=[torch.randn(5, 32)])
    assert 0 < report.outputs[0].error < 0.03 and 0 < report.layers[0].error < 0.03


def test_a_hand_written_module_is_traced_on_its_calibration():
    class Own(rushlight.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = rushlight.nn.Conv2d(3, 16, 3)

        def forward(self, x):
            return self.conv(x).relu()

    model, x = Own(), rushlight.randn(1, 3, 6, 6)
    with pytest.raises(rushlight.UnsupportedError, match=r"saving a copy to quantize: .*Call it once first"):
        rushlight.quantize(model)
    assert error(rushlight.quantize(model, "int8", [x])(x), model(x)) < 0.03


def test_the_report_and_the_budget():
    eager = nn.Sequential(*(nn.Linear(64, 64, bias=False) for _ in range(4))).eval()
    with torch.no_grad():
        # The inputs that the third layer weighs most are always zero, so its small weights are all that counts.
        eager[1].weight[::32] = 0
        eager[2].weight[:, ::32] = 20
    model, x = loaded(torch.jit.script(eager)), torch.randn(50, 64)
    quantized, report = rushlight.quantize_with_report(model, samples=[x])
    assert report.layers[0].name == "2.weight"
    assert report.outputs[0].error == pytest.approx(error(quantized(x), eager(x)), rel=1e-3)
    assert report.outputs[0].error > 0.1 and "2.weight" in str(report)
    assert (report.bytes_before, report.bytes_after) == (4 * 64 * 64 * 4, 4 * 64 * 68)
    assert report.seconds_before > 0 and report.seconds_after > 0

    quantized, report = rushlight.quantize_with_report(model, samples=[x], max_error=0.05)
    assert [name for name, kind in formats(report).items() if kind == "float32"] == ["2.weight"]
    assert error(quantized(x), eager(x)) < 0.05
    assert error(rushlight.quantize(model, samples=[x], max_error=0)(x), model(x)) == 0


def test_each_output_has_its_own_error_and_state_is_left_alone():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc, self.drop = nn.Linear(32, 16), nn.Dropout()
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x, gain: float = 1.0):
            self.calls += 1
            y = self.drop(self.fc(x)) * gain
            return {"scores": y, "best": y.argmax(1), "masked": y.masked_fill(y > 1e9, 0) - torch.inf}

    model = loaded(torch.jit.script(Counting()))
    quantized, report = rushlight.quantize_with_report(model, "int4", [{"x": torch.randn(200, 32), "gain": 2.0}])
    errors = {output.name: output.error for output in report.outputs}
    assert 0.02 < errors["scores"] < 0.2 and 0 < errors["best"] < 0.4 and errors["masked"] == 0
    assert (model.calls.item(), quantized.calls.item(), model.training, quantized.training) == (0, 0, True, True)


@pytest.mark.parametrize(
    ("skip", "left"),
    [
        ("fc", {"fc"}),
        (["block"], {"block.0", "block.2", "block.4"}),
        (["*.0.weight", "fc"], {"stem.0", "block.0", "fc"}),
    ],
)
def test_layers_are_left_out_by_pattern(skip, left):
    _, report = rushlight.quantize_with_report(loaded(torch.jit.script(Residual())), skip=skip)
    assert {name for name, kind in formats(report).items() if kind == "float32"} == {f"{name}.weight" for name in left}


def test_weights_that_change_or_do_not_fit_stay_as_they_are():
    class Odd(nn.Module):
        def __init__(self):
            super().__init__()
            self.decays, self.huge, self.tiny, self.broken, self.plain = (nn.Linear(32, 32) for _ in range(5))
            self.tiny.weight.data *= 1e-8
            self.huge.weight.data[0, 0], self.broken.weight.data[0, 0] = 1e6, torch.nan

        def forward(self, x):
            self.decays.weight.mul_(0.5)
            return self.decays(x), self.huge(x), self.tiny(x), self.broken(x), self.plain(x)

    model = loaded(torch.jit.script(Odd()))
    for scheme, changed in (("int8", {"huge.weight", "tiny.weight", "plain.weight"}), ("float16", {"plain.weight"})):
        quantized, report = rushlight.quantize_with_report(model, scheme)
        assert {name for name, kind in formats(report).items() if kind != "float32"} == changed
        assert len(report.layers) == 5
    before = model.decays.weight.clone()
    quantized(torch.ones(32))
    assert error(quantized.decays.weight, before / 2) == error(model.decays.weight, before) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheme": "int3"}, "The schemes are int8, int4"),
        ({"scheme": "float16", "calibration": [torch.ones(1, 3, 4, 4)]}, "takes no calibration"),
        ({"calibration": []}, "calibration is empty"),
        ({"calibration": torch.ones(1, 3, 4, 4)}, "the arguments of several calls"),
        ({"calibration": [torch.ones(1, 5, 4, 4)]}, "has 5 channels"),
        ({"calibration": [torch.full((1, 3, 4, 4), torch.nan)]}, "the input of stem.0.weight wasn't finite"),
        ({"samples": [torch.full((1, 3, 4, 4), torch.nan)], "max_error": 0.1}, "gives only NaN"),
        ({"calibration": [torch.ones(1, 3, 4, 4), torch.ones(1, 5, 4, 4)]}, "for input 2 of 2"),
        ({"skip": "head"}, "'head' matches no weight"),
        ({"max_error": 0.1}, "needs inputs to measure it on"),
        ({"max_error": -1, "samples": [torch.ones(1, 3, 4, 4)]}, "must be a share"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(rushlight.Error, match=message):
        rushlight.quantize(loaded(torch.jit.script(Residual())), **options)


def test_patterns_are_text():
    with pytest.raises(TypeError, match="patterns of names"):
        rushlight.quantize(rushlight.nn.Linear(32, 32), skip=[0])


@pytest.mark.parametrize("way", ["jit.trace", "jit.script"])
def test_an_adapter_whose_rank_the_groups_exclude_is_refused_at_once(way):
    model = WAYS_IN[way](nn.Sequential(nn.Conv2d(32, 32, 3, groups=32)).eval(), torch.randn(1, 32, 5, 5))
    for layer in (model["0"], rushlight.quantize(model)["0"]):
        with pytest.raises(rushlight.UnsupportedError, match="group"):
            rushlight.nn.LoRA(layer, 4)


def test_a_model_without_float32_weights_is_refused():
    for model in (rushlight.nn.Linear(32, 32).bfloat16(), rushlight.quantize(rushlight.nn.Linear(32, 32))):
        with pytest.raises(rushlight.UnsupportedError, match="nothing to quantize"):
            rushlight.quantize(model)


@pytest.mark.parametrize("way", ["jit.trace", "jit.script", "export"])
@pytest.mark.parametrize("scheme", ["static", "int8", "int4", "bfloat16"])
def test_it_takes_a_new_head_and_adapters_and_learns(scheme, way, tmp_path):
    x, target = torch.randn(8, 3, 6, 6), torch.randn(8, 4)
    eager = nn.Sequential(Residual(), nn.Tanh(), nn.Linear(20, 30)).eval()
    model = rushlight.quantize(WAYS_IN[way](eager, x), *(("int8", [x]) if scheme == "static" else (scheme,)))
    model.replace_module("2", rushlight.nn.Linear(20, 4))
    for path in ("0.fc", "0.stem.0"):
        model.replace_module(path, rushlight.nn.LoRA(model.get_submodule(path), 4))
    optimizer, losses = rushlight.optim.Adam([p for p in model.parameters() if p.requires_grad], 0.05), []
    for _ in range(60):
        optimizer.zero_grad()
        (loss := rushlight.nn.functional.mse_loss(model(x), rushlight.as_tensor(target))).backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2
    assert all(model.get_submodule(path).lora_B.abs().max().item() > 0 for path in ("0.fc", "0.stem.0"))
    model.save(tmp_path / "tuned.pt")
    assert error(torch.jit.load(tmp_path / "tuned.pt")(x), model(x)) < 0.2
    with pytest.raises(rushlight.UnsupportedError, match="its layer is quantized"):
        rushlight.nn.merge_lora(model)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.jit.save(torch.jit.script(Residual().eval()), "model.pt", {"notes.txt": "kept"})
    random = np.random.default_rng(0)
    for name in ("photos/cat/1.png", "photos/cat/2.JPG", "photos/é.webp"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (30, 40, 3), np.uint8)).save(name)
    for stray in ("photos/cat/._1.png", "photos/notes.txt"):
        Path(stray).write_text("no image")
    np.save("a.npy", random.random((1, 3, 9, 9), np.float32))
    np.savez("b.npz", x=random.random((2, 3, 7, 7), np.float32))
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("", {"int8", "int8 stored"}),
        ("--calibration photos", {"int8", "int8 static"}),
        ("--calibration a.npy b.npz --skip fc", {"float32", "int8 static"}),
        ("--scheme bfloat16 --random 1x3x8x8", {"bfloat16"}),
        ("--scheme int4 --input a.npy --max-error 0.02", {"float32", "int8 stored"}),
    ],
)
def test_the_command(folder, flags, wanted):
    command = ["quantize", "model.pt", "-o", "small.pt", *flags.split()]
    report = json.loads(succeeds(*command, "--json"))
    assert {layer["format"] for layer in report["layers"]} == wanted
    assert ("the layers that lose most" in succeeds(*command)) == bool(report["outputs"]) == bool(flags)
    files, x = {"notes.txt": ""}, torch.rand(1, 3, 9, 9)
    assert error(torch.jit.load("small.pt", _extra_files=files)(x), torch.jit.load("model.pt")(x)) < 0.05
    assert files == {"notes.txt": b"kept"}


def test_the_command_refuses(folder):
    Path("empty").mkdir()
    assert "must be another file" in fails("quantize", "model.pt", "-o", "./model.pt", status=2)
    assert "holds no image" in fails("quantize", "model.pt", "-o", "small.pt", "--calibration", "empty")
    assert "no file or folder" in fails("quantize", "model.pt", "-o", "small.pt", "--calibration", "missing")
    np.save("wide.npy", np.ones((1, 5, 9, 9), np.float32))
    np.save("nan.npy", np.full((1, 3, 9, 9), np.nan, np.float32))
    for bad in ("wide.npy", "nan.npy"):
        assert f"file {bad}" in fails("quantize", "model.pt", "-o", "small.pt", "--calibration", "a.npy", bad, "b.npz")
    assert "a share" in fails("quantize", "model.pt", "-o", "small.pt", "--input", "a.npy", "--max-error=-1", status=2)
    assert not Path("small.pt").exists()
