"""Times the optimizers' steps, clipping and `zero_grad` beside PyTorch's `foreach` and fused forms, in turns."""

import argparse
import itertools
import time
from collections.abc import Callable
from typing import Any

import torch
import torchvision

import rushlight

RULES: dict[str, dict[str, Any]] = {"SGD": {"lr": 1e-3, "momentum": 0.9}, "AdamW": {}}


def best_times(contestants: list[Callable[[], Any]], rounds: int) -> list[float]:
    """In milliseconds. The first round makes the state."""
    times = [float("inf")] * len(contestants)
    for _ in range(rounds + 1):
        for i, run in enumerate(contestants):
            start = time.perf_counter()
            run()
            times[i] = min(times[i], 1000 * (time.perf_counter() - start))
    return times


def leaves(like: list[Any], convert: Callable[[Any], Any]) -> list[Any]:
    tensors = [convert(torch.randn_like(x)).requires_grad_() for x in like]
    for tensor, x in zip(tensors, like, strict=True):
        tensor.grad = convert(torch.randn_like(x))
    return tensors


def compare(title: str, like: list[Any], rounds: int) -> None:
    ours, theirs = leaves(like, rushlight.as_tensor), leaves(like, torch.as_tensor)

    def report(work: str, *contestants: Callable[[], Any]) -> None:
        cells = [f"{each:.3g}" for each in best_times(list(contestants), rounds)]
        print(f"| {title} | {work} | {' | '.join([*cells, ''][:3])} |", flush=True)

    for name, settings in RULES.items():
        mine = getattr(rushlight.optim, name)(ours, **settings)
        foreach, fused = (getattr(torch.optim, name)(theirs, **settings, **{way: True}) for way in ("foreach", "fused"))
        report(name, mine.step, foreach.step, fused.step)
    # The bounds keep falling, so that each call has to scale the gradients.
    bounds = (0.9**i for i in itertools.count())
    report(
        "clip_grad_norm_",
        lambda: rushlight.nn.utils.clip_grad_norm_(ours, next(bounds)),
        lambda: torch.nn.utils.clip_grad_norm_(theirs, next(bounds), foreach=True),
    )
    report("zero_grad, but for freeing", mine.zero_grad, foreach.zero_grad)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    rushlight.set_num_threads(options.threads)
    resnet = list(torchvision.models.resnet18().to(memory_format=torch.channels_last).parameters())
    print("| Parameters | Work | Rushlight, ms | foreach, ms | fused, ms |\n|---|---|---|---|---|")
    compare("ResNet-18, channels last", resnet, options.rounds)
    compare("The same in float64", [x.double() for x in resnet], options.rounds)
    compare("500 of 768 elements", [torch.empty(768)] * 500, options.rounds)


if __name__ == "__main__":
    main()
