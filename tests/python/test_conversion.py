"""Programs on which converters tend to go wrong. Each must give PyTorch's answer, interpreted and compiled."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import randn

import rushlight
from oracle import assert_matches, from_source, load, matches_torch


def test_write_through_an_index_tensor():
    def program(x, column):
        y = x.clone()
        y[:, column] = 0.0
        return y

    matches_torch(program, randn(3, 4), torch.tensor([2]), plans=1)


def test_write_through_a_corner_slice():
    def program(x):
        y = x * 2
        y[1:, :2] += 1
        return y

    matches_torch(program, randn(3, 4), plans=1)


def test_writes_through_unused_handles_survive():
    def program(x):
        y = x * 2
        y.flatten().add_(1)
        y.detach().mul_(3)
        return y

    matches_torch(program, randn(3, 4), plans=1)


def test_copy_into_an_input():
    def program(a, b):
        b.copy_(a)
        return a + 1

    matches_torch(program, randn(3), randn(3), plans=1, calls=2)


def test_inputs_swap():
    def program(a, b):
        kept = a.clone()
        a.copy_(b)
        b.copy_(kept)

    matches_torch(program, randn(3), randn(3), plans=1)


def test_loop_whose_length_comes_from_values():
    def program(x):
        filled = torch.zeros(40)
        for i in range(int(x.sum())):
            filled[i] = x[0] * i
        return filled

    model = load(program)
    for length in (0, 3, 1, 40, 17, 3):
        x = torch.tensor([1.0, length - 1])
        assert_matches(model(x), program(x))


@pytest.mark.parametrize("trips", [1, 5, 50])
def test_list_grows_in_a_loop(trips):
    def program(x, trips: int):
        items = []
        for _ in range(trips):
            x = torch.tanh(x + 1)
            items.append(x)
        return torch.stack(items)

    matches_torch(program, randn(3), trips, calls=2)


def test_shape_changes_between_trips():
    def program(x):
        while bool(x.abs().sum() < 100):
            x = torch.cat([x, x.sum(0, keepdim=True).abs()])
        return x

    matches_torch(program, randn(2, 3), calls=2)


@pytest.mark.parametrize("sign", [-1.0, 1.0])
def test_break_and_branches_of_any_width(sign):
    def program(x):
        total = torch.zeros(3)
        for i in range(10):
            if bool(total.abs().sum() > 6):
                break
            total = total + x * i
        if bool(x.sum() > 0):
            total.add_(1)
        if bool(x.sum() > 0):
            a, b, c = x + 1, 2, "up"
        else:
            a, b, c = x - 1, 3, "down"
        return total, a, b, c

    matches_torch(program, torch.full((3,), sign), calls=2)


@pytest.mark.parametrize("compile", [False, True])
def test_raise_in_one_arm(compile):
    def program(x, limit: int):
        x.add_(1)
        if limit < 0:
            raise ValueError("the limit is negative")
        if bool(x.sum() > limit):
            raise ValueError(f"over {limit}")
        return x * 2

    model = load(program, compile=compile)
    for limit, message in ((2, "ValueError: over 2"), (-1, "the limit is negative")):
        x = torch.ones(3)
        with pytest.raises(rushlight.Error, match=message):
            model(x, limit)
        assert x.tolist() == [2, 2, 2], "what came before the error happened, once"
        assert model(torch.ones(3), 9).tolist() == [4, 4, 4]


def test_integer_tensors_give_fractions():
    def fractions(a, b):
        return a / b, a * 0.5

    args = torch.tensor([1, 7, -3]), torch.tensor([2, 2, 4])
    matches_torch(fractions, *args, plans=1)

    # With its optimizer off, as in `matches_torch`, PyTorch departs from its default: a traced 0.5 gives float64.
    traced = torch.jit.trace(fractions, args)
    for compile in (False, True):
        assert_matches(load(traced, compile=compile)(*args), traced(*args))


def test_no_argument_is_ignored():
    def program(x, y):
        rounded = torch.div(x, y, rounding_mode="floor"), torch.div(x, y, rounding_mode="trunc")
        return torch.add(x, y, alpha=3), rounded, F.gelu(x, approximate="tanh"), x.relu().to(torch.bool), x.max(1)[1]

    matches_torch(program, randn(4, 5) * 3, randn(4, 5), plans=1, tolerance=1e-6)


@pytest.mark.parametrize("compile", [False, True])
def test_cuda_in_the_code_runs_on_the_cpu(compile):
    def program(x):
        return x.to("cuda") + torch.ones(2, device="cuda:1") + x.cuda()

    assert load(program, compile=compile)(torch.ones(2)).tolist() == [3, 3]


@pytest.mark.parametrize("transposed", [False, True])
def test_reshape_aliases_only_when_it_can(transposed):
    def program(x):
        x.reshape(-1).add_(1)
        return x

    x = randn(3, 4)
    matches_torch(program, x.t() if transposed else x, plans=1)


def test_overflow_and_nan():
    x = torch.tensor([200, math.nan, -200, 0] * 5)
    matches_torch(lambda x: (x.exp(), x.relu(), torch.max(x, torch.zeros_like(x))), x, plans=1)


def test_constants_made_in_the_call_are_new_each_time():
    def program(x):
        counts = torch.zeros(3)
        counts[1] += 1
        return counts, counts[1:], x + counts

    model = load(program)
    for _ in range(2):
        counts, tail, _ = map(np.asarray, model(torch.zeros(3)))
        assert counts.tolist() == [0, 1, 0] and np.shares_memory(counts, tail)
        counts += 5


def test_identity_of_arguments_is_guarded():
    def program(a, b):
        return a + 1 if a is b else a - 1

    model, x = load(program), torch.zeros(1)
    assert [model(*pair).item() for pair in [(x, x), (x, x.clone()), (x, x), (x, x[:])]] == [1, -1, 1, -1]


def test_random_operators_are_never_folded():
    model = load(from_source("def program(x):\n    return torch.rand(8) - torch.rand(8) + x"))
    first, second = (model(torch.zeros(8)).tolist() for _ in range(2))
    assert first != second and any(first)


@pytest.mark.parametrize("compile", [False, True])
def test_error_in_a_step_says_where(compile):
    model = load(torch.nn.Sequential(torch.nn.Identity(), torch.nn.Embedding(5, 2)), compile=compile)
    with pytest.raises(rushlight.Error, match=r"embedding: index 9 is out of range .* 5\n  in module 1, at "):
        model(torch.tensor([1, 9]))
    assert model(torch.tensor([1, 2])).shape == (2, 2)


def test_a_list_grows_after_an_operator_has_read_it():
    def densely_connected(x):
        features = [x]
        for _ in range(3):
            features.append(torch.cat(features, 1).sum(1, keepdim=True))
        return torch.cat(features, 1)

    matches_torch(densely_connected, torch.randn(2, 3), plans=1)
