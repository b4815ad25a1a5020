"""The program that the ranks of `test_distributed.py` run. Its argument names the functions to call.

It doesn't import torch, which would take longer than the checks.
"""

import io
import os
import signal
import sys

import numpy as np
import pytest

import rushlight as rl
from rushlight import distributed as dist
from rushlight import nn
from rushlight.distributed import ReduceOp
from rushlight.nn.parallel import DistributedDataParallel

TINY_BUCKETS = 100 / 2**20


def array(x):
    return np.array(x.detach().tolist())


def assert_close(actual, expected):
    assert (actual is None) == (expected is None)
    if actual is not None:
        np.testing.assert_allclose(array(actual), array(expected), rtol=1e-10, atol=1e-13)


def assert_same_on_all_ranks(tensors):
    for x in tensors:
        parts = [rl.empty_like(x) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x)
        assert all(part.tolist() == x.tolist() for part in parts)


def samples(seed, *sizes):
    return rl.tensor(np.random.default_rng(seed).normal(size=sizes))


def own_rows(x):
    return x[dist.get_rank() :: dist.get_world_size()]


def network(seed):
    rl.manual_seed(seed)
    layers = nn.Conv1d(2, 4, 3), nn.GELU(), nn.Flatten(), nn.LayerNorm(12), nn.Linear(12, 8), nn.Tanh(), nn.Linear(8, 1)
    return nn.Sequential(*layers).double()


def reloaded(model):
    file = io.BytesIO()
    model.save(file)
    return rl.load(file.getvalue()).requires_grad_()


def reductions():
    rank, count = dist.get_rank(), dist.get_world_size()
    every = np.array([[r + 1, 5 - r, 0, 2] for r in range(count)])
    folds = {ReduceOp.SUM: np.sum, ReduceOp.PRODUCT: np.prod, ReduceOp.MIN: np.min, ReduceOp.MAX: np.max}
    for dtype in (rl.float16, rl.bfloat16, rl.float32, rl.float64, rl.uint8, rl.int32, rl.int64):
        for op, fold in folds.items():
            x = rl.tensor(every[rank]).to(dtype)
            dist.all_reduce(x, op)
            assert x.tolist() == fold(every, 0).tolist(), (dtype, op)

    matrix = np.full((3, 4), float(rank))
    dist.all_reduce(matrix[:, ::2], ReduceOp.AVG)
    assert matrix.tolist() == [[(count - 1) / 2, rank] * 2] * 3
    leaf, flag = rl.tensor(1j * rank + 1, requires_grad=True), rl.tensor(rank == 0)
    large, empty = rl.ones(300_000), rl.ones(0, 2)
    for x in (leaf, flag, large, empty):
        dist.all_reduce(x)
    assert leaf.item() == count + 1j * sum(range(count)) and flag.item() is True and (large == count).all()


def broadcasts_and_gathers():
    rank, last = dist.get_rank(), dist.get_world_size() - 1
    turned = (rl.arange(6).view(2, 3) + rank).T
    dist.broadcast(turned, src=last)
    assert turned.tolist() == (np.arange(6).reshape(2, 3) + last).T.tolist()
    parts = [np.zeros(2, np.int16) for _ in range(last + 1)]
    dist.all_gather(parts, np.array([rank, -rank], np.int16))
    assert [part.tolist() for part in parts] == [[r, -r] for r in range(last + 1)]
    dist.barrier()


def bad_arguments():
    x, frozen = rl.ones(2), np.ones(2)
    frozen.flags.writeable = False
    for message, call in {
        "from 0 to": lambda: dist.broadcast(x, dist.get_world_size()),
        "average of int64": lambda: dist.all_reduce(x.long(), ReduceOp.AVG),
        "maximum of complex": lambda: dist.all_reduce(rl.tensor(1j), ReduceOp.MAX),
        "must be a rushlight.distributed.ReduceOp": lambda: dist.all_reduce(x, "sum"),
        "not float": lambda: dist.all_reduce(1.5),
        "read-only": lambda: dist.all_reduce(frozen),
        "writable copy": lambda: dist.all_reduce(np.ones(3)[::-1]),
        "list must hold": lambda: dist.all_gather([], x),
        "called already": dist.init_process_group,
        "nothing to average": lambda: DistributedDataParallel(nn.ReLU()),
        "bucket_cap_mb": lambda: DistributedDataParallel(nn.Linear(1, 1), bucket_cap_mb=0),
    }.items():
        with pytest.raises(rl.Error, match=message):
            call()


def training():
    """Built in and loaded, in one bucket and in many. Only rank 0 starts from the reference's weights."""
    for prepare in (lambda model: model, reloaded):
        for size in (25, TINY_BUCKETS):
            alone, model = network(0), DistributedDataParallel(prepare(network(dist.get_rank())), bucket_cap_mb=size)
            optimizers = rl.optim.AdamW(alone, lr=0.01), rl.optim.AdamW(model, lr=0.01)
            for step in range(4):
                x = samples(step, 6, 2, 5)
                for module, optimizer, given in zip((alone, model), optimizers, (x, own_rows(x))):
                    optimizer.zero_grad()
                    module(given).square().mean().backward()
                    optimizer.step()
            for mine, reference in zip(model.module.parameters(), alone.parameters(), strict=True):
                assert_close(mine, reference)
            assert_same_on_all_ranks(model.parameters())


def accumulation():
    alone, own, model = network(0), network(0), DistributedDataParallel(network(0), bucket_cap_mb=TINY_BUCKETS)
    batches = [samples(seed, 6, 2, 5) for seed in range(3)]
    with model.no_sync():
        for module in (model, own):
            module(own_rows(batches[0])).mean().backward()
    assert_close(model.parameters()[0].grad, own.parameters()[0].grad)
    for x in batches[1:]:  # The last pass adds to gradients that are averages already.
        model(own_rows(x)).mean().backward()
    for x in batches:
        alone(x).mean().backward()
    for mine, reference in zip(model.parameters(), alone.parameters()):
        assert_close(mine.grad, reference.grad)


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        rl.manual_seed(0)
        self.shared, self.idle = nn.Linear(3, 3).double(), nn.Linear(3, 3).double()
        self.heads = nn.ModuleList([nn.Linear(3, 1).double() for _ in range(3)])

    def forward(self, x, *, head):
        return self.heads[head](self.shared(self.shared(x).tanh())).sum()


def parameters_that_some_ranks_miss():
    count, alone, model = dist.get_world_size(), Branches(), DistributedDataParallel(Branches(), bucket_cap_mb=1e-9)
    for step in range(3):
        working = range(1, count) if step == 2 else range(count)  # In the end, rank 0 has no samples.
        alone.zero_grad()
        model.zero_grad()
        for rank in working:
            (alone(samples(rank, 3), head=(rank + step) % 3) / count).backward()
        if (rank := dist.get_rank()) in working:
            model(samples(rank, 3), head=(rank + step) % 3).backward()
        else:
            model.average_gradients()
        for mine, reference in zip(model.parameters(), alone.parameters()):
            assert_close(mine.grad, reference.grad)
    assert model.module.idle.weight.grad is None


def mixed_dtypes():
    layers = nn.ModuleList([nn.Linear(2, 1).to(dtype) for dtype in (rl.float32, rl.float64, rl.bfloat16)])
    model = DistributedDataParallel(layers)
    sum(x.float().sum() * 2 * dist.get_rank() for x in layers.parameters()).backward()
    for x in model.parameters():
        assert x.grad.dtype == x.dtype and (x.grad == dist.get_world_size() - 1).all()


def buffers():
    for prepare in (lambda model: model, reloaded):
        for is_spread in (True, False):
            first, own = (nn.BatchNorm1d(3).double() for _ in range(2))
            model = DistributedDataParallel(prepare(nn.BatchNorm1d(3).double()), broadcast_buffers=is_spread)
            for step in range(4):
                first(samples((step, 0), 4, 3))
                own(samples((step, dist.get_rank()), 4, 3))
                model(samples((step, dist.get_rank()), 4, 3)).sum().backward()
                assert_close(model.module.running_var, (first if is_spread else own).running_var)
            if dist.get_rank() == 0:  # A call needs no other rank.
                assert model.eval()(samples(0, 4, 3)).shape == (4, 3)


def two_models_in_one_pass():
    alone = network(0), network(1)
    wrapped = [DistributedDataParallel(network(seed), bucket_cap_mb=TINY_BUCKETS) for seed in (0, 1)]
    x = samples(0, 6, 2, 5)
    for (a, b), given in ((alone, x), (wrapped, own_rows(x))):
        (a(given) * b(given)).mean().backward()
    for model, reference in zip(wrapped, alone):
        assert_close(model.parameters()[0].grad, reference.parameters()[0].grad)


def fail_at_the_end_of_a_pass(model):
    given = samples(0, 6, 2, 5).requires_grad_().exp()
    loss = model(given * 2).mean()
    given += 1
    with pytest.raises(rl.Error, match="overwritten"):
        loss.backward()


def a_pass_that_failed():
    alone, model, x = network(0), DistributedDataParallel(network(0), bucket_cap_mb=TINY_BUCKETS), samples(0, 6, 2, 5)
    fail_at_the_end_of_a_pass(model)
    model.zero_grad()
    model(own_rows(x)).mean().backward()
    alone(x).mean().backward()
    for mine, reference in zip(model.parameters(), alone.parameters()):
        assert_close(mine.grad, reference.grad)


def changes_after_wrapping():
    model, x = DistributedDataParallel(network(0)), samples(dist.get_rank(), 2, 2, 5)
    model.requires_grad_(False).requires_grad_(True)
    model(x).sum().backward()
    assert_same_on_all_ranks(each.grad for each in model.parameters())
    model.module[6] = nn.Linear(8, 2).double()
    with pytest.raises(rl.Error, match=r"6\.weight was replaced"):
        model(x)


def disagreements():
    rank = dist.get_rank()
    with pytest.raises(rl.Error, match=r"out of step.*sum of float32\[1\]"):
        dist.all_reduce(rl.ones(rank + 1))
    with pytest.raises(rl.Error, match=r"out of step.*barrier"):
        dist.barrier() if rank == 0 else dist.broadcast(rl.ones(1), 0)
    with pytest.raises(rl.Error, match=r"out of step.*wrapping 2 parameters"):
        DistributedDataParallel(nn.Linear(2, 2 + rank))


def forks_and_rejoining():
    if (child := os.fork()) == 0:
        try:
            dist.barrier()
        except rl.Error as error:
            os._exit(7 if "forked" in str(error) else 1)
        os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    dist.destroy_process_group()
    with pytest.raises(rl.Error, match="init_process_group first"):
        dist.get_rank()
    dist.init_process_group()
    dist.barrier()


# Ways in which rank 1 lets rank 0 down.


def ends_early():
    model = DistributedDataParallel(nn.Linear(1, 1))
    for _ in range(3 - dist.get_rank()):
        model(rl.ones(1)).backward()


def raises():
    assert dist.get_rank() == 0, "a bug of the user's"
    dist.barrier()


def breaks_off_a_pass():
    """Rank 0 then finds that a bucket had left before the pass ended."""
    model = DistributedDataParallel(network(0), bucket_cap_mb=TINY_BUCKETS)
    fail_at_the_end_of_a_pass(model) if dist.get_rank() == 1 else dist.barrier()


def hangs():
    dist.destroy_process_group()
    dist.init_process_group(timeout=0.2)
    signal.pause() if dist.get_rank() == 1 else dist.barrier()


if __name__ == "__main__":
    dist.init_process_group("mpi")
    for name in sys.argv[1:]:
        globals()[name]()
        os.write(1, f"{name}\n".encode())
