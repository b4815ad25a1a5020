"""Time a write to one row of a 40 MB buffer, as a cache or a ring buffer makes on each call, beside PyTorch."""

import itertools
import math
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

import rushlight
from compare import print_row, show_time
from worker import time_per_call

ROWS, WIDTH = 10_000, 1024
ROUNDS, SECONDS = 10, 0.02


class Cache(nn.Module):
    """Each method writes `x` to one row, which is given both as a number and as a tensor."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = nn.Buffer(torch.zeros(ROWS, WIDTH))

    @torch.jit.export
    def assign(self, x: Tensor, row: int, index: Tensor) -> None:
        self.rows[row] = x[0]

    @torch.jit.export
    def index_copy(self, x: Tensor, row: int, index: Tensor) -> None:
        self.rows.index_copy_(0, index, x)

    @torch.jit.export
    def index_put(self, x: Tensor, row: int, index: Tensor) -> None:
        self.rows[index] = x

    @torch.jit.export
    def index_add(self, x: Tensor, row: int, index: Tensor) -> None:
        self.rows.index_add_(0, index, x)

    @torch.jit.export
    def scatter(self, x: Tensor, row: int, index: Tensor) -> None:
        self.rows.scatter_(0, index.expand_as(x), x)


def moving(method: Callable[..., object], x: Tensor) -> Callable[[], object]:
    """Calls the method with another row each time."""
    rows = itertools.cycle([(row, torch.tensor([row])) for row in range(0, ROWS, 100)])
    return lambda: method(x, *next(rows))


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    print_row("Write", "Compiled", "Interpreted", "Eager PyTorch", "TorchScript")
    print_row("---", *["---:"] * 4)
    for name in ("assign", "index_copy", "index_put", "index_add", "scatter"):
        x, eager, scripted = torch.randn(1, WIDTH), Cache(), torch.jit.script(Cache())
        with tempfile.TemporaryDirectory() as folder:
            scripted.save(path := Path(folder) / "cache.pt")
            ours = [rushlight.load(path, threads=1, compile=compiles) for compiles in (True, False)]
        calls = [moving(getattr(model, name), x) for model in (*ours, eager, scripted)]
        for _, call in itertools.product(range(ROWS // 100), calls):
            call()
        for model in ours:
            torch.testing.assert_close(torch.from_dlpack(model.rows.clone()), eager.rows)
        best = [math.inf] * len(calls)
        for _ in range(ROUNDS):
            best = [min(seconds, time_per_call(call, SECONDS)) for seconds, call in zip(best, calls, strict=True)]
        print_row(name, *map(show_time, best))


if __name__ == "__main__":
    main()
