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
        lambda a, b, ids: F.pad(a, (2, 1), mode="reflect")[..., 1:17] + F.pad(b, (0, 0, 1, 0), value=0.5)[:, :4],
        lambda a, b, ids: a.scatter_add(2, (ids % 16)[:, None, None].expand(-1, 4, 3), b),
        # These mix the rows, so they must end a run.
        lambda a, b, ids: a - b.mean(0),
        lambda a, b, ids: a + b[ids],
        lambda a, b, ids: a.flip(0) * b[-1:].sin(),
        lambda a, b, ids: a.reshape(4, -1, 16).transpose(0, 1) + b,
        lambda a, b, ids: a.clone().add_(b),
        lambda a, b, ids: F.pad(a, (0, 0, 0, 0, 2, 0))[1:-1] + b,
        lambda a, b, ids: a + table.index_add(0, ids, b.tanh() / 100)[ids],
        lambda a, b, ids: b + torch.zeros_like(table).index_add_(0, ids, a.sin() / 100)[ids],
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


SCATTERS = {
    "index_add": lambda x, to, m: x.index_add(0, to, m),
    "index_add_": lambda x, to, m: torch.zeros_like(x).index_add_(0, to, m) + 1,
    "index_put_": lambda x, to, m: x.new_ones(x.shape).index_put_((to,), m, accumulate=True) + 1,
    "index_copy": lambda x, to, m: x.index_copy(0, to, m),
    "amax": lambda x, to, m: x.scatter_reduce(0, to[:, None].expand_as(m), m, "amax"),
    "two": lambda x, to, m: (x * 2).index_add_(0, to, m).T @ x.index_add(0, to // 2, m.cos()),
}


def messages(scatter):
    return lambda x, lengths, start, end: scatter(x, end, x[start] * lengths.sin())


def graph(dtype=torch.float32):
    return randn(300, 64, dtype=dtype), randn(20011, 1, dtype=dtype), *torch.randint(300, (2, 20011))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("scatter", SCATTERS)
def test_bands_scatter_in_order(scatter, dtype, monkeypatch):
    """So the sums are the very same as without bands."""
    args = graph(dtype)
    program = traced(messages(SCATTERS[scatter]), args, {})[0]
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,no-form_bands")
    whole = load(program, threads=1)
    torch.testing.assert_close(torch.from_dlpack(whole(*args)), program(*args), rtol=1e-4, atol=1e-2)
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify")
    for threads in (1, 2, 5):
        model = load(program, threads=threads)
        assert all(torch.equal(torch.from_dlpack(model(*args)), torch.from_dlpack(whole(*args))) for _ in range(3))
        if scatter != "two":
            assert model.profile(*args).plans[0].arena_bytes < 20011 * 64 * dtype.itemsize


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("bad", [(2, 9000), (3, 0), (3, 9000), (3, -1)])
def test_no_band_waits_for_one_that_has_failed(threads, bad):
    args = graph()
    model = load(traced(messages(SCATTERS["index_add"]), args, {})[0], threads=threads)
    args[bad[0]][bad[1]] = 777
    with pytest.raises(rushlight.Error, match="777"):
        model(*args)


def test_a_scatter_leaves_alone_what_bands_still_read_and_what_the_caller_sees():
    def into_its_source(x, lengths, start, end):
        x = x * 2
        return x.index_add_(0, end, x[start] * lengths / 100) + 1

    def into_an_argument(x, lengths, start, end):
        return x.index_add_(0, end, lengths.expand(-1, 64).sin())

    matches_torch(into_its_source, *graph(), trace=True, threads=2)
    args = graph()
    before, model = args[0].clone(), load(into_an_argument)
    args[3][-1] = 777
    with pytest.raises(rushlight.Error, match="777"):
        model(*args)
    assert torch.equal(args[0], before)


@pytest.mark.parametrize("seed", SEEDS)
def test_loops_that_write_into_paddings_and_concatenations(seed):
    rng = random.Random(seed)
    sizes = rng.choice([(2, 12, 30, 21), (1, 300, 7, 5), (1, 3, 5, 700), (3, 40, 90), (5000, 2, 1), (2, 5, 9, 8, 11)])
    dtype, dim = rng.choice([torch.float32, torch.float64]), rng.randrange(len(sizes))
    x, scale = randn(sizes, dtype=dtype), randn(sizes[1], *[1] * (len(sizes) - 2), dtype=dtype)
    if rng.random() < 0.5:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    mode = rng.choice(["constant", "reflect", "replicate", "circular"])
    pad = [rng.randrange(min(size, 4)) for size in reversed(sizes[2:]) for _ in range(2)]
    make = rng.choice([lambda x: (x * scale).relu(), torch.tanh, lambda x: x * scale > 0.5])
    uses = [
        lambda y: F.pad(y, pad, mode=mode if y.is_floating_point() else "constant"),
        lambda y: F.pad(y, (-1, 2)),
        lambda y: torch.cat([make(x + 1), y, y], dim),
        lambda y: torch.stack([y, make(-x)], -1),
        lambda y: F.pad(torch.cat([y, make(x * 3)], dim), (1, 2)),
        lambda y: torch.cat([y.flatten(), y.flatten()]),
        lambda y: y * x,
        lambda y: y.sum(dim),
    ]
    chosen = [rng.choice(uses[:6]), *rng.sample(uses, rng.randrange(3))]

    def program(x):
        y = make(x)
        return tuple(use(y) * 2 for use in chosen)

    matches_torch(program, x, trace=True, threads=1 + seed % 2)


def test_a_loop_writes_where_a_padding_wants_its_result(monkeypatch, capfd):
    text = optimised(monkeypatch, capfd, lambda x: F.pad(x.tanh(), (1, 1, 2, 2), "reflect") * 2, randn(1, 8, 30, 30))
    assert "float32[1, 8, 30, 30] strides [8704, 1088, 32, 1] = tanh" in text


def test_a_classifier_finishes_only_its_first_token(monkeypatch, capfd):
    layer = nn.TransformerEncoderLayer(16, 2, 40, batch_first=True).eval().requires_grad_(False)
    text = optimised(monkeypatch, capfd, lambda x: layer(x)[:, 0] + 1, randn(3, 11, 16))
    assert "float32[3, 1, 40]" in text and "float32[3, 11, 40]" not in text


def test_an_index_out_of_range_raises_though_its_row_is_not_read():
    def first(table, ids):
        return F.embedding(ids, table)[0] * 2

    with pytest.raises(rushlight.Error, match="out of"):
        load(first)(randn(3, 4), torch.tensor([0, 1, 1, 3]))
