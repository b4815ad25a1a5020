"""The backend of `torch.compile` behaves as eager PyTorch does."""

import copy
import gc
import math
import os
import subprocess
import sys
import textwrap
from unittest import mock

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn, randn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan
from torch.multiprocessing.reductions import StorageWeakRef

import models
import rushlight
from command import ROOT
from oracle import assert_matches, clone


@pytest.fixture(autouse=True)
def fresh_and_without_gradients():
    torch._dynamo.reset()
    with torch.no_grad():
        yield


@pytest.fixture
def plans_made(monkeypatch, capfd):
    """A function that counts the plans made since it was last called."""
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,print")
    return lambda: capfd.readouterr().err.count("weights, modules and containers are unchanged")


@pytest.fixture
def weights_read(monkeypatch):
    """A function that counts the weights that were read to find a write, since it was last called."""
    spy = mock.Mock(wraps=rushlight._core.checksums)
    monkeypatch.setattr(rushlight._core, "checksums", spy)
    return lambda: sum(len(spy.call_args_list.pop().args[0]) for _ in list(spy.call_args_list))


def compiled(function, **options):
    return torch.compile(function, backend="rushlight", fullgraph=True, **options)


def matches_eager(function, *calls, **options):
    """Compares the results of each tuple of arguments, and the arguments afterwards."""
    ours = compiled(function, **options)
    for args in calls:
        theirs, mine = clone(args), clone(args)
        assert_matches((ours(*mine), mine), (function(*theirs), theirs))


def small_net():
    return nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(16, 3)).eval()


@pytest.mark.parametrize("name", ["resnet18", pytest.param("minilm", marks=pytest.mark.full)])
def test_real_models(name):
    model = models.build(name)
    ours = compiled(model)
    for batch in (2, 3):
        inputs = models.WORKLOADS[name].inputs(batch)
        assert_matches(ours(*inputs), model(*inputs), 1e-4)


def test_a_call_that_needs_no_gradients_though_they_are_enabled():
    layer, x = nn.Linear(2, 2), randn(2)
    with torch.enable_grad():
        matches_eager(lambda x: layer(x).argmax(), (x,))


# Writes.


def test_the_model_writes_to_its_parameters_and_buffers():
    class Running(nn.Module):
        def __init__(self):
            super().__init__()
            self.total, self.norm = nn.Parameter(torch.zeros(3)), nn.BatchNorm1d(3)

        def forward(self, x):
            self.total[1:] += x.sum(0)[1:]
            return self.norm(x) * self.total

    mine, theirs = Running(), Running()
    ours = compiled(mine)
    for _ in range(3):
        x, version = randn(4, 3), mine.total._version
        assert_matches((ours(x), mine.state_dict()), (theirs(x), theirs.state_dict()))
        assert mine.total._version > version


def test_the_model_writes_to_arguments_that_overlap():
    def function(a, b):
        a.mul_(2)
        return a + b

    x = randn(8)
    matches_eager(function, (x[1:5], x[3:7]))


def write_rows(cache, x, at):
    cache[1] = x
    cache[:2, 1:3] += x[1:3]
    cache[3, :2] = 7
    cache[:, at] = x[0]
    cache.index_copy_(0, at, x[None])
    return cache[:3].sum(), cache[1], cache


def read_before_and_after(cache, x, at):
    old, view = cache[1].clone(), cache[1]
    cache[at] = x
    cache[1, 1:] = cache[1, :-1].clone()
    cache[0] = cache[1] + old
    return old, view * 2, view


def exchange(cache, x, at):
    old = cache[0].clone()
    cache[0], x[:] = x, old


def write_a_changed_copy(cache, x, at):
    changed = cache.index_put((at,), x)
    total = cache.sum(0)
    cache.copy_(changed)
    return total


def write_over_an_update(cache, x, at):
    cache[at] = x
    row = cache.t()[1]
    row[:2] = 0
    cache.mul_(2)[0] = x
    return row + 1


def scatter_from_itself(cache, x, at):
    cache.copy_(cache.slice_scatter(cache[:2], 0, 1, 3))


@pytest.mark.parametrize(
    "function",
    [write_rows, read_before_and_after, exchange, write_a_changed_copy, write_over_an_update, scatter_from_itself],
)
def test_writes_to_parts_of_an_argument(function):
    matches_eager(function, *((randn(5, 4)[1:], randn(4), torch.tensor([at])) for at in (1, 2)))


def test_a_write_to_part_of_an_argument_copies_nothing_else(monkeypatch, capfd):
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,print")
    cache = randn(1000, 4)
    version = cache._version
    compiled(write_rows)(cache, randn(4), torch.tensor([1]))
    assert cache._version > version
    whole = [line for line in capfd.readouterr().err.splitlines() if ": float32[1000, 4] = " in line]
    assert whole and all(line.endswith("in place") for line in whole)


def fused_step(kind):
    def step(model):
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter)
        kind(model.parameters(), lr=0.1, fused=True).step()

    return step


def test_every_change_to_a_weight_is_seen():
    x = randn(1, 2, 4, 4)
    changes = {
        "in place": lambda model: model[0].weight.mul_(2),
        "through data": lambda model: model[4].weight.data[0].add_(1),
        "through NumPy": lambda model: model[1].running_mean.numpy().fill(0.5),
        "new data": lambda model: setattr(model[4].weight, "data", randn(3, 16)),
        "new parameter": lambda model: setattr(model[0], "weight", nn.Parameter(randn(4, 2, 3, 3))),
        "state dict": lambda model: model.load_state_dict(small_net().state_dict()),
        "Adam": fused_step(torch.optim.Adam),
        "SGD": fused_step(torch.optim.SGD),
    }
    for name, change in changes.items():
        model = small_net()  # A weight that keeps changing is no longer packed.
        ours = compiled(model)
        ours(x)
        before = ours(x)
        change(model)
        assert not torch.allclose(model(x), before), name
        assert_matches(ours(x), model(x), where=name)


def in_numpy(weight):
    return nn.Parameter(torch.from_numpy(array := weight.numpy().copy())), array


def with_numpy_view(weight):
    return weight, weight.numpy()


def with_dlpack_view(weight):
    return (buffer := nn.Parameter(weight.clone(), requires_grad=False)), np.from_dlpack(buffer)


def in_shared_memory(weight):
    other = torch.UntypedStorage._new_shared_fd_cpu(*weight.share_memory_().untyped_storage()._share_fd_cpu_())
    return weight, torch.empty(0).set_(other).view_as(weight)


@pytest.mark.parametrize("share", [in_numpy, with_numpy_view, with_dlpack_view, in_shared_memory])
def test_a_write_through_an_older_pointer_is_seen(share):
    model, x = nn.Linear(128, 128), torch.ones(128)
    model.weight, other = share(model.weight)
    ours = compiled(model)
    for _ in range(3):
        assert_matches(ours(x), model(x))
        ours(x)
        other[-1, -1] += 1


def test_two_models_over_one_storage_both_see_a_write():
    first, second, x = nn.Linear(4, 4), nn.Linear(4, 4), torch.ones(4)
    compiled(first)(x)
    for _ in range(2):
        first.weight.data += 1
        second.weight = nn.Parameter(first.weight.data)
        for model in (second, first):
            assert_matches(compiled(model)(x), model(x))


def test_only_weights_that_may_have_changed_are_read(weights_read, plans_made):
    model, x = small_net(), randn(1, 2, 4, 4)
    ours = compiled(model)
    ours(x)
    assert (weights_read(), plans_made()) == (8, 1)
    ours(x)
    assert (weights_read(), plans_made()) == (0, 0)
    model[0].weight.data_ptr()
    for read in (1, 0):
        ours(x)
        assert (weights_read(), plans_made()) == (read, 0)


def test_the_weights_of_a_mapped_checkpoint(tmp_path, weights_read):
    model, x = nn.Linear(128, 128, bias=False), torch.ones(128)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "model.safetensors")
    model.load_state_dict(safetensors.torch.load_file(tmp_path / "model.safetensors"), assign=True)
    ours = compiled(model)
    for read in (1, 0 if os.access("/proc/self/pagemap", os.R_OK) else 1):
        assert_matches(ours(x), model(x))
        assert weights_read() == read
    for _ in range(2):
        model.weight.data[-1, -1] += 1
        assert_matches(ours(x), model(x))


def test_a_table_is_read_where_it_lies(weights_read):
    model, rows = nn.Embedding(5, 3), torch.tensor([4, 0])
    ours = compiled(model)
    for _ in range(2):
        assert_matches(ours(rows), model(rows))
        model.weight.data += 1
    assert weights_read() == 0


def test_a_write_anywhere_in_a_large_weight_is_seen():
    model, x = nn.Linear(512, 600), torch.ones(512)
    ours = compiled(model, options={"threads": 2})
    for row in (0, 300, -1):
        ours(x)
        model.weight.data[row, -1] += 1
        assert_matches(ours(x), model(x))


@pytest.mark.full
@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}], ids=str)
def test_a_compiled_optimizer(options):
    mine = nn.Linear(2, 2)
    theirs = copy.deepcopy(mine)
    for model in (mine, theirs):
        optimizer = torch.optim.Adam(model.parameters(), **options)
        step = torch.compile(optimizer.step, backend="rushlight") if model is mine else optimizer.step
        for _ in range(2):
            with torch.enable_grad():
                model(torch.ones(2)).square().sum().backward()
            step()
    assert_matches(mine.state_dict(), theirs.state_dict())


def test_freezing_sees_the_writes_that_pytorch_counts():
    model, x = nn.Linear(4, 4), randn(4)
    frozen = compiled(model, options={"freezing": True})
    frozen(x)
    model.weight.add_(1)
    assert_matches(frozen(x), model(x))


# Results.


@pytest.mark.parametrize("scale", [1, 100])  # Only small results are copied.
def test_results_share_storage_and_have_strides_as_in_eager(scale):
    def function(x, image):
        y = x * 2
        return (
            x,
            x[1:].t(),
            y,
            y[1],
            *y.split(2),
            x.clone(),
            image.relu(),
            y.t().sin(),
            y.as_strided((2, 2), (1, 1), 1),
            torch.complex(x, y).conj(),
        )

    def sharing(tensors):
        addresses = [x.untyped_storage().data_ptr() for x in tensors]
        return [(addresses.index(at), x.stride(), x.storage_offset()) for at, x in zip(addresses, tensors)]

    args = randn(5, 3 * scale**2)[1:], randn(2, 3, 4 * scale, 4 * scale).contiguous(memory_format=torch.channels_last)
    got, want = compiled(function)(*args), function(*args)
    assert_matches(got, want)
    assert sharing([*args, *got]) == sharing([*args, *want])


def test_a_result_can_grow():
    result = compiled(lambda x: x + 1)(torch.ones(1))
    assert torch.ones(3, out=result.resize_(0)).tolist() == [1, 1, 1]


def test_a_constant_result_is_new_each_time():
    weight = nn.Parameter(torch.ones(100_000))
    ours = compiled(lambda: (weight * 2, weight * 2, weight.clone(), torch.tensor([1.0, 2.0])))
    for _ in range(2):
        assert [x.add_(1)[-1].item() for x in ours()] == [3, 3, 2, 3]


def test_as_strided_counts_from_the_start_of_the_storage():
    matches_eager(lambda x: x.as_strided((2, 2), (3, 1), 1) + x.t().sin().as_strided((2,), (1,), 1), (randn(4, 3)[2:],))


# PyTorch's settings.


def test_the_default_dtype():
    function = compiled(lambda n: (n / 3, n.sqrt(), torch.ones(2)))
    for dtype in (torch.float32, torch.float64):
        torch.set_default_dtype(dtype)
        try:
            assert_matches(function(n := torch.arange(3)), (n / 3, n.sqrt(), torch.ones(2)))
        finally:
            torch.set_default_dtype(torch.float32)


def test_a_seed_gives_the_numbers_that_eager_draws():
    def function(x):
        attended = nn.functional.scaled_dot_product_attention(x, x, x)
        return nn.functional.dropout(attended) + torch.rand(4), torch.randint(9, (3,)), torch.randn_like(x)

    x, draws = randn(1, 1, 3, 4), []
    for each in (compiled(function), function):
        torch.manual_seed(1)
        draws.append((each(x), each(x), torch.rand(1)))
    assert_matches(*draws)


def test_inference_mode():
    with torch.inference_mode():
        model, x = nn.Linear(2, 3), randn(2)
        ours = compiled(model)
        for _ in range(2):
            assert_matches(ours(x), model(x))
            model.weight.add_(1)
        assert_matches(compiled(model, options={"freezing": True})(x), model(x))


def test_autocast():
    with torch.autocast("cpu"):
        matches_eager(nn.Linear(4, 2), (randn(3, 4),))


def test_modes_and_options():
    for settings in ({"mode": "max-autotune"}, {"options": {"triton.cudagraphs": True, "winograd": False}}):
        matches_eager(lambda x: x.relu(), (randn(2),), **settings)
    for settings, message in [
        ({"mode": "fast"}, "mode must be one of default"),
        ({"options": {"thread": 2}}, "'thread' is neither"),
        ({"options": {"threads": 0}}, "threads must be a positive"),
    ]:
        with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=message):
            compiled(lambda x: x.relu(), **settings)(randn(2))


# What a graph may hold.


def test_dynamic_sizes_and_numbers():
    def function(x, k, scale):
        n = x.shape[0]
        return x[: math.ceil(n / 2)].flatten() * scale + k, x[x > 0], torch.div(n, 2), x.view(-1, n), n // 2

    matches_eager(function, (randn(4, 2), 2, 0.5), (randn(7, 2), 3, 1.5), dynamic=True)


def test_branches_and_loops():
    def function(x):
        y = torch.cond(x.sum() > 0, torch.neg, torch.exp, (x,))
        _, y = torch.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * x), (torch.tensor(0), y))
        return map_rows(lambda row: row + x[0], y), scan(lambda total, row: (total + row, total * row), x[0] * 1, y)

    matches_eager(function, (torch.ones(3, 2),), (-torch.ones(3, 2),))


@torch.library.custom_op("rushlight_tests::halve", mutates_args=["counter"])
def halve(x: torch.Tensor, counter: torch.Tensor) -> torch.Tensor:
    counter += 1
    return x / 2


halve.register_fake(lambda x, counter: torch.empty_like(x))


def test_custom_operators_and_effects():
    matches_eager(lambda x, counter: halve(torch.linalg.inv(x), counter) + 1, (randn(2, 2), torch.zeros(1)))
    with pytest.raises(rushlight.Error, match=r"linalg\.inv"):
        compiled(lambda x: torch.linalg.inv(x))(torch.zeros(2, 2))


def test_what_is_unsupported_says_so():
    with pytest.raises(rushlight.UnsupportedError, match="float8_e5m2"):
        compiled(lambda x: x.to(torch.float8_e5m2))(randn(2))
    with pytest.raises(rushlight.UnsupportedError, match="on meta"):
        compiled(lambda x: x + 1)(torch.ones(2, device="meta"))


# Instances and memory.


def test_instances_of_one_class_keep_their_plans(plans_made):
    nets, x = [small_net() for _ in range(3)], randn(1, 2, 4, 4)
    ours = list(map(compiled, nets))
    for expected in (3, 0, 0):
        assert_matches([each(x) for each in ours], [net(x) for net in nets])
        assert plans_made() == expected


def test_a_model_that_is_dropped_is_freed():
    model = nn.Linear(4, 4)
    compiled(model)(randn(4))
    other = copy.deepcopy(model)  # The first instance may live on in Dynamo's caches.
    compiled(other)(randn(4))
    memory = StorageWeakRef(other.weight.untyped_storage())
    del other
    gc.collect()
    assert memory.expired()


@pytest.mark.full
def test_the_graphs_of_a_model_share_one_packed_copy_of_its_weights():
    script = """
        import resource, torch

        def run(model, width):
            ours = torch.compile(model, backend="rushlight")
            with torch.no_grad():
                for shape in [(2,), (3,), (5,), (2, 3), ()]:
                    ours(torch.ones(*shape, width))
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        large = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(16)))
        before = run(torch.nn.Linear(2, 2), 2)
        torch._dynamo.reset()
        print((run(large, 2048) - before) * 1024 / (16 * 2048 * 2048 * 4))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    copies = subprocess.run(command, cwd=ROOT / "build/python", check=True, capture_output=True, text=True).stdout
    assert float(copies) < 1.2
