"""Recurrent layers, their cells and packed sequences."""

from functools import partial

import pytest
import torch
from torch import nn, randn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import rushlight
from oracle import assert_matches, load, matches_torch

LAYERS = {
    "lstm": nn.LSTM,
    "projected": partial(nn.LSTM, proj_size=3),
    "gru": nn.GRU,
    "tanh": nn.RNN,
    "relu": partial(nn.RNN, nonlinearity="relu"),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize(
    "options",
    [{"bias": False}, {"num_layers": 2, "bidirectional": True, "batch_first": True}, {"dtype": torch.float64}],
    ids=["plain", "stacked", "float64"],
)
def test_layers(kind, options):
    layer = LAYERS[kind](5, 19, **options).eval()
    x = randn(4, 3, 5, dtype=options.get("dtype"))
    with torch.no_grad():
        state = layer(x)[1]
    matches_torch(layer, x, state, trace=True)


@pytest.mark.parametrize("make", [nn.LSTMCell, nn.GRUCell, nn.RNNCell, partial(nn.RNNCell, nonlinearity="relu")])
def test_cells(make):
    cell, x = make(5, 19), randn(2, 5)
    with torch.no_grad():
        state = cell(x)
    matches_torch(cell, x, state, trace=True)


class Packed(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, lengths):
        y, state = self.layer(pack_padded_sequence(x, lengths, batch_first=True))
        return pad_packed_sequence(y, batch_first=True, padding_value=-1.0, total_length=7), state


@pytest.mark.parametrize("kind", ["lstm", "gru", "tanh"])
def test_packed_sequences(kind):
    model = Packed(LAYERS[kind](5, 9, num_layers=2, bidirectional=True)).eval()
    matches_torch(model, randn(4, 6, 5), torch.tensor([5, 3, 3, 1]))


def test_lengths_must_be_sorted():
    with pytest.raises(rushlight.Error, match=r"the lengths \[1, 2\] must be in decreasing order"):
        rushlight.ops.call("aten::_pack_padded_sequence", randn(3, 2, 4), torch.tensor([1, 2]), False)


def test_the_state_must_suit_the_batch():
    with pytest.raises(rushlight.Error, match=r"the state \[3, 4\] doesn't suit a batch of 2"):
        rushlight.ops.call("aten::gru_cell", randn(2, 5), randn(3, 4), randn(12, 5), randn(12, 4))


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell])
def test_a_cell_from_torch_jit_trace_trains(kind, compile):
    """The trace holds the cell's own operators, which write in place to each part of an `unsafe_chunk`."""
    cell, x = kind(3, 4), torch.randn(2, 3)
    loaded = load(torch.jit.trace(cell, x), compile=compile).requires_grad_()
    for _ in range(3):
        cell(x)[0].sin().sum().backward()
        loaded(rushlight.from_dlpack(x))[0].sin().sum().backward()
    assert_matches([p.grad for p in loaded.parameters()], [p.grad for p in cell.parameters()])
