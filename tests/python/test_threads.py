"""The thread pool, and edits and forks that meet calls on other threads."""

import contextlib
import faulthandler
import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import rushlight
from command import PYTHON, ROOT, succeeds
from oracle import assert_matches, load
from rushlight import nn

X = np.ones((2, 8), np.float32)


@pytest.fixture(autouse=True)
def ending_deadlocks():
    """A deadlock may hold the GIL, and then only this can end it."""
    faulthandler.dump_traceback_later(120, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


@contextlib.contextmanager
def repeating(*works):
    """Repeat each function on a thread of its own, and raise what it raises."""
    stop = threading.Event()

    def repeat(work):
        work()
        while not stop.is_set():
            work()

    with ThreadPoolExecutor(len(works)) as pool:
        futures = [pool.submit(repeat, work) for work in works]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


def for_a_while(seconds=0.3):
    end = time.monotonic() + seconds
    return itertools.takewhile(lambda turn: turn < 3 or time.monotonic() < end, itertools.count())


def run_in_child(work):
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def averaging():
    layer = nn.Linear(8, 8).requires_grad_(False)
    layer.load_state_dict({"weight": np.full((8, 8), 1 / 8, np.float32), "bias": np.zeros(8, np.float32)})
    return layer


class Written(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = averaging(), averaging()

    def forward(self, x):
        return self.second(self.first(x))


def loaded():
    module = torch.nn.Sequential()
    module.first, module.second = torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)
    model = load(module)
    model.load_state_dict(Written().state_dict())
    return model


def traced():
    return rushlight.trace(Written(), X, threads=1)


def keeps_ones(model, x=X):
    assert np.array_equal(model(x), x)


@pytest.mark.parametrize(("value", "most"), [("1", 1), ("1,2", 1), ("1000", None), ("many", None)])
def test_omp_num_threads_caps_the_default(value, most):
    code = """
import rushlight
print(rushlight.get_num_threads(), *(rushlight.load("examples/policy.pt", threads).threads for threads in (None, 5)))
"""

    def counts(**more):
        env = {name: text for name, text in PYTHON["env"].items() if name != "OMP_NUM_THREADS"} | more
        return [int(count) for count in succeeds("-c", code, **PYTHON | {"env": env, "cwd": ROOT}).split()]

    most = most or counts()[0]
    assert counts(OMP_NUM_THREADS=value) == [most, most, 5]


def test_a_team_of_64_gets_the_right_answer():
    layers = [torch.nn.Conv2d(16, 32, 3), torch.nn.ReLU(), torch.nn.Conv2d(32, 32, 3, groups=32)]
    module, x = torch.nn.Sequential(*layers, torch.nn.MaxPool2d(2), torch.nn.Linear(30, 64)), torch.randn(2, 16, 64, 64)
    model, want = load(module, threads=64), module(x).detach()
    with repeating(lambda: assert_matches(model(x), want)):
        for _ in range(3):
            assert_matches(model(x), want)


def test_workers_flush_denormals_when_the_caller_does():
    def halve(x):
        return x * 0.5

    model, x = load(halve, threads=2), np.full(1 << 20, np.finfo(np.float32).tiny)
    for flushes in (False, True, False):
        assert torch.set_flush_denormal(flushes)
        try:
            counts = {np.count_nonzero(np.asarray(model(x)).view(np.int32)) for _ in range(10)}
        finally:
            torch.set_flush_denormal(False)
        assert counts == {0 if flushes else x.size}


EDITS = {
    "replace": lambda model: model.replace_module("second", averaging()),
    "assign": lambda model: setattr(model.first, "bias", np.zeros(8, np.float32)),
    "hook": lambda model: model.first.register_forward_hook(lambda *_: None).remove(),
    "mode": lambda model: model.train().eval(),
    "freeze": lambda model: model.requires_grad_(True).requires_grad_(False),
    "weights": lambda model: model.load_state_dict(Written().state_dict()),
}


@pytest.mark.parametrize("make", [loaded, traced, Written])
def test_edits_during_calls_and_reads(make):
    model = make()

    def call():
        with rushlight.no_grad():
            keeps_ones(model)
            keeps_ones(model.first)

    def read():
        with rushlight.no_grad():
            keeps_ones(model.clone())
        assert len(model.state_dict()) == 4
        assert "second" in repr(model)

    with repeating(call, call, read):
        for _ in for_a_while():
            for edit in EDITS.values():
                edit(model)


def test_streams_snapshots_and_files_are_whole_during_edits(tmp_path):
    model = loaded()

    def read():
        stream = model.stream()
        stream.restore(model.snapshot())
        keeps_ones(stream)
        model.save(tmp_path / "m.pt")
        keeps_ones(rushlight.load(tmp_path / "m.pt", threads=1))

    with repeating(read, lambda: keeps_ones(model)):
        for _ in for_a_while():
            model.restore(model.snapshot())
            EDITS["weights"](model)
            EDITS["assign"](model)
            model.second = model.first.clone()


def test_an_edit_that_waits_lets_go_of_the_gil():
    model, events, is_inside = loaded(), [], threading.Event()

    def hook(*_):
        is_inside.set()
        time.sleep(0.05)
        events.append("called")

    model.second.register_forward_hook(hook)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(keeps_ones, model)
        assert is_inside.wait(30)
        model.first = averaging()
        events.append("edited")
        call.result()
    assert events == ["called", "edited"]


def test_calls_on_several_threads_edit_their_own_model():
    class Renewing(Written):
        def forward(self, x):
            self.second = averaging()
            return super().forward(x)

    model = Renewing()
    with repeating(lambda: keeps_ones(model), lambda: keeps_ones(model)):
        for _ in for_a_while():
            keeps_ones(model)


def test_several_threads_trace_new_paths_at_once():
    model = nn.Sequential(rushlight.trace(lambda x: x * int(x.sum()), np.ones(1, np.float32), threads=1))

    def square(number):
        return model(np.full(1, number, np.float32)).item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(square, range(24))) == [number**2 for number in range(24)]


@pytest.mark.parametrize("make", [loaded, traced, Written])
def test_a_child_forked_during_planning_and_edits_has_a_whole_model(make):
    model, rows = make(), itertools.count()

    def call():
        keeps_ones(model, np.ones((next(rows) % 100 + 1, 8), np.float32))

    def call_and_edit():
        keeps_ones(model, np.ones((200, 8), np.float32))
        EDITS["replace"](model)
        keeps_ones(model)

    with repeating(call, lambda: EDITS["replace"](model)):
        for _ in range(8):
            run_in_child(call_and_edit)


def test_a_fork_does_not_wait_for_a_function_that_is_being_traced():
    is_inside, may_leave, parent = threading.Event(), threading.Event(), os.getpid()

    def function(x):
        if int(x.sum()) == 2 and os.getpid() == parent:
            is_inside.set()
            assert may_leave.wait(60)
        return x * 1

    model = rushlight.trace(function, np.ones(1, np.float32), threads=1)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(keeps_ones, model, np.ones(2, np.float32))
        assert is_inside.wait(30)
        try:
            run_in_child(lambda: keeps_ones(model, np.ones(2, np.float32)))
        finally:
            may_leave.set()
        call.result()


def test_a_hook_may_fork():
    model, parent = loaded(), os.getpid()

    def hook(*_):
        if os.getpid() == parent:
            run_in_child(lambda: keeps_ones(model.eval()))

    model.first.register_forward_hook(hook)
    keeps_ones(model)
