"""Rushlight inside other programs: pickled for other processes, given torch tensors, and running at their exit."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

import rushlight
from command import ROOT
from oracle import MODES, assert_matches, from_source, load, saved
from saving import assert_same

MODEL = ROOT / "examples/shapes.pt"


def test_a_module_pickles_with_its_changes():
    model, image = rushlight.load(MODEL, threads=1), np.load(ROOT / "examples/disc.npy")
    model.classify.bias = np.float32([0, 0, 100])
    copy = pickle.loads(pickle.dumps(model))
    assert_same(copy(image), model(image))
    assert copy.threads == 1


FORCES = """
def forward(self, positions: Tensor, shift: bool):
    if shift:
        positions.add_(1)
    forces = torch.autograd.grad([positions.square().sum()], [positions])[0]
    assert forces is not None
    return forces
"""


@pytest.mark.parametrize("mode", MODES)
def test_a_torch_tensor_brings_its_requires_grad(mode):
    model, x = load(from_source(FORCES), compile=mode == "compiled"), torch.randn(3, requires_grad=True)
    assert_matches(model(x, False), 2 * x)
    assert_matches(model(x * 3, True), 2 * (x * 3 + 1))
    with pytest.raises(rushlight.Error, match="leaf"):
        model(x, True)
    with pytest.raises(rushlight.Error, match="require"):
        model(x.detach(), False)


def test_nothing_is_recorded_for_a_torch_tensor_under_no_grad():
    model, x = load(torch.nn.Tanh()), torch.randn(3, requires_grad=True)
    assert model(x).requires_grad
    with torch.no_grad():
        assert not model(x).requires_grad


AT_EXIT = """
import sys, threading, time
import numpy as np
import rushlight

def busy(*given):
    sum(i for i in range(20000))
    return given[-1]

class Busy(rushlight.Module):
    def forward(self, x):
        return busy(x)

class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)  # Each thread then asks for the GIL while Python is exiting.

def repeat(model):
    while True:
        model(np.ones((64, 64), np.float32))

hooked = rushlight.load(sys.argv[1])
hooked.register_forward_hook(busy)
custom = rushlight.load(sys.argv[1], operators={"aten::tanh(Tensor x) -> Tensor": busy})
for model in (rushlight.load(sys.argv[1]), hooked, custom, Busy()):
    threading.Thread(target=repeat, args=[model], daemon=True).start()
time.sleep(0.1)
sys.lingers = Lingers()
"""


def test_python_exits_while_daemon_threads_call_models():
    with saved(torch.jit.script(torch.nn.Tanh())) as path:
        command = [sys.executable, "-c", AT_EXIT, path]
        # Several at once, so that the threads are also caught in their first calls.
        runs = [
            subprocess.Popen(command, cwd=ROOT / "build/python", stderr=subprocess.PIPE, text=True) for _ in range(8)
        ]
        ends = [(run.communicate(timeout=120)[1], run.returncode) for run in runs]
    assert ends == [("", 0)] * len(runs)
