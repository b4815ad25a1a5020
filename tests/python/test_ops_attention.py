"""Attention, and the fused operators of PyTorch's transformer layers."""

import pytest
import torch
import torch.nn.functional as F
from torch import randn

from oracle import matches_torch

aten = torch.ops.aten


def hiding(*sizes):
    """A mask that hides some keys from each query, but never the first."""
    return (torch.rand(sizes) < 0.3).index_fill(-1, torch.tensor(0), False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_masks_and_shared_heads(dtype):
    def attend(q, k, v, visible, bias):
        return (
            F.scaled_dot_product_attention(q, k, v, visible, enable_gqa=True),
            F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3, enable_gqa=True),
            F.scaled_dot_product_attention(q[0, :2], k[0], v[0], bias),
        )

    visible = ~hiding(5, 7)
    visible[2] = False
    q, k, v, bias = (randn(sizes, dtype=dtype) for sizes in [(2, 4, 5, 8), (2, 2, 7, 8), (2, 2, 7, 3), (1, 7)])
    matches_torch(attend, q, k, v, visible, bias, trace=True)


def test_flash_attention_also_returns_the_logarithms_of_its_sums():
    mask = randn(5, 7)
    mask[1] = -torch.inf
    flash = aten._scaled_dot_product_flash_attention_for_cpu
    matches_torch(
        lambda q, k, v, mask: (flash(q, k, v, attn_mask=mask), flash(q, k, v, is_causal=True)),
        *(randn(2, 4, 5, 8), randn(2, 2, 7, 8), randn(2, 2, 7, 8), mask),
    )


@pytest.mark.parametrize(("mask_sizes", "mask_type"), [((5, 5), 0), ((3, 5), 1), ((3, 2, 5, 5), 2)])
def test_multi_head_attention(mask_sizes, mask_type):
    def attend(q, k, weights, mask):
        return tuple(
            aten._native_multi_head_attention(q, k, k, 8, 2, *weights, mask, need, average, mask_type)[: 1 + need]
            for need, average in [(False, False), (True, False), (True, True)]
        )

    weights = [randn(24, 8) / 3, randn(24), randn(8, 8), randn(8)]
    matches_torch(attend, randn(3, 5, 8), randn(3, 5, 8), weights, hiding(*mask_sizes), trace=True)


@pytest.mark.parametrize(("gelu", "norm_first"), [(False, False), (True, True)])
def test_encoder_layer(gelu, norm_first):
    sizes = [(24, 8), (24,), (8, 8), (8,), (8,), (8,), (8,), (8,), (16, 8), (16,), (8, 16), (8,)]
    matches_torch(
        lambda x, p, mask: aten._transformer_encoder_layer_fwd(
            x, 8, 2, *p[:4], gelu, norm_first, 1e-5, *p[4:], mask, 1
        ),
        *(randn(3, 5, 8), [randn(size) / 3 for size in sizes], hiding(3, 5)),
    )
