"""Prints each form that a small model takes on its way to a plan. docs/architecture.md explains them. Needs PyTorch."""

import os
import tempfile

import torch
from torch import Tensor, nn

import rushlight


class Pruned(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4, 8))
        self.mask = nn.Buffer(torch.ones(4, 8))
        self.history = nn.Buffer(torch.zeros(100, 4))

    def forward(self, x: Tensor, gain: float) -> Tensor:
        y = torch.relu(nn.functional.linear(x, self.weight * self.mask))
        self.history[0] = y
        return torch.tanh(y * gain)


os.environ["RUSHLIGHT_COMPILER"] = "print"
with tempfile.NamedTemporaryFile(suffix=".pt") as file:
    torch.jit.script(Pruned()).save(file.name)
    rushlight.load(file.name)(torch.ones(8), 0.5)
