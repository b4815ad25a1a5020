"""Rushlight inside other programs: pickled for other processes, and behind `torch.compile`."""

import pickle

import numpy as np
import pytest
import torch

import models
import rushlight
from command import ROOT
from rushlight._torch.backend import compile_graph
from saving import assert_same

MODEL = ROOT / "examples/shapes.pt"


def test_a_module_pickles_with_its_changes():
    model, image = rushlight.load(MODEL, threads=1), np.load(ROOT / "examples/disc.npy")
    model.classify.bias = np.float32([0, 0, 100])
    copy = pickle.loads(pickle.dumps(model))
    assert_same(copy(image), model(image))
    assert copy.threads == 1


@pytest.mark.parametrize("name", ["resnet18", pytest.param("minilm", marks=pytest.mark.full)])
def test_torch_compile(name):
    model = models.build(name)
    compiled = torch.compile(model, backend=compile_graph)
    with torch.no_grad():
        for batch in (2, 3):
            inputs = models.WORKLOADS[name].inputs(batch)
            assert_same(compiled(*inputs), model(*inputs), 1e-4)
        next(model.parameters()).mul_(0.5)
        assert_same(compiled(*inputs), model(*inputs), 1e-4)


def test_torch_compile_refuses_gradients():
    with pytest.raises(rushlight.UnsupportedError, match="no_grad"):
        torch.compile(torch.nn.Linear(2, 2), backend=compile_graph)(torch.ones(2))
