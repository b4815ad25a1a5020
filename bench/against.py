"""Time this build beside another one, such as the last release. The two take turns, as they do with the peers."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import quantized
import training
from compare import US, print_row, race, show_time
from contestants import Contestant, Model, rushlight_runtime

OTHER = "The other build"
INT8 = {f"{name}_int8": name for name in ("resnet18", "mobilenet_v2", "minilm")}
TRAINING = {"train_head": "resnet18_head", "train_all": "resnet18"}


def other_build(package_folder: Path, contestant: Contestant) -> Callable[[Path, int], Model]:
    sys.path.insert(0, str(package_folder))
    return contestant()


def cases(names: list[str], cache: Path) -> Iterator[tuple[str, Path, Contestant, list[int]]]:
    """For each name, the folder of its model, what runs that, and the thread counts."""
    from export import exported

    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            if name in INT8:
                quantized.write_case(INT8[name], Path(scratch))
                yield name, Path(scratch), rushlight_runtime, [1, 2]
            elif name in TRAINING:
                training.write_case(TRAINING[name], Path(scratch))
                yield name, Path(scratch), training.with_rushlight, [training.THREADS]
            else:
                yield name, exported(name, cache), rushlight_runtime, [1, 2]


def main() -> None:
    # Imported here because each contestant's process imports this module, and must not get PyTorch with it.
    from export import WRITERS

    names = [*WRITERS, *INT8, *TRAINING]
    parser = argparse.ArgumentParser("scripts/bench against", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds the other build's Python package")
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--rounds", type=int, default=20, help="default: 20")
    parser.add_argument("--seconds", type=float, default=0.04, help="the length of a turn (default: 0.04)")
    parser.add_argument("--starts", type=int, default=3, help="how often each build is started (default: 3)")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not (options.folder / "rushlight").is_dir():
        parser.error(f"{options.folder} holds no package 'rushlight'")
    if unknown := set(options.models) - set(names):
        parser.error(f"there is no model {', '.join(unknown)}. The models are {', '.join(names)}")

    print("A ratio is the other build's figure over this one's.\n")
    print_row("Model", "Threads", "This build", "Call", "Start", "Memory")
    print_row("---", *["---:"] * 5)
    for name, folder, contestant, thread_counts in cases(options.models or names, options.cache):
        field: dict[str, list[Contestant]] = {
            US: [contestant],
            OTHER: [partial(other_build, options.folder, contestant)],
        }
        for threads in thread_counts:
            scores = race(folder, threads, options.rounds, options.seconds, field, options.starts)
            ratios = (f"{theirs / ours:.3f}" for ours, theirs in zip(scores[US], scores[OTHER], strict=True))
            print_row(name, threads, show_time(scores[US].call), *ratios)


if __name__ == "__main__":
    main()
