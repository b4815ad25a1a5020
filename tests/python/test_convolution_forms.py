"""Seeded convolutions and networks that are large enough for every method, and for writing into a `cat`."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

from oracle import load, matches_torch, traced

SEEDS = [*range(30), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(30, 600))]
SIDES = {1: (50, 333, 1000), 2: (7, 18, 37), 3: (4, 9, 14)}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_any_convolution(rank, seed):
    rng = random.Random(3 * seed + rank)

    def each(*choices):
        return [rng.choice(choices)] * rank if rng.random() < 0.6 else rng.choices(choices, k=rank)

    groups = rng.choice([1, 1, 1, 2, 9])
    inputs, outputs = (groups * rng.choice([1, 3, 4, 8, 12, 17, 32, 70][: 8 if groups < 9 else 5]) for _ in range(2))
    outputs = rng.choice([outputs, outputs, inputs])
    taps = each(*[1, 2, 3, 3, 3, 4, 5, 6, 7, 9, 11, 14][: {1: 12, 2: 9, 3: 6}[rank]])
    stride, dilation, padding = each(1, 1, 1, 2, 3), each(1, 1, 1, 2, 3), each(0, 1, 1, 2, 4)
    sides = [max(rng.choice(SIDES[rank]), d * (k - 1) + 1) for k, d in zip(taps, dilation)]
    transposed = rng.random() < 0.2
    if transposed:
        sides = [side // 2 + 9 for side in sides]
    weight = randn(*((inputs, outputs // groups) if transposed else (outputs, inputs // groups)), *taps)
    bias, cut = randn(outputs), rng.choice([0, 0, 5])

    def layer(x):
        settings = stride, padding, dilation, transposed, [0] * rank, groups
        return F.leaky_relu(torch.convolution(x[:, cut:], weight, bias, *settings), 0.25)

    x = randn(rng.randint(1, 2), *sides, cut + inputs).movedim(-1, 1)
    matches_torch(layer, rng.choice([x, x.contiguous()]), trace=True, threads=1 + seed % 3)


def joining_network(rng, rank, channels):
    """Branches that are joined, split and joined again. Some joins extend the one before."""
    convolution = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}[rank]
    steps, widths, joined = [], [channels], [0]
    for _ in range(rng.randint(5, 12)):
        source, kind = rng.choice([len(widths) - 1, rng.randrange(len(widths))]), rng.random()
        width = widths[source]
        if kind < 0.5:
            groups, taps = rng.choice([1, 1, width]), rng.choice([1, 3])
            outputs = width if groups > 1 else rng.choice([3, 8, 12, 32])
            layer = convolution(width, outputs, taps, padding=taps // 2, groups=groups).requires_grad_(False)
            activation = rng.choice([F.relu, F.silu, torch.clone])
            steps.append(lambda values, i=source, f=layer, g=activation: g(f(values[i])))
            widths.append(outputs)
        elif kind < 0.8:
            joined = [*(joined if rng.random() < 0.6 and len(joined) < 5 else [source]), len(widths) - 1]
            steps.append(lambda values, parts=joined: torch.cat([values[i] for i in parts], 1))
            widths.append(sum(widths[i] for i in joined))
        elif kind < 0.9:
            steps.append(lambda values, i=source, first=width // 2: values[i][:, first:])
            widths.append(width - width // 2)
        else:
            change = rng.choice([torch.sin, lambda x: x.mul_(0.5), lambda x: x[:, :1].add_(1).expand_as(x) * x])
            steps.append(lambda values, i=source, f=change: f(values[i]))
            widths.append(width)
    kept = rng.randrange(len(widths))

    def network(x):
        values = [x * 1]
        for step in steps:
            values.append(step(values))
        return sum(value.square().mean(1) for value in values[::3]), values[-1] + 1, values[kept]

    return network


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_networks_that_join_branches(rank, seed):
    rng = random.Random(3 * seed + rank)
    x = randn(rng.randint(1, 2), 8, *(rng.choice((1, *SIDES[rank])) for _ in range(rank)))
    matches_torch(joining_network(rng, rank, 8), x, trace=True, threads=1 + seed % 2)


def test_a_dense_block_copies_no_features(monkeypatch, capfd):
    layers = [nn.Conv2d(8 * n, 8, 3, padding=1).requires_grad_(False) for n in (1, 1, 2, 3, 4)]

    def block(x):
        features = [layers[0](x)]
        for layer in layers[1:]:
            features.append(layer(torch.cat(features, 1).relu()))
        return features[-1]

    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,print")
    matches_torch(block, randn(1, 8, 5, 6), trace=True)
    joins = [line for line in capfd.readouterr().err.split("optimised for cpu:")[1].splitlines() if "= cat(" in line]
    assert len(joins) == 4 and all("strides [960, 1, 192, 32] = cat" in line for line in joins)


@pytest.mark.parametrize("taps", [3, 8, 16])
def test_a_silence_in_a_raw_signal_stays_silent(taps):
    weight, x = randn(64, 1, taps), F.pad(1000 * randn(1, 1, 2001), (2002, 0))
    y = torch.from_dlpack(load(traced(lambda x: F.conv1d(x, weight, stride=2), (x,), {})[0])(x))
    assert (y[..., : (2002 - taps) // 2 + 1] == 0).all()
