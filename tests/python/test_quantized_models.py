"""Models that torchao or torch.ao has quantized, through each way in."""

import io
import sys

import pytest
import timm
import torch
import torchao.quantization as ao
from torch import nn
from torch.ao import quantization as old
from torch.ao.quantization import quantize_fx
from torchao.prototype.quantization.int4.inference_workflow import PrototypeInt4WeightOnlyConfig
from torchao.quantization.pt2e import move_exported_model_to_eval, quantize_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

import rushlight
from oracle import as_torch, assert_matches

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FLOAT_PRODUCTS = {"linear", "convolution", "separable_block"}


@pytest.fixture(autouse=True)
def leaving_global_settings(monkeypatch):
    """`quantize_` would lower the precision of PyTorch's products for all later tests."""
    monkeypatch.setattr(ao.utils, "recommended_inductor_config_setter", lambda: None)


def ways_in(module, x, folder, decompose=False, dynamic_shapes=None):
    """Traced, exported, and each of those saved as TorchScript and loaded again."""
    program = torch.export.export(module, (x,), dynamic_shapes=dynamic_shapes)
    torch.export.save(program.run_decompositions() if decompose else program, folder / "model.pt2")
    models = {"traced": rushlight.trace(module, x, threads=1), "exported": rushlight.load(folder / "model.pt2")}
    for name, model in list(models.items()):
        model.save(folder / f"{name}.pt")
        models[f"{name} and saved"] = rushlight.load(folder / f"{name}.pt")
    return models


def operators_of(model, x):
    return {step.operation.partition("+")[0] for step in model.profile(x).steps}


def assert_within_a_step(got, want, where):
    """A step of the 8-bit grid that covers the result."""
    error, step = (as_torch(got) - want).abs().max(), (want.max() - want.min()) / 255
    assert error <= step, f"{where}: off by {error / step:.2f} steps"


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ReLU6(), nn.Conv2d(8, 8, 1))
        self.head = nn.Linear(8, 10)

    def forward(self, x):
        x = self.stem(x)
        return self.head(nn.functional.adaptive_avg_pool2d((self.block(x) + x).relu(), 1).flatten(1))


class Attending(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width, bias=False))

    def forward(self, x):
        x = x + nn.functional.scaled_dot_product_attention(*self.qkv(self.norm(x)).chunk(3, -1))
        return x + self.mlp(x)


def by_pt2e(model, x, is_qat=False, **options):
    config = x86.get_default_x86_inductor_quantization_config(is_qat=is_qat, **options)
    graph = torch.export.export(model.train(is_qat), (x,)).module()
    prepare = quantize_pt2e.prepare_qat_pt2e if is_qat else quantize_pt2e.prepare_pt2e
    observed = prepare(graph, x86.X86InductorQuantizer().set_global(config))
    observed(x)
    return move_exported_model_to_eval(quantize_pt2e.convert_pt2e(observed))


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("make", "sizes", "options"),
    [
        (Residual, (2, 3, 12, 12), {}),
        (Attending, (2, 5, 64), {"is_dynamic": True}),
        full(Residual, (2, 3, 12, 12), {"is_qat": True}),
        full(Residual, (2, 3, 12, 12), {"reduce_range": True}),
        full(Attending, (2, 5, 64), {}),
        full(Attending, (2, 5, 64), {"is_dynamic": True, "is_qat": True}),
    ],
)
def test_pt2e(tmp_path, make, sizes, options):
    x = torch.randn(sizes)
    module = by_pt2e(make(), x, **options)
    want = module(x)
    for name, model in ways_in(module, x, tmp_path).items():
        assert_within_a_step(model(x), want, name)
        operators = operators_of(model, x)
        assert "integer_linear" in operators and not operators & FLOAT_PRODUCTS, name
    for name in ("traced", "exported"):
        assert_within_a_step(torch.jit.load(tmp_path / f"{name}.pt")(x), want, f"{name}, in PyTorch")
    assert_within_a_step(rushlight.load(tmp_path / "model.pt2", compile=False)(x), want, "interpreted")


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet18", "mobilenetv2_100"])
def test_pt2e_on_deep_networks(tmp_path, name):
    """One value that rounds the other way changes many in the next layer, so the measure is what quantizing costs."""
    x = torch.randn(4, 3, 64, 64)
    network = timm.create_model(name)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.ones_(module.weight)
            module.momentum = 1
    network(x)
    exact = network.eval()(x)
    module = by_pt2e(network, x)
    cost = (module(x) - exact).norm()
    for way, model in ways_in(module, x, tmp_path).items():
        assert (as_torch(model(x)) - module(x)).norm() < cost, way
        assert not operators_of(model, x) & FLOAT_PRODUCTS, way


CONFIGS = {
    "int8": (ao.Int8WeightOnlyConfig(), "compressed_linear"),
    "int8 dynamic": (ao.Int8DynamicActivationInt8WeightConfig(), "integer_linear"),
    "int4": (ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)), "compressed_linear"),
    "int8 groups": (ao.Int8WeightOnlyConfig(granularity=ao.PerGroup(32)), "compressed_linear"),
    "int8 asymmetric": (
        ao.Int8DynamicActivationInt8WeightConfig(act_mapping_type=ao.MappingType.ASYMMETRIC),
        "integer_linear",
    ),
    "int8 per tensor": (ao.Int8DynamicActivationInt8WeightConfig(granularity=ao.PerTensor()), "integer_linear"),
    "int3 asymmetric": (
        ao.IntxWeightOnlyConfig(torch.int3, ao.PerAxis(0), ao.MappingType.ASYMMETRIC),
        "compressed_linear",
    ),
    "int4 dynamic": (ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)), "compressed_linear"),
    "int4 dynamic rows": (ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerAxis(0)), "integer_linear"),
    "int4 packed": (PrototypeInt4WeightOnlyConfig(32), "compressed_linear"),
}


@pytest.mark.parametrize(
    ("scheme", "decompose"),
    [
        (scheme, decompose) if position < 3 and not decompose else full(scheme, decompose)
        for position, scheme in enumerate(CONFIGS)
        for decompose in (False, True)
    ],
)
def test_subclass_weights(tmp_path, scheme, decompose):
    config, product = CONFIGS[scheme]
    module = Attending().eval()
    ao.quantize_(module, config)
    x, longer = torch.randn(2, 5, 64), torch.randn(2, 9, 64)
    models = ways_in(module, x, tmp_path, decompose, [{1: torch.export.Dim.DYNAMIC}])
    for name, model in models.items():
        assert_within_a_step(model(x), module(x), name)
        assert product in operators_of(model, x), name
        assert_within_a_step(model(longer), module(longer), f"{name}, longer")
    for name in ("traced", "exported"):
        assert_within_a_step(torch.jit.load(tmp_path / f"{name}.pt")(x), module(x), f"{name}, in PyTorch")
    assert_matches(models["traced"].state_dict()["qkv.weight.qdata"], module.qkv.weight.qdata)


@pytest.mark.parametrize("excess", [0, 127, 128])
def test_sums_that_are_centred_afterwards(excess):
    """torchao writes this with 128, but only on processors with VNNI."""
    weight = torch.randint(-128, 128, (24, 40), dtype=torch.int8).T

    def product(x, scale):
        sums = torch._int_mm(x, weight) - weight.sum(0, keepdim=True, dtype=torch.int32) * excess
        return sums.float() * scale

    arguments = torch.randint(0, 256, (5, 40), dtype=torch.uint8), torch.rand(5, 1)
    model = rushlight.trace(product, arguments)
    assert_matches(model(*arguments), product(*arguments))
    assert ("integer_linear" in {step.operation for step in model.profile(*arguments).steps}) == (excess == 128)


@pytest.mark.parametrize("scheme", ["int8", full("int4")])
def test_tables_and_half_precision(tmp_path, scheme):
    module = nn.Sequential(nn.Embedding(20, 64), nn.Linear(64, 32)).eval().bfloat16()
    ao.quantize_(module, CONFIGS[scheme][0], lambda child, _: hasattr(child, "weight"))
    x = torch.tensor([[3, 19, 0]])
    for name, model in ways_in(module, x, tmp_path).items():
        assert_matches(model(x), module(x), where=name)
        assert {"compressed_linear", "expand_weight"} <= operators_of(model, x), name


@pytest.mark.parametrize("scheme", ["int8 dynamic", "int4 dynamic"])
def test_half_precision_inputs_are_quantized(scheme):
    module, x = Attending().eval().bfloat16(), torch.randn(2, 5, 64).bfloat16()
    ao.quantize_(module, CONFIGS[scheme][0])
    model = rushlight.trace(module, x)
    assert_matches(model(x), module(x))
    assert not operators_of(model, x) & FLOAT_PRODUCTS


@pytest.fixture
def int8_layer():
    layer = nn.Linear(32, 4)
    ao.quantize_(layer, CONFIGS["int8 dynamic"][0])
    return layer


class Unquantizing(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.weight = layer.weight

    def forward(self, x):
        return x + self.weight.detach().dequantize()


def test_what_subclasses_cant_do(tmp_path, int8_layer):
    with pytest.raises(rushlight.UnsupportedError, match=r"tensor subclass Int8Tensor\. Trace the model"):
        rushlight.script(int8_layer)
    with pytest.raises(rushlight.UnsupportedError, match="can be a weight, but no argument"):
        rushlight.trace(lambda weight: weight.dequantize(), int8_layer.weight)
    torch.export.save(torch.export.export(Unquantizing(int8_layer), (torch.ones(1, 32),)), tmp_path / "model.pt2")
    with pytest.raises(rushlight.UnsupportedError, match=r"passes 'weight' to aten::.*run_decompositions"):
        rushlight.load(tmp_path / "model.pt2")(torch.ones(1, 32))


class Exits:
    def __reduce__(self):
        return sys.exit, (3,)


def test_a_subclass_in_a_checkpoint_is_data(int8_layer):
    weight = int8_layer.weight.detach()
    weight.note = Exits()

    def loaded(value):
        torch.save(value, file := io.BytesIO())
        return rushlight.load_weights(file.getvalue())

    got = loaded({"first": weight, "second": int8_layer.weight})
    for each in got.values():
        assert each["__class__"] == "torchao.quantization.Int8Tensor"
        assert_matches(each["qdata"], weight.qdata)
        assert each["act_quant_kwargs"]["granularity"]["dim"] == -1
    assert got["first"]["note"] == {"__class__": "sys.exit", "__args__": (3,)}
    for outside in (Exits(), ao.PerTensor()):
        with pytest.raises(rushlight.UnsupportedError, match="its pickle names"):
            loaded({"weight": weight, "other": outside})


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(6, 8), nn.Linear(8, 10)

    def forward(self, x):
        return self.head(self.lstm(x)[0].relu())


def dynamically():
    return old.quantize_dynamic(Recurrent().eval()), torch.randn(4, 2, 6)


def in_eager_mode():
    layers = nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(72, 10)
    model, x = old.QuantWrapper(nn.Sequential(*layers)).eval(), torch.randn(2, 3, 8, 8)
    model.qconfig = old.get_default_qconfig("x86")
    observed = old.prepare(old.fuse_modules(model, ["module.0", "module.1"]))
    observed(x)
    return old.convert(observed), x


def by_fx():
    x = torch.randn(2, 3, 12, 12)
    observed = quantize_fx.prepare_fx(Residual().eval(), old.get_default_qconfig_mapping("x86"), (x,))
    observed(x)
    return quantize_fx.convert_fx(observed), x


@pytest.mark.parametrize("make", [dynamically, in_eager_mode, by_fx])
def test_layers_with_packed_weights(tmp_path, make):
    module, x = make()
    torch.jit.script(module).save(tmp_path / "scripted.pt")
    want = as_torch(rushlight.load(tmp_path / "scripted.pt")(x))  # test_quantized.py compares that with PyTorch.
    for model in (rushlight.trace(module, x), rushlight.script(module)):
        assert_matches(model(x), want)
        assert not operators_of(model, x) & FLOAT_PRODUCTS
        model.save(tmp_path / "model.pt")
        assert_matches(torch.jit.load(tmp_path / "model.pt")(x), module(x))
