"""The root module of an exported generator. It is scripted, so all of this is in the file that PyTorch loads too."""

import torch
from torch import Tensor

# Each capacity takes a plan of its own, and attention reads all of it. So it grows by a quarter at most, or by this.
LEAST_GROWTH = 128


def capacity_for(length: int, least_growth: int) -> int:
    """Always more than the length, since model code treats an exact fit apart, and a trace would need both paths."""
    growth = least_growth
    while 8 * growth <= length:
        growth *= 2
    return (length // growth + 1) * growth


def resized(x: Tensor, batch: int, dim: int, capacity: int, length: int) -> Tensor:
    sizes = list(x.shape)
    sizes[0] = batch
    sizes[dim] = capacity
    result = x.new_zeros(sizes)
    if length > 0:
        result.narrow(dim, 0, length).copy_(x.narrow(dim, 0, length))
    return result


class Generator(torch.nn.Module):
    """Owns the cache, and has `steps` run the model on it.

    The cache has room to spare, and the length is a tensor. So one token after another has the same shapes and no
    number that changes, and runs the same plan.
    """

    cache: list[Tensor]  # Each layer's keys and values, as [batch, heads, capacity, depth].
    source: list[Tensor]  # What `encode` gave.
    eos_token_ids: list[int]

    def __init__(self, steps: torch.nn.Module, cache: list[Tensor], takes_spare_room: bool, ends: list[int]) -> None:
        super().__init__()
        self.steps = steps
        self.takes_spare_room = takes_spare_room
        self.least_growth = LEAST_GROWTH
        self.needs_source = False
        self.stale_after = 0  # Unless it is 0, the model needs its cache made again when it grows past this length.
        self.eos_token_ids = ends
        self.cache = cache
        self.source = []
        self.mask = torch.zeros(0, 0, dtype=torch.int64)  # [batch, capacity]. It is 0 for padding.
        self.tokens = torch.zeros(0, 0, dtype=torch.int64)  # Likewise. They are kept only if the cache goes stale.
        self.length = torch.zeros((), dtype=torch.int64)

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        return self.feed(input_ids, attention_mask)

    @torch.jit.export
    def feed(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        """Appends `[batch, count]` tokens, and returns the `[batch, vocabulary]` logits of the next."""
        if self.needs_source and len(self.source) == 0:
            raise ValueError("call encode before feed")
        mask = self._mask_for(input_ids, attention_mask)
        batch, count = input_ids.size(0), input_ids.size(1)
        is_new_batch = batch != self.mask.size(0)
        if is_new_batch and (self.needs_source or bool(self.length > 0)):
            raise ValueError(f"feed got {batch} sequences, but {self.mask.size(0)} are under way. Call reset first")
        if is_new_batch or bool(self.length + count >= self.mask.size(1)):
            self._resize(batch, capacity_for(int(self.length) + count, self.least_growth))

        places = self.length + torch.arange(count, device=self.length.device)
        self.mask.index_copy_(1, places, mask)
        seen = self.mask if self.takes_spare_room else self.mask[:, : int(self.length) + count]
        tokens = input_ids.long()
        if self.stale_after > 0:
            self.tokens.index_copy_(1, places, tokens)
            if bool((self.length <= self.stale_after) & (self.length + count > self.stale_after)):
                places = torch.arange(int(self.length) + count, device=self.length.device)
                tokens = self.tokens.index_select(1, places)
        logits: Tensor = self.steps([tokens, seen, places], self.cache, self.source)[0]
        self.length.add_(count)  # Last, so that a call that raises leaves the conversation as it was.
        return logits

    @torch.jit.export
    def reset(self) -> None:
        """Forgets all tokens, and frees the cache."""
        self.length.zero_()
        self.source = []
        self._resize(0, 0)

    @torch.jit.export
    def select(self, rows: Tensor) -> None:
        """Goes on with these sequences of the batch, which may repeat."""
        mask = self.mask.index_select(0, rows)
        self.cache = [x.index_select(0, rows) for x in self.cache]
        self.source = [x.index_select(0, rows) for x in self.source]
        self.tokens = self.tokens.index_select(0, rows)
        self.mask = mask

    def _mask_for(self, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        if input_ids.dim() != 2 or input_ids.numel() == 0 or input_ids.is_floating_point():
            raise ValueError(f"the tokens must be integers of the shape [batch, count], but have {input_ids.shape}")
        if attention_mask is None:
            return torch.ones_like(input_ids, dtype=torch.int64)
        if attention_mask.shape != input_ids.shape:
            raise ValueError(f"the mask {attention_mask.shape} must have the shape of the tokens, {input_ids.shape}")
        return (attention_mask != 0).long()

    def _resize(self, batch: int, capacity: int) -> None:
        length = int(self.length)
        mask = resized(self.mask, batch, 1, capacity, length)
        self.cache = [resized(x, batch, 2, capacity, length) for x in self.cache]
        self.tokens = resized(self.tokens, batch, 1, capacity, length)
        self.mask = mask


class ConditionalGenerator(Generator):
    """For an encoder-decoder model."""

    def __init__(
        self,
        steps: torch.nn.Module,
        cache: list[Tensor],
        takes_spare_room: bool,
        ends: list[int],
        start: int,
        encodes_tokens: bool,
    ) -> None:
        super().__init__(steps, cache, takes_spare_room, ends)
        self.needs_source = True
        self.decoder_start_token_id = start
        self.encodes_tokens = encodes_tokens

    @torch.jit.export
    def encode(self, source: Tensor, attention_mask: Tensor | None = None) -> None:
        """Starts afresh, with this input of the encoder."""
        if self.encodes_tokens:
            inputs = [source.long(), self._mask_for(source, attention_mask)]
        elif attention_mask is None:
            inputs = [source]
        else:
            raise ValueError("only an encoder of tokens takes a mask")
        nothing: list[Tensor] = []
        encoded = self.steps(inputs, nothing, nothing)
        self.length.zero_()
        self._resize(source.size(0), 0)
        self.source = encoded
