"""Losses and distances, where OpInfo's samples don't reach."""

import pytest
import torch
import torch.nn.functional as F
from torch import rand, randn

import rushlight
from oracle import assert_matches, matches_torch
from rushlight.ops import call

aten = torch.ops.aten


@pytest.mark.parametrize("reduction", [0, 1, 2])
@pytest.mark.parametrize(("name", "positions"), [("nll_loss_forward", ()), ("nll_loss2d_forward", (2, 3))])
def test_total_weight(name, positions, reduction):
    args = randn(6, 4, *positions), torch.randint(4, (6, *positions)), rand(4), reduction, 1
    assert_matches(call(f"aten::{name}", *args), tuple(getattr(aten, name)(*args)))


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_label_smoothing(reduction):
    def losses(x, classes, probabilities, weight):
        options = {"reduction": reduction, "label_smoothing": 0.2}
        return [F.cross_entropy(x, y, w, **options) for y in (classes, probabilities) for w in (weight, None)]

    classes = torch.tensor([[0, -100], [3, 2], [1, 1]])
    matches_torch(losses, randn(3, 4, 2), classes, randn(3, 4, 2).softmax(1), rand(4), trace=True, plans=1)


def test_ignored_targets_hide_their_scores():
    x = torch.tensor([[-torch.inf, torch.nan], [-1.0, -2.0]])
    matches_torch(lambda x, y: (F.nll_loss(x, y), F.nll_loss(x[:1], y[:1])), x, torch.tensor([-100, 1]))


def test_extreme_probabilities():
    def losses(p, y):
        logits = 200 * p - 100
        entropies = F.binary_cross_entropy(p, y), F.binary_cross_entropy_with_logits(logits, y, pos_weight=y + 1)
        return entropies, F.kl_div(logits, y, reduction="none")

    matches_torch(losses, torch.tensor([0.0, 0.0, 1.0, 1.0]), torch.tensor([0.0, 1.0, 0.0, 1.0]), trace=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half(dtype):
    functions = F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss, F.cosine_similarity, F.pairwise_distance
    matches_torch(lambda x, y: [f(x, y) for f in functions], randn(8, 30).to(dtype), randn(8, 30).to(dtype))


@pytest.mark.parametrize("zero_infinity", [False, True])
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_ctc_with_repeats_and_impossible_or_empty_targets(reduction, zero_infinity):
    def loss(x, targets, times, lengths):
        padded = F.ctc_loss(x.log_softmax(2), targets, times, lengths, 3, reduction, zero_infinity)
        return padded, F.ctc_loss(x[:, 0].log_softmax(1), targets[0], (6,), (3,), 3, reduction)

    targets = torch.tensor([[1, 1, 2], [0, 0, 0], [2, 1, 0], [1, 2, 1]])
    matches_torch(loss, randn(6, 4, 4), targets, torch.tensor([6, 4, 5, 0]), torch.tensor([3, 3, 0, 0]), trace=True)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("ctc_loss", (randn(3, 1, 4), torch.tensor([[4]]), [3], [1]), "index 4 is out of range"),
        ("ctc_loss", (randn(3, 1, 4), torch.tensor([[1]]), [4], [1]), "the input length 4 of at most 3"),
        ("ctc_loss", (randn(3, 1, 4), torch.tensor([1]), [3], [2]), r"don't suit the lengths \[2\]"),
        ("multi_margin_loss", (randn(1, 3), torch.tensor([3])), "index 3 is out of range"),
        ("nll_loss", (randn(2, 3), torch.tensor([0, 3])), "index 3 is out of range for a dimension of size 3"),
        ("nll_loss", (randn(2, 3), torch.tensor([0])), r"takes class indices of the shape \[2\]"),
        ("binary_cross_entropy", (torch.tensor([1.5]), torch.ones(1)), "must be from 0 to 1, but got 1.5 and 1"),
        ("cdist", (randn(2, 3), randn(2, 4)), "must be matrices with rows of one length"),
    ],
)
def test_errors(name, args, message):
    with pytest.raises(rushlight.Error, match=message):
        call(f"aten::{name}", *args)
