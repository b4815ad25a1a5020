"""Time Rushlight beside PyTorch, ONNX Runtime and OpenVINO, in float32, called from Python.

Each one's output is checked against eager PyTorch's. A machine's speed drifts, so the contestants take turns over
several rounds, and each one's best round counts. The time of a round is its median call.
"""

import argparse
import contextlib
import importlib.metadata
import itertools
import math
import os
import pickle
import platform
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from contestants import CONTESTANTS, Contestant
from worker import ContestantError, Entrant, started

US = "Rushlight"
PEERS = {"PyTorch": "torch", "ONNX Runtime": "onnxruntime", "OpenVINO": "openvino"}


class Score(NamedTuple):
    call: float  # In seconds, as is the next.
    start: float
    memory: int


def race(
    folder: Path,
    threads: int,
    rounds: int,
    seconds: float,
    field: Mapping[str, Sequence[Contestant]] = CONTESTANTS,
    starts: int = 1,
    optional: Collection[str] = (),
) -> dict[str, Score]:
    """Each contestant's best figures. Where the model has a series of calls, a round makes its share of them.

    Those that are `optional` are left out if they can't give the right answer.
    """
    series = len(pickle.loads((folder / "case.pickle").read_bytes()).calls) - 1
    quickest = dict.fromkeys(field, math.inf)
    for _, (name, contestants) in itertools.product(range(starts - 1), field.items()):
        for contestant in contestants:
            with started(name, contestant, folder, threads) as entrant:
                quickest[name] = min(quickest[name], entrant.seconds_to_first_answer)
    with contextlib.ExitStack() as stack:
        entrants: dict[str, list[Entrant]] = {}
        for name, contestants in field.items():
            for contestant in contestants:
                with contextlib.suppress(*[ContestantError] if name in optional else []):
                    entrant = stack.enter_context(started(name, contestant, folder, threads))
                    entrants.setdefault(name, []).append(entrant)
        times: dict[Entrant, list[float]] = {entrant: [] for group in entrants.values() for entrant in group}
        order = list(times)
        for number in range(rounds):
            for entrant in order:
                share = slice(1 + number, None, rounds)
                times[entrant].append(entrant.seconds_for(share) if series else entrant.seconds_per_call(seconds))
            order.append(order.pop(0))  # Nobody always goes first.
        return {
            name: Score(
                min(sum(times[entrant]) / series if series else min(times[entrant]) for entrant in group),
                min(quickest[name], *(entrant.seconds_to_first_answer for entrant in group)),
                min(entrant.peak_memory() for entrant in group),
            )
            for name, group in entrants.items()
        }


def show_time(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def show_size(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(rounds: int, seconds: float) -> None:
    import rushlight

    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{name} {importlib.metadata.version(package)}" for name, package in PEERS.items())
    print(f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} logical cores.")
    print(f"{US} {rushlight.__version__}, {versions}, Python {platform.python_version()}.")
    print(f"The best of {rounds} rounds of {seconds:g} s. A ratio is the peer's figure over Rushlight's.")


def print_columns(title: str) -> None:
    print(f"\n{title}\n")
    print_row("Model", "Threads", US, *PEERS, "Against the best")
    print_row("---", *["---:"] * (len(PEERS) + 3))


def print_ratios(model: str, threads: int, figures: Mapping[str, float], show: Callable[[float], str]) -> None:
    ratios = {peer: figures[peer] / figures[US] for peer in PEERS}
    cells = [f"{show(figures[peer])} ({ratio:.2f}x)" for peer, ratio in ratios.items()]
    print_row(model, threads, show(figures[US]), *cells, f"**{min(ratios.values()):.2f}x**")


def print_duel(results: Mapping[tuple[str, int], Mapping[str, Score]]) -> None:
    """For races against PyTorch alone, by name and thread count."""
    print_row("Case", "Threads", US, "PyTorch", "Ratio", "Peak memory", "PyTorch's")
    print_row("---", *["---:"] * 6)
    for case, scores in results.items():
        us, them = scores[US], scores["PyTorch"]
        times = show_time(us.call), show_time(them.call), f"**{them.call / us.call:.2f}x**"
        print_row(*case, *times, show_size(us.memory), show_size(them.memory))


def main() -> None:
    # Imported here because each contestant's process imports this module, and must not get PyTorch with it.
    from export import WRITERS, exported

    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(WRITERS)} (default: all)")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=7, help="default: 7")
    parser.add_argument("--seconds", type=float, default=0.5, help="the length of a turn (default: 0.5)")
    parser.add_argument("--starts", type=int, default=3, help="how often each contestant is started (default: 3)")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.models) - set(WRITERS):
        parser.error(f"there is no model {', '.join(unknown)}. The models are {', '.join(WRITERS)}")
    if min(options.rounds, *options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    folders = {name: exported(name, options.cache) for name in options.models or WRITERS}
    print_heading(options.rounds, options.seconds)
    print_columns("Time for a call")
    results = {}
    for name, folder in folders.items():
        for threads in options.threads:
            scores = results[name, threads] = race(
                folder, threads, options.rounds, options.seconds, starts=options.starts
            )
            print_ratios(name, threads, {who: score.call for who, score in scores.items()}, show_time)
    print_columns("Time to load, compile and make the first call, after the import")
    for (name, threads), scores in results.items():
        print_ratios(name, threads, {who: score.start for who, score in scores.items()}, show_time)
    print_columns("Peak memory of the process")
    for (name, threads), scores in results.items():
        print_ratios(name, threads, {who: score.memory for who, score in scores.items()}, show_size)


if __name__ == "__main__":
    try:
        main()
    except ContestantError as error:
        sys.exit(str(error))
