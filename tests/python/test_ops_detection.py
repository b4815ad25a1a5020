"""torchvision's own operators."""

import itertools

import pytest
import torch
import torchvision
from torch import rand, randn

import rushlight
from oracle import matches_torch

ops = torch.ops.torchvision
DTYPES = [torch.float32, torch.float64]


def boxes(count, dtype=None):
    """Some reach outside a 12 by 16 image."""
    corner = rand(count, 2, dtype=dtype) * 16 - 3
    return torch.cat([corner, corner + rand(count, 2, dtype=dtype) * 14], 1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("count", [0, 200])
def test_nms_with_tied_scores(count, dtype):
    scores = rand(count, dtype=dtype).round(decimals=1)
    matches_torch(lambda b, s: [ops.nms(b, s, threshold) for threshold in (0.0, 0.4)], boxes(count, dtype), scores)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("count", [0, 20])
def test_roi_align(count, dtype):
    regions = torch.cat([torch.randint(2, (count, 1)), boxes(count, dtype)], 1)
    matches_torch(
        lambda x, regions: [
            ops.roi_align(x, regions, scale, 2, 3, samples, aligned)
            for scale, samples, aligned in itertools.product([1.0, 0.25], [-1, 2], [False, True])
        ],
        *(randn(2, 43, 12, 16, dtype=dtype), regions),
    )


def test_a_region_must_name_an_image():
    with pytest.raises(rushlight.Error, match="a region is in image 2, but there are 2"):
        region = torch.tensor([[2.0, 0, 0, 1, 1]])
        rushlight.ops.call("torchvision::roi_align", randn(2, 1, 4, 4), region, 1.0, 2, 2, 2, False)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("masked", [False, True])
def test_deformable_convolution(masked, dtype):
    matches_torch(
        lambda x, offset, weight, bias, mask: torchvision.ops.deform_conv2d(
            x, offset, weight, bias, (2, 1), (1, 0), (1, 2), mask if masked else None
        ),
        *(randn(s, dtype=dtype) for s in [(2, 6, 7, 8), (2, 36, 4, 6), (4, 3, 3, 2), (4,), (2, 18, 4, 6)]),
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_overlap_of_rotated_boxes(dtype):
    drawn = rand(30, 5) * torch.tensor([6, 6, 8, 8, 720]) + torch.tensor([0, 0, 1, 1, -360])
    special = torch.tensor([[3, 3, 2, 4, 0], [3, 3, 4, 2, 90], [5, 3, 2, 4, 0], [3, 3, 0, 4, 10]])
    matches_torch(
        lambda a, b: ops.box_iou_rotated(a, b),
        torch.cat([drawn[:20], special]).to(dtype),
        torch.cat([drawn[20:], special]).to(dtype),
    )
