"""Time single operators at real sizes, on long, short and strided axes, beside eager PyTorch."""

import argparse
import fnmatch
import statistics
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, rand, randint, randn
from torch.nn import functional as F

import rushlight
from compare import print_row, show_time
from worker import time_per_call

TOLERANCE = 1e-4  # Of the largest magnitude in a result.
MILLION = 1 << 20


class Case(NamedTuple):
    name: str
    function: Callable[..., Any]
    inputs: Callable[[], tuple[Tensor, ...]]
    is_random: bool = False


def normal(*shapes: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Callable[[], tuple[Tensor, ...]]:
    return lambda: tuple(randn(shape, dtype=dtype) for shape in shapes)


def channels_last(*sizes: int) -> Tensor:
    return randn(sizes).contiguous(memory_format=torch.channels_last)


def functions() -> Iterator[Case]:
    names = "exp exp2 expm1 log log2 log10 log1p sqrt sin tan asin atan sinh tanh asinh sigmoid erf floor round"
    table = {name: getattr(torch, name) for name in names.split()}
    table |= {name: getattr(F, name) for name in ("gelu", "silu", "softplus", "mish", "logsigmoid")}
    table |= {"pow": lambda x: x**0.3, "atan2": lambda x: torch.atan2(x, x - 0.5), "compare": lambda x: x > 0.5}
    table |= {"remainder": lambda x: x % 0.3}
    for name, function in table.items():
        for dtype in ("float32", "float64"):
            yield Case(
                f"{name}, {dtype}", function, partial(lambda d: (rand(MILLION, dtype=d),), getattr(torch, dtype))
            )
    yield Case("randn", torch.randn_like, normal((MILLION,)), is_random=True)
    yield Case("rand", torch.rand_like, normal((MILLION,)), is_random=True)


def layouts() -> Iterator[Case]:
    yield Case("add, long rows", torch.add, normal((1024, 1024), (1024,)))
    yield Case("add, float64", torch.add, normal((1024, 1024), (1024,), dtype=torch.float64))
    yield Case("multiply, complex64", torch.mul, normal((MILLION // 2,), (MILLION // 2,), dtype=torch.complex64))
    yield Case("abs, complex64", torch.abs, normal((MILLION // 2,), dtype=torch.complex64))
    yield Case("add, transposed", lambda a, b: a + b.T, normal((1024, 1024), (1024, 1024)))
    yield Case("subtract, pairs of points", torch.sub, normal((512, 1, 3), (1, 512, 3)))
    yield Case("divide, points by lengths", torch.div, normal((MILLION // 4, 3), (MILLION // 4, 1)))
    yield Case("multiply, halves of 24 channels", lambda x: x[:, :12] * x[:, 12:], normal((65536, 24)))
    yield Case("where", lambda a, b: torch.where(a > 0, a, b), normal((MILLION,), (MILLION,)))
    yield Case("prelu", F.prelu, lambda: (randn(1, 64, 128, 128), rand(64)))
    yield Case("prelu, channels last", F.prelu, lambda: (channels_last(1, 64, 128, 128), rand(64)))
    yield Case("cast, uint8 to float32", Tensor.float, lambda: (randint(256, (MILLION,), dtype=torch.uint8),))
    yield Case("cast, float32 to float16", Tensor.half, normal((MILLION,)))
    yield Case("cat, short rows", lambda a, b: torch.cat([a, b], 1), normal((65536, 3), (65536, 13)))
    yield Case("cat, channels", lambda a, b: torch.cat([a, b], 1), normal((1, 32, 128, 128), (1, 32, 128, 128)))
    yield Case("pad, reflection", lambda x: F.pad(x, (4, 4, 4, 4), "reflect"), normal((1, 64, 128, 128)))
    yield Case("flip", lambda x: x.flip(1), normal((1024, 1024)))


def integers() -> Iterator[Case]:
    def pair(dtype: torch.dtype) -> tuple[Tensor, ...]:
        return tuple(randint(2 if dtype == torch.bool else 99, (2, 1024, 1024)).to(dtype))

    table: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "add": torch.add,
        "multiply": torch.mul,
        "xor": torch.bitwise_xor,
        "compare": torch.gt,
        "clamp": lambda a, _: a.clamp(5, 50),
        "remainder": lambda a, _: a % 7,
        "amax of rows": lambda a, _: a.amax(1),
        "sum of columns": lambda a, _: a.sum(0),
    }
    for name, function in table.items():
        for dtype in ("uint8", "int32", "int64"):
            yield Case(f"{name}, {dtype}", function, partial(pair, getattr(torch, dtype)))
    yield Case("and, bool", torch.logical_and, partial(pair, torch.bool))
    yield Case("any of rows, bool", lambda a, _: a.any(1), partial(pair, torch.bool))
    yield Case("cast, float32 to uint8", Tensor.byte, lambda: (255 * rand(MILLION),))


def reductions() -> Iterator[Case]:
    axes = {
        "long rows": ((1024, 1024), 1),
        "rows of 3": ((MILLION // 4, 3), 1),
        "a leading axis": ((1024, 1024), 0),
        "channels": ((4, 64, 64, 64), 1),
        "points": ((MILLION // 4, 3), 0),
    }
    table = {name: getattr(torch, name) for name in ("sum", "amax", "argmax", "var", "logsumexp", "softmax", "cumsum")}
    for name, function in (table | {"norm": torch.linalg.vector_norm}).items():
        for label, (shape, dim) in axes.items():
            yield Case(f"{name}, over {label}", partial(function, dim=dim), normal(shape))


def indexing() -> Iterator[Case]:
    def edges(width: int) -> Callable[[], tuple[Tensor, ...]]:
        return lambda: (randn(4096, width), randint(4096, (65536,)), randn(65536, width))

    def scatter_maximum(x: Tensor, index: Tensor, source: Tensor) -> Tensor:
        return x.scatter_reduce(0, index[:, None].expand_as(source), source, "amax")

    for width in (3, 32):
        yield Case(f"index, rows of {width}", lambda x, index, _: x[index], edges(width))
        yield Case(f"index_add, rows of {width}", lambda x, index, source: x.index_add(0, index, source), edges(width))
        yield Case(f"scatter_reduce, rows of {width}", scatter_maximum, edges(width))
    for dim in (0, 1):
        gather = partial(lambda d, x, index: x.gather(d, index), dim)
        yield Case(f"gather, along {dim}", gather, lambda: (randn(512, 512), randint(512, (512, 512))))
    yield Case(
        "max_pool2d, with indices",
        lambda x: F.max_pool2d_with_indices(x, 2)[1],
        lambda: (channels_last(1, 64, 112, 112),),
    )
    yield Case("embedding_bag", F.embedding_bag, lambda: (randint(4096, (2048, 30)), randn(4096, 64)))
    yield Case(
        "grid_sample",
        partial(F.grid_sample, align_corners=False),
        lambda: (randn(4, 16, 96, 96), rand(4, 96, 96, 2) * 2 - 1),
    )
    yield Case("topk", lambda x: x.topk(16).values, normal((512, 1024)))
    yield Case("sort", lambda x: x.sort().values, normal((128, 1024)))


def products() -> Iterator[Case]:
    for name in ("float32", "float64", "complex64", "complex128"):
        dtype = getattr(torch, name)
        yield Case(f"matmul, {name}", torch.matmul, normal((512, 512), (512, 512), dtype=dtype))
        yield Case(f"matmul, 3x3 in {name}", torch.matmul, normal((16384, 3, 3), (16384, 3, 3), dtype=dtype))
        yield Case(
            f"conv2d, {name}", partial(F.conv2d, padding=1), normal((1, 32, 56, 56), (32, 32, 3, 3), dtype=dtype)
        )
    yield Case("conv1d, 255 taps", F.conv1d, normal((1, 1, 65536), (1, 1, 255)))
    yield Case("conv3d", partial(F.conv3d, padding=1), normal((1, 16, 24, 24, 24), (16, 16, 3, 3, 3)))
    yield Case("conv2d, groups of 4", partial(F.conv2d, padding=1, groups=32), normal((1, 128, 56, 56), (128, 4, 3, 3)))
    depthwise = partial(F.conv_transpose2d, stride=2, padding=1, groups=64)
    yield Case("conv_transpose2d, depthwise", depthwise, normal((1, 64, 56, 56), (64, 1, 4, 4)))
    yield Case("inv, 3x3", torch.linalg.inv, lambda: (randn(16384, 3, 3) + 6 * torch.eye(3),))
    yield Case(
        "solve, one matrix for a batch",
        torch.linalg.solve,
        lambda: (randn(64, 64) + 20 * torch.eye(64), randn(1000, 64, 1)),
    )
    yield Case("solve", torch.linalg.solve, lambda: (randn(256, 256) + 40 * torch.eye(256), randn(256, 16)))


CASES = [*functions(), *layouts(), *integers(), *reductions(), *indexing(), *products()]


def race(case: Case, threads: int, rounds: int, seconds: float) -> list[float]:
    """The best times of Rushlight and of PyTorch."""
    inputs = case.inputs()
    model = rushlight.trace(lambda *given: case.function(*given), inputs, threads=threads).clone()
    calls = partial(model, *inputs), partial(case.function, *inputs)
    got, want = torch.from_dlpack(calls[0]()), calls[1]()
    if case.is_random:
        got, want, bound = got.std(), want.std(), 0.01
    else:
        bound = TOLERANCE * float(want.abs().max()) if want.is_floating_point() or want.is_complex() else 0
    torch.testing.assert_close(got, want, rtol=0, atol=bound, msg=lambda text: f"{case.name}: {text}")
    times = [[time_per_call(call, seconds) for call in calls] for _ in range(rounds)]
    return [min(each) for each in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench operators", description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="names of cases, which may hold wildcards")
    parser.add_argument("--threads", type=int, default=1, help="default: 1")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--seconds", type=float, default=0.02, help="the length of a turn (default: 0.02)")
    options = parser.parse_args()
    cases = [case for case in CASES if any(fnmatch.fnmatchcase(case.name, pattern) for pattern in options.names)]
    if not cases:
        parser.error("no case has such a name")
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    print_row("Operator", "Rushlight", "PyTorch", "Ratio")
    print_row("---", *["---:"] * 3)
    ratios = []
    for case in cases:
        ours, theirs = race(case, options.threads, options.rounds, options.seconds)
        ratios.append(theirs / ours)
        print_row(case.name, show_time(ours), show_time(theirs), f"{ratios[-1]:.2f}")
    slow = sum(ratio < 0.8 for ratio in ratios)
    print(
        f"\nThe geometric mean is {statistics.geometric_mean(ratios):.2f}, and {slow} of {len(ratios)} are under 0.8."
    )


if __name__ == "__main__":
    main()
