"""Sizes and numbers that change from call to call: right answers, and few plans."""

import pytest
import torch
from torch import Tensor, nn

import rushlight
from oracle import assert_matches, from_source, load, matches_torch

WITH_A_NUMBER = {
    "product": "torch.tanh(x * t) + t",
    "arithmetic": "(x - n) * (1 - t) / (t * t + n % 7 + 1)",
    "function": "x * torch.exp(-t) + float(n // 3)",
    "comparison": "(x > t).to(x.dtype) + (x <= n)",
    "bounds": "x.clamp(-t, t) + x.clamp_min(t)",
    "in place": "x.clone().mul_(t).add_(n)",
    "branch": "x * t if n % 2 == 0 else x - t",
    "blend": "torch.lerp(x, x.flip(0), t)",
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", WITH_A_NUMBER)
def test_a_changing_number_is_an_input_of_one_plan(name, dtype, plans_made):
    reference = from_source(f"def forward(self, x, t: float, n: int):\n    return {WITH_A_NUMBER[name]}")
    model, x = load(reference), torch.randn(9, dtype=dtype) * 5
    for call in range(100):
        arguments = x, call / 13, call - 30
        assert_matches(model(*arguments), reference(*arguments))
        if call == 40:
            plans_made()
    assert plans_made() == 0
    profile = model.profile(x, 0.123, 1001)
    assert len(profile.plans) == 1 and not profile.plans[0].reason


@pytest.mark.parametrize(
    "expression",
    [
        "x[n % 9] * t",
        "x[: n % 5 + 1].sum() + n",
        "x.new_full([n % 3 + 1], t)",
        "x.long() * t + x.long() * n + x.int() * n",
        "x.half() * t",
        "x[0] * t + (x[0] > 0) * t",
        "torch.add(x, x, alpha=t)",
        "x * [t, 1.0][n % 2] + {n: 1.0, 3: 2.0}[3]",
        "torch.stack([x * i for i in range(n % 4 + 1)])",
        "x * len(str(n))",
        "x ** t",
        "x * (12 // (n % 20))",
    ],
)
def test_other_uses_of_a_changing_number_are_right(expression):
    reference = from_source(f"def forward(self, x, t: float, n: int):\n    return {expression}, t + 1, n * 2")
    model, x = load(reference), torch.rand(9) * 5
    for call in range(1, 60):
        try:
            want = reference(x, call / 13, call)
        except RuntimeError:
            with pytest.raises(rushlight.Error, match="zero"):
                model(x, call / 13, call)
        else:
            assert_matches(model(x, call / 13, call), want)


def test_a_counter_in_the_state_needs_no_interpreter():
    source = "def forward(self, x):\n    self.step += 1\n    return torch.sin(x + 0.1 * self.step)"
    model = matches_torch(from_source(source, step=0), torch.randn(5), calls=30)
    assert all(step.plan is not None for step in model.profile(torch.randn(5)).steps)
    assert model.step == 30


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(16, 48), nn.Linear(16, 16)

    def forward(self, x: Tensor, past: tuple[Tensor, Tensor]):
        q, k, v = self.qkv(x).view(1, -1, 3, 2, 8).permute(2, 0, 3, 1, 4).unbind(0)
        k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        y = nn.functional.scaled_dot_product_attention(q, k, v)
        return x + self.out(y.transpose(1, 2).flatten(2)), (k, v)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Layer() for _ in range(2))

    def forward(self, x: Tensor, cache: list[tuple[Tensor, Tensor]]):
        grown: list[tuple[Tensor, Tensor]] = []
        x = x + 0.01 * cache[0][0].size(2)
        for i, layer in enumerate(self.layers):
            x, both = layer(x, cache[i])
            grown.append(both)
        return x.tanh(), grown


def test_a_growing_cache_leaves_the_rest_of_a_decoder_planned(plans_made):
    reference = Decoder().requires_grad_(False)
    model = load(reference)
    theirs = ours = torch.randn(1, 1, 16), [(torch.zeros(1, 2, 0, 8), torch.zeros(1, 2, 0, 8)) for _ in range(2)]
    for token in range(60):
        theirs, ours = reference(*theirs), model(*ours)
        assert_matches(ours, theirs, 1e-4)
        if token == 15:
            plans_made()
    assert plans_made() == 0
    steps = model.profile(*ours).steps
    assert all(step.plan is not None for step in steps if "linear" in step.operation)


class WrittenCache(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.keys = nn.Linear(8, 8), nn.Buffer(torch.zeros(1, 1, 100, 8))

    def forward(self, x: Tensor, position: int):
        self.keys[:, :, position] = self.linear(x)[:, :, 0]
        seen = self.keys[:, :, : position + 1]
        return nn.functional.scaled_dot_product_attention(x, seen, seen)


class Stack(nn.ModuleList):
    def forward(self, x: Tensor, position: int):
        for layer in self:
            x = layer(x, position)
        return x


def test_so_does_a_cache_that_is_written_in_place(plans_made):
    reference = Stack(WrittenCache() for _ in range(6)).requires_grad_(False)
    model = load(reference)
    for position in range(60):
        x = torch.randn(1, 1, 1, 8)
        assert_matches(model(x, position), reference(x, position))
        if position == 15:
            plans_made()
    assert plans_made() == 0
    assert all(step.plan is not None for step in model.profile(x, 60).steps if "linear" in step.operation)


def test_an_encoder_gets_a_plan_for_each_length():
    model = load(nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.LayerNorm(8)))
    for length in range(1, 40):
        model(torch.randn(length, 8))
    assert all(step.plan is not None for step in model.profile(torch.randn(77, 8)).steps)


def test_a_real_time_model_takes_every_size_of_a_range():
    reference = from_source(
        "def forward(self, data: Dict[str, Tensor], y):\n    return data['a'] @ data['b'] @ y.tanh()"
    )
    model = load(reference, realtime=True)

    def arguments(inner, columns):
        return {"a": torch.randn(2, inner), "b": torch.randn(inner, 3)}, torch.randn(3, columns)

    model.forward.compile_range(arguments(1, 5), arguments(70, 7))
    for inner in range(1, 71):
        example = arguments(inner, 5 + inner % 3)
        assert_matches(model(*example), reference(*example))
    with pytest.raises(rushlight.Error, match="real-time mode"):
        model(*arguments(71, 5))
    with pytest.raises(rushlight.Error, match="isn't a part of the largest"):
        model.forward.compile_range(arguments(9, 5), arguments(8, 5))
    with pytest.raises(rushlight.Error, match="10000 combinations"):
        model.forward.compile_range(arguments(1, 2), arguments(100, 101))


def test_a_range_is_one_of_sizes_and_not_of_numbers():
    model = load(from_source("def forward(self, x, gain: float):\n    return x * gain"), realtime=True)
    with pytest.raises(rushlight.Error, match="Pass it as a tensor"):
        model.forward.compile_range((torch.ones(1), 0.0), (torch.ones(9), 1.0))


EDITS = {
    "set": "self.table['b'] = self.table['a'] * x",
    "pop": "self.table['c'] = self.table.pop('a') + x\n    self.table['a'] = self.table.pop('c')",
    "slide": "self.window.append(x * 2)\n    self.window.pop(0)",
    "after it was handed out": "fresh = [x]\n    self.window = fresh\n    fresh.append(x + 1)",
    "two names for one": "other = self.window\n    other[0] = other[1] + x\n    self.window[1] = other[0] * 2",
}


@pytest.mark.parametrize("name", EDITS)
def test_a_plan_edits_containers_from_outside(name):
    source = f"def forward(self, x):\n    {EDITS[name]}\n    return self.table['a'] + self.window[0] - self.window[1]"
    module = from_source(source, table={"a": torch.ones(3)}, window=[torch.ones(3), torch.zeros(3)])
    model = matches_torch(module, torch.randn(3), calls=4)
    assert len(model.profile(torch.randn(3)).plans) == 1


def test_edits_before_an_error_stand_and_later_ones_dont():
    source = "def forward(self, x, i):\n    self.log[0] = x + 1\n    y = x[i]\n    self.log[1] = y\n    return y"
    model = load(from_source(source, log=[torch.zeros(2), torch.zeros(2)]))
    model(torch.ones(2), torch.tensor([0, 1]))
    with pytest.raises(rushlight.Error, match="out of"):
        model(torch.full([2], 5.0), torch.tensor([0, 9]))
    assert [x.tolist() for x in model.log] == [[6, 6], [1, 1]]
