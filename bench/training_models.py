"""The models of `scripts/bench training`. Each takes a batch and gives scores, with the classes along dimension 1."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torchvision
import transformers
from torch import Tensor, nn

from zoo_models.dense import UNet


class Task(NamedTuple):
    model: nn.Module  # In the mode in which it trains, with the parameters frozen that don't.
    batch: Tensor
    labels: Tensor
    is_traced: bool = False


def resnet18() -> Task:
    return Task(torchvision.models.resnet18(), torch.randn(16, 3, 224, 224), torch.arange(16))


def resnet18_head() -> Task:
    task = resnet18()
    task.model.eval().requires_grad_(False).fc.requires_grad_()
    return task


def unet() -> Task:
    return Task(UNet(2, [3, 32, 64, 128, 256], 4), torch.randn(4, 3, 128, 128), torch.randint(4, (4, 128, 128)))


class LoRA(nn.Module):
    def __init__(self, base: nn.Linear, rank: int = 8) -> None:
        super().__init__()
        self.base = base
        self.down, self.up = nn.Linear(base.in_features, rank, False), nn.Linear(rank, base.out_features, False)

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.up(self.down(x))


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.DistilBertModel(transformers.DistilBertConfig()).requires_grad_(False)
        for layer in self.encoder.transformer.layer:
            layer.attention.q_lin, layer.attention.v_lin = LoRA(layer.attention.q_lin), LoRA(layer.attention.v_lin)
        self.head = nn.Linear(self.encoder.config.dim, 2)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.encoder(tokens, torch.ones_like(tokens)).last_hidden_state[:, 0])


def distilbert_lora() -> Task:
    """Without dropout, since the two libraries draw different numbers."""
    return Task(Classifier().eval(), torch.randint(1000, 30000, (8, 128)), torch.arange(8) % 2, is_traced=True)


class LanguageModel(nn.Module):
    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(words, width), nn.LSTM(width, width, 2)
        self.decoder = nn.Linear(width, words)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.decoder(self.lstm(self.embedding(tokens))[0]).flatten(0, 1)


def lstm() -> Task:
    """The sizes of the small model for the Penn Treebank."""
    return Task(LanguageModel(10_000, 200), torch.randint(10_000, (35, 20)), torch.randint(10_000, (35 * 20,)))


TASKS: dict[str, Callable[[], Task]] = {
    task.__name__: task for task in (resnet18, unet, distilbert_lora, lstm, resnet18_head)
}
