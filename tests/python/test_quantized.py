"""Quantized operators and models, against PyTorch's engines."""

import copy

import numpy as np
import pytest
import torch
import torch.ao.nn.intrinsic.quantized as fused
import torch.ao.nn.quantized as nnq
import torch.nn.functional as F
from torch.ao.quantization import float_qparams_weight_only_qconfig, quantize_dynamic

import models
import rushlight
from oracle import MODES, as_torch, load, saved
from rushlight import nn, optim

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SCALE = 0.05
ops = torch.ops.quantized


class Quantized(torch.nn.Module):
    """Quantizes its input to 7 bits, with which no kernel of PyTorch's saturates, and gives the result's integers."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        y = self.function(torch.quantize_per_tensor(x.clamp(-3, 3), SCALE, 64, torch.quint8))
        return y.int_repr(), y.dequantize()


def loaded_twice(module, tmp_path):
    """Interpreted and compiled, and then saved by Rushlight and loaded by both."""
    with saved(module) as path:
        for mode in MODES:
            yield (model := rushlight.load(path, threads=2, compile=mode == "compiled"))
    model.save(tmp_path / "again.pt")
    yield rushlight.load(tmp_path / "again.pt")
    yield torch.jit.load(tmp_path / "again.pt")


def with_weights(layer, per_channel=True):
    weight = torch.randn(layer.weight().shape) * 0.2
    scales = torch.rand(len(weight)).double() * 0.004 + 0.006
    if per_channel:
        weight = torch.quantize_per_channel(weight, scales, torch.zeros(len(weight)).long(), 0, torch.qint8)
    else:
        weight = torch.quantize_per_tensor(weight, 0.008, 0, torch.qint8)
    layer.set_weight_bias(weight, torch.randn(getattr(layer, "out_channels", None) or layer.out_features))
    layer.scale, layer.zero_point = 0.06, 120
    return layer


@pytest.mark.parametrize("bias", [True, False])
def test_a_frozen_convolution_is_saved_for_pytorch(tmp_path, bias):
    """Freezing leaves the packed weights themselves in the file."""
    layer = with_weights(nnq.Conv2d(3, 4, 2))
    layer.set_weight_bias(layer.weight(), layer.bias() if bias else None)
    x = torch.randn(1, 3, 4, 4)
    frozen = torch.jit.freeze(torch.jit.trace(Quantized(layer).eval(), x))
    with saved(frozen) as path:
        rushlight.load(path).save(tmp_path / "again.pt")
    assert torch.equal(torch.jit.load(tmp_path / "again.pt")(x)[0], frozen(x)[0])


def normalising(layer):
    layer.weight, layer.bias = (torch.nn.Parameter(torch.rand(layer.weight.shape)) for _ in range(2))
    layer.scale, layer.zero_point = torch.tensor(0.04), torch.tensor(100)
    return layer


IMAGE = (2, 20, 9, 11)
CASES = {
    "linear": (lambda: with_weights(nnq.Linear(37, 21)), (2, 3, 37)),
    "linear_relu": (lambda: with_weights(fused.LinearReLU(64, 48), False), (1, 64)),
    "conv1d": (lambda: with_weights(nnq.Conv1d(5, 7, 4, 2, 1)), (2, 5, 19)),
    "conv2d": (lambda: with_weights(nnq.Conv2d(20, 33, 3, 1, 1)), IMAGE),
    "large conv2d": (lambda: with_weights(fused.ConvReLU2d(64, 64, 3, 1, 1)), (1, 64, 28, 28)),
    "stem": (lambda: with_weights(fused.ConvReLU2d(3, 16, 7, 2, 3)), (1, 3, 21, 20)),
    "pointwise": (lambda: with_weights(nnq.Conv2d(20, 50, 1, 2)), IMAGE),
    "grouped": (lambda: with_weights(nnq.Conv2d(20, 6, (2, 3), 1, 2, 2, 2)), IMAGE),
    "depthwise": (lambda: with_weights(fused.ConvReLU2d(20, 20, 3, 2, 1, groups=20)), IMAGE),
    "depthwise 5": (lambda: with_weights(nnq.Conv2d(20, 20, 5, 1, 2, groups=20)), IMAGE),
    "conv3d": (lambda: with_weights(nnq.Conv3d(4, 5, 2, 1, 1)), (1, 4, 3, 4, 5)),
    "conv_transpose2d": (lambda: with_weights(nnq.ConvTranspose2d(20, 8, 3, 2, 1), False), IMAGE),
    "batch_norm": (lambda: normalising(nnq.BatchNorm2d(20)), IMAGE),
    "layer_norm": (lambda: nnq.LayerNorm(11, *map(torch.nn.Parameter, torch.rand(2, 11)), 0.03, 100), IMAGE),
    "hardswish": (lambda: nnq.Hardswish(0.02, 20), IMAGE),
    "add": (lambda: lambda x: ops.add(x, x.flip(0), 0.07, 90), IMAGE),
    "add_relu": (lambda: lambda x: ops.add_relu(x, x.flip(0), 0.07, 90), IMAGE),
    "mul": (lambda: lambda x: ops.mul(x, F.adaptive_avg_pool2d(x, 1), 0.01, 90), IMAGE),
    "add_scalar": (lambda: lambda x: ops.add_scalar(x, 1.5), IMAGE),
    "mul_scalar": (lambda: lambda x: ops.mul_scalar(x, -0.5), IMAGE),
    "cat": (lambda: lambda x: ops.cat([x, ops.add(x, x, 0.1, 64)], 1, 0.08, 100), IMAGE),
    "relu6": (lambda: lambda x: ops.relu6(x), IMAGE),
    **{
        name: (lambda function=function: function, IMAGE)
        for name, function in {
            "relu": lambda x: F.relu(x),
            "hardtanh": lambda x: F.hardtanh(x, -1, 2),
            "hardsigmoid": lambda x: F.hardsigmoid(x),
            "sigmoid": lambda x: x.sigmoid(),
            "max_pool": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
            "avg_pool": lambda x: F.avg_pool2d(x, 3, 2, 1),
            "adaptive_avg_pool": lambda x: F.adaptive_avg_pool2d(x, (2, 3)),
            "mean": lambda x: x.mean((2, 3)),
            "plain cat": lambda x: torch.cat([x, x], 1),
            "nearest": lambda x: F.interpolate(x, scale_factor=2.0),
            "bilinear": lambda x: F.interpolate(x, (12, 13), mode="bilinear"),
            "views": lambda x: x.transpose(1, 2)[1:, 2].reshape(-1, 4).chunk(2)[1].contiguous(),
        }.items()
    },
}


@pytest.mark.parametrize("name", CASES)
def test_within_one_step(name, tmp_path, monkeypatch):
    if "transpose" in name and "fbgemm" in torch.backends.quantized.supported_engines:
        # On a processor with AMX, the default engine's result is far from the convolution of the dequantized values.
        monkeypatch.setattr(torch.backends.quantized, "engine", "fbgemm")
    make, shape = CASES[name]
    x = torch.randn(shape)
    traced = torch.jit.trace(Quantized(make()), x, check_trace=False)
    integers, reals = traced(x)
    assert len(integers.unique()) > 3
    step = (reals.max() - reals.min()) / (integers.max() - integers.min())
    for model in loaded_twice(traced, tmp_path):
        got = [as_torch(part) for part in model(x)]
        torch.testing.assert_close(got[0].int(), integers.int(), rtol=0, atol=1)
        torch.testing.assert_close(got[1], reals, rtol=0, atol=1.001 * step.item())


def test_sums_never_saturate():
    layer = nnq.Linear(256, 16)
    layer.set_weight_bias(torch.quantize_per_tensor(torch.full((16, 256), 127.0), 1.0, 0, torch.qint8), None)
    layer.scale = 255 * 127 * 256 / 200
    chain = torch.nn.Sequential(nnq.Quantize(1.0, 0, torch.quint8), layer)
    assert load(chain)(torch.full((7, 256), 255.0)).int_repr().tolist() == [[200] * 16] * 7


@pytest.mark.parametrize("dtype", [torch.qint8, torch.float16])
@pytest.mark.parametrize(
    "layer", [getattr(torch.nn, name) for name in "Linear LSTM GRU LSTMCell GRUCell RNNCell".split()]
)
def test_dynamic(layer, dtype, tmp_path):
    model = quantize_dynamic(torch.nn.Sequential(layer(24, 20)), dtype=dtype)
    x = torch.randn((5, 24) if layer.__name__.endswith("Cell") else (6, 2, 24))
    want = torch.utils._pytree.tree_leaves(model(x))[0]
    for loaded in loaded_twice(torch.jit.trace(model, x), tmp_path):
        got = as_torch(torch.utils._pytree.tree_leaves(loaded(x))[0])
        torch.testing.assert_close(got, want, rtol=0, atol=want.abs().max().item() / 127)


def test_embedding(tmp_path):
    table = torch.nn.Embedding(9, 12)
    table.qconfig = float_qparams_weight_only_qconfig
    model, ids = torch.jit.script(nnq.Embedding.from_float(table)), torch.tensor([8, 0, 3])
    for loaded in loaded_twice(model, tmp_path):
        torch.testing.assert_close(as_torch(loaded(ids)), model(ids))


@pytest.mark.parametrize("dtype", [torch.quint8, torch.qint8, torch.qint32])
def test_tensors_load_save_and_print(tmp_path, dtype):
    x = torch.randn(3, 4)
    tensors = [
        torch.quantize_per_tensor(x, 0.1, 3, dtype).t(),
        torch.quantize_per_channel(x, torch.rand(4) + 0.1, torch.arange(4), 1, dtype),
    ]
    torch.save(tensors, tmp_path / "theirs.pt")
    loaded = rushlight.load_weights(tmp_path / "theirs.pt")
    rushlight.save_weights(tmp_path / "ours.pt", loaded)
    assert "scale=0.1, zero_point=3" in repr(loaded[0]) and not rushlight.zeros(1, dtype="uint8").is_quantized
    for ours, again, theirs in zip(loaded, torch.load(tmp_path / "ours.pt"), tensors):
        torch.testing.assert_close(as_torch(ours.dequantize()), theirs.dequantize())
        assert torch.equal(again, theirs)


def test_a_float_head_trains_on_a_quantized_backbone():
    backbone = [nnq.Quantize(SCALE, 64, torch.quint8), with_weights(nnq.Linear(8, 6)), nnq.DeQuantize()]
    model, x = load(torch.nn.Sequential(*backbone, torch.nn.Identity())), torch.randn(4, 8)
    with pytest.raises(rushlight.UnsupportedError, match="quantized layer"):
        model.requires_grad_()
    model[3] = nn.Linear(6, 1)
    before = model(x).square().mean()
    before.backward()
    optim.SGD(model, lr=1e-2).step()
    assert model(x).square().mean() < before


def rms(difference):
    return difference.square().mean().sqrt().item()


@pytest.mark.parametrize("scripted", [False, True], ids=["traced", "scripted"])
@pytest.mark.parametrize(
    "name",
    [
        "mobilenet_v2",
        *(pytest.param(n, marks=pytest.mark.full) for n in ("resnet18", "mobilenet_v3_large", "googlenet")),
    ],
)
def test_models_are_as_near_to_x86_as_qnnpack_is(name, scripted):
    model, x = models.statically_quantized(name), torch.randn(12, 3, 224, 224)
    with saved(torch.jit.script(model) if scripted else torch.jit.trace(model, x[:1])) as path:
        answers = {"ours": rushlight.load(path)(x)}
        for engine in ("qnnpack", "x86"):
            torch.backends.quantized.engine = engine
            answers[engine] = torch.jit.load(path)(x)
    ours, qnnpack, x86 = (as_torch(y[0] if isinstance(y, tuple) else y) for y in answers.values())
    assert rms(x86 - x86.mean(0)) > 0
    assert rms(ours - x86) <= 1.5 * rms(qnnpack - x86)


def test_minilm_with_dynamic_int8():
    model, inputs = quantize_dynamic(copy.deepcopy(models.build("minilm")), {torch.nn.Linear}), models.tokens(1)
    want = model(*inputs)
    got = np.asarray(load(torch.jit.trace(model, inputs, check_trace=False))(*inputs))
    assert np.abs(got - want.numpy()).max() <= 0.02 * (want.max() - want.min()).item()
