"""Plans keep float16 and bfloat16 values in float32, and round them wherever a program could tell."""

import copy
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

import rushlight
from oracle import TOLERANCES, as_torch, assert_matches, load, matches_torch, saved
from test_decoding import LAYOUTS, attend_in_every_way, repeated
from test_plans import InvertedResidual, Residual, batch_norm, operations

pytestmark = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)


def rms_norm(x, weight):
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


class Decoder(nn.Module):
    """One layer like Llama's, which takes a token and its position."""

    def __init__(self, width=64, heads=4, length=24):
        super().__init__()
        self.heads, depth = heads, width // heads
        self.embedding = nn.Embedding(300, width)
        self.q, self.k, self.v = (nn.Linear(width, size, bias=False) for size in (width, width // 2, width // 2))
        self.mix, self.gate, self.up, self.down = (nn.Linear(width, width, bias=False) for _ in range(4))
        self.scales = nn.Parameter(torch.rand(2, width) + 0.5)
        self.register_buffer("angles", randn(length, depth))
        self.register_buffer("keys", randn(1, heads // 2, length, depth))
        self.register_buffer("values", randn(1, heads // 2, length, depth))

    def rotate(self, x, position):
        first, second = x.chunk(2, -1)
        return x * self.angles.cos()[position] + torch.cat([-second, first], -1) * self.angles.sin()[position]

    def forward(self, token, position):
        x = self.embedding(token)
        y = rms_norm(x, self.scales[0])
        q = self.rotate(self.q(y).view(1, self.heads, 1, -1), position)
        self.keys.index_copy_(2, position, self.rotate(self.k(y).view(1, self.heads // 2, 1, -1), position))
        self.values.index_copy_(2, position, self.v(y).view(1, self.heads // 2, 1, -1))
        mask = (torch.arange(self.keys.size(2)) <= position)[None]
        y = F.scaled_dot_product_attention(q, repeated(self.keys, 2), repeated(self.values, 2), mask)
        x = x + self.mix(y.reshape(1, -1))
        y = rms_norm(x, self.scales[1])
        return F.linear(x + self.down(F.silu(self.gate(y)) * self.up(y)), self.embedding.weight)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(12, 32, 2, bidirectional=True), nn.Linear(64, 20)

    def forward(self, x):
        return self.head(self.lstm(x)[0]).tanh()


def convolutional():
    stem = nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(3, 5, 3), batch_norm(5), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*stem, Residual(), Residual(), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(20, 50))


def encoder():
    layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


# A model, its arguments, and the number of conversions that its plan needs.
MODELS = {
    "convolutional": lambda: (convolutional(), (randn(2, 3, 17, 17),), 2),
    "mobile": lambda: (
        nn.Sequential(InvertedResidual(16, 1, True), InvertedResidual(16, 2, False)),
        (randn(1, 16, 28, 28),),
        2,
    ),
    "encoder": lambda: (encoder(), (randn(2, 11, 32),), 2),
    "decoder": lambda: (Decoder(), (torch.tensor([7]), torch.tensor([20])), 4),
    "recurrent": lambda: (Recurrent(), (randn(9, 2, 12),), 2),
}


def converted(model, args, dtype):
    return copy.deepcopy(model).to(dtype), tuple(x.to(dtype) if x.is_floating_point() else x for x in args)


def brought_in(route, model, args, folder):
    model = copy.deepcopy(model)
    if route == "exported":
        torch.export.save(torch.export.export(model, args), folder / "model.pt2")
        return rushlight.load(folder / "model.pt2", threads=1)
    module = torch.jit.script(model) if route == "scripted" else torch.jit.trace(model, args, check_trace=False)
    with saved(module) as path:
        return rushlight.load(path, threads=1)


def error_of(got, exact):
    return (as_torch(got).double() - exact).norm() / exact.norm()


@pytest.mark.parametrize("route", ["traced", "scripted", pytest.param("exported", marks=pytest.mark.full)])
@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_models_keep_their_fusions_and_lose_no_accuracy(name, route, dtype, tmp_path):
    model, args, conversions = MODELS[name]()
    model, args = converted(model.eval().requires_grad_(False), args, dtype)
    ours = brought_in(route, model, args, tmp_path)
    got = ours(*args)
    exact_model, exact_args = converted(model, args, torch.float64)
    exact, theirs = exact_model(*exact_args), copy.deepcopy(model)(*args)
    assert as_torch(got).dtype == dtype
    assert error_of(got, exact) <= error_of(theirs, exact)

    wide_model, wide_args = converted(model, args, torch.float32)
    expected = operations(brought_in(route, wide_model, wide_args, tmp_path), *wide_args)
    found = [step.replace("+round_to", "") for step in operations(ours, *args)]
    assert sorted(step for step in found if step != "copy") == sorted(step for step in expected if step != "copy")
    assert len(found) <= len(expected) + conversions


@pytest.mark.parametrize(
    "program",
    [
        lambda x: (x.float() * 1.37).to(x.dtype).float() * 3,
        lambda x: (x.float().t() * 1.37).to(x.dtype, memory_format=torch.contiguous_format).float() * 3,
        lambda x: (x.float() * 1e5).to(x.dtype).float() * 3,
        lambda x: (x.long() + 4099).to(x.dtype).float() * 3,
        lambda x: (torch.arange(4000, 4040, dtype=x.dtype) * x.sign()).float(),
        lambda x: torch.nextafter(x * 1.375, x),
        lambda x: (x * 1.375).frexp(),
        lambda x: (x / 64 + 3 == 3, (x / 64 + 3).argmax(1), (x / 64 + 3).sort(stable=True)),
        lambda x: ((x * 75).long(), (x * 75) % 7, (x * 1.375).double()),
        lambda x: (y := x * 75) - y.flip(0).floor().flip(0),
        lambda x: (y := x * 1.375) == y.amax(1, keepdim=True),
        lambda x: x.mul_(1.375).t(),
    ],
)
def test_rounding_stays_where_a_program_can_tell(program, dtype):
    matches_torch(program, randn(30, 40).to(dtype), trace=True, tolerance=0)


@pytest.mark.parametrize("as_integers", [True, False])
def test_a_view_as_another_dtype_sees_the_bits(as_integers, dtype):
    other = torch.int16 if as_integers else torch.float16 if dtype == torch.bfloat16 else torch.bfloat16

    def program(x):
        y = x * 1.375
        return y.view(other).float() * 2, (y * 4).double()

    x = randn(30, 40).to(dtype)
    assert_matches(rushlight.trace(program, (x,))(x), program(x), 0)


@pytest.mark.parametrize("wide", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(
    "steps",
    [
        lambda y, positions: y * positions,
        lambda y, positions: (y * 3.3 + positions).tanh() * 100,
        lambda y, positions: (y * positions).flip(0) - 0.125,
    ],
    ids=["product", "chain", "moved"],
)
def test_a_wider_model_rounds_its_steps_in_16_bits(steps, wide, dtype):
    def model(x, positions):
        return x + steps(x.to(dtype), positions).to(wide)

    inputs = randn(8, 700, dtype=wide), torch.arange(700)
    traced = rushlight.trace(model, inputs)
    for _ in range(3):
        torch.testing.assert_close(as_torch(traced(*inputs)), model(*inputs), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div", "remainder", "fmod", "atan2", "maximum"])
@pytest.mark.parametrize("integers", [torch.int16, torch.int64], ids=str)
def test_integer_operands_are_rounded_first(name, integers, dtype):
    x, counts = (randn(3, 700) * 3).to(dtype), torch.arange(2001, 2701, dtype=integers)
    for pair in (x, counts), (counts, x):
        got = getattr(rushlight, name)(*map(rushlight.as_tensor, pair))
        want = getattr(torch, name)(*(each.to(dtype).float() for each in pair)).to(dtype)
        torch.testing.assert_close(as_torch(got), getattr(torch, name)(*pair), equal_nan=True)
        assert ((as_torch(got) != want) & ~want.isnan()).float().mean() < 0.01  # The last bit of `atan2` may differ.


def test_overflow_shows_where_it_is_looked_for(dtype):
    def program(x):
        y = x * torch.finfo(dtype).max
        return y.isinf(), y.nan_to_num(), (x * 0.5 * torch.finfo(dtype).max) + 0

    matches_torch(program, randn(30, 40).to(dtype), trace=True, tolerance=0)


def test_kahan_summation_finds_what_a_stored_sum_loses(dtype):
    def accumulate(total, lost, x):
        lost += x
        before = total.clone()
        total += lost
        lost += before - total

    model, x = load(accumulate), torch.full((8,), 2**-13, dtype=dtype)
    total, lost = torch.ones_like(x), torch.zeros_like(x)
    for _ in range(256):
        model(total, lost, x)
    assert total.tolist() == [1 + 2**-5] * 8


@pytest.mark.parametrize("name", ["convolutional", "encoder"])
def test_gradients_are_as_near_as_pytorchs(name, dtype):
    model, args, _ = MODELS[name]()
    model, (x,) = converted(model.eval().requires_grad_(False), args, dtype)
    weights = randn(model(x).shape).to(dtype)

    def gradient(module, x):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(module(x), x, weights.to(x.dtype))[0]

    exact = gradient(copy.deepcopy(model).double(), x.double())
    leaf = rushlight.from_dlpack(x.clone()).requires_grad_()
    brought_in("traced", model, (x.clone().requires_grad_(),), None)(leaf).backward(rushlight.from_dlpack(weights))
    assert error_of(leaf.grad, exact) <= 1.25 * error_of(gradient(model, x), exact)


def test_an_operator_alone_rounds_between_its_steps(dtype):
    a, b, c = (randn(30, 30).to(dtype) for _ in range(3))
    with saved(torch.jit.trace(lambda *x: torch.addmm(*x, beta=0.3, alpha=1.7), (a, b, c))) as path:
        compiled, interpreted = (rushlight.load(path, compile=flag)(a, b, c) for flag in (True, False))
    assert_matches(compiled, as_torch(interpreted), 0)


def test_every_cube_is_rounded_once(dtype):
    x = torch.arange(-(2**15), 2**15).short().view(dtype)
    got = as_torch(load(torch.jit.trace(lambda x: x**3, x, check_trace=False))(x))
    assert_matches(got, (x.double() ** 3).float().to(dtype), 0)


def test_masks_of_the_least_number(dtype):
    def program(scores, hidden):
        least = torch.finfo(dtype).min
        added = (scores * 3 + hidden.to(dtype) * least + hidden.to(dtype) * least).softmax(-1)
        filled = (scores * 3).masked_fill(hidden, least).softmax(-1)
        return added * 2, filled * 2, added[:, 1:] == 0, filled[:, 1:] == 0

    matches_torch(program, randn(9, 9).to(dtype), torch.ones(9, 9).triu(1).bool(), trace=True)


def test_a_seed_gives_the_same_numbers(dtype):
    x = torch.ones(500, dtype=dtype)
    with saved(
        torch.jit.trace(lambda x: torch.rand_like(x) * 2 + torch.bernoulli(x * 0.3) * 0, x, check_trace=False)
    ) as path:
        models = [rushlight.load(path, compile=flag) for flag in (True, False)]
    draws = []
    for model in models:
        rushlight.manual_seed(1)
        draws.append(as_torch(model(x)))
    assert_matches(*draws, 0)


def test_large_constants_and_caches_stay_in_16_bits(dtype, monkeypatch, capfd):
    table, weight = randn(100, 200).to(dtype), randn(200, 200).to(dtype)

    def program(x, index, cache):
        y = F.linear((x + table).tanh(), weight) * table + table[index].sum(0) + table * x.mean()
        cache[3] = y[0] * 2
        return torch.lerp(y, table, 0.25) + cache[2:5].sum(0)

    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,print")
    matches_torch(program, randn(100, 200).to(dtype), torch.tensor([3, 1]), randn(77, 200).to(dtype), trace=True)
    lines = capfd.readouterr().err.split("optimised for cpu:")[1].splitlines()
    assert any("float32[100, 200] = linear" in line for line in lines)
    assert not any(line.startswith("$") and ": float32" in line and ", 200] =" in line for line in lines)
    assert not any("float32[77, 200]" in line for line in lines)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("heads", "key_heads", "queries", "keys"), [(6, 2, 1, 531), (4, 1, 3, 37), (4, 4, 9, 20)])
def test_attention_reads_a_cache_in_any_layout(layout, heads, key_heads, queries, keys, dtype):
    q = randn(2, queries, heads, 24).transpose(1, 2).to(dtype)
    dense = [LAYOUTS[layout](2, key_heads, keys, size) for size in (24, 27)]
    k, v = (torch.empty_strided(x.shape, x.stride(), dtype=dtype).copy_(x) for x in dense)
    matches_torch(attend_in_every_way, q, k, v, torch.rand(2, heads, queries, keys) < 0.7, threads=2)


def test_padding_is_still_skipped(dtype):
    model, x, mask = nn.Linear(16, 16).to(dtype), randn(2, 9, 16).to(dtype), torch.arange(9) < torch.tensor([[9], [4]])

    def program(x, mask):
        heads = model(x).view(2, 9, 2, 8).transpose(1, 2)
        y = F.scaled_dot_product_attention(heads, heads, heads, mask[:, None, None])
        return (model(y.transpose(1, 2).flatten(2)) * mask[..., None].to(dtype)).sum(1)

    model.requires_grad_(False)
    found = operations(matches_torch(program, x, mask, trace=True, skip_padding=True), x, mask)
    assert sum(step.startswith("padded_") for step in found) == 3


def write_a_column(x, y):
    x = x + 0
    x[:, 1] = y[:, 2]
    return x


# On square matrices. None loses precision, so the float64 answer is a fair judge of any chain of them.
STEPS = [
    lambda x, y: x + y,
    lambda x, y: x.t() * y[0],
    lambda x, y: x.tanh() - y[:, :1].expand_as(x),
    lambda x, y: (x @ y / 4).relu(),
    lambda x, y: x.softmax(0) * 4,
    lambda x, y: x * y.mean(),
    lambda x, y: torch.cat([x[5:], y[:5]]),
    lambda x, y: x.flip(1).roll(3, 0),
    lambda x, y: F.pad(x, (1, -1)),
    lambda x, y: x.t().contiguous(),
    lambda x, y: x[torch.arange(12) * 5 % 12],
    lambda x, y: torch.lerp(x, y, 0.3),
    lambda x, y: F.prelu(x, y[0]),
    lambda x, y: torch.where(torch.eye(12).bool(), x, y),
    lambda x, y: x.sort(1).values,
    lambda x, y: x.triu() + y.amax(0),
    lambda x, y: (x.to(torch.promote_types(x.dtype, torch.float32)) * 1.1).to(x.dtype),
    lambda x, y: x.clone().mul_(0.5).add_(y),
    lambda x, y: x.cumsum(1) / 3,
    write_a_column,
]


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 600), marks=pytest.mark.full)])
def test_random_chains(seeds, dtype):
    ours = theirs = 0
    for seed in seeds:

        def program(x, y, seed=seed):
            rng, values = random.Random(seed), [x, y]
            for _ in range(8):
                values.append(rng.choice(STEPS)(values[-rng.randint(1, 2)], rng.choice(values)))
            return values[-1], rng.choice(values[2:])

        args = randn(12, 12).to(dtype), randn(12, 12).to(dtype)
        model = load(torch.jit.trace(program, args, check_trace=False))
        assert [plan.reason for plan in model.profile(*args).plans] == [""], seed
        for got, eager, exact in zip(model(*args), program(*args), program(*(x.double() for x in args))):
            # Below the least normal number, the steps between values no longer shrink.
            bound = TOLERANCES[dtype] * max(exact.abs().max(), torch.finfo(dtype).tiny)
            assert (as_torch(got) - exact).abs().max() <= bound, seed
            ours, theirs = ours + error_of(got, exact).nan_to_num(), theirs + error_of(eager, exact).nan_to_num()
    assert ours < theirs
