"""Time TensorDict operations from Python, beside the `tensordict` package."""

import statistics
from collections.abc import Callable
from typing import Any

import tensordict
import torch

import rushlight
from compare import print_row, show_time
from worker import time_per_call

ROUNDS, SECONDS = 5, 0.05


def flat(library: Any) -> dict[str, Any]:
    return {f"leaf{i}": library.ones(3, 4) for i in range(100)}


def chain(library: Any, depth: int = 19) -> dict[str, Any]:
    return {"leaf": library.ones(3, 4)} | ({"next": chain(library, depth - 1)} if depth else {})


def operations(library: Any, kind: Any, source: dict[str, Any]) -> dict[str, Callable[[], Any]]:
    td, other = kind(source, batch_size=[3, 4]), kind(source, batch_size=[3, 4]).clone()
    return {
        "create": lambda: kind(source, batch_size=[3, 4]),
        "index": lambda: td[1],
        "clone": td.clone,
        "stack": lambda: library.stack([td, other], 0),
        "split": lambda: td.split(2, 1),
        "unbind": lambda: td.unbind(0),
    }


def main() -> None:
    torch.set_num_threads(1)
    rushlight.set_num_threads(1)
    print_row("Dict", "Operation", "Rushlight", f"tensordict {tensordict.__version__}", "Ratio")
    print_row("---", "---", *["---:"] * 3)
    for shape in (flat, chain):
        ours = operations(rushlight, rushlight.TensorDict, shape(rushlight))
        theirs = operations(torch, tensordict.TensorDict, shape(torch))
        ratios = []
        for name in ours:
            rounds = [[time_per_call(side[name], SECONDS) for side in (ours, theirs)] for _ in range(ROUNDS)]
            us, them = map(min, zip(*rounds, strict=True))
            ratios.append(them / us)
            print_row(shape.__name__, name, show_time(us), show_time(them), f"{them / us:.1f}x")
        print_row(shape.__name__, "geometric mean", "", "", f"**{statistics.geometric_mean(ratios):.1f}x**")


if __name__ == "__main__":
    main()
