"""Transformers and their layers. An activation other than ReLU, GELU or a module is left to Python to run."""

import copy
import math
from collections.abc import Callable
from typing import Any, ClassVar

from ..._core import Module, Tensor
from ..._errors import BadValueError
from ..._operators import call
from .. import functional, init
from ._layer import Layer, require
from ._terms import aten
from .attention import MultiheadAttention
from .container import ModuleList
from .dropout import Dropout
from .linear import Linear
from .normalization import LayerNorm

__all__ = [
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder", "TransformerEncoderLayer",
]  # fmt: skip

Activation = str | Callable[[Tensor], Tensor]


def _flag(hint: bool | None) -> bool:
    """A mask that might be causal is applied as it is, which gives the same result."""
    return False if hint is None else hint


class _Block(Layer):
    """Attentions and then a perceptron, each with a norm, a dropout and a residual sum."""

    _shown = ""
    _attentions: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = functional.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(norm_first=norm_first)
        shared = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attentions:
            self[name] = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, **shared)
        self.linear1 = Linear(d_model, dim_feedforward, **shared)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **shared)
        numbers = range(1, len(self._attentions) + 2)
        for number in numbers:
            self[f"norm{number}"] = LayerNorm(d_model, layer_norm_eps, **shared)
        for number in numbers:
            self[f"dropout{number}"] = Dropout(dropout)
        if isinstance(activation, str):
            require(activation in ("relu", "gelu"), f"the activation must be 'relu' or 'gelu', but is {activation!r}")
        self.activation = getattr(functional, activation) if isinstance(activation, str) else activation

    def _activate(self, x: Tensor) -> Any:
        if self.activation is functional.relu:
            return aten.relu(x)
        return aten.gelu(x) if self.activation is functional.gelu else self.activation(x)

    def _sa_block(
        self, x: Tensor, attn_mask: Tensor | None, key_padding_mask: Tensor | None, is_causal: bool = False
    ) -> Any:
        results = self.self_attn(
            x, x, x, attn_mask=attn_mask, key_padding_mask=key_padding_mask, need_weights=False, is_causal=is_causal
        )
        return self.dropout1(results[0])

    def _ff_block(self, x: Tensor) -> Any:
        last_dropout = getattr(self, "dropout" + str(len(self._attentions) + 1))
        return last_dropout(self.linear2(self.dropout(self._activate(self.linear1(x)))))

    def _before(self, norm: Module, x: Tensor) -> Any:
        return norm(x) if self.norm_first else x

    def _after(self, norm: Module, x: Tensor) -> Any:
        return x if self.norm_first else norm(x)


class TransformerEncoderLayer(_Block):
    _attentions = ("self_attn",)

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Any:
        attended = self._sa_block(self._before(self.norm1, src), src_mask, src_key_padding_mask, is_causal)
        x = self._after(self.norm1, src + attended)
        return self._after(self.norm2, x + self._ff_block(self._before(self.norm2, x)))


class TransformerDecoderLayer(_Block):
    _attentions = ("self_attn", "multihead_attn")

    def _mha_block(
        self, x: Tensor, mem: Tensor, attn_mask: Tensor | None, key_padding_mask: Tensor | None, is_causal: bool = False
    ) -> Any:
        results = self.multihead_attn(
            x, mem, mem, attn_mask=attn_mask, key_padding_mask=key_padding_mask, need_weights=False, is_causal=is_causal
        )
        return self.dropout2(results[0])

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Any:
        attended = self._sa_block(self._before(self.norm1, tgt), tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        x = self._after(self.norm1, tgt + attended)
        masks = (memory_mask, memory_key_padding_mask, memory_is_causal)
        x = self._after(self.norm2, x + self._mha_block(self._before(self.norm2, x), memory, *masks))
        return self._after(self.norm3, x + self._ff_block(self._before(self.norm3, x)))


class _Stack(Layer):
    _shown = ""

    def __init__(self, layer: Module, num_layers: int, norm: Module | None, **settings: Any) -> None:
        super().__init__(num_layers=num_layers, **settings)
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.norm = norm


class TransformerEncoder(_Stack):
    """It has no path for nested tensors, so padded positions get results too, as they do in PyTorch's training."""

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        options = {"enable_nested_tensor": enable_nested_tensor, "mask_check": mask_check}
        super().__init__(encoder_layer, num_layers, norm, **options)

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Any:
        for layer in self.layers:
            src = layer(src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=_flag(is_causal))
        return src if self.norm is None else self.norm(src)


class TransformerDecoder(_Stack):
    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        for layer in self.layers:
            tgt = layer(
                tgt,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=_flag(tgt_is_causal),
                memory_is_causal=memory_is_causal,
            )
        return tgt if self.norm is None else self.norm(tgt)


class Transformer(Layer):
    _shown = ""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = functional.relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(d_model=d_model, nhead=nhead, batch_first=batch_first)

        def stack(kind: Any, block: type[_Block], count: int) -> Any:
            options = (dropout, activation, layer_norm_eps, batch_first, norm_first, bias, device, dtype)
            norm = LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)
            return kind(block(d_model, nhead, dim_feedforward, *options), count, norm)

        if custom_encoder is None:
            custom_encoder = stack(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = stack(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder: Any = custom_encoder
        self.decoder: Any = custom_decoder
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Any:
        """The mask that hides from each position the ones after it."""
        return call("full", [sz, sz], -math.inf, device=device, dtype=dtype).triu(1)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        batch = 0 if self.batch_first else 1
        if src.dim() == 3 and src.size(batch) != tgt.size(batch):
            raise BadValueError(f"the source {src.size()} and the target {tgt.size()} differ in their batch size")
        memory = self.encoder(src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal)
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
