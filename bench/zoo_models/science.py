"""Graphs, point clouds, fields, spectral operators and recommenders."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .entry import Entry, noise


def mlp(widths: list[int], activation: Callable[[], nn.Module]) -> nn.Sequential:
    return nn.Sequential(*(layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), activation())))[:-1]


class PointCloud(nn.Module):
    """Edge convolutions over each point's nearest neighbours."""

    def __init__(self, neighbours: int = 16) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.edges = nn.ModuleList(mlp([2 * n, 64, 64], nn.ReLU) for n in (3, 64))
        self.head = mlp([64, 128, 40], nn.ReLU)

    def forward(self, x: Tensor) -> Tensor:
        nearest = (x[:, None] - x[None]).pow(2).sum(-1).topk(self.neighbours, largest=False).indices
        for edge in self.edges:
            centres = x[:, None].expand(-1, self.neighbours, -1)
            x = edge(torch.cat([centres, x[nearest] - centres], -1)).amax(1)
        scores: Tensor = self.head(x)
        return scores


class FourierOperator(nn.Module):
    def __init__(self, width: int = 24, modes: int = 12, depth: int = 4) -> None:
        super().__init__()
        self.modes = modes
        self.lift, self.project = nn.Linear(3, width), mlp([width, 128, 1], nn.GELU)
        self.spectral = nn.Parameter(torch.randn(depth, width, width, modes, modes, 2) / width)
        self.local = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        x = self.lift(x).permute(0, 3, 1, 2)
        for i, local in enumerate(self.local):
            low = torch.fft.rfft2(x)[..., : self.modes, : self.modes]
            mixed = torch.einsum("bixy,ioxy->boxy", low, torch.view_as_complex(self.spectral[i]))
            x = functional.gelu(torch.fft.irfft2(mixed, s=(64, 64)) + local(x))
        y: Tensor = self.project(x.permute(0, 2, 3, 1))
        return y


class NeuralField(nn.Module):
    def __init__(self, octaves: int = 6) -> None:
        super().__init__()
        self.frequencies = nn.Buffer(2.0 ** torch.arange(octaves))
        self.layers = mlp([3 + 6 * octaves, 64, 64, 64, 4], nn.Softplus)

    def forward(self, points: Tensor) -> Tensor:
        angles = (points[..., None] * self.frequencies).flatten(1)
        y: Tensor = self.layers(torch.cat([points, angles.sin(), angles.cos()], -1))
        return y


class Recommender(nn.Module):
    """DLRM: the products of all pairs of embeddings, between two perceptrons."""

    def __init__(self, fields: int = 26, width: int = 32) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(10000, width) for _ in range(fields))
        self.pairs = nn.Buffer(torch.triu_indices(fields + 1, fields + 1, 1))
        self.bottom = mlp([13, 128, width], nn.ReLU)
        self.top = mlp([width + self.pairs.size(1), 256, 64, 1], nn.ReLU)

    def forward(self, numbers: Tensor, ids: Tensor) -> Tensor:
        dense = self.bottom(numbers)
        vectors = torch.stack([dense, *(table(ids[:, i]) for i, table in enumerate(self.tables))], 1)
        products = (vectors @ vectors.transpose(1, 2))[:, self.pairs[0], self.pairs[1]]
        return torch.sigmoid(self.top(torch.cat([dense, products], 1)))


class MessagePassing(nn.Module):
    """SchNet: messages are filtered by the length of their edge, and summed at its end."""

    def __init__(self, width: int = 64, bases: int = 20, depth: int = 3) -> None:
        super().__init__()
        self.embedding = nn.Embedding(10, width)
        self.centres = nn.Buffer(torch.linspace(0, 5, bases))
        self.filters = nn.ModuleList(mlp([bases, width, width], nn.SiLU) for _ in range(depth))
        self.updates = nn.ModuleList(mlp([width, width, width], nn.SiLU) for _ in range(depth))
        self.head = nn.Linear(width, 1)

    def forward(self, species: Tensor, positions: Tensor, edges: Tensor) -> Tensor:
        lengths = (positions[edges[0]] - positions[edges[1]]).norm(dim=-1, keepdim=True)
        basis = torch.exp(-2 * (lengths - self.centres) ** 2)
        x = self.embedding(species)
        for radial, update in zip(self.filters, self.updates, strict=True):
            messages = x[edges[0]] * radial(basis)
            x = x + update(torch.zeros_like(x).scatter_add(0, edges[1][:, None].expand_as(messages), messages))
        energies: Tensor = self.head(x)
        return energies


def molecule() -> tuple[Tensor, Tensor, Tensor]:
    return torch.randint(10, (500,)), torch.randn(500, 3), torch.randint(500, (2, 12000))


MODELS = {
    "mlp_float64": Entry(lambda: mlp([32, 256, 256, 256, 8], nn.Tanh).double(), noise(1024, 32, dtype=torch.float64)),
    "point_cloud": Entry(PointCloud, noise(1024, 3)),
    "fourier_operator": Entry(FourierOperator, noise(4, 64, 64, 3)),
    "neural_field": Entry(NeuralField, noise(32768, 3)),
    "recommender": Entry(Recommender, lambda: (torch.randn(512, 13), torch.randint(10000, (512, 26)))),
    "message_passing": Entry(MessagePassing, molecule),
}
