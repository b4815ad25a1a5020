"""A force field from the `mace-torch` package, scripted from its source.

It mixes all that `rushlight.script` has to take: Python modules, code that e3nn generates and compiles with
TorchScript, subclasses of tuple, and a call of `autograd.grad`.
"""

import numpy as np
import pytest
import torch

import rushlight
from oracle import DEFAULT_TOLERANCE, MODES, assert_matches, clone, saved

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")]

CUTOFF = 3.0


@pytest.fixture
def mace(monkeypatch):
    # The package sets this as it is imported. Setting it here first has it undone afterwards.
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    from e3nn import o3
    from mace import modules

    return modules.ScaleShiftMACE(
        r_max=CUTOFF,
        num_bessel=4,
        num_polynomial_cutoff=5,
        max_ell=2,
        interaction_cls=modules.RealAgnosticResidualInteractionBlock,
        interaction_cls_first=modules.RealAgnosticInteractionBlock,
        num_interactions=2,
        num_elements=2,
        hidden_irreps=o3.Irreps("4x0e + 4x1o"),
        MLP_irreps=o3.Irreps("4x0e"),
        radial_MLP=[8],
        atomic_energies=np.array([-1.0, -3.0]),
        avg_num_neighbors=3.0,
        atomic_numbers=[1, 8],
        correlation=2,
        gate=torch.nn.functional.silu,
        atomic_inter_scale=1.5,
        atomic_inter_shift=0.25,
    ).eval()


def molecule(atoms):
    positions = torch.rand(atoms, 3) * CUTOFF
    edges = (torch.cdist(positions, positions).fill_diagonal_(torch.inf) < CUTOFF).nonzero().T.contiguous()
    return {
        "positions": positions,
        "node_attrs": torch.eye(2)[torch.arange(atoms) % 2],
        "edge_index": edges,
        "shifts": torch.zeros(edges.size(1), 3),
        "unit_shifts": torch.zeros(edges.size(1), 3),
        "cell": torch.eye(3) * 10,
        "batch": torch.zeros(atoms, dtype=torch.int64),
        "ptr": torch.tensor([0, atoms]),
    }


def results(model, inputs):
    found = model(clone(inputs), compute_stress=True)
    return {key: found[key].detach() for key in ("energy", "node_energy", "forces", "stress")}


def test_energies_forces_and_stress(mace):
    models = {mode: rushlight.script(mace, threads=1, compile=mode == "compiled") for mode in MODES}
    with saved(models["compiled"]) as path:
        models["our file in PyTorch"] = torch.jit.load(path)
        models["our file"] = rushlight.load(path, threads=1)
    for inputs in molecule(5), molecule(9):
        want = results(mace, inputs)
        assert want["forces"].abs().max() > 1e-3
        for route, model in models.items():
            with torch.jit.optimized_execution(False):
                # The atoms' energies are computed in float32, and only returned as float64.
                assert_matches(results(model, inputs), want, DEFAULT_TOLERANCE, route)
