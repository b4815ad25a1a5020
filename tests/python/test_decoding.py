"""Attention for a few queries, as one operator or spelled out, and heads that share their keys and values."""

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, randn

from oracle import load, matches_torch


def repeated(x: Tensor, times: int):
    batch, heads, length, depth = x.shape
    return x[:, :, None].expand(batch, heads, times, length, depth).reshape(batch, heads * times, length, depth)


def attend_to_repeats(q, k, v):
    times = q.size(1) // k.size(1)
    return F.scaled_dot_product_attention(q, repeated(k, times), repeated(v, times))


def spell_out(q, k, v):
    times = q.size(1) // k.size(1)
    return torch.softmax(q @ repeated(k, times).transpose(2, 3) / 4, -1) @ repeated(v, times)


def attend_in_every_way(q, k, v, mask):
    return (
        F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True),
        F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
        attend_to_repeats(q, k, v),
        spell_out(q, k, v),
    )


LAYOUTS = {
    "dense": lambda b, h, t, d: randn(b, h, t, d),
    "with spare room": lambda b, h, t, d: randn(b, h, t + 5, d)[:, :, :t],
    "heads inside": lambda b, h, t, d: randn(b, t, h, d).transpose(1, 2),
    "transposed": lambda b, h, t, d: randn(b, h, d, t + 3).transpose(2, 3)[:, :, :t],
    "with gaps": lambda b, h, t, d: randn(b, h, t, 2 * d)[..., ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("heads", "key_heads", "queries", "keys", "depth"),
    [(4, 4, 1, 1, 32), (6, 2, 1, 131, 64), (4, 1, 3, 37, 19), (14, 2, 8, 70, 16), (4, 2, 9, 40, 24), (2, 1, 2, 1, 1)],
)
def test_any_layout(layout, heads, key_heads, queries, keys, depth):
    q = randn(2, queries, heads, depth).transpose(1, 2)
    k, v = (LAYOUTS[layout](2, key_heads, keys, size) for size in (depth, depth + 3))
    mask = torch.rand(2, heads, queries, keys) < 0.7
    matches_torch(attend_in_every_way, q, k, v, mask, threads=2)


def test_a_hidden_key_still_spreads_its_nan():
    k, v = randn(1, 2, 40, 16), randn(1, 2, 40, 16)
    v[0, 0, -1, 3] = torch.nan
    mask = torch.arange(40)[None] < 5
    matches_torch(lambda *x: F.scaled_dot_product_attention(*x), randn(1, 2, 1, 16), k, v, mask)


@pytest.mark.parametrize("attend", [attend_to_repeats, spell_out])
def test_a_plan_copies_no_repeated_heads(attend):
    steps = load(attend).profile(randn(2, 6, 1, 16), randn(2, 2, 50, 16), randn(2, 2, 50, 16)).steps
    assert steps and not any("50, 16]" in step.result for step in steps)


def test_repeats_keep_what_the_cache_held_then():
    def overwrite(q, k, v):
        keys, values = repeated(k, 3), repeated(v, 3)
        k.mul_(2)
        return F.scaled_dot_product_attention(q, keys, values), q @ keys.transpose(2, 3)

    def change(q, k, v):
        keys, values = repeated(k, 3), repeated(v, 3)
        keys[:, 1] = 0
        return F.scaled_dot_product_attention(q, keys, values), q @ keys.transpose(2, 3), values

    def rearrange(q, k, v):
        square = repeated(k, 3)[:, :, :16]
        return q @ square, q[:, :1] @ repeated(v, 3).transpose(2, 3), q @ repeated(k, 3).view(2, 6, 16, -1)

    for function in (overwrite, change, rearrange):
        matches_torch(function, randn(2, 6, 1, 16), randn(2, 2, 20, 16), randn(2, 2, 20, 16))
