"""A PPO script for PyTorch and tensordict follows the same losses on Rushlight, with only its imports changed."""

import re
from pathlib import Path

import numpy as np

SCRIPT = (Path(__file__).parents[2] / "examples/train_ppo.py").read_text()


def test_ppo_follows_pytorch(capsys):
    def figures(source):
        exec(source, {"__name__": "__main__"})
        return np.array([line.split()[1::2] for line in capsys.readouterr().out.splitlines()], float)

    ours = re.sub(r"^from (torch|tensordict\.nn|tensordict)\b", "from rushlight", SCRIPT, flags=re.M)
    expected, actual = figures(SCRIPT), figures(ours.replace("\nimport torch\n", "\nimport rushlight as torch\n"))
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
    rewards = actual[:, 2]
    assert rewards[-1] > rewards[0] + 0.05
