"""The calls of a model of transformers that a generator is made of, as functions of lists of tensors."""

import inspect
from typing import Any

import torch
from torch import Tensor
from transformers import cache_utils

from ..._errors import UnsupportedError

SOURCE_LENGTH = 5


class BufferLayer(cache_utils.DynamicLayer):
    """A layer of a cache that writes to the generator's buffers.

    It keeps every token, even for a sliding window, which the model's mask then applies.
    """

    def __init__(self, keys: Tensor, values: Tensor, places: Tensor, seen: Any, has_spare_room: bool) -> None:
        super().__init__()
        self.keys, self.values, self.is_initialized = keys, values, True
        self.places, self.seen, self.is_compileable = places, seen, has_spare_room
        self.length = places[0] if has_spare_room else seen - places.size(0)

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        keys = self.keys.index_copy_(2, self.places, key_states)
        values = self.values.index_copy_(2, self.places, value_states)
        self.length = self.length + self.places.size(0)
        return (keys, values) if self.is_compileable else (keys[:, :, : self.seen], values[:, :, : self.seen])

    def get_seq_length(self) -> Any:
        return self.length

    def get_mask_sizes(self, *_: Any) -> tuple[int, int]:
        return self.seen, 0

    def get_max_length(self) -> int:
        return self.seen if self.is_compileable else -1


def _filled_layer(keys: Tensor, values: Tensor) -> Any:
    layer = cache_utils.DynamicLayer()
    layer.keys, layer.values, layer.is_initialized = keys, values, True
    return layer


def _cache_of(layers: list[Any]) -> Any:
    cache = cache_utils.DynamicCache()
    cache.layers = layers
    return cache


def _tensors_of(cache: Any) -> list[Tensor]:
    return [x for layer in cache.layers for x in (layer.keys, layer.values)]


def _in_pairs(tensors: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
    return list(zip(tensors[::2], tensors[1::2], strict=True))


class Steps(torch.nn.Module):
    """Encodes if it is given no cache, and otherwise decodes. As two paths of one trace, those share their weights.

    With `has_spare_room`, the model attends to all of the cache, under a mask. Otherwise it sees only the part in use.
    """

    def __init__(self, model: Any, has_spare_room: bool) -> None:
        super().__init__()
        self.model, self.has_spare_room = model, has_spare_room
        self.has_encoder: bool = model.config.is_encoder_decoder
        self.encodes_tokens: bool = self.has_encoder and model.main_input_name == "input_ids"
        self.takes = frozenset(inspect.signature(model.forward).parameters)
        self.cache_name = "cache" if "cache" in self.takes else "past_key_values"
        if self.cache_name not in self.takes:
            raise UnsupportedError(f"{type(model).__name__} takes no cache of keys and values")
        if self.has_encoder:
            self.encoder_output = type(self._call_encoder(self.draw_source(1, SOURCE_LENGTH)))

    def forward(self, inputs: list[Tensor], cache: list[Tensor], source: list[Tensor]) -> list[Tensor]:
        return [self._decode(inputs, cache, source)] if cache else self._encode(inputs)

    def next_logits(self, tokens: Tensor, mask: Tensor, places: Tensor, encoded: list[Tensor], cache: Any) -> Tensor:
        """Calls the model as `generate` does. `places` say where the tokens are in `mask`."""
        prefix = "decoder_" if self.has_encoder else ""
        given = {f"{prefix}input_ids": tokens, self.cache_name: cache, "use_cache": cache is not None}
        if self.has_encoder:
            given |= {"encoder_outputs": self.encoder_output(last_hidden_state=encoded[0])}
            given |= {"attention_mask": encoded[1]} if self.encodes_tokens else {}
        positions = (mask.cumsum(1) - 1).clamp(min=0).index_select(1, places)
        optional = {f"{prefix}attention_mask": mask, f"{prefix}position_ids": positions, "logits_to_keep": 1}
        given |= {name: value for name, value in optional.items() if name in self.takes}
        return self.model(**given).logits[:, -1].float()

    def run_encoder(self, inputs: list[Tensor]) -> list[Tensor]:
        """Its result, and its mask if it has one."""
        return [self._call_encoder(inputs)[0], *inputs[1:]] if self.has_encoder else []

    def empty_cache(self) -> list[Tensor]:
        """Tensors with no sequences and no room, whose other sizes are those that the model writes."""
        own = cache_utils.DynamicCache(config=self.model.config)
        plain = (cache_utils.DynamicLayer, cache_utils.DynamicSlidingWindowLayer)
        for layer in own.layers:
            if type(layer) not in plain:
                raise UnsupportedError(
                    f"{type(self.model).__name__} keeps its state in a {type(layer).__name__}, and a generator keeps "
                    "only each layer's own keys and values"
                )
        tensors = _tensors_of(self._first_token(self.run_encoder(self.draw_source(1, SOURCE_LENGTH)))[0])
        if not tensors or any(x is None or x.dim() != 4 or x.size(2) != 1 for x in tensors):
            raise UnsupportedError(f"{type(self.model).__name__} doesn't cache a key and a value for each token")
        return [x.new_zeros(0, x.size(1), 0, x.size(3)) for x in tensors]

    def stale_after(self) -> int:
        """The length past which `generate` throws the cache away once, or 0. LongRoPE turns all keys anew there."""
        length: int = getattr(self.model.config, "original_max_position_embeddings", None) or 0
        if length == 0:
            return 0
        full = _cache_of([_filled_layer(*torch.zeros(2, 1, 1, length, 1))])
        inputs = self.model.prepare_inputs_for_generation(self.draw_tokens(1, length + 1), **{self.cache_name: full})
        return length if inputs.get(self.cache_name) is None else 0

    def draw_source(self, batch: int, length: int) -> list[Tensor]:
        """Random inputs of the encoder, if there is one. `length` applies only where the model leaves it free."""
        if not self.has_encoder:
            return []
        if self.encodes_tokens:
            mask = torch.arange(length) < (length - torch.arange(batch)).clamp(min=1)[:, None]
            return [self.draw_tokens(batch, length), mask.long()]
        config, name = self.model.get_encoder().config, self.model.main_input_name
        if name == "pixel_values":
            side = config.image_size
            sizes = [config.num_channels, *([side, side] if isinstance(side, int) else side)]
        elif name == "input_features" and hasattr(config, "num_mel_bins"):
            sizes = [config.num_mel_bins, 2 * config.max_source_positions]
        else:
            raise UnsupportedError(
                f"{type(self.model).__name__} encodes {name}, and a generator takes only tokens, images or mel spectra"
            )
        return [torch.randn(batch, *sizes).to(self.model.dtype)]

    def draw_tokens(self, batch: int, count: int) -> Tensor:
        """Without the padding token, from which some models make a mask or positions of their own."""
        config = self.model.config.get_text_config(decoder=True)
        tokens = torch.randint(min(config.vocab_size, getattr(self.model.config, "vocab_size", 2**31)), (batch, count))
        padding = getattr(config, "pad_token_id", None)
        return tokens if padding is None else tokens.masked_fill(tokens == padding, int(padding == 0))

    def _call_encoder(self, inputs: list[Tensor]) -> Any:
        names = [self.model.main_input_name, "attention_mask"]
        return self.model.get_encoder()(**dict(zip(names, inputs, strict=False)))

    def _first_token(self, encoded: list[Tensor]) -> tuple[Any, Any]:
        """The caches of self-attention and of cross-attention after it."""
        own, cross = cache_utils.DynamicCache(), cache_utils.DynamicCache()
        token = torch.zeros(encoded[0].size(0) if encoded else 1, 1, dtype=torch.int64)
        cache = cache_utils.EncoderDecoderCache(own, cross) if self.has_encoder else own
        self.next_logits(token, torch.ones_like(token), torch.arange(1), encoded, cache)
        return own, cross

    def _encode(self, inputs: list[Tensor]) -> list[Tensor]:
        """Only the decoder knows how to make cross-attention's keys and values. A plan drops the rest of its work."""
        encoded = self.run_encoder(inputs)
        return [encoded[0], *(mask.clone() for mask in encoded[1:]), *_tensors_of(self._first_token(encoded)[1])]

    def _decode(self, inputs: list[Tensor], cache: list[Tensor], source: list[Tensor]) -> Tensor:
        tokens, mask, places = inputs
        layers = _cache_of([BufferLayer(*pair, places, mask.size(1), self.has_spare_room) for pair in _in_pairs(cache)])
        count = 2 if self.encodes_tokens else 1
        if self.has_encoder:
            cross = _cache_of([_filled_layer(*pair) for pair in _in_pairs(source[count:])])
            layers = cache_utils.EncoderDecoderCache(layers, cross)
        return self.next_logits(tokens, mask, places, source[:count], layers)
