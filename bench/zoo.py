"""Time models of many kinds beside PyTorch, ONNX Runtime and OpenVINO, in the way of `scripts/bench MODEL`.

A peer that can't take a model, or gives another answer than eager PyTorch, sits that race out.
"""

import argparse
import statistics
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from compare import PEERS, US, print_heading, print_row, race, show_time
from worker import ContestantError


def print_means(ratios: Mapping[str, list[float]], groups: Mapping[str, Collection[str]], threads: list[int]) -> None:
    print_row("Models", "Threads", "Geometric mean", "The slowest", "Its ratio")
    print_row("---", "---:", "---:", "---", "---:")
    for title, names in groups.items():
        for i, count in enumerate(threads):
            if group := {name: ratios[name][i] for name in names if name in ratios}:
                slowest = min(group, key=group.__getitem__)
                mean = statistics.geometric_mean(group.values())
                print_row(title, count, f"{mean:.2f}", slowest, f"{group[slowest]:.2f}")


def main() -> None:
    # Imported here because each contestant's process imports this module, and must not get PyTorch with it.
    from export import exported_from_zoo
    from zoo_models import HELD_OUT, KINDS, MODELS

    parser = argparse.ArgumentParser("scripts/bench zoo", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--tuned", action="store_true", help="leave out the third that is held out from tuning")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=6, help="default: 6")
    parser.add_argument("--seconds", type=float, default=0.04, help="the length of a turn (default: 0.04)")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"there is no model {', '.join(unknown)}. The models are {', '.join(MODELS)}")
    if min(options.rounds, *options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    names = [name for name in options.models or MODELS if not (options.tuned and name in HELD_OUT)]
    folders = {name: exported_from_zoo(name, options.cache) for name in names}
    print_heading(options.rounds, options.seconds)
    print()
    print_row("Model", "Threads", US, *PEERS, "Against the fastest", "Memory, against the leanest")
    print_row("---", *["---:"] * (len(PEERS) + 4))
    ratios: dict[str, list[float]] = {name: [] for name in folders}
    for name, folder in folders.items():
        for threads in options.threads:
            scores = race(folder, threads, options.rounds, options.seconds, optional=PEERS)
            ours = scores.pop(US)
            ratios[name].append(min(score.call for score in scores.values()) / ours.call)
            memory = min(score.memory for score in scores.values()) / ours.memory
            each = (f"{scores[peer].call / ours.call:.2f}" if peer in scores else "-" for peer in PEERS)
            print_row(name, threads, show_time(ours.call), *each, f"{ratios[name][-1]:.2f}", f"{memory:.2f}")
    print()
    groups = {"All": MODELS, "Tuned on": MODELS.keys() - HELD_OUT, "Held out": HELD_OUT, **KINDS}
    print_means(ratios, groups, options.threads)


if __name__ == "__main__":
    try:
        main()
    except ContestantError as error:
        sys.exit(str(error))
