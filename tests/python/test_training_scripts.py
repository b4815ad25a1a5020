"""Ordinary PyTorch scripts, with only their imports changed, follow PyTorch's losses from the same weights."""

import re

import pytest

from command import ROOT


def run(source):
    exec(source, names := {"__name__": "script"})
    return names


@pytest.mark.parametrize("name", ["train_gpt", "train_unet"])
def test_a_script_follows_pytorchs_losses(name):
    source = (ROOT / f"examples/{name}.py").read_text()
    changed, count = re.subn(r"^(import|from) torch\b", r"\1 rushlight", source, flags=re.MULTILINE)
    theirs, ours = run(source), run(changed.replace("import rushlight\n", "import rushlight as torch\n"))
    assert count == 3 and ours["torch"].__name__ == "rushlight"
    reference, model = theirs["Model"](), ours["Model"]()
    model.load_state_dict(reference.state_dict())
    losses = ours["train"](model)
    assert losses == pytest.approx(theirs["train"](reference), rel=1e-4) and losses[-2] < 0.8 * losses[0]
