"""Resizing and grid sampling."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import randn

import rushlight
from oracle import assert_matches, matches_torch

FORMATS = [torch.contiguous_format, torch.channels_last]
SIZINGS = [{"size": (29, 7)}, {"size": (12, 140)}, {"scale_factor": (2.05, 0.6)}, {"scale_factor": 1.05}]


def resizings(mode, antialias):
    alignments = [None] if mode.startswith("nearest") else [False] if mode == "lanczos" else [False, True]
    return lambda x: [
        F.interpolate(x, mode=mode, antialias=antialias, align_corners=align, **sizing)
        for sizing, align in itertools.product(SIZINGS, alignments)
    ]


@pytest.mark.parametrize("memory_format", FORMATS, ids=["planar", "channels_last"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.uint8])
@pytest.mark.parametrize(
    ("mode", "antialias"),
    [(mode, False) for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")]
    + [(mode, True) for mode in ("bilinear", "bicubic", "lanczos")],
)
def test_images(mode, antialias, dtype, memory_format):
    x = (torch.rand(2, 37 if dtype == torch.float32 else 3, 12, 17) * 256).to(dtype, memory_format=memory_format)
    matches_torch(resizings(mode, antialias), x)


@pytest.mark.parametrize(("rank", "linear"), [(1, "linear"), (3, "trilinear")])
def test_lines_and_volumes(rank, linear):
    matches_torch(
        lambda x: [F.interpolate(x, scale_factor=1.7, mode=mode) for mode in ("nearest", "nearest-exact", linear)],
        randn(2, 3, *(5, 4, 6)[:rank]),
    )


def test_resizing_to_the_same_size_copies():
    matches_torch(lambda x: F.interpolate(x, (4, 4), mode="bilinear").add_(1), randn(1, 2, 4, 4))


@pytest.mark.parametrize(
    "args",
    [
        (9, None, "bilinear", True),
        ([3, 8], None, "area"),
        (None, 2.0, "nearest"),
        (None, [1.5, 2.3], "bicubic", False),
        (None, [1.5, 2.3], "bilinear", False, False),
    ],
)
def test_the_interpolate_of_old_scripts(args):
    x = randn(1, 2, 5, 7)
    assert_matches(rushlight.ops.call("aten::__interpolate", x, *args), torch.ops.aten.__interpolate(x, *args))


@pytest.mark.parametrize(("rank", "mode"), [*itertools.product([2, 3], ["bilinear", "nearest"]), (2, "bicubic")])
def test_grid_sampling_inside_and_outside(rank, mode):
    matches_torch(
        lambda x, grid: [
            F.grid_sample(x, grid, mode, padding, align)
            for padding, align in itertools.product(["zeros", "border", "reflection"], [False, True])
        ],
        *(randn(2, 11, *(5, 6, 1)[:rank]), randn(2, *(7, 4, 3)[:rank], rank) * 1.5),
    )


@pytest.mark.parametrize("padding", ["zeros", "border"])
def test_grid_points_that_are_not_finite(padding):
    grid = torch.tensor([[[[torch.nan, 0], [0, torch.inf], [-torch.inf, 0], [1e30, 0]]]])
    matches_torch(
        lambda x, grid: [F.grid_sample(x, grid, mode, padding, False) for mode in ("bilinear", "nearest")],
        *(randn(1, 2, 3, 3), grid),
    )


@pytest.mark.filterwarnings("ignore:Since version 1.3.0")
@pytest.mark.parametrize("size", [(2, 3, 4, 5), (2, 1, 3, 1, 4)])
def test_affine_grid(size):
    rank = len(size) - 2
    matches_torch(
        lambda theta: [F.affine_grid(theta, size, align) for align in (False, True)], randn(2, rank, rank + 1)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("channels", [3, 9])
def test_nearest_grid_sampling_rounds_halves_to_even(channels, memory_format, dtype):
    def sample(x, grid):
        paddings = "zeros", "border", "reflection"
        return [
            F.grid_sample(x, grid, "nearest", padding, corners) for padding in paddings for corners in (False, True)
        ]

    x = torch.randn(2, channels, 8, 9, dtype=dtype).to(memory_format=memory_format)
    x[:, 0, 0] = torch.nan
    matches_torch(sample, x, torch.randint(-24, 25, (2, 35, 31, 2)).to(dtype) / 16, trace=True, threads=3)


def test_a_scale_factor_may_not_empty_the_image():
    with pytest.raises(rushlight.Error, match=r"the input \[1, 1, 4\] can't be scaled by 0.1"):
        rushlight.ops.call("aten::upsample_nearest1d", randn(1, 1, 4), None, [0.1])
