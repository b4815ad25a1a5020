"""Transformers from Hugging Face's library, a convolutional classifier and a recurrent tagger."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from .entry import Entry, Output

WORDS = 8000


def tokens(batch: int, length: int) -> Callable[[], tuple[Tensor]]:
    return lambda: (torch.randint(10, WORDS, (batch, length)),)


def masked_tokens(batch: int, length: int) -> Callable[[], tuple[Tensor, Tensor]]:
    return lambda: (*tokens(batch, length)(), torch.ones(batch, length, dtype=torch.int64))


def encoder(kind: str, **sizes: Any) -> Callable[[], nn.Module]:
    config = transformers.AutoConfig.for_model(kind, vocab_size=WORDS, **sizes)
    return lambda: Output(transformers.AutoModelForTextEncoding.from_config(config), "last_hidden_state")


def llama() -> nn.Module:
    """The pass over a prompt."""
    sizes = {"hidden_size": 384, "intermediate_size": 1024, "num_attention_heads": 6, "num_key_value_heads": 2}
    config = transformers.AutoConfig.for_model("llama", vocab_size=WORDS, num_hidden_layers=6, **sizes)
    return Output(transformers.AutoModelForCausalLM.from_config(config), "logits", use_cache=False)


class TextCnn(nn.Module):
    def __init__(self, width: int = 128, filters: int = 100) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, width)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, filters, taps) for taps in (3, 4, 5))
        self.head = nn.Linear(3 * filters, 4)

    def forward(self, ids: Tensor) -> Tensor:
        words = self.embedding(ids).transpose(1, 2)
        scores: Tensor = self.head(torch.cat([conv(words).relu().amax(2) for conv in self.convolutions], 1))
        return scores


class Tagger(nn.Module):
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, width)
        self.gru = nn.GRU(width, width, 2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * width, 17)

    def forward(self, ids: Tensor) -> Tensor:
        return torch.log_softmax(self.head(self.gru(self.embedding(ids))[0]), -1)


SMALL = {"hidden_size": 256, "intermediate_size": 1024, "num_attention_heads": 4, "num_hidden_layers": 6}
RELATIVE = {"relative_attention": True, "position_buckets": 64, "pos_att_type": ["p2c", "c2p"]}
MODELS = {
    "t5_encoder": Entry(encoder("t5"), masked_tokens(1, 96)),
    "llama": Entry(llama, masked_tokens(1, 192)),
    "deberta": Entry(encoder("deberta-v2", **SMALL, **RELATIVE), masked_tokens(1, 160)),
    "text_cnn": Entry(TextCnn, tokens(16, 200)),
    "gru_tagger": Entry(Tagger, tokens(8, 60)),
    "electra": Entry(encoder("electra", **SMALL), masked_tokens(4, 48)),
}
