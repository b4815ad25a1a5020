"""Time Rushlight beside PyTorch, ONNX Runtime and OpenVINO, in float32 at batch 1, called from Python.

Each one's output is checked against eager PyTorch's. A machine's speed drifts, so the contestants take turns over
several rounds, and each one's best round counts. The time of a round is its median call.
"""

import argparse
import contextlib
import importlib.metadata
import math
import os
import platform
import re
import sys
from pathlib import Path

from contestants import CONTESTANTS
from worker import ContestantError, started

US = "Rushlight"
PEERS = {"PyTorch": "torch", "ONNX Runtime": "onnxruntime", "OpenVINO": "openvino"}


def race(folder: Path, threads: int, rounds: int, seconds: float) -> dict[str, float]:
    """Each contestant's seconds per call in its best round."""
    best = dict.fromkeys(CONTESTANTS, math.inf)
    with contextlib.ExitStack() as stack:
        entrants = [
            (name, stack.enter_context(started(name, load, folder, threads)))
            for name, loaders in CONTESTANTS.items()
            for load in loaders
        ]
        for _ in range(rounds):
            for name, take_turn in entrants:
                best[name] = min(best[name], take_turn(seconds))
            entrants.append(entrants.pop(0))  # Nobody always goes first.
    return best


def show_time(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(rounds: int, seconds: float) -> None:
    import rushlight

    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{name} {importlib.metadata.version(package)}" for name, package in PEERS.items())
    print(f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} logical cores.")
    print(f"{US} {rushlight.__version__}, {versions}, Python {platform.python_version()}.")
    print(f"The best of {rounds} rounds of {seconds:g} s. A ratio is the peer's time over Rushlight's.\n")
    print_row("Model", "Threads", US, *PEERS, "Against the fastest")
    print_row("---", *["---:"] * (len(PEERS) + 3))


def main() -> None:
    # Imported here because each contestant's process imports this module, and must not get PyTorch with it.
    from export import exported
    from models import RECIPES

    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(RECIPES)} (default: all)")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=7, help="default: 7")
    parser.add_argument("--seconds", type=float, default=0.5, help="the length of a turn (default: 0.5)")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.models) - set(RECIPES):
        parser.error(f"there is no model {', '.join(unknown)}. The models are {', '.join(RECIPES)}")
    if min(options.rounds, *options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    folders = {name: exported(name, options.cache) for name in options.models or RECIPES}
    print_heading(options.rounds, options.seconds)
    for name, folder in folders.items():
        for threads in options.threads:
            times = race(folder, threads, options.rounds, options.seconds)
            ratios = {peer: times[peer] / times[US] for peer in PEERS}
            cells = [f"{show_time(times[peer])} ({ratio:.2f}x)" for peer, ratio in ratios.items()]
            print_row(name, threads, show_time(times[US]), *cells, f"**{min(ratios.values()):.2f}x**")


if __name__ == "__main__":
    try:
        main()
    except ContestantError as error:
        sys.exit(str(error))
