"""Keeps one contestant in a process that is stopped between its turns, so that its idle threads can't spin."""

import contextlib
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from contestants import Call, Inputs

TOLERANCE = 1e-4
Loader = Callable[[Path, Inputs, int], Call]


class ContestantError(Exception):
    """A contestant failed, or gave another answer than PyTorch."""


@contextlib.contextmanager
def started(name: str, load: Loader, folder: Path, threads: int) -> Iterator[Callable[[float], float]]:
    """Load and check a contestant. Gives a function that runs it for some seconds and returns its time per call."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(theirs, load, folder, threads))
    process.start()
    theirs.close()
    pid = process.pid
    assert pid is not None

    def take_turn(seconds: float) -> float:
        os.kill(pid, signal.SIGCONT)
        try:
            ours.send(seconds)
            answer: float = ours.recv()
        except (EOFError, ConnectionError):
            raise ContestantError(f"{name} failed on {folder.name} with {threads} thread(s)") from None
        os.kill(pid, signal.SIGSTOP)
        return answer

    try:
        take_turn(0)
        yield take_turn
    finally:
        process.kill()
        process.join()


def serve(connection: Connection, load: Loader, folder: Path, threads: int) -> None:
    call = load(folder, list(np.load(folder / "inputs.npz").values()), threads)
    # TorchScript profiles its first calls and only then optimises, so each of those is checked.
    for _ in range(3):
        check(call(), list(np.load(folder / "outputs.npz").values()))
    while True:
        connection.send(time_per_call(call, connection.recv()))


def check(result: object, expected: Inputs) -> None:
    for got, want in zip(result if isinstance(result, list | tuple) else [result], expected, strict=True):
        np.testing.assert_allclose(np.asarray(got), want, rtol=0, atol=TOLERANCE * np.abs(want).max(), strict=True)


def time_per_call(call: Call, seconds: float) -> float:
    """The median over batches of calls. A batch lasts about a millisecond, so that reading the clock costs nothing."""

    def time_batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    call()  # Wakes the threads and fills the caches.
    calls = max(1, round(1e-3 / time_batch(1)))
    deadline, times = time.perf_counter() + seconds, [time_batch(calls)]
    while time.perf_counter() < deadline:
        times.append(time_batch(calls))
    return statistics.median(times)
