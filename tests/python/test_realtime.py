"""With `realtime=True`, a call that was compiled never raises for want of a plan, whatever happens in between."""

import itertools

import pytest
import torch
from torch import Tensor, nn, randn

import rushlight
from oracle import assert_matches, clone, from_source, load

LIMITS = pytest.mark.parametrize("max_memory", [None, 4 << 20], ids=["unlimited", "limited"])


def check(model, reference, *arguments):
    with torch.jit.optimized_execution(False):
        assert_matches(model(*clone(arguments)), reference(*clone(arguments)))


def refuses(method, *arguments):
    with pytest.raises(rushlight.Error, match=r"compile\(\)"):
        method(*arguments)


COUNTERS = {
    "int_unused": ["self.steps += 1", "return x * 2"],
    "int_in_arithmetic": ["self.steps += 1", "return (x * 2 + self.steps).relu()"],
    "int_returned": ["self.steps += 1", "return x * 2, self.steps"],
    "float": ["self.phase += 0.125", "return torch.sin(x + self.phase) * 2"],
    "float_from_a_tensor": ["self.phase = 0.5 * self.phase + float(x[0])", "return x * self.phase"],
    "tensor": ["self.cursor += 1", "return x * self.cursor"],
    "ring": ["self.ring[self.steps] = x", "self.steps = (self.steps + 1) % 100", "return self.ring.sum(0)"],
    "ring_read": ["old = self.ring[self.steps % 100] * 2", "self.ring[self.steps % 100] = x", "self.steps += 1",
                  "return old + x"],
    "ring_by_tensor": ["self.ring.index_copy_(0, self.cursor % 100, x[None])", "self.cursor += 1",
                       "return self.ring.sum(0)"],
    "ring_by_item": ["self.ring[int(self.cursor) % 100] = x", "self.cursor += 1", "return self.ring.sum(0)"],
    "toggle": ["self.odd = not self.odd", "return x * 2 if self.odd else x.tanh()"],
    "every_seventh": ["self.steps += 1", "if self.steps % 7 == 0:", "    self.ring[0] += x", "return x + self.ring[0]"],
    "late_branch": ["self.steps += 1", "if self.steps > 300:", "    x = x.tanh() * 3", "return x + 1"],
    "late_reset": ["self.steps += 1", "self.ring[0] += x", "if self.steps == 300:", "    self.ring.zero_()",
                   "    self.steps = 0", "return self.ring[0] * 2"],
    "late_flag": ["self.steps += 1", "y = x.tanh() if self.odd else x * 2", "self.odd = self.steps > 300", "return y"],
    "warm_up": ["self.steps = min(self.steps + 1, 150)", "return x * (self.steps / 150)"],
}  # fmt: skip


def counting(counter):
    state = {"steps": 0, "phase": 0.0, "odd": False}
    buffers = {"ring": nn.Buffer(torch.zeros(100, 4)), "cursor": nn.Buffer(torch.tensor([0]))}
    return from_source("\n    ".join(["def forward(self, x):", *COUNTERS[counter]]), **state, **buffers)


@LIMITS
@pytest.mark.parametrize("counter", COUNTERS)
def test_a_counter_needs_no_new_plan(counter, max_memory):
    reference = counting(counter)
    model = load(reference, realtime=True, max_memory=max_memory)
    model.compile(randn(4))
    inputs = torch.randint(-4, 5, (400, 4)).float()
    got = [model(x) for x in inputs]
    with torch.jit.optimized_execution(False):
        want = [reference(x) for x in inputs]
    if isinstance(want[0], tuple):
        assert [count for _, count in got] == [count for _, count in want]
        got, want = [x for x, _ in got], [x for x, _ in want]
    assert_matches(rushlight.stack(got), torch.stack(want))


@pytest.mark.parametrize("counter", ["int_unused", "int_returned", "tensor"])
def test_a_counter_does_not_let_a_new_shape_pass(counter):
    model = load(counting(counter), realtime=True)
    model.compile(randn(4))
    for _ in range(100):
        model(randn(4))
    refuses(model, randn(5))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4).requires_grad_(False)

    def forward(self, x: Tensor, flag: bool, scale: float, shift: int):
        y = self.linear(x)
        y = y * x.sum().item() if flag else -y
        if bool(x[0, 0] > 0):
            y = y.tanh()
        return (y * scale + shift).relu() + 1


def signed(sign, rows=1):
    x = randn(rows, 4)
    x[0, 0] = sign
    return x


def test_compiling_a_second_branch_keeps_the_first():
    module, branches = Branches(), itertools.product([1, -1], [False, True])
    for pair in itertools.permutations(branches, 2):
        model = load(module, realtime=True)
        for sign, flag in pair:
            model.compile(signed(sign), flag, 2.0, 0)
        for sign, flag in pair * 2:
            check(model, module, signed(sign), flag, 2.0, 0)


@LIMITS
@pytest.mark.parametrize("order", ["forwards", "backwards", "shuffled"])
def test_compiling_one_branch_or_scalar_loses_no_other(order, max_memory):
    cases = list(itertools.product([1, -1], [False, True], [i / 4 for i in range(12)], [0, 3]))
    positions = {"forwards": range(96), "backwards": range(95, -1, -1), "shuffled": torch.randperm(96)}[order]
    module = Branches()
    model = load(module, realtime=True, max_memory=max_memory)
    for sign, *scalars in (cases[i] for i in positions):
        model.compile(signed(sign), *scalars)
    for sign, *scalars in cases:
        check(model, module, signed(sign), *scalars)
    refuses(model, signed(1, rows=2), False, 1.0, 0)


def test_steady_calls_lose_no_other_plan():
    module = Branches()
    model, cases = load(module, realtime=True), list(itertools.product([False, True], range(12)))
    for flag, scale in cases:
        model.compile(signed(1), flag, float(scale), 0)
    for flag, scale in [*[cases[3]] * 200, *cases, *[cases[-1]] * 200, *cases]:
        check(model, module, signed(1), flag, float(scale), 0)


@LIMITS
def test_any_number_of_shapes_can_be_compiled(max_memory):
    module = nn.Sequential(nn.ConvTranspose1d(8, 8, 4, 2), nn.BatchNorm1d(8), nn.ReLU()).eval().requires_grad_(False)
    model = load(module, realtime=True, max_memory=max_memory)
    for length in range(1, 101):
        model.compile(randn(1, 8, length))
    for length in range(1, 101):
        check(model, module, randn(1, 8, length))
    refuses(model, randn(1, 8, 101))
    check(model, module, randn(1, 8, 1))


def test_a_compile_that_does_not_fit_evicts_nothing():
    module = nn.Sequential(nn.Linear(16, 4096), nn.Softmax(0), nn.Linear(4096, 4)).requires_grad_(False)
    model = load(module, realtime=True, max_memory=2 << 20)
    for rows in range(1, 9):
        model.compile(randn(rows, 16))
    with pytest.raises(rushlight.Error, match="max_memory"):
        model.compile(randn(1000, 16))
    for rows in range(1, 9):
        check(model, module, randn(rows, 16))


class Calibrated(nn.Module):
    """`forward` only reads what each of the other methods changes."""

    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(4, 4), nn.BatchNorm1d(4)
        self.offset, self.mix, self.held = nn.Buffer(randn(4)), nn.Buffer(randn(4, 4)), randn(4)
        self.gain = 1.0

    def forward(self, x):
        return (self.norm(self.linear(x)) @ self.mix + self.offset * 2 + self.held.tanh()) * self.gain

    @torch.jit.export
    def write_whole(self, x):
        self.offset.copy_(x[0])

    @torch.jit.export
    def write_part(self, x):
        self.mix[1] = x[0]

    @torch.jit.export
    def write_statistics(self, x):
        self.norm.running_mean.copy_(x.mean(0))

    @torch.jit.export
    def assign_buffer(self, x):
        self.offset = x[0] * 2

    @torch.jit.export
    def assign_tensor(self, x):
        self.held = x[0] + 1

    @torch.jit.export
    def assign_float(self, x):
        self.gain += 0.25


WRITERS = ["write_whole", "write_part", "write_statistics", "assign_buffer", "assign_tensor", "assign_float"]


def calibrated(methods, **options):
    module = Calibrated().eval().requires_grad_(False)
    model = load(module, realtime=True, **options)
    for method in methods:
        getattr(model, method).compile(randn(2, 4))
    return model, module


def change(model, module, writer):
    check(getattr(model, writer), getattr(module, writer), randn(2, 4))


@LIMITS
@pytest.mark.parametrize("writer_first", [True, False], ids=["writer_first", "reader_first"])
@pytest.mark.parametrize("writer", WRITERS)
def test_one_method_changes_what_another_was_compiled_against(writer, writer_first, max_memory):
    model, module = calibrated([writer, "forward"] if writer_first else ["forward", writer], max_memory=max_memory)
    for calls in [1] * 12 + [100, 1]:
        x = randn(2, 4)
        for _ in range(calls):
            result = model(x)
        assert_matches(result, module(x))
        change(model, module, writer)
    refuses(model, randn(3, 4))


@pytest.mark.parametrize("snapshot_first", [True, False], ids=["snapshot_first", "compile_first"])
def test_restoring_needs_no_new_plan(snapshot_first):
    model, module = calibrated([] if snapshot_first else ["forward", *WRITERS])
    x = randn(2, 4)
    snapshots = [(model.snapshot(), module(x))]
    for method in ["forward", *WRITERS] if snapshot_first else []:
        getattr(model, method).compile(x)
    for writer in WRITERS:
        change(model, module, writer)
        snapshots.append((model.snapshot(), module(x)))
    for snapshot, want in snapshots * 3:
        model.restore(snapshot)
        assert_matches(model(x), want)
        for writer in WRITERS:
            getattr(model, writer)(x)


@pytest.mark.parametrize("change", ["t_()", "unsqueeze_(0).squeeze_(0)"])
def test_a_buffer_that_is_reshaped_in_place(change):
    reference = from_source(f"def forward(self, x):\n    return self.grid.{change} @ x", grid=nn.Buffer(randn(4, 4)))
    model, x = load(reference, realtime=True), randn(4)
    model.compile(x)
    for _ in range(5):
        assert_matches(model(x), reference(x))


def test_a_call_that_fails_loses_no_plan():
    source = "def forward(self, x, index):\n    self.steps += 1\n    return self.total.add_(x)[index] * self.steps"
    reference = from_source(source, steps=0, total=nn.Buffer(torch.zeros(4)))
    model, x = load(reference, realtime=True), torch.ones(4)
    model.compile(x, torch.tensor([1]))
    for _ in range(12):
        for module in (model, reference):
            with pytest.raises(RuntimeError, match="out of"):
                module(x, torch.tensor([9]))
        check(model, reference, x, torch.tensor([2]))
