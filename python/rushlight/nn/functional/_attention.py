"""Attention."""

import math
from typing import Any

from ..._core import Tensor
from ..._errors import Error
from ._arguments import compute, sizes_to_check, tensor_of
from ._dropouts import dropout
from ._products import linear

__all__ = ["multi_head_attention_forward", "scaled_dot_product_attention"]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    arguments = (query, key, value, attn_mask, dropout_p, is_causal)
    return compute("scaled_dot_product_attention", *arguments, scale=scale, enable_gqa=enable_gqa)


def _additive(name: str, mask: Any, like: Tensor, *allowed: tuple[int, ...]) -> Any:
    """A mask as what is added to the scores. True hides a key."""
    mask = tensor_of(mask)
    if (sizes := sizes_to_check(mask)) not in allowed:
        raise Error(f"attention: {name} is {list(sizes)}, but must be {' or '.join(str(list(s)) for s in allowed)}")
    if mask.is_floating_point():
        return mask
    if mask.dtype != "bool":
        raise Error(f"attention: {name} must hold bools or floats, but holds {mask.dtype}")
    return compute("zeros_like", mask, dtype=like.dtype).masked_fill(mask, -math.inf)


def _merged_masks(attn_mask: Any, key_padding_mask: Any, q: Tensor, k: Tensor, is_batched: bool) -> Any:
    """One mask that broadcasts to [batch, heads, queries, keys], or None."""
    (batch, heads, queries, _), keys = sizes_to_check(q), sizes_to_check(k)[2]
    mask = None
    if attn_mask is not None:
        mask = _additive("attn_mask", attn_mask, q, (queries, keys), (batch * heads, queries, keys))
        mask = mask.unflatten(0, (-1, heads)) if mask.ndim == 3 else mask
    if key_padding_mask is not None:
        padding = _additive("key_padding_mask", key_padding_mask, q, (batch, keys) if is_batched else (keys,))
        padding = padding.unsqueeze(-2).unsqueeze(-2)
        mask = padding if mask is None else mask + padding
    return mask


def _check_inputs(query: Tensor, key: Tensor, value: Tensor, width: int, heads: int) -> None:
    q, k, v = map(sizes_to_check, (query, key, value))
    if len(q) not in (2, 3) or len(k) != len(q) or k[:-1] != v[:-1] or q[1:-1] != k[1:-1]:
        raise Error(f"attention: the query {list(q)}, the key {list(k)} and the value {list(v)} don't fit together")
    if q[-1] != width or width % heads != 0:
        raise Error(f"attention: the query {list(q)} must have {width} features, which {heads} heads share equally")


def _appended(x: Tensor, row: Tensor | None = None) -> Tensor:
    """Keys or values with one more position, which holds `row` or else zeros."""
    longer = compute("pad", x, [0, 0, 0, 1])
    return longer if row is None else compute("cat", [x, row.expand_as(longer[:, :, -1:])], 2)


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `nn.MultiheadAttention` computes, from inputs that are [length, batch, features] or [length, features]."""
    _check_inputs(query, key, value, embed_dim_to_check, num_heads)
    if is_causal and attn_mask is None:
        raise Error("attention: is_causal only describes attn_mask, which must be given too")
    if (bias_k is None) != (bias_v is None) or (bias_k is not None and not (static_k is static_v is None)):
        raise Error("attention: bias_k and bias_v go together, and not with static_k or static_v")
    is_batched, head_size = query.ndim == 3, embed_dim_to_check // num_heads

    def split_heads(x: Any) -> Any:
        return (x if x.ndim == 3 else x.unsqueeze(1)).unflatten(-1, (num_heads, head_size)).permute(1, 2, 0, 3)

    weights: Any = (q_proj_weight, k_proj_weight, v_proj_weight) if use_separate_proj_weight else (in_proj_weight,)
    if any(weight is None for weight in weights):
        raise Error("attention needs in_proj_weight or, with use_separate_proj_weight, one weight for each input")
    if query is key is value and not use_separate_proj_weight:
        projected = linear(query, weights[0], in_proj_bias).chunk(3, -1)
    else:
        biases = (None,) * 3 if in_proj_bias is None else in_proj_bias.chunk(3)
        weights = weights if use_separate_proj_weight else weights[0].chunk(3)
        projected = map(linear, (query, key, value), weights, biases)
    q, k, v = map(split_heads, projected)
    k = k if static_k is None else static_k.unflatten(0, (-1, num_heads))
    v = v if static_v is None else static_v.unflatten(0, (-1, num_heads))

    is_causal = is_causal and key_padding_mask is None and not need_weights
    mask = None if is_causal else _merged_masks(attn_mask, key_padding_mask, q, k, is_batched)
    if bias_k is not None and bias_v is not None:
        k, v = _appended(k, bias_k.reshape(num_heads, 1, -1)), _appended(v, bias_v.reshape(num_heads, 1, -1))
    if add_zero_attn:
        k, v = _appended(k), _appended(v)
    if mask is not None and (added := (bias_k is not None) + bool(add_zero_attn)):
        mask = compute("pad", mask, [0, added])

    shares, dropout_p = None, dropout_p if training else 0.0
    if need_weights:
        scores = (q * math.sqrt(1 / head_size)) @ k.mT
        shares = dropout((scores if mask is None else scores + mask).softmax(-1), dropout_p, dropout_p > 0)
        mixed = shares @ v
        shares = shares.mean(1) if average_attn_weights else shares
    else:
        mixed = scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal)
    output = linear(mixed.permute(2, 0, 1, 3).flatten(2), out_proj_weight, out_proj_bias)
    return (output, shares) if is_batched else (output.squeeze(1), None if shares is None else shares.squeeze(0))
