"""Convolutions and pools."""

import functools
import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import randn

import rushlight
from differentiation import assert_same_gradients
from oracle import assert_matches, matches_torch


def sample(*sizes, dtype):
    return (randn(sizes) * 4).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64, torch.bfloat16])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolution(rank, dtype):
    conv = getattr(F, f"conv{rank}d")
    matches_torch(
        lambda x, w, b: (conv(x, w, b, (2, 1, 3)[:rank], (1, 0, 2)[:rank], groups=2), conv(x[0], w, groups=2)),
        sample(2, 4, *(7, 6, 5)[:rank], dtype=dtype),
        sample(6, 2, *(3, 2, 4)[:rank], dtype=dtype),
        sample(6, dtype=dtype),
    )


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(("shape", "groups"), [((2, 3, 19, 37), 1), ((2, 18, 5, 6), 2), ((5, 4, 301, 333), 2)])
def test_padded_convolution_of_either_layout_and_of_a_large_batch(shape, groups, memory_format):
    x, weight = randn(shape).to(memory_format=memory_format), randn(6, shape[1] // groups, 3, 3)
    skip = torch.randn_like(F.conv2d(x, weight, None, 2, (1, 4), 1, groups))
    matches_torch(lambda x, skip: F.conv2d(x, weight, None, 2, (1, 4), 1, groups) + skip, x, skip, threads=3)


@pytest.mark.parametrize(("depth", "groups"), [(1, 5), (7, 1), (8, 1), (9, 2)])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_float64_convolution_and_its_gradients(rank, depth, groups):
    settings = {"stride": (2, 1, 3)[:rank], "padding": (1, 0, 2)[:rank], "dilation": (2, 1, 1)[:rank]}
    convolve = functools.partial(getattr(F, f"conv{rank}d"), groups=groups, **settings)
    shapes = (2, depth * groups, *(8, 4, 5)[:rank]), (3 * groups, depth, *(3, 1, 2)[:rank]), (3 * groups,)
    x, w, b = (sample(*shape, dtype=torch.float64) for shape in shapes)
    matches_torch(convolve, x.movedim(1, -1).contiguous().movedim(-1, 1), w, b, trace=True)
    assert_same_gradients(convolve, x, w, b)


def test_transposed_convolution_with_every_small_geometry():
    def convolve(x, w, b):
        return [
            F.conv_transpose1d(x, w[..., :taps], b, stride, padding, extra, dilation=dilation)
            for taps, stride, padding, dilation in itertools.product([1, 2, 3], [1, 2, 3], [0, 1, 3], [1, 2])
            for extra in range(max(stride, dilation))
        ]

    matches_torch(
        convolve, *(sample(*sizes, dtype=torch.float64) for sizes in [(2, 2, 8), (2, 3, 3), (3,)]), trace=True
    )


@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_transposed_convolution_keeps_nan_to_the_outputs_that_read_it(rank, poison):
    def convolve(x, w):
        conv = getattr(F, f"conv_transpose{rank}d")
        return [
            conv(x, w[..., :taps], None, stride, padding, dilation=dilation)
            for taps, stride, padding, dilation in itertools.product([1, 2, 3], [2, 3, 4], [0, 1], [1, 2])
        ]

    x = torch.rand(1, 2, *[4] * rank)
    x[(0, 1, *[2] * rank)] = poison
    matches_torch(convolve, x, torch.rand(2, 2, *[3] * rank) + 1, trace=True)


@pytest.mark.parametrize(("rank", "batch"), [(2, ()), (2, (3,)), (3, (2,))])
def test_fractional_pools_with_given_samples(rank, batch):
    def pool(x, samples):
        return getattr(torch.ops.aten, f"fractional_max_pool{rank}d")(x, (3, 2, 2)[:rank], (5, 7, 1)[:rank], samples)

    matches_torch(pool, randn(*batch, 2, *(13, 11, 4)[:rank]), torch.rand(*(batch or [1]), 2, rank), trace=True)


@pytest.mark.parametrize("rank", [2, 3])
def test_grouped_transposed_convolution(rank):
    conv = getattr(F, f"conv_transpose{rank}d")
    matches_torch(
        lambda x, w, b: conv(x, w, b, (2, 3, 1)[:rank], (1, 0, 1)[:rank], (1, 2, 0)[:rank], groups=2),
        *(randn(2, 4, *(4, 5, 3)[:rank]), randn(4, 3, *(3, 4, 2)[:rank]), randn(6)),
    )


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(2, 3, 5, 21), (1, 83, 3, 7), (1, 2, 70, 67)])
def test_depthwise_transposed_convolution_with_every_small_geometry(shape, memory_format):
    x, bias = randn(shape).to(memory_format=memory_format), randn(shape[1])
    x[0, 0, 1, 1], x[0, 1, -1, -1] = torch.nan, torch.inf
    for taps, stride, padding, dilation in itertools.product([1, 3, 4], [1, 2, 3, 5], [0, 1], [1, 2]):
        weight = torch.rand(shape[1], 1, taps, 4) + 1
        settings = [stride, stride % 4 + 1], [padding, 2 * padding], [stride - 1, padding], shape[1], [dilation] * 2
        want = F.conv_transpose2d(x.double(), weight.double(), bias.double(), *settings).float()
        assert_matches(rushlight.ops.call("aten::conv_transpose2d", x, weight, bias, *settings), want, where=settings)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("length", "stride", "padding"), [(3000, 2, 5), (1, 20, 4), (40, 4, 75), (9, 1, 0)])
def test_depthwise_transposed_convolution_of_signals(length, stride, padding, dtype):
    x, weight = sample(2, 9, length, dtype=dtype), sample(9, 1, 12, dtype=dtype)
    matches_torch(lambda x: F.conv_transpose1d(x, weight, None, stride, padding, groups=9), x, threads=3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("batch", "groups", "stride"), [(0, 1, 1), (2, 1, 1), (2, 1, 2), (2, 2, 2)])
def test_transposed_convolution_with_an_empty_output(batch, groups, stride, dtype):
    x, weight = sample(batch, 2, 1, 3, dtype=dtype), sample(2, 1, 2, 2, dtype=dtype)
    y = rushlight.ops.call("aten::conv_transpose2d", x, weight, None, [stride], [1], [0], groups)
    assert_matches(y, x.new_empty(batch, groups, 0, 2 * stride))
    with pytest.raises(rushlight.Error, match="the padding 2 leaves no output"):
        rushlight.ops.call("aten::conv_transpose2d", x, weight, None, [stride], [2], [0], groups)


@pytest.mark.parametrize("channels", [1, 8, 37, 75])
def test_max_pool_gradients_at_every_edge_of_a_vector(channels):
    x = torch.randint(4, (2, channels, 11, 13)).float()
    for window in (2, 2), (3, 1, 1), ((2, 5), 2, (1, 2), (3, 1)), (7, 1, 3):
        assert_same_gradients(torch.nn.MaxPool2d(*window), x)


@pytest.mark.parametrize("channels", [1, 8, 37, 75])
def test_max_pool_indices_at_every_edge_of_a_vector(channels):
    x = randn(2, channels, 7, 9).round().to(memory_format=torch.channels_last)
    x[x > 1.5], x[x < 0] = torch.nan, -torch.inf
    matches_torch(lambda x: (F.max_pool2d(x, 2, return_indices=True), F.max_pool2d(x, 3, 2, 1, 2, True, True)), x)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_max_pools_with_ties_and_nan(rank):
    x = randn(2, 3, *(9, 7, 6)[:rank]).round()
    x.view(-1)[::17] = torch.nan
    pool, adaptive = (getattr(F, f"{name}{rank}d") for name in ("max_pool", "adaptive_max_pool"))
    matches_torch(lambda x: (pool(x, 3, 2, 1, 2, True, True), pool(x[0], 2), adaptive(x, 4, True)), x)


def test_unpooling():
    def unpool(x):
        planes = torch.ops.aten.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), [6, 6])
        return planes, torch.ops.aten.max_unpool3d(
            *F.max_pool3d(x, 2, return_indices=True), [4, 6, 6], [2] * 3, [0] * 3
        )

    matches_torch(unpool, randn(2, 4, 6, 6), trace=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
@pytest.mark.parametrize("pool", [F.avg_pool2d, F.avg_pool3d])
def test_average_pools(pool, dtype):
    matches_torch(
        lambda x: (pool(x, 3, 2, 1, True), pool(x, 3, 2, 1, True, False), pool(x, 2, divisor_override=3)),
        sample(2, 4, 8, 7, dtype=dtype),
    )


def test_output_padding_must_be_less_than_the_stride():
    with pytest.raises(rushlight.Error, match="the output padding 2 must be less than the stride 2"):
        rushlight.ops.call("aten::conv_transpose1d", randn(1, 2, 5), randn(2, 2, 3), None, [2], [0], [2])


def test_integer_sums_wrap_around():
    least = torch.iinfo(torch.int64).min
    matches_torch(lambda x: F.avg_pool2d(x, 2), torch.full([1, 1, 2, 2], least // 3))
    negated = rushlight.ops.call("aten::avg_pool2d", torch.full([1, 1, 1, 1], least), [1, 1], divisor_override=-1)
    assert negated.item() == least
