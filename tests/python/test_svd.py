"""The singular value decomposition, on the kinds of matrix that are hard for its iteration."""

import itertools

import pytest
import torch

import rushlight
from oracle import as_torch


def with_values(x, values):
    u, _, vh = torch.linalg.svd(x, full_matrices=False)
    return u * values(torch.arange(vh.size(0), dtype=torch.float64)) @ vh


def graded(count, step):
    return 10 ** (step * (torch.arange(count, dtype=torch.float64) - (count if step > 0 else 0)))


def bidiagonal(x):
    return x.triu().tril(1)


KINDS = {
    "random": lambda x: x,
    "zeros": torch.zeros_like,
    "ones": torch.ones_like,
    "huge": lambda x: x * 1e300,
    "tiny": lambda x: x * 1e-300,
    "sparse": lambda x: x * (x.abs() > 1.5),
    "small integers": lambda x: x.real.round().to(x.dtype),
    "equal values": lambda x: with_values(x, torch.ones_like),
    "clusters": lambda x: with_values(x, lambda i: 1e-9 ** (i % 3) * (1 + 1e-14 * i)),
    "low rank": lambda x: with_values(x, lambda i: (i < 2).double()),
    "falling rows": lambda x: x * graded(x.size(0), -7)[:, None],
    "rising columns": lambda x: x * graded(x.size(1), 7),
    "rising band": lambda x: bidiagonal(x) * graded(x.size(1), 3),
    "band with zeros": lambda x: bidiagonal(x * (x.abs() > 0.5)),
    "band of ones": lambda x: bidiagonal(torch.ones_like(x)),
    "shift": lambda x: torch.ones_like(x).triu(1).tril(1),
}


def assert_near(got, want):
    torch.testing.assert_close(got, want, rtol=0, atol=1e-13)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_factors(kind, dtype):
    for rows, columns, full in itertools.product([1, 2, 3, 9, 33, 70], [1, 2, 3, 9, 33, 70], [False, True]):
        a = KINDS[kind](torch.randn(rows, columns, dtype=dtype))
        u, values, vh = map(as_torch, rushlight.linalg.svd(rushlight.as_tensor(a), full))
        want = torch.linalg.svdvals(a)
        scale, count = want[0].item() or 1, min(rows, columns)
        assert_near(values / scale, want / scale)
        assert torch.equal(as_torch(rushlight.linalg.svdvals(rushlight.as_tensor(a))), values)
        assert_near(u[:, :count] * (values / scale) @ vh[:count], a / scale)
        assert_near(u.mH @ u, torch.eye(rows if full else count, dtype=dtype))
        assert_near(vh @ vh.mH, torch.eye(columns if full else count, dtype=dtype))


def test_a_diagonal_keeps_its_small_values():
    values = torch.tensor([1e-200, -3, 0, 1e-17, 1e50], dtype=torch.float64)
    got = rushlight.linalg.svdvals(rushlight.as_tensor(values.diag()))
    assert got.tolist() == values.abs().sort(descending=True).values.tolist()
