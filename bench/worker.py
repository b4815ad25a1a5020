"""Keeps one contestant in a process that is stopped between its turns, so that its idle threads can't spin."""

import contextlib
import multiprocessing
import os
import pickle
import re
import signal
import statistics
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from contestants import READERS_OF_ONNX, Call, Contestant, Inputs


class Case(NamedTuple):
    """What a model's folder holds in case.pickle."""

    calls: list[Inputs]  # The first is the one that is checked, and timed over and over.
    answers: list[list[NDArray[Any]]]  # PyTorch's, when the first call is made several times in a row.
    # For an ONNX model that takes its state as an input and gives it back after the results.
    onnx_inputs: Inputs | None = None
    tolerance: float = 1e-4  # Of the largest magnitude in an answer.


class ContestantError(Exception):
    """A contestant failed, or gave another answer than PyTorch."""


class Entrant:
    """A contestant that has loaded a model and given the right answer."""

    def __init__(self, label: str, pid: int, connection: Connection) -> None:
        self.label, self.pid, self.connection = label, pid, connection
        self.seconds_to_first_answer = self.ask(None)

    def seconds_per_call(self, duration: float) -> float:
        return self.ask(duration)

    def seconds_for(self, calls: slice) -> float:
        """The time to make each of those calls of the case once."""
        return self.ask(calls)

    def peak_memory(self) -> int:
        """Of its whole process, in bytes, mapped files included."""
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024

    def ask(self, request: float | slice | None) -> float:
        os.kill(self.pid, signal.SIGCONT)
        try:
            self.connection.send(request)
            answer: float = self.connection.recv()
        except (EOFError, ConnectionError):
            raise ContestantError(f"{self.label} failed") from None
        os.kill(self.pid, signal.SIGSTOP)
        return answer


@contextlib.contextmanager
def started(name: str, contestant: Contestant, folder: Path, threads: int) -> Iterator[Entrant]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(theirs, contestant, folder, threads))
    process.start()
    theirs.close()
    assert process.pid is not None
    try:
        yield Entrant(f"{name}, on {folder.name} with {threads} thread(s),", process.pid, ours)
    finally:
        process.kill()
        process.join()


def serve(connection: Connection, contestant: Contestant, folder: Path, threads: int) -> None:
    case: Case = pickle.loads((folder / "case.pickle").read_bytes())
    if contestant in READERS_OF_ONNX and case.onnx_inputs is not None:
        case = Case([case.onnx_inputs], case.answers[:1])
    load = contestant()

    start = time.perf_counter()
    model = load(folder, threads)
    call = model(case.calls[0])
    result = call()
    seconds_to_first_answer = time.perf_counter() - start
    # TorchScript profiles its first calls and only then optimises, so each of those is checked.
    for answer in case.answers:
        check(result, answer, case.tolerance)
        result = call()

    while True:
        match connection.recv():
            case None:
                connection.send(seconds_to_first_answer)
            case slice() as some:
                connection.send(sum(time_batch(model(inputs), 1) for inputs in case.calls[some]))
            case duration:
                connection.send(time_per_call(call, duration))


def check(result: object, answer: list[NDArray[Any]], tolerance: float) -> None:
    results = list(result) if isinstance(result, list | tuple) else [result]
    for got, want in zip(results[: len(answer)], answer, strict=True):
        np.testing.assert_allclose(np.asarray(got), want, rtol=0, atol=tolerance * np.abs(want).max(), strict=True)


def time_batch(call: Call, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def time_per_call(call: Call, duration: float) -> float:
    """The median over batches of calls. A batch lasts about a millisecond, so that reading the clock costs nothing."""
    first = time_batch(call, 1)  # Wakes the threads and fills the caches.
    calls = max(1, round(1e-3 / time_batch(call, 1))) if first < 1e-2 else 1
    deadline, times = time.perf_counter() + duration, [time_batch(call, calls)]
    while time.perf_counter() < deadline:
        times.append(time_batch(call, calls))
    return statistics.median(times)
