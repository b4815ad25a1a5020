"""Runs the commands that the manual gives in its sentences and tables, among the files that they speak of."""

import os
import re
import shlex
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import models
from command import PAGES, PYTHON, ROOT, succeeds

UNET = """
import torch

class UNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = torch.nn.Conv2d(3, 4, 2, 2), torch.nn.ConvTranspose2d(4, 3, 2, 2)

    def forward(self, x):
        return torch.cat([x, self.up(self.down(x).relu())], 1)
"""
NET = "import torch\n\ndef make_net():\n    return torch.nn.Linear(48, 12)\n"


def quoted(page, program):
    return [shlex.split(span) for span in re.findall(rf"`({program}[^`\n]*)`", (ROOT / page).read_text())]


def needs_a_hub(page):
    return any(word.startswith(("timm:", "hf:")) for command in quoted(page, "rushlight ") for word in command)


def write_model_source(path, source, factory, weights):
    path.parent.mkdir(exist_ok=True)
    path.write_text(source)
    scope = {}
    exec(source, scope)
    torch.save(scope[factory]().state_dict(), weights)


@pytest.fixture(scope="module")
def belongings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("belongings")
    shutil.copy(ROOT / "examples/shapes.pt", folder / "model.pt")
    torch.jit.script(models.build("resnet18")).save(folder / "resnet18.pt")
    write_model_source(folder / "unet.py", UNET, "UNet", folder / "unet.pth")
    write_model_source(folder / "my_package/models.py", NET, "make_net", folder / "net.pth")
    random = np.random.default_rng(0)
    for photo in ["photo.jpg", *(f"photos/{kind}/{i}.jpg" for kind in ("cat", "dog") for i in range(3))]:
        (folder / photo).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (30, 40, 3), np.uint8)).save(folder / photo)
    return folder


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.full] if needs_a_hub(page) else [])
        for page in PAGES
        if quoted(page, "rushlight ")
    ],
)
def test_the_commands_of_a_page(page, belongings, tmp_path):
    folder = shutil.copytree(belongings, tmp_path / "folder")
    for _, *arguments in quoted(page, "rushlight "):
        is_whole = arguments[0] == "ops" or any(word.endswith(".pt") for word in arguments)
        given = arguments if is_whole else [*arguments, "--help"]
        if arguments[0] == "export":
            printed = succeeds("-m", "rushlight", *given, cwd=folder, **PYTHON)
        else:
            printed = succeeds(*given, cwd=folder)
        assert (folder / arguments[-1]).exists() if "-o" in arguments else printed


@pytest.mark.parametrize("page", [page for page in PAGES if quoted(page, "scripts/")])
def test_the_scripts_of_a_page_exist(page):
    """They build, test or time the whole project, so a test can't run them."""
    for script, *_ in quoted(page, "scripts/"):
        assert os.access(ROOT / script, os.R_OK if "." in script else os.X_OK)


@pytest.mark.full
def test_the_benchmark_reports_every_contestant(tmp_path):
    options = ["--cache", tmp_path, "--threads", 1, "--rounds", 1, "--seconds", 0.01, "--starts", 1]
    printed = succeeds(ROOT / "bench/compare.py", "mlp", *options, **PYTHON)
    assert len(re.findall(r"(?m)^\| mlp \| 1 \|(?: [^|]+ \|){5}$", printed)) == 3
