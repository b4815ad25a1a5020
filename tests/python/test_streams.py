"""Separate state over shared weights, snapshots, and real-time mode."""

import pickle

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import rushlight
from command import BUILD, ROOT, succeeds
from oracle import saved

POLICY = ROOT / "examples/policy.pt"


class Tracker(nn.Module):
    last: Tensor | None
    history: list[float]

    def __init__(self):
        super().__init__()
        self.cell, self.norm = nn.LSTM(3, 3), nn.BatchNorm1d(3).eval()
        self.register_buffer("total", torch.zeros(1, 3))
        self.last, self.history, self.calls = None, [], 0
        self.window = self.total[:, :2]

    def forward(self, x: Tensor) -> Tensor:
        last = self.last
        y = self.cell(self.norm(x if last is None else x + last))[0]
        self.total += y
        self.last = y
        self.calls += 1
        self.history.append(float(y.sum()))
        return y + self.window.sum() * self.calls + sum(self.history)


@pytest.fixture(params=[True, False], ids=["compiled", "interpreted"])
def tracker(request):
    with saved(torch.jit.script(Tracker().requires_grad_(False))) as path:
        yield rushlight.load(path, compile=request.param), torch.jit.load(path)


def three_calls(model):
    return np.stack([np.asarray(model(torch.full([1, 3], i / 2))) for i in range(3)])


def test_streams_share_parameters_and_no_state(tracker):
    model, original = tracker
    first, second = model.stream(), model.stream()
    start, later = three_calls(original), three_calls(original)
    for stream, expected in [(first, start), (second, start), (first, later), (model, start)]:
        np.testing.assert_allclose(three_calls(stream), expected, atol=1e-5)
    np.testing.assert_allclose(three_calls(model.stream()), later, atol=1e-5)
    assert np.shares_memory(np.asarray(first.cell.weight_ih_l0), np.asarray(model.cell.weight_ih_l0))


def test_a_snapshot_can_be_restored_again_and_again(tracker):
    model, _ = tracker
    fresh, start = model.snapshot(), three_calls(model)
    warm, later = model.snapshot(), three_calls(model)
    assert warm["calls"] == 3 and fresh["last"] is None and "cell.weight_ih_l0" not in warm
    for snapshot, expected in [(fresh, start), (warm, later)] * 2:
        for module in (model, model.stream()):
            module.restore(snapshot)
            np.testing.assert_array_equal(three_calls(module), expected)


def test_a_snapshot_that_does_not_fit_changes_nothing(tracker):
    model, _ = tracker
    fresh = model.snapshot()
    three_calls(model)
    lacking = {key: value for key, value in fresh.items() if key != "total"}
    for key, wrong in {"history": fresh | {"history": "text"}, "extra": fresh | {"extra": 1}, "total": lacking}.items():
        with pytest.raises(rushlight.Error, match=key):
            model.restore(wrong)
        assert model.calls == 3


def test_a_snapshot_pickles():
    model, x = rushlight.load(POLICY), np.ones((1, 47), np.float32)
    model(x)
    other = rushlight.load(POLICY)
    other.restore(pickle.loads(pickle.dumps(model.snapshot())))
    np.testing.assert_array_equal(other(x), model(x))


class Learner(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(1), requires_grad=False)

    def forward(self, x):
        return self.weight.add_(x) + 0


@pytest.mark.parametrize("compile", [True, False])
def test_streams_cannot_write_to_what_they_share(compile):
    with saved(torch.jit.script(Learner())) as path:
        model = rushlight.load(path, compile=compile)
    with pytest.raises(rushlight.Error, match="clone"):
        model.stream()(torch.ones(1))
    assert model.clone()(torch.ones(1)).item() == 1


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(1)  # A trace makes a constant of it.

    def forward(self, x):
        return self.total.add_(x) + 0


@pytest.mark.parametrize("compile", [True, False])
def test_streams_cannot_write_to_a_constant(compile):
    with saved(torch.jit.trace(Accumulator(), torch.zeros(1))) as path:
        model = rushlight.load(path, compile=compile)
    assert [model(torch.ones(1)).item() for _ in range(2)] == [1, 2]
    with pytest.raises(rushlight.Error, match="constant"):
        model.stream()(torch.ones(1))


def test_a_recurrent_layer_follows_an_assigned_weight(tracker):
    model, _ = tracker
    eager = Tracker().requires_grad_(False)
    start, _ = model.snapshot(), three_calls(model)
    model.restore(start)
    model.load_state_dict(eager.state_dict())
    model.cell.weight_ih_l0 = eager.cell.weight_ih_l0 = nn.Parameter(torch.randn(12, 3), requires_grad=False)
    np.testing.assert_allclose(three_calls(model), three_calls(eager), atol=1e-5)


def test_real_time_mode_plans_only_when_asked():
    model, x = rushlight.load(POLICY, threads=1, realtime=True), torch.ones(1, 47)
    with pytest.raises(rushlight.Error, match=r"compile\(\)"):
        model(x)
    model.compile(x)
    model.reset_memory.compile()
    start = model.snapshot()
    first = np.asarray(model(x))
    np.testing.assert_allclose(first, torch.jit.load(POLICY)(x).detach(), atol=1e-6)
    for go_back in (model.reset_memory, lambda: model.restore(start)):
        go_back()
        np.testing.assert_array_equal(model(x), first)


def test_the_control_loop_example():
    assert succeeds(POLICY, 47, program=BUILD / "bin/control_loop").startswith("100000 ticks: median")
