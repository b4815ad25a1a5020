"""Thirty models of five kinds, with random weights. Their sizes are those at which such models run on a CPU."""

import torch
from torch import Tensor, nn

from . import audio, classifiers, dense, science, text

KINDS = {
    "Classifiers": classifiers.MODELS,
    "Dense prediction": dense.MODELS,
    "Audio": audio.MODELS,
    "Text": text.MODELS,
    "Science": science.MODELS,
}
MODELS = {name: model for models in KINDS.values() for name, model in models.items()}
# Every third model of a kind. Don't profile these or tune for them: they show whether speed carries over.
HELD_OUT = frozenset(name for models in KINDS.values() for name in list(models)[2::3])


def build(name: str) -> tuple[nn.Module, tuple[Tensor, ...]]:
    """The model, ready for inference, and its inputs. They are the same each time."""
    torch.manual_seed(0)
    make_model, make_inputs = MODELS[name]
    model = make_model()
    # As initialised, a deep network's output ignores its input. Real statistics keep the signal alive.
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d)]
    for norm in norms:
        nn.init.uniform_(norm.weight, 0.3, 0.7)
        nn.init.uniform_(norm.bias, 0.2, 0.6)
        norm.momentum = None
    if norms:
        with torch.no_grad():
            model.train()(*map(torch.cat, zip(*(make_inputs() for _ in range(4)), strict=True)))
    return model.eval().requires_grad_(False), make_inputs()
