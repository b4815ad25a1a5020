"""The force fields of `scripts/bench potentials`. Each is scripted, and turns a frame of atoms into its arguments."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

CUTOFF = 4.0  # In ångströms.


class Frame(NamedTuple):
    positions: Tensor
    species: Tensor  # 0 or 1.
    edges: Tensor  # The pairs within the cutoff, in both directions.


class Potential(NamedTuple):
    model: torch.jit.ScriptModule
    arguments: Callable[[Frame], tuple[Any, ...]]


def trajectory(atoms: int, steps: int, dtype: torch.dtype) -> list[Frame]:
    """A droplet as dense as water, whose atoms swing about their places, so that pairs keep crossing the cutoff."""
    side = round(atoms ** (1 / 3) + 0.5)
    places = torch.cartesian_prod(*[torch.arange(side, dtype=dtype)] * 3)[:atoms] * 2.15
    phases, rates = torch.rand(2, atoms, 3, dtype=dtype)
    frames = []
    for step in range(steps):
        positions = places + 0.45 * torch.sin(6.3 * phases + step * (0.1 + 0.3 * rates))
        near = torch.cdist(positions, positions).fill_diagonal_(torch.inf) < CUTOFF
        frames.append(Frame(positions, torch.arange(atoms) % 2, near.nonzero().T.contiguous()))
    return frames


def mace() -> Potential:
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # e3nn can't be imported without it.
    from e3nn import o3
    from e3nn.util import jit
    from mace import modules

    model = modules.ScaleShiftMACE(
        r_max=CUTOFF,
        num_bessel=8,
        num_polynomial_cutoff=5,
        max_ell=2,
        interaction_cls=modules.RealAgnosticResidualInteractionBlock,
        interaction_cls_first=modules.RealAgnosticInteractionBlock,
        num_interactions=2,
        num_elements=2,
        hidden_irreps=o3.Irreps("16x0e + 16x1o"),
        MLP_irreps=o3.Irreps("16x0e"),
        atomic_energies=np.array([-1.0, -3.0]),
        avg_num_neighbors=18.0,
        atomic_numbers=[1, 8],
        correlation=3,
        gate=nn.functional.silu,
        atomic_inter_scale=1.5,
        atomic_inter_shift=0.25,
    )

    def arguments(frame: Frame) -> tuple[Any, ...]:
        atoms, dtype = len(frame.species), frame.positions.dtype
        shifts = torch.zeros(frame.edges.size(1), 3, dtype=dtype)
        graph = {
            "positions": frame.positions.clone(),
            "node_attrs": torch.eye(2, dtype=dtype)[frame.species],
            "edge_index": frame.edges,
            "shifts": shifts,
            "unit_shifts": shifts.clone(),
            "cell": torch.eye(3, dtype=dtype) * 100,
            "batch": torch.zeros(atoms, dtype=torch.int64),
            "ptr": torch.tensor([0, atoms]),
        }
        return (graph,)

    return Potential(jit.compile(model.eval()), arguments)


def nequip() -> Potential:
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    from e3nn.util import jit
    from nequip.model import model_from_config

    dtype = str(torch.get_default_dtype()).removeprefix("torch.")
    config = {
        "model_builders": ["SimpleIrrepsConfig", "EnergyModel", "ForceOutput"],
        "r_max": CUTOFF,
        "num_layers": 3,
        "l_max": 1,
        "parity": True,
        "num_features": 16,
        "invariant_layers": 2,
        "invariant_neurons": 64,
        "avg_num_neighbors": 18.0,
        "num_types": 2,
        "type_names": ["H", "O"],
        "default_dtype": dtype,
        "model_dtype": dtype,
    }

    def arguments(frame: Frame) -> tuple[Any, ...]:
        return ({"pos": frame.positions.clone(), "atom_types": frame.species[:, None], "edge_index": frame.edges},)

    return Potential(jit.script(model_from_config(config, initialize=True).eval()), arguments)


class Residual(nn.Linear):
    """Adds its input, twice over if it doubles the width."""

    def forward(self, x: Tensor) -> Tensor:
        y = torch.tanh(nn.functional.linear(x, self.weight, self.bias))
        if self.out_features == 2 * self.in_features:
            return y + torch.cat([x, x], -1)
        return y + x if self.out_features == self.in_features else y


class DeepPotential(nn.Module):
    """In the manner of DeePMD's smooth edition: each atom has a padded list of neighbours of each species."""

    NEIGHBOURS = 16  # Of each species.

    def __init__(self) -> None:
        super().__init__()
        self.cutoff = CUTOFF
        self.embeddings = nn.ModuleList(
            nn.Sequential(Residual(1, 25), Residual(25, 50), Residual(50, 100)) for _ in range(2)
        )
        self.fitting = nn.Sequential(Residual(100 * 16, 240), Residual(240, 240), Residual(240, 240), nn.Linear(240, 1))

    def forward(self, positions: Tensor, neighbours: Tensor) -> dict[str, Tensor]:
        positions = positions.detach().requires_grad_(True)
        is_present = (neighbours >= 0).unsqueeze(-1)
        offsets = positions[neighbours.clamp(min=0)] - positions[:, None, None]
        distances = torch.linalg.norm(offsets + ~is_present, dim=-1, keepdim=True)
        u = ((distances - 0.5) / (self.cutoff - 0.5)).clamp(0, 1)
        weights = (u * u * u * (-6 * u * u + 15 * u - 10) + 1) * is_present / distances
        environment = torch.cat([weights, weights * offsets / distances], -1)
        moments = torch.zeros(positions.size(0), 4, 100, dtype=positions.dtype)
        for species, embedding in enumerate(self.embeddings):
            rows = environment[:, species]
            moments = moments + rows.transpose(1, 2) @ embedding(rows[..., :1])
        moments = moments / (2 * neighbours.size(2))
        energy = self.fitting((moments.transpose(1, 2) @ moments[..., :16]).flatten(1)).sum()
        gradient = torch.autograd.grad([energy], [positions], retain_graph=True)[0]
        assert gradient is not None
        return {"energy": energy, "forces": -gradient}


def deep_potential_arguments(frame: Frame) -> tuple[Any, ...]:
    distances = torch.cdist(frame.positions, frame.positions).fill_diagonal_(torch.inf)
    lists = []
    for species in range(2):
        nearest = distances.masked_fill(frame.species != species, torch.inf).topk(
            DeepPotential.NEIGHBOURS, largest=False
        )
        lists.append(nearest.indices.masked_fill(nearest.values >= CUTOFF, -1))
    return frame.positions, torch.stack(lists, 1)
