"""What plans cover, what they fuse, and when they are made again."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

from oracle import assert_matches, from_source, load, matches_torch


def operations(model, *args):
    return [step.operation for step in model.profile(*args).steps]


def batch_norm(channels):
    norm = nn.BatchNorm2d(channels).eval()
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    return norm


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(5, 5, 3, padding=1), nn.Conv2d(5, 5, 1)
        self.norm = batch_norm(5)

    def forward(self, x):
        skip = F.silu(self.first(x))
        y = self.norm(self.second(skip))
        y += skip
        return y.relu_()


@pytest.mark.parametrize("trace", [False, True])
def test_norm_residual_and_activation_are_fused(trace):
    x = randn(2, 5, 6, 7)
    model = matches_torch(Residual().eval(), x, trace=trace, plans=1)
    assert operations(model, x) == ["convolution+silu", "convolution+multiply_add+add+relu"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_comparisons_join_loops(dtype):
    def program(a, b):
        return torch.where(a.sin() > b, a * 2, b) * (b != 0.25) <= 0.5, (a.float().exp() * b.double()).abs()

    args = randn(700, 3, dtype=dtype), randn(3, dtype=dtype)
    found = operations(matches_torch(program, *args, trace=True, tolerance=1e-6), *args)
    assert sorted(found[1].split("+")) == ["gt", "le", "mul", "mul", "sin", "where"]


def test_a_profile_is_totalled_by_operator_and_by_module():
    x = randn(2, 5, 6, 7)
    profile = load(Residual().eval().requires_grad_(False)).profile(x)
    (total,) = profile.totals()
    assert (total.operation, total.runs, total.flops) == ("convolution", 2, 2 * x.numel() * 5 * (9 + 1))
    assert total.bytes == 4 * (5 * x.numel() + 25 * (9 + 1) + 2 * 5)
    assert {row.module for row in profile.totals("module")} == {"first", "second"}
    assert profile.totals("step") == sorted(profile.steps, key=lambda step: -step.seconds)


def test_fusion_sees_through_views():
    weight, scale = randn(6, 4), randn(6)

    def program(x, skip):
        return (F.linear(x.view(-1, 4), weight).view(2, 3, 6) * scale).permute(0, 2, 1) + skip.permute(0, 2, 1)

    args = randn(2, 3, 4), randn(2, 3, 6)
    assert operations(matches_torch(program, *args, trace=True), *args) == ["linear+mul+add"]


@pytest.mark.parametrize(
    "tail",
    [
        lambda y: (y.relu(), y),
        lambda y: y.relu() + y,
        lambda y: y[:, :2].relu(),
        lambda y: y.relu() * 2 + 1,
        lambda y: y * torch.arange(4.0),
        lambda y: y * torch.arange(4.0).view(4, 1, 1),
        lambda y: y.transpose(1, 3) * torch.arange(4.0).view(4, 1, 1),
        lambda y: y.transpose(1, 3) + torch.arange(4.0),
        lambda y: y.view(2, 2, 2, 16) * torch.arange(2.0).view(2, 1),
        lambda y: y + torch.arange(3.0).view(3, 1, 1, 1, 1),
        lambda y: y + torch.ones(2, 4, 4, 4, dtype=torch.float64),
        lambda y: torch.add(y, torch.ones(2, 4, 4, 4), alpha=2),
        lambda y: y * torch.tensor([float("inf"), 1, 0, -1]).view(4, 1, 1),
        lambda y: (y + torch.arange(128.0).view(2, 4, 4, 4)) * 3,
        lambda y: y.flatten(2).transpose(1, 2).softmax(-1),
        lambda y: y.flatten(1).tanh() + 1,
        lambda y: torch.cat(y.chunk(2, 1)[::-1], 1)[:, 1::2, 1:, ::3] + 1,
        lambda y: y.diagonal(0, 1, 2) + y.flatten(2)[:, :, 3:7].sum(),
    ],
)
def test_rewrites_keep_the_answer(tail):
    weight, bias = randn(4, 3, 3, 3), randn(4)
    matches_torch(lambda x: tail(F.conv2d(x, weight, bias)), randn(2, 3, 6, 6), plans=1, tolerance=1e-5)


def test_elementwise_operators_make_one_pass():
    def program(x, gate):
        y = x * 0.5
        return torch.where(gate, y * (1 + torch.tanh(0.8 * (y + 0.04 * y**3))), x)

    args = randn(37, 301), randn(301) > 0
    [step] = operations(matches_torch(program, *args), *args)
    assert step.count("+") == 9


@pytest.mark.parametrize(
    "program",
    [
        lambda x, y: (x.exp().sin(), x.exp()),
        lambda x, y: x.exp() * x.exp().t(),
        lambda x, y: x.exp()[1:] + 1,
        lambda x, y: y.exp() * x.sin() + x.sum(0).cos(),
        lambda x, y: (x + 1).mul(y).sum() + (x + 1).cos(),
        lambda x, y: (x.t() * 2 + x).softmax(0) * y,
        lambda x, y: (x.half() + 1) * y.double() - (x > 0) * 3,
        lambda x, y: F.prelu(x + 1, y.exp()) * F.mish(x - y) + F.softplus(y.expand(70, 70)),
        lambda x, y: sum(x[i:].mean(0) * x for i in range(20)),
        lambda x, y: (x[:0] + y).tanh(),
        lambda x, y: (x * y[0]).add_(y).t().sigmoid_()[::2] / 3,
    ],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_formulas_keep_the_answer(program, threads):
    matches_torch(program, randn(70, 70), randn(70), trace=True, threads=threads)


@pytest.mark.parametrize("channels", [2, 3, 17, 256])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64, torch.int32])
def test_factors_for_a_few_innermost_channels(channels, dtype):
    x, factors = (randn(2, 41, 29, channels) * 9).to(dtype), (randn(2 * channels) * 9).to(dtype)
    matches_torch(lambda x, k: (x * k[::2], k[1::2] - x[:, 1:, ::2], x > k[: x.size(3)]), x, factors, threads=3)


@pytest.mark.parametrize("groups, taps, stride", [(1, 1, 1), (1, 3, 1), (1, 4, 2), (2, 3, 3), (32, 3, 2), (32, 5, 1)])
@pytest.mark.parametrize("pad", [(0, 1, 0, 1), (7, 0, 2, 9), (1, 12)])
def test_zeros_are_padded_by_the_convolution(pad, groups, taps, stride):
    mix, weight, x = randn(32, 32, 1, 1), randn(32, 32 // groups, taps, taps), randn(2, 32, 19, 23)

    def program(x):
        return F.conv2d(F.pad(F.conv2d(x, mix), pad), weight, None, stride, (taps // 3, 0), 1, groups)

    assert "constant_pad_nd" not in operations(matches_torch(program, x, trace=True, threads=3), x)


@pytest.mark.parametrize("pad, value", [((6, 0), 0), ((2, 1), 1), ((-1, 3), 0), ((1, 1, 0, 0, 1, 0), 0)])
def test_padding_before_a_convolution_of_signals(pad, value):
    weight = randn(4, 3, 3)
    matches_torch(lambda x: F.conv1d(F.pad(x, pad, value=value), weight, dilation=3), randn(2, 3, 20), trace=True)


def test_dead_and_repeated_work_is_dropped():
    model = load(from_source("def program(x):\n    unused = x.exp()\n    return x.sin() * x.sin()"))
    assert operations(model, randn(3)) == ["sin+mul"]


def test_plan_ends_at_a_value_and_the_rest_is_planned():
    def program(x):
        kept = x[x.exp().cumsum(0) > 3]
        return kept.tanh().cumsum(0)

    x = randn(9)
    profile = matches_torch(program, x, calls=2).profile(x)
    assert "nonzero needs the values" in profile.plans[0].reason
    assert {step.operation: step.plan for step in profile.steps if step.operation in ("exp", "index", "tanh")} == {
        "exp": 0,
        "index": None,
        "tanh": 1,
    }


def test_blocks_of_data_dependent_control_flow_are_plans():
    def program(x):
        while bool(x.sum() < 50):
            x = x * 2 if bool(x.max() > 3) else x + 1
        return x

    x = torch.ones(3)
    assert all(step.plan is not None for step in matches_torch(program, x).profile(x).steps)


def test_a_loops_counter_is_an_input_of_its_bodys_plan():
    def program(x):
        for i in range(100):
            x = torch.tanh(x + i) * 2
        return x

    x = randn(3)
    steps = matches_torch(program, x).profile(x).steps
    assert len(steps) < 40
    assert max(step.runs for step in steps if step.operation == "add+tanh+mul" and step.plan is not None) > 80


def test_many_shapes_stay_right():
    module = nn.Linear(3, 2)
    model = load(module)
    for rows in [*range(100), 0, 1, 99]:
        x = randn(rows, 3)
        assert_matches(model(x), module(x))


class InvertedResidual(nn.Module):
    def __init__(self, channels, stride, excites):
        super().__init__()
        wide = 6 * channels
        self.expand = nn.Sequential(nn.Conv2d(channels, wide, 1), batch_norm(wide), nn.ReLU6())
        self.filter = nn.Sequential(nn.Conv2d(wide, wide, 3, stride, 1, groups=wide), nn.SiLU())
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, wide, 1), nn.Sigmoid()) if excites else None
        self.project = nn.Conv2d(wide, channels, 1)

    def forward(self, x):
        y = self.filter(self.expand(x))
        y = self.project(y if self.gate is None else self.gate(y) * y)
        return (y + x if y.shape == x.shape else y).relu()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(1, 5, 45, 37), (2, 70, 5, 4)])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_separable_block_is_one_step(stride, shape, threads):
    x = randn(shape)
    model = matches_torch(InvertedResidual(shape[1], stride, False).eval(), x, trace=True, threads=threads)
    [step] = operations(model, x)
    assert step.count("convolution") == 3


@pytest.mark.parametrize("batch, scaled", [(1, "float32[3, 18, 1, 1]"), (2, "float32[2, 18, 9, 8]")])
def test_squeeze_and_excite_joins_its_neighbours(batch, scaled):
    x = randn(batch, 3, 9, 8)
    steps = matches_torch(InvertedResidual(3, 1, True).eval(), x, trace=True).profile(x).steps
    assert len(steps) == 4 and steps[0].operation.endswith("+silu+pool")
    assert (steps[2].operation, steps[2].result) == ("mul", scaled)


@pytest.mark.parametrize("keepdim", [False, True])
def test_a_mean_over_positions_joins_a_depthwise_convolution(keepdim):
    taps, x = randn(6, 1, 3, 3), randn(2, 6, 9, 8)
    model = matches_torch(lambda x: F.conv2d(x, taps, groups=6).mean((-1, 2), keepdim), x, trace=True)
    assert operations(model, x) == ["convolution+sum"]


@pytest.mark.parametrize(
    "middle",
    [
        lambda y, w: F.conv2d(y, w, padding=2, dilation=2, groups=4),
        lambda y, w: F.conv2d(y.transpose(2, 3), w, groups=4),
        lambda y, w: F.conv2d(y[:, :, 1:], w, groups=4),
        lambda y, w: F.conv2d(y, w, padding=1, groups=4) + y,
        lambda y, w: F.conv2d(y, w.repeat(2, 1, 1, 1), groups=4)[:, 2:6],
        lambda y, w: F.avg_pool2d(F.conv2d(y, w, groups=4), 4, divisor_override=3),
        lambda y, w: F.conv2d(y, w, groups=4).sum((2, 3), True),
        lambda y, w: F.conv2d(y, w, groups=4).mean(2, True),
    ],
)
def test_what_only_resembles_a_separable_block(middle):
    mix, taps = randn(4, 4, 1, 1), randn(4, 1, 3, 3)
    matches_torch(lambda x: F.conv2d(middle(F.conv2d(x, mix), taps), mix), randn(1, 4, 6, 6))
