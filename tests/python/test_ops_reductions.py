"""Reductions and scans, where OpInfo's samples don't reach."""

import pytest
import torch
from torch import inf, nan, randn

import rushlight
from oracle import assert_matches, matches_torch
from rushlight.ops import call


def test_nans_infinities_and_ties():
    def reduce(x):
        extremes = (*x.max(1), *x.min(1), x.amax(), x.argmin(0), *x.cummax(1), *x.cummin(1), *x.aminmax(dim=1))
        sums = x.logsumexp(1), x.logcumsumexp(1), x.nansum(1), x.nanmean(1), x.var(1), x.all(1), x.count_nonzero(1)
        return extremes, sums, [x.norm(p, 1) for p in (0, 1, 2, inf, -inf)]

    rows = [[1, nan, 3, nan], [nan, 1, 2, 0], [-inf, -inf, -inf, -inf], [2, inf, inf, 2], [5, 0, 5, 0]]
    matches_torch(reduce, torch.tensor(rows), trace=True)


@pytest.mark.parametrize("dims", [(2, 3), (1,), (0, 3), (0, 1, 2, 3)])
def test_channels_last(dims):
    x = randn(2, 19, 5, 7).contiguous(memory_format=torch.channels_last)
    matches_torch(lambda x: (x.sum(dims), x.mean(dims, True), x.amax(dims), x.std(dims), x.argmax(), x.cumsum(2)), x)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_accumulates_widely(dtype):
    x = (1 + randn(3, 5000)).to(dtype)
    matches_torch(lambda x: (x.sum(1), x.mean(), (300 * x).std(1), x.cumsum(1), x.norm(2, 1), *x.max(1)), x)


def test_complex():
    x = randn(3, 5, dtype=torch.complex64)
    matches_torch(lambda x: (x.sum(1), x.mean(), x.prod(0), x.cumprod(1), *torch.var_mean(x, 1), x.norm(3, 1)), x)


def test_small_integers():
    x = torch.tensor([[200, 100, 0], [255, 255, 255]], dtype=torch.uint8)
    matches_torch(lambda x: (x.sum(1), x.prod(1), x.cumsum(1, dtype=torch.uint8), x.all(1), x.amin(1), x.diff()), x)


def test_variance_far_from_zero():
    x = 1e4 + randn(4, 1001)
    assert_matches(call("aten::var", x, 1), x.double().var(1).float())


def test_empty_list_of_dimensions():
    x = torch.tensor([[0.0, 2.0], [3.0, 4.0]])
    for name in ("any", "all", "sum", "amax", "count_nonzero"):
        assert_matches(call(f"aten::{name}", x, []), getattr(torch.ops.aten, name)(x, []), where=name)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("amax", (randn(2, 0), [1]), r"the input \[2, 0\] has no elements along the dimensions \[1\]"),
        ("sum", (randn(2, 3), [1, -1]), r"\[1, -1\] names a dimension twice"),
        ("var", (torch.arange(3),), r"must be floating-point or complex, but it is int64\[3\]"),
    ],
)
def test_errors(name, args, message):
    with pytest.raises(rushlight.Error, match=message):
        call(f"aten::{name}", *args)
