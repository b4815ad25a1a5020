"""Sizes in a trace of PyTorch's code: which uses leave them free to vary, and which are guarded."""

import copy
import json
import math
import numbers
import pickle
import sys
import zipfile

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from saving import assert_same


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "trace.pt")


def assert_one_path_serves(function, example, other, file):
    """A file traced on the example alone gives the right answer on other arguments, and changes them alike."""
    rushlight.trace(function, example, threads=1).save(file)
    for model in (torch.jit.load(file), rushlight.load(file, threads=1)):
        for args in (example, other):
            ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
            assert_same(model(*ours), function(*theirs))
            assert_same(ours, theirs)


def described(n):
    print(f"{n} columns")
    torch._assert(n > 0, f"there are {n:d} columns, {n!r}")
    return n


FREE = {
    "isinstance": lambda n: isinstance(n, int) + isinstance(n * 2 - 1, numbers.Integral) + isinstance(n / 2, float),
    "not a float": lambda n: 1 + isinstance(n, float | str),
    "type": lambda n: (type(n) == int) + (type(n + 1) in {int, str}),  # noqa: E721
    "exact type": lambda n: n + (type(n) is int) + (type(n / 2) is float),
    "arithmetic": lambda n: (7 - n) // 2 + -n % 3 + abs(1 - n) + (n & 6) + sum(divmod(n, 2)) + n**2,
    "floats": lambda n: n**-0.5 + 2.5 // n + math.ceil(n / 2) + math.floor(n * 0.7) + 2.0**n,
    "numpy operand": lambda n: n * np.int64(2),
    "copied": copy.deepcopy,
    "none": lambda n: 1 + (n == None),  # noqa: E711
    "message": described,
}
GUARDED = {
    "key": lambda n: {3: 2.0, 5: 4.0}[n],
    "key of a sum": lambda n: {(4, 1.5): 2.0, (6, 2.5): 4.0}[n + 1, n / 2],
    "format": lambda n: int(f"{n:03d}"[-1]),
    "str": lambda n: int(str(n)) + float(repr(n / 2)),
    "percent": lambda n: int("%d" % n),  # noqa: UP031
    "shape as text": lambda n: ord(str(torch.Size([n]))[-3]),
    "ufunc": lambda n: float(np.sqrt(n)),
    "array": lambda n: float(np.prod([n, n / 2]) + (np.ones(2) * n).sum()),
    "range": lambda n: sum(range(n)) + len([0] * n),
    "method": lambda n: n.to_bytes(1, "big")[0] + n.numerator,
    "shift": lambda n: (1 << n) ^ ~n,
    "complex": lambda n: abs(1j * n),
    "pickle": lambda n: pickle.loads(pickle.dumps(n)),
    "json": lambda n: int(json.dumps(n)),
    "round": lambda n: round(n * 0.5),
}


@pytest.mark.parametrize("use", FREE.values(), ids=FREE)
def test_a_size_is_an_int_that_may_vary(use, file):
    assert_one_path_serves(lambda x: x * use(x.shape[1]), (torch.randn(2, 3),), (torch.randn(2, 5),), file)


def test_type_is_hidden_only_while_tracing():
    def function(x):
        made = type("Made", (), {})
        assert type(x.size(0)) is int and isinstance(made, type) and not isinstance(x, type)
        return x

    before = sys.gettrace()
    rushlight.trace(function, torch.ones(2))
    assert "type" not in globals() and sys.gettrace() is before


def test_layers_have_the_same_guards_and_an_error_names_the_layer(file):
    class Layer(nn.Module):
        def forward(self, x):
            return x[:, 1:] * 2 if x.size(1) > 3 else x

    model = nn.Sequential(*(Layer() for _ in range(4)))
    rushlight.trace(model, torch.randn(2, 9)).save(file)
    with zipfile.ZipFile(file) as archive:
        lines = [line for name in archive.namelist() if name.endswith(".py") for line in archive.open(name)]
    guards = [line for line in lines if b"Its guard is" in line]
    assert (len(guards), len(set(guards))) == (4, 2)  # The first layer's names the input.
    with pytest.raises(rushlight.ModelError, match=r"(?s)Its guard is that .*size.*in module 2,"):
        rushlight.load(file)(torch.randn(2, 5))


@pytest.mark.parametrize("use", GUARDED.values(), ids=GUARDED)
def test_a_size_whose_number_is_used_is_guarded(use):
    def function(x):
        return x * use(x.shape[1])

    example, other = torch.randn(2, 3), torch.randn(2, 5)
    traced = rushlight.trace(function, example, threads=1)
    with pytest.raises(rushlight.ModelError, match=r"Its guard is that .*size\(x, 1\)"):
        traced.clone()(other)
    for x in (example, other):
        assert_same(traced(x), function(x))


def test_a_write_happens_once_when_sizes_must_be_real_ints():
    traced = rushlight.trace(lambda x: x.add_(1) * len(json.dumps(x.size(0))), x := torch.zeros(10))
    assert not x.any() and traced(x).tolist() == [2] * 10 and x.tolist() == [1] * 10


def test_a_size_that_outlives_its_trace_is_a_constant():
    class Remembers(nn.Module):
        def forward(self, x):
            self.width = getattr(self, "width", x.size(1))
            return x.reshape(-1, self.width) * first_seen(2 * x.dim(), lambda: x.size(0))

    seen = {}

    def first_seen(key, make):
        return seen.setdefault(key, make())

    model, x = Remembers(), torch.randn(4, 6)
    rushlight.trace(model, torch.randn(2, 3))
    assert type(model.width) is int
    assert_same(rushlight.trace(model, torch.randn(1, 9))(x), x.reshape(-1, 3) * 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.max_pool1d(x, x.size(2)),
        lambda x: F.avg_pool2d(x, kernel_size=x.shape[1:]),
        lambda x: x.unfold(2, x.size(2) - 1, 1) + torch.linspace(0, 1, x.size(2) - 1),
        lambda x: F.scaled_dot_product_attention(x, x, x, scale=x.size(2) ** -0.5),
        lambda x: torch.tensor([[x.size(1), 1], [2, x.size(2)]]) * x.new_tensor(x.size(0) / 2),
        lambda x: x.as_strided((x.size(0), 2), (x.stride(0), x.stride()[-1])),
        lambda x: torch.arange((x > 0).sum()) + (x > 0).sum().item(),
        lambda x: x.new(x.size(0), 2).zero_(),
        lambda x: x + 1 if x.is_contiguous() else x,
    ],
)
def test_sizes_stay_free_on_their_way_into_operators(function, file):
    assert_one_path_serves(function, (torch.randn(2, 3, 4),), (torch.randn(3, 5, 7),), file)


@pytest.mark.parametrize(
    "name", ["add", "sub", "subtract", "mul", "multiply", "div", "divide", "true_divide", "floor_divide"]
)
def test_a_size_as_the_first_operand(name, file):
    def function(x):
        f, n = getattr(torch, name), x.size(0)
        results = [f(n, 2), f(-n, 2.5), f(n / 2, n), f(7, 2), f(n, x), f(n, x[1].int()), f(n, 2, out=x.new_zeros(()))]
        if name in ("div", "divide"):
            results += [f(-n, other, rounding_mode=mode) for other in (2, x) for mode in ("trunc", "floor")]
        if name in ("add", "sub", "subtract"):
            results += [f(n, 2, alpha=3), f(n, x, alpha=3)]
        return results

    assert_one_path_serves(function, (torch.arange(1.0, 6),), (torch.arange(1.0, 8),), file)


def test_a_quotient_of_sizes_as_a_size():
    traced = rushlight.trace(lambda x: x.view(torch.div(x.size(0), 2, rounding_mode="trunc"), 2), torch.ones(8))
    assert_same(traced(torch.arange(6.0)), torch.arange(6.0).view(3, 2))


def test_a_size_stays_free_on_its_way_into_a_module(file):
    class Positions(nn.Module):
        def forward(self, count, shape):
            return torch.arange(count) * shape[1]

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.positions = Positions()

        def forward(self, x):
            return x + self.positions(x.size(1), shape=x.shape)

    assert_one_path_serves(Model(), (torch.randn(2, 3),), (torch.randn(4, 5),), file)


def test_a_count_is_that_of_when_it_was_read(file):
    def function(n):
        before = n.item()
        return n.add_(1) * before

    assert_one_path_serves(function, (torch.tensor(2),), (torch.tensor(5),), file)


def filled(x):
    y = torch.empty(0)
    before = y.size(0)
    return torch.add(x, 1, out=y) * y.size(0) + before


def turned(x):
    y = x.clone()
    before = y.size(0)
    return y.t_() * y.size(0) + before


@pytest.mark.parametrize("function", [filled, turned])
def test_a_size_is_that_of_when_it_was_read(function, file):
    assert_one_path_serves(function, (torch.randn(2, 2),), (torch.randn(3, 5),), file)
