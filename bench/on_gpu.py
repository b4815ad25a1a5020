"""Times Rushlight on a GPU beside TorchScript and torch.compile(mode="reduce-overhead").

Each figure is the median time of a call and the wait for its result, with the inputs on the GPU. All run in float32
with PyTorch's default use of TF32. TorchScript counts with the faster of its traced and its frozen form. The models are
prepared side by side, each in a process of its own, and then timed one at a time.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils._pytree import tree_leaves

import models
import rushlight

BATCHES = (1, 32)
# The text models have random weights, so that no network is needed.
WORKLOADS = models.WORKLOADS | {
    "minilm": models.WORKLOADS["minilm"]._replace(build=partial(models.Bert, None)),
    "gpt2": models.WORKLOADS["gpt2"]._replace(build=partial(models.Gpt2, None)),
    **{
        name: models.Workload(partial(models.vision_model, name), models.images)
        for name in ("regnet_y_400mf", "shufflenet_v2_x1_0", "squeezenet1_1", "vgg11")
    },
}
# TF32 keeps 10 bits of each factor, so two right answers differ by far more than they do on the CPU.
TOLERANCE = 1e-2

FIRST_CALL = """
import sys, time
import numpy, rushlight
inputs = list(numpy.load(sys.argv[2]).values())
start = time.perf_counter()
rushlight.load(sys.argv[1], device="cuda")(*inputs)
rushlight.synchronize()
print(time.perf_counter() - start)
"""


def median_seconds(call: Callable[[], Any], seconds: float = 0.25) -> float:
    times: list[float] = []
    while len(times) < 20 or sum(times) < seconds:
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def error_of(got: Any, want: Any) -> float:
    pairs = zip(tree_leaves(got), tree_leaves(want), strict=True)
    return max(float((torch.from_dlpack(a) - b).abs().max() / b.abs().max()) for a, b in pairs)


def contestants(model: nn.Module, inputs: tuple[Any, ...], path: Path, compiles: bool) -> dict[str, Callable[[], Any]]:
    trace = partial(torch.jit.trace, model, inputs, check_trace=False)
    trace().save(path)
    ours = rushlight.load(path, device="cuda")
    error = error_of(ours(*inputs), model(*inputs))
    if not error < TOLERANCE:
        raise AssertionError(f"{path.stem} is off by {error:.2g}")
    runners = {"rushlight": ours, "traced": trace(), "frozen": torch.jit.freeze(trace())}
    if compiles:
        runners["compiled"] = torch.compile(model, mode="reduce-overhead")
    calls: dict[str, Callable[[], Any]] = {name: partial(runner, *inputs) for name, runner in runners.items()}
    for call in 5 * [*calls.values()]:
        call()
    return calls


def measure(name: str, folder: Path, ready: Any, turn: Any) -> dict[int, dict[str, float]]:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    try:
        model = WORKLOADS[name].build().eval().requires_grad_(False).cuda()
        calls = {}
        for batch in BATCHES:
            inputs = WORKLOADS[name].inputs(batch)
            np.savez(folder / f"{name}-{batch}.npz", *inputs)
            on_gpu = tuple(x.cuda() for x in inputs)
            calls[batch] = contestants(model, on_gpu, folder / f"{name}-{batch}.pt", compiles=batch == 1)
        torch.cuda.synchronize()
    finally:
        ready.wait()
    with turn:
        return {batch: {who: median_seconds(call) for who, call in each.items()} for batch, each in calls.items()}


def first_call_seconds(name: str, folder: Path) -> float:
    """From before loading, in a new process without PyTorch, with the kernels already compiled."""
    command = [sys.executable, "-c", FIRST_CALL, folder / f"{name}-1.pt", folder / f"{name}-1.npz"]
    return float(subprocess.check_output(list(map(str, command))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS), metavar="MODEL")
    parser.add_argument("--json", type=Path, help="also write every time to this file")
    options = parser.parse_args()
    spawning = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        spawning.Manager() as manager,
        ProcessPoolExecutor(len(options.names), spawning) as pool,
    ):
        job = partial(measure, folder=Path(scratch), ready=manager.Barrier(len(options.names)), turn=manager.Lock())
        times = dict(zip(options.names, pool.map(job, options.names), strict=True))
        pool.shutdown()
        first_calls = {name: first_call_seconds(name, Path(scratch)) for name in times}
    if options.json:
        options.json.write_text(json.dumps(times))

    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}. Ratios are the peer's time over Rushlight's.\n"
    )
    print("| Model | Batch 1, ms | TorchScript | torch.compile | Batch 32, ms | TorchScript | First call, s |")
    print("|---|" + "--:|" * 6)
    ratios = []
    for name, each in times.items():
        one, many = each[1], each[32]
        scripts = [min(seconds["traced"], seconds["frozen"]) / seconds["rushlight"] for seconds in (one, many)]
        ratios.append((scripts[0], one["compiled"] / one["rushlight"], scripts[1]))
        cells = [f"{1e3 * one['rushlight']:.3f}", *(f"{ratio:.2f}" for ratio in ratios[-1][:2])]
        cells += [f"{1e3 * many['rushlight']:.3f}", f"{scripts[1]:.2f}", f"{first_calls[name]:.1f}"]
        print(f"| {name} | {' | '.join(cells)} |")
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)]
    print(f"| Geometric mean | | {means[0]} | {means[1]} | | {means[2]} | |")


if __name__ == "__main__":
    main()
