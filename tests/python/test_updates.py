"""Writes happen in program order, reach exactly the memory that they do in PyTorch, and cost no copy of the rest."""

import itertools
import textwrap

import numpy as np
import pytest
import torch
from torch import nn

import rushlight
from oracle import MODES, assert_matches, clone, from_source, saved, tensors_in


def whole_numbers(*shape):
    """Sums and products of these are exact, in whatever order they are taken."""
    return torch.randint(-4, 5, shape).float()


def memory_of(tensor):
    """All that a view lies in, gaps included."""
    return tensor.new_empty(0).set_(tensor.untyped_storage())


def forward(parameters, *lines):
    return f"def forward(self, {parameters}):\n" + textwrap.indent("\n".join(lines), "    ")


def observe(model, arguments, attributes):
    """All that one call does."""
    arguments = clone(arguments)
    try:
        with torch.jit.optimized_execution(False):
            result = model(*arguments)
    except (RuntimeError, IndexError, torch.jit.Error):
        result = "raised"
    state = {name: getattr(model, name) for name in attributes}
    return {"result": result, "inputs": [memory_of(x) for x in tensors_in(arguments)], "state": state}


def behaves_as_torch(source, calls, raises=0, **attributes):
    """Assert that each of the calls, of which so many raise, has PyTorch's result and leaves its inputs and state."""
    print(source)
    with saved(from_source(source, **attributes)) as path:
        reference = torch.jit.load(path)
        models = {mode: rushlight.load(path, threads=1, compile=mode == "compiled") for mode in MODES}
    expected = [clone(observe(reference, arguments, attributes)) for arguments in calls]
    assert sum(isinstance(want["result"], str) for want in expected) == raises, "the program isn't what was meant"
    for mode, model in models.items():
        for call, (arguments, want) in enumerate(zip(calls, expected)):
            assert_matches(observe(model, arguments, attributes), want, where=f"{mode} call {call}")


def square_calls():
    """A layout comes twice, so that its plan also runs on data that it wasn't made for."""
    plain = [whole_numbers(4, 4) for _ in range(2)]
    strided = [whole_numbers(5, 9)[1:, 1::2] for _ in range(2)]
    return [(x,) for x in [*plain, whole_numbers(4, 4).t(), *strided]]


def buffer(*shape):
    return nn.Buffer(whole_numbers(*shape))


# Errors

# Each is right for an index of 1, and fails for one of 9.
FAILURES = {
    "embedding": "torch.embedding(self.table, index)",
    "index_select": "y.index_select(0, index)",
    "subscript": "(y * 2)[index].relu()",
    "gather": "y.gather(0, index.expand(1, 4))",
    "division": "torch.floor_divide(index, 9 - index)",
    "scatter": "torch.zeros(4, 4).index_add_(0, index, y[:1])",
    "size": "y.narrow(0, int(index), 1)",
}
EFFECTS = {
    "input": ["x.add_(1)", "x[1] = 7", "x.mul_(x)"],
    "buffer": ["self.total.add_(x)", "self.total[:, 1] = x[0]", "self.total.neg_()"],
    "scatter": ["self.total.index_add_(0, torch.tensor([2]), x[:1])", "self.total[torch.tensor([0])] = x[1:2]"],
    "overwritten": ["self.total.copy_(x)", "self.total.fill_(3)", "self.total.copy_(x * 2)"],
    "assigned_twice": ["self.held = x + 1", "self.count += 1", "self.held = self.held * 2", "self.count = 5"],
    "assigned_and_put_back": ["old = self.held", "self.held = x * 3", "self.held = old"],
    "tensor_changed_after_assignment": ["z = x + 1", "self.held = z", "z.mul_(2)", "z[0] = 5"],
    "list_changed_after_assignment": ["made = [x + 1]", "self.items = made", "made.append(x * 2)", "made[0].neg_()"],
    "list_attribute": ["self.items.append(x + 1)", "self.items[0].add_(x)", "self.items.pop(0)"],
    "swap": ["old = self.held", "self.held = self.total", "self.total = old", "old.add_(x)"],
    "fusable": ["z = torch.ops.aten.linear(x, self.table)", "self.held = z", "z.add_(x)", "z.relu_()"],
}


def check_failure(effects, failure, position):
    lines = [*EFFECTS[effects][:position], f"found = {FAILURES[failure]}", *EFFECTS[effects][position:]]
    source = forward("x, index", "y = x + 1", *lines, "return found + 1")
    calls = [(whole_numbers(4, 4), torch.tensor([index])) for index in (9, 1, 9, 1, 1, 9)]
    state = {"total": buffer(4, 4), "held": whole_numbers(4, 4), "count": 0, "items": [whole_numbers(4, 4)]}
    behaves_as_torch(source, calls, raises=3, table=buffer(4, 4), **state)


@pytest.mark.parametrize("effects", EFFECTS)
def test_an_error_keeps_what_came_before_it_and_nothing_after(effects):
    for position in range(len(EFFECTS[effects]) + 1):
        check_failure(effects, "embedding", position)


@pytest.mark.parametrize("failure", FAILURES)
def test_each_kind_of_error_comes_in_its_turn(failure):
    check_failure("buffer", failure, 2)
    check_failure("assigned_twice", failure, 2)


@pytest.mark.parametrize("use", ["torch.zeros_like(found)", "found.fill_(1)", "torch.ones(found.dim())"])
@pytest.mark.parametrize("failure", FAILURES)
def test_an_operator_fails_even_if_nothing_reads_its_elements(failure, use):
    lines = ["y = x + 1", f"found = {FAILURES[failure]}", "self.total.add_(x)", f"return {use}"]
    calls = [(whole_numbers(4, 4), torch.tensor([index])) for index in (9, 1, 9)]
    behaves_as_torch(forward("x, index", *lines), calls, raises=2, table=buffer(4, 4), total=buffer(4, 4))


@pytest.mark.full
@pytest.mark.parametrize(("effects", "failure"), list(itertools.product(EFFECTS, FAILURES)))
def test_every_error_at_every_position(effects, failure):
    for position in range(len(EFFECTS[effects]) + 1):
        check_failure(effects, failure, position)


def test_of_two_operators_that_can_fail_each_stops_the_call_at_its_own_place():
    lines = ["self.total.add_(1)", "a = x[i]", "self.count += 1", "self.total[0] = a[0]", "b = x[j]", "x.zero_()"]
    indices = [(1, 1), (9, 1), (1, 9), (9, 9), (2, 3)]
    calls = [(whole_numbers(4, 4), torch.tensor([i]), torch.tensor([j])) for i, j in indices]
    behaves_as_torch(forward("x, i, j", *lines, "return b + a"), calls, raises=3, total=buffer(4, 4), count=0)


@pytest.mark.parametrize("trips", [3, 40], ids=["unrolled", "long"])
def test_an_error_in_a_loop_keeps_the_trips_before_it(trips):
    body = ["self.total.add_(1)", "self.count += 1", "x = x + self.total[indices[i : i + 1]]", "self.held = x"]
    source = forward("x, indices", f"for i in range({trips}):", *(f"    {line}" for line in body), "return x")
    calls = [(whole_numbers(4), torch.eye(trips + 1)[bad].long() * 9) for bad in (trips, 0, 2, trips - 1, trips)]
    behaves_as_torch(source, calls, raises=3, total=buffer(4, 4), held=whole_numbers(1, 4), count=0)


# Order and aliasing

# The statement that makes `z`, the tensor that a program writes to.
TARGETS = {
    "input": "z = x",
    "buffer": "z = self.total",
    "intermediate": "z = x * 2",
    "constant": "z = torch.ones(4, 4)",
}


def check_writes(target, lines):
    source = forward("x", TARGETS[target], *lines)
    state = {"total": buffer(4, 4), "weight": nn.Parameter(whole_numbers(4, 4), requires_grad=False)}
    behaves_as_torch(source, square_calls(), **{name: x for name, x in state.items() if f"self.{name}" in source})


def sweep(*tables):
    """Every combination. A quick run takes a third of them, which has each entry of each table."""
    return [
        pytest.param(*(key for _, key in case), marks=[pytest.mark.full] if sum(i for i, _ in case) % 3 else [])
        for case in itertools.product(*map(enumerate, tables))
    ]


GAPS = {
    "fill": ["y = z[::2]", "y.as_strided([3], [1]).fill_(7)"],
    "after_asking_the_offset": [
        "y = z[:, ::2]",
        "n = y.storage_offset() - z.storage_offset()",
        "y.as_strided([3], [1]).fill_(7 + n)",
    ],
    "after_asking_the_strides": ["y = z[1::2]", "n = y.stride(0)", "y.as_strided([2, 3], [4, 1]).add_(n)"],
    "after_reading_a_value": ["y = z[:, 1::2]", "n = float(x[0, 0])", "y.as_strided([5], [1]).add_(n)"],
    "past_the_end": ["y = z[0, :2]", "n = float(x[0, 0])", "y.as_strided([7], [1]).mul_(n)"],
    "before_the_start": ["y = z[2:]", "n = float(x[0, 0])", "y.as_strided([4], [1], z.storage_offset() + 1).sub_(n)"],
    "read_back": ["y = z[:, ::2]", "n = float(x[0, 0])", "z[:, 1] = n", "z[3] = y.as_strided([4], [1]) * 2"],
    "interleaved": ["a, b = z[:, ::2], z[:, 1::2]", "n = float(x[0, 0])", "a.add_(n)", "b.mul_(a)", "a.sub_(b)"],
    "diagonal": ["z.diagonal().zero_()", "z.t()[1:, ::3].add_(1)"],
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("write", GAPS)
def test_writes_into_the_gaps_of_a_view(write, target):
    check_writes(target, [*GAPS[write], "return z + 1"])


# PyTorch refuses a partial overlap that it can see, and leaves one that it can't undefined. These are the rest.
OVERLAPS = {
    "itself": ["z.add_(z)", "z.copy_(z)", "z.mul_(z)"],
    "other_rows": ["z[:2] = z[2:]", "z[3].add_(z[0])"],
    "other_columns": ["z[:, ::2] = z[:, 1::2]", "z[:, 3].sub_(z[:, 0])"],
    "shifted_clone": ["z[1:] = z[:-1].clone()"],
    "shifted_back_clone": ["z[:, :-1] = z[:, 1:].clone()"],
    "shifted_formula": ["z[1:] = z[:-1] * 2 + z[1:]"],
    "transposed_formula": ["z.copy_(z.t() + 1)"],
    "transposed_clone": ["z.add_(z.t().clone())"],
    "broadcast_row": ["z.sub_(z[0] * 1)"],
    "flip": ["z.copy_(z.flip(0))"],
    "roll": ["z.copy_(z.roll(1, 1))"],
    "cat": ["z.copy_(torch.cat([z[1:], x[:1]]))"],
    "reduction": ["z.sub_(z.sum(0))"],
    "product": ["z.copy_(torch.ops.aten.linear(z, self.weight))"],
    "product_added": ["z.add_(torch.ops.aten.linear(z, self.weight))"],
    "swap": ["first = z[0].clone()", "z[0] = z[1]", "z[1] = first"],
    "permutation": ["z[torch.tensor([1, 2, 3, 0])] = z.clone()"],
    "gathered": ["z.index_copy_(0, torch.tensor([1, 2]), z[torch.tensor([0, 1])])"],
    "added_by_index": ["z.index_add_(0, torch.tensor([1, 2]), z[:2] * 1)"],
    "own_mask": ["z[z > 0] = -1.0", "z.masked_fill_(z.t() < 0, 2)"],
    "own_index": ["z.scatter_(1, z[:, :1].abs().long() % 4, 9.0)"],
    "out": ["torch.add(z, x, out=z)"],
}


@pytest.mark.parametrize(("write", "target"), sweep(OVERLAPS, TARGETS))
def test_the_source_comes_from_the_target(write, target):
    check_writes(target, [*OVERLAPS[write], "return z + 1"])


# What is read before the write, and how it is used after. A pass that joins the two moves the read past the write.
READS = {
    "clone": ("z.clone()", "r"),
    "elementwise": ("(z * 2 + 1).relu()", "r * 3 - z"),
    "row": ("z[1] * 2", "r + z[1]"),
    "cast": ("z.double()", "r + z"),
    "linear_add": ("torch.ops.aten.linear(z, self.weight)", "(r + z).relu()"),
    "linear_weight": ("torch.ops.aten.linear(x + 1, z)", "r + z"),
    "residual": ("z + 1", "torch.ops.aten.linear(z, self.weight) + r"),
    "padding": ("torch.constant_pad_nd(z[None], [1, 1])", "torch.conv1d(r, self.weight[:, :, None])"),
    "convolution": ("torch.conv1d(z[None], self.weight[:, :, None])", "(r + z).relu()"),
    "cat": ("torch.cat([z, z])", "r + 1"),
    "repeated": ("z.sum(0) * 2", "r - z.sum(0) * 2"),
}
WRITES = {
    "whole": "z.add_(1)",
    "row": "z[1] = 5.0",
    "copy": "z.copy_(x.flip(0) + 1)",
    "index": "z.index_add_(0, torch.tensor([1, 1]), x[:2] + 1)",
}


@pytest.mark.parametrize(("read", "write", "target"), sweep(READS, WRITES, TARGETS))
def test_a_read_before_a_write_sees_the_old_values(read, write, target):
    before, after = READS[read]
    check_writes(target, [f"r = {before}", WRITES[write], f"return {after}"])


CONSTANTS = {
    "zeros": "torch.zeros(4, 4)",
    "like": "torch.ones_like(x)",
    "literal": "torch.tensor([[1.0, 2.0, 3.0, 4.0]]).repeat(4, 1)",
    "arange": "torch.arange(16.0).view(4, 4)",
    "derived": "self.weight * 2",
    "cloned": "self.weight.clone()",
    "transposed": "self.weight.t().contiguous()",
}


@pytest.mark.parametrize("constant", CONSTANTS)
def test_a_constant_that_is_written_is_new_in_each_call(constant):
    made = [f"a = {CONSTANTS[constant]}", f"b = {CONSTANTS[constant]}", "early = torch.ops.aten.linear(x, a)"]
    for write in ["a.add_(x)", "a[1] += x[0]", "a[2] += 1", "a.index_add_(0, torch.tensor([3]), x[:1])"]:
        check_writes(
            "input", [*made, write, "return early, a, b, torch.ops.aten.linear(x, a), torch.ops.aten.linear(x, b)"]
        )


@pytest.mark.parametrize("constant", CONSTANTS)
def test_a_constant_that_is_kept_is_new_in_each_call(constant):
    lines = ["self.total.add_(x)", "old = self.total", f"self.total = {CONSTANTS[constant]}", "return old"]
    check_writes("input", lines)


COPIES = {
    "then_the_copy_is_written": ["z.copy_(y)", "z.add_(1)"],
    "then_the_source_is_written": ["z.copy_(y)", "y.add_(1)"],
    "then_a_row_of_the_copy": ["z.copy_(y)", "z[1] = 9.0"],
    "then_a_row_of_the_source": ["z.copy_(y)", "y[1] = 9.0"],
    "then_by_index": ["z.copy_(y)", "z.index_fill_(1, torch.tensor([2]), 9)", "y[torch.tensor([0])] = 8.0"],
    "there_and_back": ["z.copy_(y)", "z[0] = 9.0", "y.copy_(z)", "z[1] = 8.0"],
    "through_a_third": ["w = torch.empty_like(y).copy_(y)", "y.copy_(z)", "z.copy_(w)", "w[0] = 9.0"],
    "under_a_view": ["w = z[1]", "z.copy_(y)", "w.add_(1)"],
}


@pytest.mark.parametrize(("copy", "target", "source"), sweep(COPIES, TARGETS, TARGETS))
def test_a_copy_is_no_alias(copy, target, source):
    check_writes(target, [TARGETS[source].replace("z =", "y ="), *COPIES[copy], "return y, z, y - z"])


def test_a_copy_of_a_weight_is_no_alias():
    for target in TARGETS:
        check_writes(target, ["z.copy_(self.weight)", "z[0] += 1", "return torch.ops.aten.linear(z, self.weight)"])


# Memory

ROWS, WIDTH = 10_000, 1024
# Each changes at most the rows `index`, of which the first is `row`. `x` has values for them.
ROW_UPDATES = {
    "row": "k[row] = x[0]",
    "slice": "k[row : row + 1, 8:] = x[:1, 8:]",
    "slice_add": "k[row : row + 1] += x[:1]",
    "narrow": "k.narrow(0, row, 1).copy_(x[:1]).mul_(2)",
    "transposed": "k.t()[:, row] = x[0]",
    "index_copy": "k.index_copy_(0, index, x)",
    "index_copy_transposed": "k.t().index_copy_(1, index, x.t())",
    "index_add": "k.index_add_(0, index, x)",
    "index_fill": "k.index_fill_(0, index, 2.0)",
    "index_put": "k[index] = x",
    "index_put_accumulate": "k.index_put_([index], x, True)",
    "index_put_adjacent": "k[index, index % 7] = x[:, 0]",
    "index_put_apart": "k.view(-1, 32, 32)[index, :, index % 7] = x[:, :32]",
    "index_put_inner": "k.view(1, -1, 1024)[:, index] = x",
    "index_put_mask": "k[torch.zeros(k.size(0), dtype=torch.bool).index_fill_(0, index, 1)] = x",
    "scatter": "k.scatter_(0, index[:, None].expand_as(x), x)",
    "scatter_value": "k.scatter_(0, index[:, None].expand_as(x), 2.0)",
    "scatter_add": "k.scatter_add_(0, index[:, None].expand_as(x), x)",
    "scatter_reduce_amax": "k.scatter_reduce_(0, index[:, None].expand_as(x), x, 'amax')",
    "scatter_reduce_mean": "k.scatter_reduce_(0, index[:, None].expand_as(x), x, 'mean', include_self=False)",
    "put": "k.put_(index * 1024 + 5, x[:, 0])",
    "put_accumulate": "k.put_(index * 1024 + 5, x[:, 0], True)",
}


def row_updates(rows):
    """A module that has for each update a method that does it to a buffer, and one that does it to an input."""
    methods = []
    for name, line in ROW_UPDATES.items():
        body = f"    {line}\n    return k[:4].sum(0) + k[row]\n"
        methods.append(f"def {name}_buffer(self, x, index, row: int):\n    k = self.k\n{body}")
        methods.append(f"def {name}_input(self, x, index, row: int, k):\n{body}")
    return from_source("".join(methods), k=nn.Buffer(torch.zeros(rows, WIDTH)))


@pytest.fixture(scope="module")
def large_buffer():
    """Of 40 MB."""
    with saved(module := row_updates(ROWS)) as path:
        yield path, module


@pytest.fixture(scope="module")
def smaller_buffer():
    """Of 2 MB, since a profile copies what it overwrites."""
    with saved(row_updates(500)) as path:
        yield path


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("target", ["buffer", "input"])
@pytest.mark.parametrize("update", ROW_UPDATES)
def test_updating_a_few_rows_needs_no_room_for_the_rest(large_buffer, update, target, mode):
    path, reference = large_buffer
    # Neither the mapped file nor the caller's array is counted.
    model = rushlight.load(path, threads=1, compile=mode == "compiled", max_memory=4 << 20, verify_checksums=False)
    ours, theirs = ([torch.from_numpy(np.zeros((ROWS, WIDTH), np.float32))] * (target == "input") for _ in range(2))
    near = torch.tensor([*range(20), *range(ROWS - 20, ROWS)])
    reference.k[near] = 0
    for row in [1, *range(1, 12)]:
        arguments = whole_numbers(2, WIDTH), torch.tensor([row, ROWS - row]), row
        with torch.jit.optimized_execution(False):
            want = getattr(reference, f"{update}_{target}")(*arguments, *theirs)
        assert_matches(getattr(model, f"{update}_{target}")(*arguments, *ours), want)
    assert_matches([*ours, model.k][0][near], [*theirs, reference.k][0][near])


@pytest.mark.parametrize("target", ["buffer", "input"])
@pytest.mark.parametrize("update", [name for name in ROW_UPDATES if name != "index_put_mask"])
def test_a_plan_does_that_itself_and_not_by_falling_back(smaller_buffer, update, target):
    method = getattr(rushlight.load(smaller_buffer, threads=1, max_memory=1 << 20), f"{update}_{target}")
    inputs = [torch.zeros(500, WIDTH)] * (target == "input")
    profile = method.profile(torch.ones(2, WIDTH), torch.tensor([1, 7]), 1, *inputs)
    assert [plan.reason for plan in profile.plans] == [""]
