"""State that PyTorch's code keeps outside plain buffers lasts in a trace or a script too, or is refused."""

import collections
import random

import pytest
import torch
from torch import nn

import rushlight
from oracle import saved
from saving import assert_same

INPUTS = [torch.tensor([1.0, 2.0]) * step for step in range(1, 5)]


def assert_same_calls(make, capture):
    """The captured module, its file and the original each go through the states that a new instance does."""
    original = make()
    captured = capture(original)
    with saved(captured) as path:
        models = captured, rushlight.load(path, threads=1), torch.jit.load(path), original
    for model in models:
        eager = make()
        for x in INPUTS:
            with torch.jit.optimized_execution(False):
                assert_same(model(x), eager(x))


def trace(subject):
    return rushlight.trace(subject, torch.zeros(2), threads=1)


class Overlapping(nn.Module):
    def __init__(self, part, is_buffer=True):
        super().__init__()
        self.register_buffer("whole", torch.arange(40.0)[7:31].view(4, 6))
        if is_buffer:
            self.register_buffer("part", part(self.whole))
        else:
            self.part = part(self.whole)

    def forward(self, x):
        self.part.add_(x)
        return self.whole * 1


@pytest.mark.parametrize("capture", [trace, rushlight.script])
@pytest.mark.parametrize("is_buffer", [True, False])
@pytest.mark.parametrize("part", [lambda x: x[1, 2:4], lambda x: x.T[1:, ::2], lambda x: x.view(-1, 2)])
def test_tensors_that_overlap_still_do(part, is_buffer, capture):
    assert_same_calls(lambda: Overlapping(part, is_buffer), capture)


@pytest.mark.parametrize("capture", [trace, rushlight.script])
def test_tensors_overlap_in_a_scripted_child(capture):
    assert_same_calls(lambda: nn.Sequential(torch.jit.script(Overlapping(lambda x: x[0, :2]))), capture)


def test_parts_of_one_flat_tensor_are_copied_apart():
    flat, model = torch.randn(1000), nn.Linear(2, 2)
    model.weight, model.bias = nn.Parameter(flat[:4].view(2, 2)), nn.Parameter(flat[-2:])
    with saved(rushlight.script(model)) as path:
        assert sum(x.untyped_storage().nbytes() for x in torch.jit.load(path).parameters()) == 6 * 4


class Keeps(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.total, self.count, self.last = step, torch.zeros(2), 0, None
        self.memory = {"recent": collections.deque(maxlen=2)}

    def forward(self, x):
        return self.step(self, x)


def adds_in_place(self, x):
    self.total += x
    return self.total * 1


def adds_to_a_view(self, x):
    self.total[1:].add_(x[0])
    return self.total * 1


def writes_to_a_literal(self, x):
    return torch.tensor([1.0, 2.0]).add_(x) * 1


def caches(self, x):
    if self.last is None:
        self.last = torch.arange(2.0)
    return x + self.last


def only_takes_notes(self, x):
    self.count += 1
    self.last = x * 2
    self.memory["recent"].append(x)
    return self.last + 1


@pytest.mark.parametrize("step", [adds_in_place, adds_to_a_view, writes_to_a_literal, caches, only_takes_notes])
def test_plain_attributes_that_a_trace_follows(step):
    assert_same_calls(lambda: Keeps(step), trace)


def test_a_write_to_a_tensor_that_is_closed_over_lasts_through_every_path():
    def make():
        total = torch.zeros(2)
        return lambda x: total.add_(x if x[0] > 2 else -x) * 1

    traced, eager = trace(make()), make()
    for x in INPUTS:
        assert_same(traced(x), eager(x))


def test_a_write_to_one_of_two_constants_that_overlap_is_refused():
    whole = torch.zeros(4)
    part = whole[:2]
    with pytest.raises(rushlight.UnsupportedError, match="two constants that overlap"):
        trace(lambda x: part.add_(x).sum() + whole)
    assert not whole.any()


def rebinds(self, x):
    self.total = self.total + x
    return self.total


def counts(self, x):
    self.count += 1
    return x + self.count


def delays(self, x):
    earlier, self.last = self.last, x
    return x if earlier is None else x - earlier


def averages(self, x):
    self.memory["recent"].append(x)
    return torch.stack(list(self.memory["recent"])).mean(0)


@pytest.mark.parametrize("wrap", [lambda m: m, nn.Sequential, lambda m: lambda x: m(x)])
@pytest.mark.parametrize(
    ("step", "name"), [(rebinds, "total"), (counts, "count"), (delays, "last"), (averages, "memory.recent")]
)
def test_state_in_an_attribute_that_is_assigned_is_refused(step, name, wrap):
    model = Keeps(step)
    with pytest.raises(rushlight.UnsupportedError, match=f"earlier calls, which assign Keeps.{name},"):
        trace(wrap(model))
    for x, eager in zip(INPUTS, map(Keeps(step), INPUTS)):
        assert_same(model(x), eager)


def test_uninitialised_memory_is_no_state():
    seen = []

    def step(self, x):
        self.count += 1
        torch.full([1000], self.count)  # The next tensors may get its memory.
        seen.append(torch.cat([torch.empty(2000), x.clone().resize_(2000)[2:]]))
        return seen[-1]

    trace(Keeps(step))
    assert len(seen) == 4 and not torch.stack(seen[1:]).any()


def test_the_search_for_state_leaves_no_mark():
    def step(self, x):
        self.count += 1
        return self.total.add_(1) + x + torch.rand(2) + random.random()

    trace(model := Keeps(step))
    assert (model.count, model.total.tolist()) == (1, [0, 0])
