"""Write examples/policy.pt: an untrained recurrent policy of the size that walking robots use."""

from pathlib import Path

import torch
from make_shapes import save
from torch import Tensor, nn


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.memory = nn.LSTM(47, 64)
        self.actor = nn.Sequential(nn.Linear(64, 32), nn.ELU(), nn.Linear(32, 12))
        self.register_buffer("hidden", torch.zeros(1, 1, 64))
        self.register_buffer("cell", torch.zeros(1, 1, 64))

    def forward(self, observation: Tensor) -> Tensor:
        features, (hidden, cell) = self.memory(observation.unsqueeze(0), (self.hidden, self.cell))
        self.hidden[:] = hidden
        self.cell[:] = cell
        return self.actor(features.squeeze(0))

    @torch.jit.export
    def reset_memory(self) -> None:
        self.hidden[:] = 0.0
        self.cell[:] = 0.0


if __name__ == "__main__":
    torch.manual_seed(0)
    save(Policy().eval(), Path(__file__).with_name("policy.pt"))
