"""Calls that never end, and calls that run at once."""

import _thread
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import rushlight
from command import fails
from oracle import load, saved


def spin(forever: bool) -> int:
    count = 0
    while forever or count < 100:
        count += 1
    return count


def test_a_timeout():
    with saved(torch.jit.script(spin)) as path:
        model = rushlight.load(path, timeout=0.5)
        with pytest.raises(rushlight.Error, match=r"timeout of 0\.5 s"):
            model(True)
        assert model(False) == 100
        assert "timeout" in fails("run", path, "--input", "true", "--timeout", 0.1)


@pytest.fixture
def heeding_ctrl_c():
    """A shell starts a background job with the signal ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c(heeding_ctrl_c):
    with saved(torch.jit.script(spin)) as path:
        model = rushlight.load(path, timeout=60)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, _thread.interrupt_main).start()
            model(True)
        assert model(False) == 100


def halves(x):
    return torch.ones(x.size()) / 2 + x


def test_conversions_with_different_options_run_at_once():
    def dtypes_of(model):
        return {str(model(torch.arange(size)).dtype) for size in range(1, 300)}  # Each size is converted afresh.

    with saved(torch.jit.script(halves)) as path, ThreadPoolExecutor(2) as pool:
        both = [rushlight.load(path, threads=1, default_dtype=dtype) for dtype in ("float32", "float64")]
        assert list(pool.map(dtypes_of, both)) == [{"float32"}, {"float64"}]


@pytest.mark.parametrize("with_replacement", [False, True])
def test_long_combinations_of_one_element_need_little_memory(with_replacement):
    def combine(x, count: int, repeats: bool):
        return torch.combinations(x, count, repeats)

    got = load(combine, max_memory=1 << 24)(torch.tensor([7.0]), 100_000, with_replacement)
    assert torch.equal(torch.from_dlpack(got), torch.full([int(with_replacement), 100_000], 7.0))
