"""No pass changes an answer, and none needs another to have run."""

import functools

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

import rushlight
from oracle import assert_matches, load, saved
from test_decoding import repeated
from test_plans import InvertedResidual, Residual
from test_random_programs import check_program


def pass_names():
    with pytest.MonkeyPatch.context() as patch, pytest.raises(rushlight.Error, match="unknown word") as refusal:
        patch.setenv("RUSHLIGHT_COMPILER", "no-such-pass")
        load(nn.Identity())
    return str(refusal.value).split("for the passes ")[1].split(", ")


PASSES = pass_names()


class Network(nn.Module):
    """It gives every pass for float32 something to do."""

    def __init__(self):
        super().__init__()
        self.stem, self.residual = nn.Conv2d(3, 5, 3), Residual()
        self.blocks = nn.Sequential(InvertedResidual(5, 1, True), InvertedResidual(5, 2, False))

    def forward(self, x):
        y = self.blocks(self.residual(self.stem(F.pad(x, (1, 0, 2, 1)))))
        unused = y.chunk(2, 2)[0].exp()
        if y.dim() == 0:
            return unused
        return y.sin() * y.sin() + y.cumsum(1) * y.cumsum(1)


class Encoder(nn.Module):
    """And this one, to those that the last leaves idle."""

    def __init__(self):
        super().__init__()
        self.branches = nn.ModuleList(nn.Conv1d(3, 8, 1) for _ in range(2))
        self.mix = nn.Linear(12, 12)

    def forward(self, x):
        joined = torch.cat([branch(x.flatten(2)) for branch in self.branches], 1)
        distances = (x.view(-1, 1, 1) - x.view(-1, 1) * torch.arange(8)).abs().sum(-1)
        tokens = self.mix(x[:, 0])[:, None]
        hidden = F.scaled_dot_product_attention(tokens, tokens, tokens, torch.arange(13)[None] < 9)
        hidden = hidden + (hidden.expand(1, 4, 13, 12) @ repeated(x[:, :2, 1:], 2)).mean(1, True)
        joined = joined * F.pad((x.view(-1, 1) * torch.arange(10)).sin(), (1, 2)).mean()
        return joined.amax(2), distances.amin(1), self.mix(hidden)[:, :, 0].sin(), x.cos()[:, 1].exp(), x.clone().sum(1)


class Quantized(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = torch.ao.nn.quantized.Conv2d(3, 4, 3)
        self.convolution.set_weight_bias(torch.quantize_per_tensor(randn(4, 3, 3, 3), 0.02, 0, torch.qint8), randn(4))
        self.convolution.scale, self.convolution.zero_point = 0.125, 128

    def forward(self, x):
        return self.convolution(torch.quantize_per_tensor(x, 0.0625, 128, torch.quint8)).relu().dequantize()


def in_bfloat16(x):
    y = x.to(torch.bfloat16).sin().abs()
    return (y @ y.mT * 2).sum(1)


def in_integers(x):
    return ((x * 16).round().add(128).clamp(0, 255).to(torch.uint8).float() - 128) * 0.0625


def calibrated(x):
    layers = rushlight.nn.Sequential(rushlight.nn.Conv2d(3, 16, 3), rushlight.nn.Conv2d(16, 16, 1))
    return rushlight.quantize(layers, "int8", [x])


@functools.cache
def examples():
    x = randn(1, 3, 13, 12)
    floats = (torch.jit.script(kind().eval().requires_grad_(False)) for kind in (Network, Encoder))
    return (
        x,
        *floats,
        *map(torch.jit.script, (in_bfloat16, in_integers)),
        calibrated(x),
        torch.jit.trace(Quantized(), x),
    )


def run_examples(monkeypatch, capfd, setting):
    """The results, and the optimised dataflows."""
    monkeypatch.setenv("RUSHLIGHT_COMPILER", f"verify,print,{setting}")
    x, *modules = examples()
    results = []
    for module in modules:
        with saved(module) as path:
            results.append(rushlight.load(path, threads=1, skip_padding=True)(x))
    return results, [part.split("guards:")[0] for part in capfd.readouterr().err.split("optimised for cpu:")[1:]]


@pytest.mark.parametrize("name", PASSES)
def test_networks_without_a_pass(name, monkeypatch, capfd):
    x, network, encoder, *_ = examples()
    (*_, rounded, quantized), with_all = run_examples(monkeypatch, capfd, "verify")
    results, without = run_examples(monkeypatch, capfd, f"no-{name}")
    assert without != with_all, "the pass had nothing to do"
    assert_matches(results[0], network(x))
    assert_matches(results[1], encoder(x))
    assert_matches(results[2], in_bfloat16(x))
    assert_matches(results[3], in_integers(x))
    # Without the pass that reads its small weights, the inputs aren't rounded.
    assert_matches(results[4], torch.from_dlpack(rounded), 0.05 if name == "read_compressed_weights" else 0)
    assert_matches(results[5], torch.from_dlpack(quantized), 0)


@pytest.mark.parametrize("name", PASSES)
def test_random_programs_without_a_pass(name, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_COMPILER", f"verify,no-{name}")
    for seed in range(8):
        check_program(10_000 + 8 * PASSES.index(name) + seed)


@pytest.mark.full
@pytest.mark.parametrize("name", PASSES)
def test_more_random_programs_without_a_pass(name, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_COMPILER", f"verify,no-{name}")
    for seed in range(20_000, 20_100):
        check_program(seed)
