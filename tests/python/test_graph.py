"""Pictures of models, as DOT, as SVG and for TensorBoard."""

from xml.etree import ElementTree

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rushlight
from command import ROOT, fails, succeeds

MODEL = ROOT / "examples/shapes.pt"
INPUT = ("--random", "1x1x32x32")


def text_of(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


@pytest.mark.parametrize("stage", ["source", "converted", "fused"])
def test_an_svg_has_keys_modules_and_shapes(tmp_path, stage):
    succeeds("graph", MODEL, *INPUT, "--stage", stage, "-o", tmp_path / "model.svg")
    text = text_of((tmp_path / "model.svg").read_text())
    assert all(part in text for part in ("image", "boxes", "features", "conv", "[1, 1, 32, 32]")), text


class Forces(torch.nn.Module):
    def forward(self, x):
        x = x.tanh().requires_grad_(True)
        with torch.no_grad():
            scale = x.abs().sum()
        return torch.autograd.grad([(x.sin() * scale).sum()], [x])[0]


@pytest.mark.parametrize("stage", ["source", "converted", "fused"])
def test_a_model_that_takes_gradients(tmp_path, stage):
    torch.jit.script(Forces()).save(tmp_path / "forces.pt")
    dot = succeeds("graph", tmp_path / "forces.pt", "--random", "3", "--stage", stage)
    assert all(name in dot for name in (("tanh", "cos") if stage == "fused" else ("tanh", "sin", "grad"))), dot


def test_depth_closes_modules():
    assert "conv" in succeeds("graph", MODEL, *INPUT)
    assert "conv" not in succeeds("graph", MODEL, *INPUT, "--depth", 1)


def test_without_an_example_there_is_only_the_source():
    assert "conv" in succeeds("graph", MODEL)
    assert "example" in fails("graph", MODEL, "--stage", "fused")


def test_tensorboard_reads_a_connected_graph(tmp_path):
    succeeds("graph", MODEL, *INPUT, "--tensorboard", tmp_path / "logs")
    nodes = EventAccumulator(str(tmp_path / "logs")).Reload().Graph().node
    names = {node.name for node in nodes}
    assert len(names) == len(nodes) and any("features/0/" in name for name in names)
    sources = {source for node in nodes for source in node.input}
    assert len(sources) > len(names) / 2 and sources <= names


def test_keys_stay_text():
    key = '"]; <b>&\\N'
    picture = rushlight.draw(rushlight.trace(lambda batch: {key: batch["in"] + 1}, {"in": torch.ones(2)}))
    assert "<b>&" in text_of(picture._repr_svg_())


def test_missing_graphviz_is_named(tmp_path):
    assert "Graphviz" in fails("graph", MODEL, "-o", tmp_path / "model.svg", env={"PATH": ""})
    assert not (tmp_path / "model.svg").exists()
