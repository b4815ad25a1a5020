"""Whole models and training steps on the GPU, against PyTorch on the CPU."""

import copy

import pytest
import torch
import torchvision
import transformers
from torch import Tensor, nn

import gpu
import models
import rushlight
from gpu import has_gpu  # noqa: F401
from oracle import assert_matches, clone, from_source, matches_torch, saved, traced
from random_programs import SHAPE, Program


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(inputs, outputs):
            return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(2, outputs), nn.SiLU())

        self.down, self.middle, self.bottom, self.up = block(3, 8), block(8, 16), block(16, 16), block(16, 4)
        self.widen = nn.ConvTranspose2d(32, 8, 2, stride=2)

    def forward(self, x):
        top = self.down(x)
        middle = self.middle(nn.functional.max_pool2d(top, 2))
        bottom = self.bottom(nn.functional.avg_pool2d(middle, 2))
        bottom = nn.functional.interpolate(bottom, scale_factor=2.0, mode="bilinear")
        return self.up(torch.cat([top, self.widen(torch.cat([middle, bottom], 1))], 1))


class DecoderStep(nn.Module):
    """One token, with a cache that is written in place, rotary positions and heads that share keys."""

    def __init__(self):
        super().__init__()
        self.table, self.norm, self.project = nn.Embedding(50, 32), nn.LayerNorm(32), nn.Linear(32, 64)
        self.head = nn.Linear(32, 50, bias=False)
        self.head.weight = self.table.weight
        self.register_buffer("cache", torch.zeros(2, 1, 2, 70, 8))
        self.register_buffer("position", torch.zeros(1, dtype=torch.long))

    def forward(self, token):
        x = self.table(token)
        query, key, value = self.project(self.norm(x)).view(1, 8, 1, 8).split([4, 2, 2], 1)
        angles = self.position * 0.5 ** torch.arange(8)
        query = query * angles.cos() + query.roll(4, -1) * angles.sin()
        self.cache.index_copy_(3, self.position, torch.stack([key, value]))
        seen = (torch.arange(70) <= self.position).view(1, 1, 1, 70)
        mixed = nn.functional.scaled_dot_product_attention(query, self.cache[0], self.cache[1], seen, enable_gqa=True)
        self.position += 1
        return self.head(x + mixed.reshape(1, 32)).log_softmax(-1)


class ForceField(nn.Module):
    """Passes messages along pairs of atoms, and differentiates the energy."""

    def __init__(self):
        super().__init__()
        self.species, self.radial = nn.Embedding(4, 8), nn.Sequential(nn.Linear(6, 8), nn.Softplus())
        self.readout = nn.Sequential(nn.Linear(8, 8), nn.SiLU(), nn.Linear(8, 1))

    def forward(self, positions: Tensor, species: Tensor, pairs: Tensor):
        positions = positions.detach().requires_grad_()
        distances = torch.linalg.vector_norm(positions[pairs[0]] - positions[pairs[1]], dim=-1, keepdim=True)
        filters = self.radial(torch.exp(-((distances - torch.linspace(0, 3, 6, dtype=positions.dtype)) ** 2)))
        features = self.species(species)
        energy = self.readout(features.index_add(0, pairs[0], features[pairs[1]] * filters)).sum()
        return energy.detach(), torch.autograd.grad([energy], [positions])[0]


def atoms(count):
    pairs = torch.combinations(torch.arange(count)).T
    return torch.randn(count, 3, dtype=torch.float64), torch.randint(4, (count,)), torch.cat([pairs, pairs.flip(0)], 1)


class Encoder(models.Bert):
    """MiniLM's architecture, with fewer layers and words."""

    def __init__(self):
        nn.Module.__init__(self)
        sizes = {"hidden_size": 96, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 128}
        self.bert = transformers.BertModel(transformers.BertConfig(vocab_size=100, **sizes))


def sentences(batch):
    return torch.randint(100, (batch, 70)), (torch.arange(70) < torch.randint(40, 70, (batch, 1))).long()


def small_images(batch):
    return (torch.randn(batch, 3, 32, 32),)


def convnext():
    stages = [torchvision.models.convnext.CNBlockConfig(*stage) for stage in ((8, 16, 1), (16, None, 1))]
    return torchvision.models.ConvNeXt(stages, layer_scale=0.5, num_classes=10)


def vision_transformer():
    return models.conditioned(torchvision.models.VisionTransformer(224, 32, 1, 2, 32, 48, num_classes=10))


def efficientnet():
    stages = [
        torchvision.models.efficientnet.MBConvConfig(*stage) for stage in ((1, 3, 1, 8, 8, 1), (4, 5, 2, 8, 16, 2))
    ]
    return models.conditioned(torchvision.models.EfficientNet(stages, 0, num_classes=10))


def resnext():
    block = torchvision.models.resnet.Bottleneck
    return models.conditioned(torchvision.models.ResNet(block, [1] * 4, 10, groups=4, width_per_group=4))


SMALL = {
    "resnet": (lambda: models.vision_model("resnet18"), small_images),
    "resnext": (resnext, small_images),
    "mobilenet_v2": (lambda: models.conditioned(torchvision.models.mobilenet_v2(width_mult=0.25)), small_images),
    "efficientnet": (efficientnet, small_images),
    "convnext": (convnext, small_images),
    "vision_transformer": (vision_transformer, models.images),
    "minilm": (Encoder, sentences),
    "unet": (UNet, small_images),
    "mlp": (models.mlp, lambda batch: (torch.randn(batch**3, 48),)),
    "lstm": (lambda: nn.LSTM(6, 20, 2, bidirectional=True), lambda batch: (torch.randn(5, batch**4, 6),)),
    "gru": (lambda: nn.GRU(6, 20, batch_first=True), lambda batch: (torch.randn(batch**4, 5, 6),)),
}


def on_gpu(scripted, **options):
    with saved(scripted) as path:
        return rushlight.load(path, **gpu.OPTIONS | options)


def check_whole_model(model, make_inputs, tolerance=1e-4):
    for batch in (1, 2):
        loaded = on_gpu(traced(model, make_inputs(batch), {})[0])
        for _ in range(3):
            inputs = make_inputs(batch)
            assert_matches(loaded(*inputs), model(*inputs), tolerance)
    return loaded, inputs


@pytest.mark.parametrize("name", SMALL)
def test_a_small_model_runs_with_no_step_on_the_cpu(name):
    build, make_inputs = SMALL[name]
    loaded, inputs = check_whole_model(build().eval().requires_grad_(False), make_inputs)
    profile = loaded.profile(*inputs)
    assert len(profile.plans) == 1 and not gpu.steps_on_the_cpu(profile)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["unet", "minilm", "lstm"])
def test_other_dtypes(name, dtype):
    build, make_inputs = SMALL[name]
    model = build().eval().requires_grad_(False).to(dtype)
    inputs = [x.to(dtype) if x.is_floating_point() else x for x in make_inputs(2)]
    loaded = on_gpu(traced(model, tuple(inputs), {})[0])
    assert_matches(loaded(*inputs), model(*inputs))
    assert not gpu.steps_on_the_cpu(loaded.profile(*inputs))


@pytest.mark.full
@pytest.mark.parametrize("name", [*models.VISION, "convnext_tiny", "vit_b_32", "lstm"])
def test_a_model_at_its_full_size(name):
    check_whole_model(models.build(name), models.WORKLOADS[name].inputs)


def test_a_decoder_keeps_its_cache_on_the_gpu():
    model = DecoderStep().eval().requires_grad_(False)
    loaded = on_gpu(torch.jit.script(copy.deepcopy(model)))
    other, other_model = loaded.stream(), copy.deepcopy(model)
    for token in torch.randint(50, (6, 1)):
        assert_matches(loaded(token), model(token), 1e-4)
        assert_matches(other(49 - token), other_model(49 - token), 1e-4)
    profile = loaded.profile(token)
    assert not gpu.steps_on_the_cpu(profile)
    assert [step.result for step in profile.steps if step.operation == "copy to cuda:0"] == ["8 bytes"]  # The token.
    assert loaded.cache.device == other.cache.device == "cuda:0"
    assert_matches(loaded.cache, model.cache)


def test_a_force_field_differentiates_itself_on_the_gpu():
    model = ForceField().double().requires_grad_(False)
    loaded = on_gpu(torch.jit.script(model))
    for count in (5, 9, 5):
        assert_matches(loaded(*(inputs := atoms(count))), model(*inputs))
    assert not gpu.steps_on_the_cpu(loaded.profile(*inputs))


@pytest.mark.parametrize(
    ("optimizer", "options"),
    [("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}), ("AdamW", {"amsgrad": True, "eps": 1e-3})],
)
def test_training_steps(optimizer, options):
    layers = [nn.Conv2d(3, 8, 3, 2, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(72, 5))
    loaded = on_gpu(torch.jit.script(copy.deepcopy(model))).requires_grad_()
    theirs = getattr(torch.optim, optimizer)(model.parameters(), lr=0.05, **options)
    ours = getattr(rushlight.optim, optimizer)(loaded.parameters(), lr=0.05, **options)
    for _ in range(3):
        x, labels = torch.randn(6, 3, 14, 14), torch.randint(5, (6,))
        for network, step, loss in ((model, theirs, nn.functional), (loaded, ours, rushlight.nn.functional)):
            step.zero_grad()
            loss.cross_entropy(network(x), labels).backward()
            step.step()
    assert_matches(dict(loaded.state_dict()), dict(model.state_dict()), 1e-4)
    state = ours.state_dict()["state"][0]
    assert {x.device for name, x in state.items() if name != "step"} == {next(iter(loaded.parameters())).grad.device}
    assert next(iter(loaded.parameters())).grad.device == "cuda:0"


@pytest.mark.parametrize(
    ("queries", "keys", "depth", "causal"), [(1, 130, 8, False), (70, 70, 70, True), (33, 5, 3, False)]
)
def test_attention(queries, keys, depth, causal):
    query, key = torch.randn(2, queries, 4, depth).transpose(1, 2), torch.randn(2, 2, keys, depth)
    value, mask = torch.randn(2, 2, keys, depth + 1), torch.rand(2, 1, queries, keys) > 0.3
    mask[0, 0, 0] = False

    def attend(*tensors):
        return nn.functional.scaled_dot_product_attention(*tensors, is_causal=causal, enable_gqa=True)

    matches_torch(attend, query, key, value, *([] if causal else [mask]), trace=True, **gpu.OPTIONS)


@pytest.mark.parametrize("taps", [1, 3])  # For cuBLASLt, and for cuDNN.
@pytest.mark.parametrize("activation", [nn.Identity(), nn.ReLU(), nn.GELU(), nn.GELU("tanh")], ids=str)
def test_an_epilogue_computes_the_same_function_on_nan_too(activation, taps):
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.convolve, self.mix, self.activation = (
                nn.Conv2d(32, 32, taps, padding=taps // 2),
                nn.Linear(32, 8),
                activation,
            )

        def forward(self, x):
            x = (x * 2).contiguous(memory_format=torch.channels_last)
            y = self.activation(self.convolve(x) + x)
            return y * 2, self.activation(self.mix(y.permute(0, 2, 3, 1))) * 2

    x = torch.randn(1, 32, 9, 9)
    x[0, 3, 4, 5] = torch.nan
    matches_torch(Block().eval(), x, trace=True, **gpu.OPTIONS)


def test_long_sums_and_scans_are_shared_out():
    matches_torch(
        lambda x: (x.sum(), x.mean(0), x.T.norm(dim=1), x.cumsum(0), x.argmax(0)), torch.rand(9001, 3), **gpu.OPTIONS
    )


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(6, 60))])
def test_a_random_program_with_views_writes_and_state(seed):
    def whole_numbers():
        return torch.randint(-4, 5, SHAPE).float()

    model = from_source(Program(seed).source, buffer=whole_numbers(), held=whole_numbers())
    loaded = [on_gpu(model, compile=compiles) for compiles in (True, False)]
    for n in (1, 1, 1, 3):
        call = (whole_numbers(), whole_numbers(), n)
        # One model takes its arguments from the host, and one from the GPU.
        calls = [clone(call), (rushlight.tensor(call[0]).cuda(), rushlight.tensor(call[1]).cuda(), n)]
        with torch.jit.optimized_execution(False):
            want = (model(*call), call, model.buffer, model.held)
        for each, arguments in zip(loaded[:: 1 if seed % 2 else -1], calls):
            assert_matches((each(*arguments), arguments, each.buffer, each.held), want, 0)
