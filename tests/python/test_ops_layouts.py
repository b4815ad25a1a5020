"""Loops, reductions and products on seeded random shapes and layouts, at sizes that reach their vector kernels.

PyTorch's samples are too small for that.
"""

import functools
import math
import random

import pytest
import torch
from torch.nn import functional as F

import rushlight
from oracle import matches_torch
from rushlight.ops import call

SIZES = (1, 2, 3, 4, 5, 12, 17, 64, 257, 1100)
MOST_ELEMENTS = 40_000
SEEDS = [*range(12), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(12, 200))]


def random_shape(rng, rank=None):
    while True:
        shape = rng.choices(SIZES, k=rank or rng.randint(1, 4))
        if 50 <= math.prod(shape) <= MOST_ELEMENTS:
            return shape


def laid_out(rng, shape, dtype):
    """Random values, with the dimensions in any order, and perhaps with gaps or with repeats."""
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.5 else list(range(len(shape)))
    parts = [
        rng.choice(
            [*[(size, slice(None))] * 4, (2 * size, slice(size, None)), (2 * size, slice(0, None, 2)), (1, slice(None))]
        )
        for size in shape
    ]
    whole = torch.randn([parts[d][0] for d in order], dtype=torch.complex128 if dtype.is_complex else torch.float64)
    whole = (whole if dtype.is_floating_point or dtype.is_complex else (whole * 3).abs()).to(dtype)
    return whole.permute([order.index(d) for d in range(len(shape))])[tuple(part for _, part in parts)].expand(shape)


def broadcastable(rng, shape):
    return [size if rng.random() < 0.6 else 1 for size in shape[rng.randint(0, 1) :]]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("threads", [1, 2])
def test_elementwise_loops(seed, threads):
    def loops(a, b, c):
        fused = torch.tanh(a) * torch.sigmoid(b) - a
        return fused, a + c, a > b, torch.atan2(a, b), F.softplus(b, 3), torch.where(c > 1, a, b), c * c, a.double() * b

    rng = random.Random(seed * 2 + threads)
    shape = random_shape(rng)
    dtype = rng.choice([torch.float32, torch.float32, torch.float64, torch.float16])
    a, b = (laid_out(rng, sizes, dtype) for sizes in (rng.choice([shape, broadcastable(rng, shape)]), shape))
    c = laid_out(rng, broadcastable(rng, shape), rng.choice([torch.uint8, torch.int64, torch.float32, torch.bool]))
    matches_torch(loops, *rng.sample([a, b], 2), c, trace=True, threads=threads)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.int64, torch.complex128])
def test_copies(seed, dtype):
    def copies(x):
        return (
            x.contiguous() + 0,
            torch.cat([x, x[..., :1], x], -1),
            x.flip(0),
            F.pad(x, (1, 2), value=1),
            x.repeat_interleave(3, -1),
        )

    rng = random.Random(f"{seed} {dtype}")
    matches_torch(copies, laid_out(rng, random_shape(rng), dtype), trace=True, threads=2, tolerance=0)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_reductions(seed, dtype):
    def reduce(x):
        ties = (x * 2).round()  # Sums of these are exact, where PyTorch's norms would drift.
        sums = (
            x.sum(dims, keep),
            x.mean(dims, keep),
            x.logsumexp(dims, keep),
            ties.norm(1, dims, keep),
            ties.norm(2, dims, keep),
        )
        extremes = x.amax(dims, keep), x.amin(dims, keep), *ties.max(dims[0], keep), ties.argmin()
        return (
            sums,
            extremes,
            torch.var_mean(x + 1, dims, correction=0, keepdim=keep)[1],
            x.var(dims, False) + 1,
            x.softmax(dims[0]),
        )

    rng = random.Random(f"{seed} {dtype}")
    shape = random_shape(rng)
    dims, keep = rng.sample(range(len(shape)), rng.randint(1, len(shape))), rng.random() < 0.5
    x = laid_out(rng, shape, dtype)
    x[tuple(slice(None) if step else slice(1) for step in x.stride())].add_(1)  # So that the sums don't cancel.
    matches_torch(reduce, x, trace=True, threads=2)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64, torch.complex128, torch.int64])
def test_products(seed, dtype):
    rng = random.Random(f"{seed} {dtype}")
    batch = rng.choices([1, 2, 5], k=rng.randint(0, 2))
    m, n, k = random_shape(rng, 3) if rng.random() < 0.7 else rng.choices([1, 2, 3, 4], k=3)
    a, b = laid_out(rng, [*batch, m, k], dtype), laid_out(rng, [*broadcastable(rng, batch), k, n], dtype)
    weight = b.clone()
    matches_torch(lambda a, b: (a @ b, a @ weight), a, b, threads=2)


@pytest.mark.parametrize("seed", SEEDS)
def test_gathers_and_scatters(seed):
    def move(x, source, positions, index):
        slices = x.index_select(dim, positions), x.index_add(dim, positions, source)
        return (
            slices,
            x.gather(dim, index),
            [x.scatter_reduce(dim, index, source, how) for how in ("sum", "amax", "amin")],
        )

    rng = random.Random(seed)
    shape, dtype = random_shape(rng), rng.choice([torch.float32, torch.float64, torch.int64])
    dim = rng.randrange(len(shape))
    x, source = laid_out(rng, [*shape[:dim], 7, *shape[dim + 1 :]], dtype), laid_out(rng, shape, dtype)
    index = torch.randint(7, broadcastable(rng, shape)).expand(shape)
    matches_torch(move, x, source, torch.randint(7, [shape[dim]]), index, trace=True, threads=2)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("transposed", [False, True])
def test_narrow_convolutions(seed, transposed):
    rng = random.Random(f"{seed} {transposed}")
    rank, groups = rng.choice([1, 2, 2]), rng.choice([1, 3, 11])
    depth, filters = rng.choice([(1, 1), (1, 1), (1, 2), (4, 4), (9, 3), (5, 1)])
    sizes = [rng.randint(300, 900)] if rank == 1 else [rng.randint(12, 40), rng.randint(12, 40)]
    taps = [rng.randint(8, 70)] if rank == 1 else rng.choices([2, 3, 4, 5], k=2)
    options = {
        name: rng.choices(values, k=rank)
        for name, values in [("stride", [1, 1, 2, 3]), ("padding", [0, 1, 3]), ("dilation", [1, 1, 2])]
    }
    convolve = getattr(F, f"conv{'_transpose' * transposed}{rank}d")
    weight = torch.randn([groups * depth, filters, *taps] if transposed else [groups * filters, depth, *taps])
    bias = torch.randn(groups * filters)

    def layers(x):
        y = convolve(x, weight, bias, groups=groups, **options)
        return torch.relu(convolve(x * x, weight, groups=groups, **options) + y)

    matches_torch(
        layers, laid_out(rng, [rng.randint(1, 2), groups * depth, *sizes], torch.float32), trace=True, threads=2
    )


@pytest.mark.parametrize("shape", [(300_001,), (70_001, 3), (9001, 20), (3, 100_003), (5001, 7), (2, 4000, 2)])
def test_long_and_short_lines(shape):
    def folds(x):
        results = [
            (x.sum(d), x.var(d), x.max(d), x.logsumexp(d), x.log_softmax(d), x.cumsum(d)) for d in range(x.dim())
        ]
        return tuple(y for each in results for y in (*each[:2], *each[2], *each[3:]))

    x = torch.randn(shape)
    one, three = (matches_torch(folds, x, trace=True, threads=threads, tolerance=2e-5)(x) for threads in (1, 3))
    assert all(torch.equal(torch.from_dlpack(a), torch.from_dlpack(b)) for a, b in zip(one, three))


@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("count", [1, 7, 40])
def test_the_best_few_of_long_rows(count, largest):
    x = torch.randn(8, 1001)
    x[1], x[2], x[3, 40:], x[4] = x[1].round(), x[2].sort().values, math.nan, math.inf
    x[5, ::97], x[6, 3::5], x[7] = math.nan, -math.inf, -x[7].sort().values
    matches_torch(
        lambda x: (
            x.topk(count, largest=largest).values,
            x.gather(1, x.topk(count, largest=largest).indices),
            x.kthvalue(count).values,
        ),
        x,
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_norms_of_groups(seed):
    rng = random.Random(seed)
    groups, each = rng.choice([1, 3, 8]), rng.choice([1, 2, 5])
    shape = [rng.randint(1, 3), groups * each, *rng.choice([[300], [9, 13], [4, 5, 6]])]
    weight, bias = (rng.choice([None, torch.randn(shape[1])]) for _ in range(2))
    x = torch.randn(shape).movedim(1, -1).contiguous().movedim(-1, 1) + 3

    def norms(x):
        return torch.group_norm(x, groups, weight, bias if weight is not None else None), F.instance_norm(
            x, weight=weight, bias=bias
        )

    matches_torch(norms, rng.choice([x, x.contiguous()]), trace=True)


@pytest.mark.parametrize("hidden", [-math.inf, torch.finfo(torch.float32).min])
@pytest.mark.parametrize("spoilt", [None, 1, 2])
def test_attention_leaves_out_only_keys_that_cannot_matter(hidden, spoilt):
    args = [torch.randn(3, 2, 150, 8) for _ in range(3)]
    visible = torch.stack([torch.ones(150, 150).tril(), torch.arange(150).expand(150, -1) < 21, torch.eye(150)])
    visible[2, 60] = 0
    mask = torch.zeros(3, 1, 150, 150).masked_fill(visible[:, None] == 0, hidden)
    if spoilt:
        args[spoilt][1, 1, -1, 0] = math.nan
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        matches_torch(F.scaled_dot_product_attention, *args, mask, trace=True)


def test_powers_in_float32():
    edges = torch.tensor([0, -0.0, 1, -1, 2, -2, 0.5, 3, 10, 1e-42, 3e38, math.inf, -math.inf, math.nan, 128, -150])
    base, exponent = torch.cat([edges, torch.rand(300) * 9])[:, None], torch.cat([edges, torch.randn(40)])
    got = torch.from_dlpack(matches_torch(torch.pow, base, exponent, tolerance=1e-6)(base, exponent))
    torch.testing.assert_close(
        got, (base.double() ** exponent.double()).float(), rtol=1.2e-7, atol=1.5e-45, equal_nan=True
    )


def test_powers_in_float64():
    def powers(base, exponent):
        return torch.from_dlpack(call("aten::pow", base, exponent))

    edges = [
        0,
        -0.0,
        1,
        -1,
        2,
        -2,
        0.5,
        -3,
        1e-310,
        1e308,
        math.inf,
        -math.inf,
        math.nan,
        1024,
        -1075,
        2**53 - 1,
        2**60,
    ]
    edges = torch.tensor(edges, dtype=torch.float64)
    torch.testing.assert_close(
        powers(edges[:, None], edges), edges[:, None] ** edges, rtol=3e-16, atol=5e-324, equal_nan=True
    )
    assert powers(edges[:2, None], edges[:8]).signbit().equal((edges[:2, None] ** edges[:8]).signbit())

    # The error of the logarithm counts most where the result is near the ends of the range.
    base = (torch.randn(20_001, dtype=torch.float64) * torch.tensor([1e-9, 0.3, 100]).repeat(6667)).exp()
    exponent = (torch.rand_like(base) * 1400 - 700) / base.log()
    want = torch.tensor(list(map(math.pow, base.tolist(), exponent.tolist())), dtype=torch.float64)
    assert (powers(base, exponent).view(torch.int64) - want.view(torch.int64)).abs().max() <= 1

    whole = [(b, n) for b in range(-40, 41) for n in range(54) if abs(b**n) <= 2**53]
    assert powers(*torch.tensor(whole, dtype=torch.float64).T).tolist() == [b**n for b, n in whole]
    roots = torch.arange(1, 300, dtype=torch.float64)
    assert powers(roots.square().square(), 0.75).equal(roots * roots * roots)


@pytest.mark.parametrize("seed", SEEDS)
def test_padding_and_rolling(seed):
    def move(x):
        return (
            [F.pad(x, pad, mode) for mode in ("reflect", "replicate", "circular")],
            F.pad(x, pad, value=3),
            x.roll(3, -1),
        )

    rng = random.Random(seed)
    width = rng.choice([5, 9, 40, 300, 2040])
    x = (torch.randn(2, 3, rng.choice([4, 11]), width + 2) * 9).to(rng.choice([torch.float32, torch.int64]))
    pad = [*rng.choices([-1, 0, 1, 3, min(17, width - 2)], k=2), *rng.choices([-1, 0, 2], k=2)]
    matches_torch(move, rng.choice([x, x[..., 1:-1], x[:, :, :1].expand_as(x)]), trace=True, threads=3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("width", [1, 8, 21, 64, 155])
def test_embedding_bags(width, dtype):
    def pool(table, indices, offsets, factors):
        bags = functools.partial(F.embedding_bag, indices, table, offsets)
        pooled = [bags(mode=mode, padding_idx=skipped) for mode in ("sum", "mean", "max") for skipped in (None, 2)]
        return pooled, bags(mode="sum", per_sample_weights=factors, include_last_offset=True)

    table, indices = torch.randn(50, width, dtype=dtype), torch.randint(50, (200,))
    table[2, 0], table[3, -1], indices[0] = math.inf, math.nan, 2
    matches_torch(
        pool, table, indices, torch.tensor([0, 1, 1, 4, 30, 195, 200]), torch.rand(200, dtype=dtype) + 1, trace=True
    )


@pytest.mark.parametrize("factor", [2, 3, 4])
@pytest.mark.parametrize("channels", [1, 3, 8, 21])
def test_pixel_shuffles_of_channels_last_images(channels, factor):
    x = torch.randn(2, channels * factor**2, 5 * factor, 7 * factor).to(memory_format=torch.channels_last)
    matches_torch(lambda x: (F.pixel_shuffle(x, factor), F.pixel_unshuffle(x, factor)), x, threads=3)


@pytest.mark.parametrize("seed", SEEDS)
def test_where_max_pools_find_their_values(seed):
    rng = random.Random(seed)
    rank = 1 + seed % 3
    x = torch.randn(2, rng.choice([3, 8, 21]), *rng.choices([6, 9], k=rank)).round()
    x[x > 1.5] = math.nan
    pool = [F.max_pool1d, F.max_pool2d, F.max_pool3d][rank - 1]
    settings = rng.choice([2, 3]), rng.choice([1, 2]), rng.choice([0, 1]), rng.choice([1, 2])
    matches_torch(lambda x: pool(x, *settings, return_indices=True), rng.choice([x, x[0], x.double()]))


@pytest.mark.parametrize("order", [3, 12])
@pytest.mark.parametrize(("batch", "left"), [((), True), ((1, 1, 1), True), ((1,), False)])
def test_one_matrix_solves_a_batch(order, batch, left):
    a = torch.randn(*batch, order, order, dtype=torch.float64) + 9 * torch.eye(order)
    b = torch.randn(5, 2, *((order, 4) if left else (4, order)), dtype=torch.float64)
    matches_torch(lambda a, b: tuple(torch.linalg.solve_ex(a, b, left=left)), a, b)


@pytest.mark.parametrize("seed", SEEDS)
def test_complex_arithmetic(seed):
    rng = random.Random(seed)
    shape = random_shape(rng)
    a = laid_out(rng, shape, torch.complex64)
    b = laid_out(rng, broadcastable(rng, shape), rng.choice([torch.complex64, torch.float32, torch.int64]))
    model = matches_torch(lambda a, b: (a * b, b - a, a + 2j, a * 0.5, a.abs(), a * a.conj()), a, b)
    assert (torch.from_dlpack(model(a, b)[-1]).imag == 0).all()


@pytest.mark.parametrize("pad", [(-4, 3), (3, -4), (-2, -2)])
def test_cropping_more_than_there_is(pad):
    for library in (torch, rushlight):
        with pytest.raises(RuntimeError, match=r"crops more|must be non-negative"):
            library.nn.functional.pad(library.ones(2, 3), pad)
