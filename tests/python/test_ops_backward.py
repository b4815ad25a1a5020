"""The backward operators, which graphs that hold their own gradient call."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.utils._python_dispatch import TorchDispatchMode

import rushlight
from differentiation import assert_same_gradients
from oracle import assert_matches, matches_torch
from rushlight.ops import call

aten = torch.ops.aten


def plain(argument):
    if isinstance(argument, torch.dtype):
        return getattr(rushlight, str(argument).removeprefix("torch."))
    return argument.detach() if isinstance(argument, torch.Tensor) else argument


class BackwardCalls(TorchDispatchMode):
    """Repeats each backward operator that PyTorch's autograd calls, and compares the results that were asked for."""

    def __init__(self):
        super().__init__()
        self.count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        want = operator(*args, **(kwargs or {}))
        if "backward" in operator.name():
            self.count += 1
            got = call(operator.name().partition(".")[0], *map(plain, args), **(kwargs or {}))
            # PyTorch takes the slope 1/6 from a float32.
            tolerance = 1e-7 if operator == aten.hardsigmoid_backward.default else None
            mask = args[-1] if isinstance(args[-1], list) else [True] * 3
            for a, b, wanted in zip(got, want, mask) if isinstance(want, tuple) else [(got, want, True)]:
                assert_matches(a, b if wanted else None, tolerance, operator.name())
        return want


LAYERS = [
    *(
        (layer, (3, 5))
        for layer in (
            nn.ReLU(),
            nn.Hardtanh(),
            nn.Hardsigmoid(),
            nn.Hardswish(),
            nn.GELU(),
            nn.GELU("tanh"),
            nn.SiLU(),
            nn.Mish(),
            nn.Softplus(2, 1),
            nn.LeakyReLU(0.2),
            nn.SELU(),
            nn.ELU(0.5, inplace=True),
            nn.Sigmoid(),
            nn.Tanh(),
            nn.Softmax(0),
            nn.LogSoftmax(1),
            nn.Hardshrink(),
            nn.Softshrink(1),
            lambda x: x[1, 1::2],
            lambda x: x.new_ones(2, 4).masked_scatter(torch.tensor([True, False, True, True]), x),
            lambda x: F.pdist(x, 3),
            lambda x: torch.cdist(x, x.detach().flip(1).expand(2, 3, 5), 1.5),
            lambda x: torch._weight_norm(x, x[:, :1].exp(), 0),
            lambda x: torch.segment_reduce(x, "mean", lengths=torch.tensor([2, 0, 1]), initial=0),
            lambda x: F.multi_margin_loss(x, torch.tensor([0, 4, 2]), 2),
            lambda x: F.multilabel_margin_loss(x, torch.tensor([[3, 0, -1, 1, 1]] * 3), reduction="none"),
            lambda x: F.embedding_bag(torch.tensor([0, 2, 2, 1]), x, torch.tensor([0, 3, 3]), mode="max"),
            lambda x: F.embedding_bag(torch.tensor([[0, 2], [2, 1]]), x, mode="mean", padding_idx=1),
            lambda x: F.embedding_bag(torch.tensor([[0, 2], [2, 1]]), x, mode="sum", per_sample_weights=x[:2, :2]),
            lambda x: torch.native_dropout(x, 0.3, True)[0],
            lambda x: F.embedding(torch.tensor([[0, 2], [2, 1]]), x, 1, scale_grad_by_freq=True),
        )
    ),
    (nn.Conv1d(4, 6, 3, 2, 1, groups=2), (2, 4, 8)),
    (nn.Conv2d(3, 4, (3, 2), (2, 3), (1, 0), (1, 2)), (2, 3, 8, 9)),
    (nn.Conv2d(4, 4, 3, groups=4, bias=False), (1, 4, 5, 5)),
    (nn.Conv3d(4, 2, 2, (1, 2, 3), 1, groups=2), (2, 4, 3, 4, 5)),
    (nn.ConvTranspose1d(2, 3, 3, 1, 1, 2, dilation=3), (2, 2, 5)),
    (nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2), (2, 4, 3, 4)),
    (nn.ConvTranspose3d(2, 3, 2, 2), (1, 2, 2, 3, 2)),
    (nn.AvgPool2d(3, 2, 1, True, False), (2, 3, 8, 7)),
    (nn.AvgPool2d(2, divisor_override=3), (3, 4, 5)),
    (nn.AvgPool3d(2, 1), (1, 2, 3, 4, 3)),
    (nn.AdaptiveAvgPool2d((3, 1)), (2, 3, 7, 5)),
    (nn.AdaptiveAvgPool3d(2), (2, 3, 5, 3)),
    (nn.MaxPool2d(3, 1, 1), (2, 3, 5, 4)),
    (nn.MaxPool3d(2), (2, 4, 4, 5)),
    (nn.AdaptiveMaxPool2d(3), (1, 2, 5, 7)),
    (nn.FractionalMaxPool2d(2, 3), (1, 2, 5, 7)),
    (nn.FractionalMaxPool3d(2, 2), (1, 2, 4, 5, 4)),
    (nn.ReplicationPad1d((2, 1)), (2, 3, 4)),
    (nn.ReplicationPad3d((1, 0, 2, 1, 0, 1)), (1, 2, 3, 2, 3)),
    *(
        (nn.Upsample(scale_factor=1.5, mode=mode), (2, 3, 4, 6, 2)[: rank + 2])
        for rank, smooth in ((1, "linear"), (2, "bilinear"), (3, "trilinear"))
        for mode in ("nearest", "nearest-exact", smooth)
    ),
    (nn.Upsample((3, 7), mode="bicubic", align_corners=True), (1, 2, 4, 5)),
    (lambda x: F.interpolate(x, (3, 2), mode="bilinear", antialias=True), (1, 2, 7, 5)),
    (lambda x: F.grid_sample(x, x[..., :2].sin(), padding_mode="border", align_corners=False), (2, 3, 4, 5)),
    (lambda x: F.grid_sample(x, x[..., :3].sin(), align_corners=True), (1, 2, 3, 4, 5)),
    (lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True), (2, 3, 4, 5)),
    (lambda x: F.scaled_dot_product_attention(x, x[:, :1], x[:, 1:], x[0, 0].detach(), enable_gqa=True), (1, 2, 4, 4)),
    (nn.LayerNorm((4, 5)), (3, 4, 5)),
    (nn.LayerNorm(5, elementwise_affine=False), (5,)),
    (nn.GroupNorm(2, 6), (3, 6, 5)),
    (nn.BatchNorm2d(3), (2, 3, 4, 5)),
    (nn.BatchNorm1d(3).eval(), (4, 3)),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("layer", "shape"), LAYERS, ids=lambda value: type(value).__name__)
def test_what_autograd_calls(layer, shape, dtype):
    if isinstance(layer, nn.Module):
        for parameter in layer.to(dtype).parameters():
            nn.init.normal_(parameter)
    y = layer(randn(shape, dtype=dtype, requires_grad=True) * 3)
    with BackwardCalls() as calls:
        y.backward(torch.randn_like(y))
    assert calls.count > 0


def test_they_are_planned():
    def backward(g, x, w):
        wanted = [True, True, True]
        of_x, of_w, _ = torch.ops.aten.convolution_backward(
            g, x, w, [4], [2, 2], [1, 1], [1, 1], False, [0, 0], 1, wanted
        )
        return torch.ops.aten.threshold_backward(of_x, x, 0), of_w

    matches_torch(backward, randn(2, 4, 3, 3), randn(2, 3, 6, 6), randn(4, 3, 3, 3), plans=1)


def test_saved_statistics_follow_the_input_in_a_second_gradient():
    def backward(g, x, weight):
        _, mean, scale = torch.native_layer_norm(x, [5], weight, weight, 1e-5)
        return torch.ops.aten.native_layer_norm_backward(g, x, [5], mean, scale, weight, weight, [True, True, True])

    assert_same_gradients(backward, *(randn(sizes, dtype=torch.float64) for sizes in [(3, 5), (3, 5), 5]))


def test_one_that_runs_a_tape_has_a_gradient_too():
    def backward(g, x, grid):
        return call("aten::grid_sampler_2d_backward", g, x, grid, 0, 0, False, [True, True])

    def by_hand(g, x, grid):
        return rushlight.autograd.grad(
            call("aten::grid_sampler", x, grid, 0, 0, False), (x, grid), g, create_graph=True
        )

    given = [randn(sizes, dtype=torch.float64) for sizes in [(1, 2, 3, 3), (1, 2, 4, 4), (1, 3, 3, 2)]]
    results = []
    for function in (backward, by_hand):
        leaves = [rushlight.tensor(x, requires_grad=True) for x in given]
        results.append(rushlight.autograd.grad(sum(y.square().sum() for y in function(*leaves)), leaves))
    assert_matches(results[0], tuple(map(torch.from_dlpack, results[1])))
