"""Time scripting ResNet-50 beside `torch.jit.script`. Both cache, so each round is a new process."""

import multiprocessing
import time
import warnings

import torch
import torchvision

import rushlight
from compare import show_time

ROUNDS = 3


def seconds_to_script(ours: bool) -> float:
    warnings.simplefilter("ignore")
    model = torchvision.models.resnet50().eval()
    start = time.perf_counter()
    (rushlight.script if ours else torch.jit.script)(model)
    return time.perf_counter() - start


def main() -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        times = pool.map(seconds_to_script, [True, False] * ROUNDS, chunksize=1)
    us, them = min(times[::2]), min(times[1::2])
    print(f"Rushlight {show_time(us)}, torch.jit.script {show_time(them)}: {them / us:.1f}x")


if __name__ == "__main__":
    main()
