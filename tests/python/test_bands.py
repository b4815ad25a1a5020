"""Seeded programs whose rows are independent, which are run in bands or narrowed to what is read."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

import rushlight
from oracle import load, matches_torch, traced

SEEDS = [*range(24), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(24, 400))]
ROWS = (6000, 7919, 8192, 9001)  # With 64 floats in each, they overflow the largest cache that is planned for.


def row_program(seed, dtype):
    """A function of `x[rows, 4, 16]` and `ids[rows]`. Every value that it makes has the shape of `x`."""
    rng = random.Random(seed)
    weight, table = randn(16, 16, dtype=dtype) / 4, randn(50, 4, 16, dtype=dtype)
    by_row = randn(max(ROWS), 1, 16, dtype=dtype)
    steps = [
        lambda a, b, ids: torch.tanh(a) * b + 1,
        lambda a, b, ids: torch.where(a > 0.5, a, b * 0.5),
        lambda a, b, ids: F.linear(a, weight, weight[0]).relu(),
        lambda a, b, ids: F.linear(a.reshape(-1, 16), weight).view(a.shape) + b,
        lambda a, b, ids: a - b.mean(-1, keepdim=True),
        lambda a, b, ids: a * b.amax(1)[:, None].sigmoid(),
        lambda a, b, ids: a + b.max(2).values[..., None] * b.var(1, keepdim=True).clamp(max=1),
        lambda a, b, ids: a.softmax(rng.choice([1, 2])),
        lambda a, b, ids: F.layer_norm(a + table[0], [16]),
        lambda a, b, ids: torch.cat([a[..., 5:], b[..., :5]], -1),
        lambda a, b, ids: torch.stack([a[:, 0], b[:, 3], a[:, 2], b[:, 1]], 1),
        lambda a, b, ids: a + table[ids],
        lambda a, b, ids: a * by_row[: len(ids)],
        lambda a, b, ids: (a.tanh() @ b.tanh().transpose(1, 2) / 4).softmax(-1) @ a,
        lambda a, b, ids: a.transpose(1, 2).reshape(a.shape),
        lambda a, b, ids: a.sort(-1).values + b.cumsum(1) / 4,
        lambda a, b, ids: a.double().sin().to(dtype),
        lambda a, b, ids: F.conv1d(a, weight[:4, :12].view(4, 4, 3), padding=1),
        lambda a, b, ids: a.index_select(2, torch.arange(15, -1, -1)),
        # These mix the rows, so they must end a run.
        lambda a, b, ids: a - b.mean(0),
        lambda a, b, ids: a + b[ids],
        lambda a, b, ids: a.flip(0) * b[-1:].sin(),
        lambda a, b, ids: a.reshape(4, -1, 16).transpose(0, 1) + b,
        lambda a, b, ids: a.clone().add_(b),
    ]
    plan = [(rng.choice(steps), rng.randrange(i + 1)) for i in range(rng.randint(3, 9))]
    kept = rng.randrange(len(plan))

    def program(x, ids):
        values = [x]
        for step, other in plan:
            values.append(step(values[-1], values[other], ids))
        return values[-1], values[kept]

    return program


def optimised(monkeypatch, capfd, program, *args, **options):
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,print")
    matches_torch(program, *args, trace=True, **options)
    return "".join(part.split("guards:")[0] for part in capfd.readouterr().err.split("optimised for cpu:")[1:])


@pytest.mark.parametrize("seed", SEEDS)
def test_programs_on_many_rows(seed):
    rng = random.Random(seed)
    dtype, rows = rng.choice([torch.float32, torch.float32, torch.float64]), rng.choice(ROWS)
    args = randn(rows, 4, 16, dtype=dtype), torch.randint(50, (rows,))
    matches_torch(row_program(seed, dtype), *args, trace=True, threads=1 + seed % 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_programs_of_which_little_is_read(seed):
    rng = random.Random(seed)
    program = row_program(1000 + seed, torch.float32)
    parts = [
        lambda y: y[0],
        lambda y: y[-7:],
        lambda y: y[:, 2],
        lambda y: y[3:9, 1:3, ::2],
        lambda y: y[..., 9:12],
        lambda y: y[11].T.reshape(-1),
        lambda y: y.reshape(-1)[70:200],
        lambda y: y[5:6].expand(3, 4, 16),
    ]
    chosen = rng.sample(parts, rng.randint(1, 2))

    def some(x, ids):
        y = program(x, ids)[0]
        return tuple(part(y) * 2 for part in chosen)

    matches_torch(some, randn(60, 4, 16), torch.randint(50, (60,)), trace=True)


@pytest.mark.parametrize("threads", [1, 2])
def test_what_passes_between_bands_takes_little_memory(threads, monkeypatch, capfd):
    def nearest(points):
        return (points[:, None] - points[None]).square().sum(-1).topk(5, largest=False).values

    points = randn(1500, 3)
    assert "in bands of" in optimised(monkeypatch, capfd, nearest, points, threads=threads)
    profile = load(traced(nearest, (points,), {})[0], threads=threads).profile(points)
    assert profile.plans[0].arena_bytes < 1500 * 1500 * 4
    assert [step.operation for step in profile.steps] == ["sub+mul", "sum", "topk"]
    assert all(step.seconds > 0 for step in profile.steps)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_first_instruction_that_fails_in_any_band_is_blamed(threads):
    def lookups(small, large, first, second):
        return (F.embedding(first, small) * F.embedding(second, large)).sum(1)

    model = load(lookups, threads=threads)
    args = randn(7, 64), randn(9, 64), torch.zeros(20000, dtype=torch.int64), torch.zeros(20000, dtype=torch.int64)
    args[2][-1], args[3][0] = 77, 99
    with pytest.raises(rushlight.Error, match="77"):
        model(*args)
    args[2][-1] = args[3][0] = 0
    assert model(*args).shape == (20000,)


def test_a_classifier_finishes_only_its_first_token(monkeypatch, capfd):
    layer = nn.TransformerEncoderLayer(16, 2, 40, batch_first=True).eval().requires_grad_(False)
    text = optimised(monkeypatch, capfd, lambda x: layer(x)[:, 0] + 1, randn(3, 11, 16))
    assert "float32[3, 1, 40]" in text and "float32[3, 11, 40]" not in text


def test_an_index_out_of_range_raises_though_its_row_is_not_read():
    def first(table, ids):
        return F.embedding(ids, table)[0] * 2

    with pytest.raises(rushlight.Error, match="out of"):
        load(first)(randn(3, 4), torch.tensor([0, 1, 1, 3]))
