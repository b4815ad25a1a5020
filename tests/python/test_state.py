"""State between calls, and changes made from outside."""

import numpy as np
import pytest
import torch
from torch import nn, randn

from oracle import assert_matches, load, matches_torch


class Stateful(nn.Module):
    history: list[torch.Tensor]
    last: torch.Tensor | None

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2, 3))
        self.calls, self.history, self.last = 0, [], None

    def forward(self, x):
        self.calls += 1
        self.total[self.calls % 2] += x
        if bool(x.sum() > 0):
            self.history.append(x * self.calls)
        last = self.last
        self.last = x + 1 if last is None else last * 0.5 + x
        return self.total.clone(), self.last, self.calls, len(self.history)


def test_every_kind_of_state_persists():
    matches_torch(Stateful(), torch.ones(3), calls=30)


@pytest.mark.parametrize("dry_run", ["compile", "profile"])
def test_compiling_and_profiling_change_nothing(dry_run):
    module, x = Stateful(), torch.ones(3)
    model = load(module)
    for _ in range(3):
        getattr(model, dry_run)(x)
        state = model.total, model.calls, model.history, model.last
        assert_matches(state, (module.total, module.calls, module.history, module.last))
        assert_matches(model(x), module(x))


def test_compiling_leaves_the_example_alone():
    def program(x):
        return x.add_(1).t_()

    x = np.zeros((2, 3), np.float32)
    load(program).compile(x)
    assert not x.any()


def test_running_statistics_are_state():
    matches_torch(nn.BatchNorm1d(3).train(), randn(8, 3), calls=3, plans=1)


def test_a_returned_buffer_is_the_buffer():
    class Accumulator(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            return self.total.add_(x)

    model = load(Accumulator())
    first = model(torch.ones(2))
    model(torch.ones(2))
    assert first.tolist() == [2, 2]


def test_changes_from_outside_reach_the_plan():
    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear, self.norm, self.gain = nn.Linear(3, 2), nn.BatchNorm1d(2), 1.0

        def forward(self, x):
            return self.norm(self.linear(x)) * self.gain

    module, x = Scaled().eval().requires_grad_(False), randn(4, 3)
    model = load(module)
    for step in range(12):
        assert_matches(model(x), module(x))
        model.gain = module.gain = step / 4
        assert_matches(model(x), module(x))
        model.linear.weight = module.linear.weight.normal_()
        assert_matches(model(x), module(x))
        model.norm.running_mean = module.norm.running_mean.normal_()


def test_one_method_changes_what_another_took_as_fixed():
    class Learner(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear, self.names = nn.Linear(3, 2).requires_grad_(False), ["a"]

        def forward(self, x):
            return self.linear(x) * len(self.names)

        @torch.jit.export
        def update(self):
            self.linear.weight[0].mul_(2)
            self.names.append("b")

    module, x = Learner(), randn(4, 3)
    model = load(module)
    for _ in range(3):
        assert_matches(model(x), module(x))
        model.update()
        module.update()
