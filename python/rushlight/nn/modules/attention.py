"""Attention with several heads."""

import math
from typing import Any

from ..._core import Tensor
from ..._errors import BadValueError
from .. import init
from ._layer import Layer, check_rank, require
from ._terms import aten
from .linear import Linear

__all__ = ["MultiheadAttention"]


def _additive(mask: Tensor, like: Tensor) -> Any:
    """A mask as what is added to the scores. True hides a key."""
    if mask.is_floating_point():
        return mask
    return aten.zeros_like(mask, dtype=like.dtype).masked_fill(mask, -math.inf)


class MultiheadAttention(Layer):
    _shown = ""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        splits = embed_dim > 0 and num_heads > 0 and embed_dim % num_heads == 0
        require(splits, f"{embed_dim} features can't be split into {num_heads} heads")
        widths = {"q": embed_dim, "k": embed_dim if kdim is None else kdim, "v": embed_dim if vdim is None else vdim}
        is_packed = len(set(widths.values())) == 1
        super().__init__(
            embed_dim=embed_dim,
            kdim=widths["k"],
            vdim=widths["v"],
            _qkv_same_embed_dim=is_packed,
            num_heads=num_heads,
            head_dim=embed_dim // num_heads,
            dropout=dropout,
            batch_first=batch_first,
            add_zero_attn=add_zero_attn,
        )
        for name, width in widths.items():
            self._add_parameter(f"{name}_proj_weight", None if is_packed else [embed_dim, width], device, dtype)
        self._add_parameter("in_proj_weight", [3 * embed_dim, embed_dim] if is_packed else None, device, dtype)
        self._add_parameter("in_proj_bias", [3 * embed_dim] if bias else None, device, dtype)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        for name in ("bias_k", "bias_v"):
            self._add_parameter(name, [1, 1, embed_dim] if add_bias_kv else None, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for name, parameter in self.named_parameters():
            if name.endswith("_weight"):
                init.xavier_uniform_(parameter)
            elif name.startswith("bias_"):
                init.xavier_normal_(parameter)
            elif name.endswith("bias"):
                init.zeros_(parameter)

    def _heads(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        """The projection, as [batch, heads, length, features], or without the batch."""
        projected = aten.linear(input if self.batch_first else input.transpose(0, -2), weight, bias)
        return projected.unflatten(-1, [self.num_heads, self.head_dim]).transpose(-3, -2)

    def _lengthened(self, heads: Tensor, learnt: Tensor | None) -> Any:
        """Keys or values with the positions that `add_bias_kv` and `add_zero_attn` add."""
        if learnt is not None:
            like = aten.pad(heads, [0, 0, 0, 1]).narrow(-2, -1, 1)
            heads = aten.cat([heads, learnt.reshape([self.num_heads, 1, self.head_dim]).expand_as(like)], -2)
        return aten.pad(heads, [0, 0, 0, 1]) if self.add_zero_attn else heads

    def _mask(self, attn_mask: Tensor | None, padding_mask: Tensor | None, q: Tensor, k: Tensor) -> Any:
        """One mask to add to the scores, or None."""
        mask = None
        if attn_mask is not None:
            check_rank(attn_mask, 2, 3)
            if attn_mask.size(-2) != q.size(-2) or attn_mask.size(-1) != k.size(-2):
                raise BadValueError(f"attn_mask must end in [{q.size(-2)}, {k.size(-2)}], but is {attn_mask.size()}")
            mask = _additive(attn_mask, q)
            if attn_mask.dim() == 3 and q.dim() == 4:
                mask = mask.unflatten(0, [q.size(0), self.num_heads])
        if padding_mask is not None:
            if padding_mask.size() != k.select(-1, 0).select(-2, 0).size():
                raise BadValueError(f"key_padding_mask needs one entry for each key, but is {padding_mask.size()}")
            padding = _additive(padding_mask, q).unsqueeze(-2).unsqueeze(-2)
            mask = padding if mask is None else mask + padding
        added = int(self.bias_k is not None) + int(self.add_zero_attn)
        if mask is not None:
            mask = aten.pad(mask, [0, added]) if added > 0 else mask
        return mask

    def _joined(self, heads: Tensor) -> Any:
        output = self.out_proj(heads.transpose(-3, -2).flatten(-2))
        return output if self.batch_first else output.transpose(0, -2)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        check_rank(query, 2, 3)
        if key.dim() != query.dim() or value.dim() != query.dim():
            raise BadValueError(f"the query {query.size()}, key {key.size()} and value {value.size()} differ in rank")
        if attn_mask is None and is_causal:
            raise BadValueError("is_causal is only a hint that attn_mask is causal, so attn_mask must be given")
        separate = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        q_weight, k_weight, v_weight = self.in_proj_weight.chunk(3) if self._qkv_same_embed_dim else separate
        q_bias, k_bias, v_bias = (None, None, None) if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        q, k = self._heads(query, q_weight, q_bias), self._heads(key, k_weight, k_bias)
        is_hint_enough = is_causal and key_padding_mask is None and not need_weights
        mask = None if is_hint_enough else self._mask(attn_mask, key_padding_mask, q, k)
        k, v = self._lengthened(k, self.bias_k), self._lengthened(self._heads(value, v_weight, v_bias), self.bias_v)
        if not need_weights:
            dropout = float(self.dropout) if self.training else 0.0
            return self._joined(aten.scaled_dot_product_attention(q, k, v, mask, dropout, is_hint_enough)), None
        scores = aten.matmul(q * math.sqrt(1 / self.head_dim), k.transpose(-2, -1))
        if mask is not None:
            scores = scores + mask
        weights = aten.dropout(scores.softmax(-1), float(self.dropout), self.training)
        return self._joined(weights.matmul(v)), weights.mean([-3]) if average_attn_weights else weights
