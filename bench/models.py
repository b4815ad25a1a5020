"""The models that the benchmark times and the tests check."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Workload(NamedTuple):
    build: Callable[[], nn.Module]
    inputs: Callable[[int], tuple[Tensor, ...]]  # New random ones, for a batch size.


def images(batch: int) -> tuple[Tensor]:
    return (torch.randn(batch, 3, 224, 224),)


def conditioned(model: nn.Module) -> nn.Module:
    """As initialised, a deep network collapses to an output that ignores its input, which would hide errors.

    These ranges and one pass of real statistics keep the signal alive without amplifying rounding.
    """
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.3, 0.7)
            nn.init.uniform_(layer.bias, 0.2, 0.6)
            layer.momentum = None
    with torch.no_grad():
        model.train()(*images(4))
    if hasattr(model, "heads"):
        nn.init.normal_(model.heads.head.weight, std=0.02)  # A vision transformer's starts as zeros.
    return model


def vision_model(name: str) -> nn.Module:
    """A torchvision model with random weights."""
    import torchvision

    return conditioned(torchvision.models.get_model(name))


def statically_quantized(name: str) -> nn.Module:
    """The quantizable form of one, in int8. The x86 engine's settings keep activations to 7 bits."""
    import torchvision

    options = {"aux_logits": False, "init_weights": True} if name == "googlenet" else {}
    model = conditioned(torchvision.models.get_model(f"quantized_{name}", **options)).eval()
    model.fuse_model()
    model.qconfig = torch.ao.quantization.get_default_qconfig("x86")
    torch.ao.quantization.prepare(model, inplace=True)
    with torch.no_grad():
        model(*images(8))
    return torch.ao.quantization.convert(model)


class Bert(nn.Module):
    """A text encoder with its real weights, from Hugging Face. Without a name, it is MiniLM with random ones."""

    def __init__(self, name: str | None) -> None:
        import transformers

        super().__init__()
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        if name is None:
            config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
            self.bert = transformers.AutoModel.from_config(config)
        else:
            self.bert = transformers.AutoModel.from_pretrained(name)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        hidden: Tensor = self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        return hidden


def tokens(batch: int) -> tuple[Tensor, Tensor]:
    """Rows of 128 tokens, each with padding of its own length."""
    mask = (torch.arange(128) < torch.randint(96, 121, (batch, 1))).long()
    return torch.randint(1000, 30000, (batch, 128)) * mask, mask


class Gpt2(nn.Module):
    """GPT-2, from tokens to the scores of each next one. Without a name, its weights are random."""

    def __init__(self, name: str | None = "openai-community/gpt2") -> None:
        import transformers

        super().__init__()
        transformers.logging.disable_progress_bar()
        loader = transformers.AutoModelForCausalLM
        self.gpt2 = loader.from_config(transformers.GPT2Config()) if name is None else loader.from_pretrained(name)

    def forward(self, input_ids: Tensor) -> Tensor:
        scores: Tensor = self.gpt2(
            input_ids=input_ids, attention_mask=torch.ones_like(input_ids), use_cache=False
        ).logits
        return scores


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(48, 256), nn.ELU(), nn.Linear(256, 128), nn.ELU(), nn.Linear(128, 12))


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(128, 256, num_layers=2)

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        output, (hidden, cell) = self.lstm(steps)
        return output, hidden, cell


VISION = ("resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0")
WORKLOADS = {
    **{name: Workload(partial(vision_model, name), images) for name in (*VISION, "vit_b_32", "convnext_tiny")},
    "minilm": Workload(partial(Bert, "sentence-transformers/all-MiniLM-L6-v2"), tokens),
    "gpt2": Workload(Gpt2, lambda batch: (torch.randint(50000, (batch, 64)),)),
    "lstm": Workload(Recurrent, lambda batch: (torch.randn(100, batch, 128),)),
    "mlp": Workload(mlp, lambda batch: (torch.randn(batch, 48),)),
}


def build(name: str) -> nn.Module:
    """The model of that name, ready for inference. It is the same each time."""
    torch.manual_seed(0)
    return WORKLOADS[name].build().eval().requires_grad_(False)
