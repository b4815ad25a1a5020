"""The seam between the compiler and a device, tried with the back end in tests/cpp/compiler/test_device.h."""

import random

import pytest
import torch
from torch import nn

import export
import models
from command import BUILD, succeeds
from oracle import assert_matches, clone, from_source
from random_programs import SHAPE, Program

# Each of the models below needs some of these.
LACKED = ["rush::pool", "aten::layer_norm", "aten::index_select", "aten::sqrt", "aten::reflection_pad1d", "aten::cat"]


def on_device(folder, calls, lacked):
    """The steps of folder/model.pt, and for each call its result, its arguments and the state afterwards."""
    torch.save(calls, folder / "calls.pt")
    paths = [folder / name for name in ("model.pt", "calls.pt", "results.pt")]
    steps = succeeds(*paths, *lacked, program=BUILD / "tests/run_on_test_device").splitlines()
    return steps, torch.load(folder / "results.pt")


def assert_is_shared_out(steps, on_the_device):
    on_the_cpu = [step for step in steps if step.endswith(" on the cpu")]
    assert on_the_cpu and on_the_device in steps and "interpreted" not in steps
    assert all(any(name.split("::")[1] in step for name in LACKED) for step in on_the_cpu), steps


@pytest.mark.parametrize(("name", "on_the_device"), [("resnet18", "convolution"), ("minilm", "linear")])
def test_a_whole_model(name, on_the_device, tmp_path):
    model, calls = models.build(name), [models.WORKLOADS[name].inputs(batch) for batch in (1, 2, 1)]
    torch.jit.trace(model, calls[0], check_trace=False).save(tmp_path / "model.pt")
    steps, results = on_device(tmp_path, calls, LACKED)
    assert_is_shared_out(steps, on_the_device)
    assert_matches([result for result, _, _ in results], [model(*call) for call in calls], 1e-4)


def test_silero_vad_keeps_its_state(tmp_path):
    export.write_silero(tmp_path)
    time = torch.arange(8 * 512) / 16000
    vowel = sum(torch.sin(2 * torch.pi * 140 * k * time) / k for k in range(1, 12)) * 0.2
    calls = [(chunk[None].clone(), 16000) for chunk in vowel.split(512)]
    steps, results = on_device(tmp_path, calls, LACKED)
    assert_is_shared_out(steps, "convolution")
    model = torch.jit.load(tmp_path / "model.pt")
    for call, (result, _, _) in zip(calls, results):
        assert_matches(result, model(*call), 1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program_on_a_device_that_lacks_random_operators(seed, tmp_path):
    def whole_numbers():
        return torch.randint(-4, 5, SHAPE).float()

    used = (
        "aten::add aten::clamp aten::relu aten::neg aten::where rush::copy rush::write rush::sum rush::linear".split()
    )
    lacked = random.Random(seed).sample(used, seed % len(used))
    from_source(Program(seed).source, buffer=whole_numbers(), held=whole_numbers()).save(tmp_path / "model.pt")
    calls = [(whole_numbers(), whole_numbers(), n) for n in (1, 1, 3)]
    model = torch.jit.load(tmp_path / "model.pt")
    for call, got in zip(clone(calls), on_device(tmp_path, calls, lacked)[1]):
        with torch.jit.optimized_execution(False):
            result = model(*call)
        assert_matches((*got[:2], got[2]["buffer"], got[2]["held"]), (result, call, model.buffer, model.held), 0)


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.last = nn.Embedding(4, 2).requires_grad_(False), torch.zeros(1)
        self.register_buffer("counts", torch.zeros(2))

    def forward(self, index):
        self.counts[0] += 1
        self.last = index * 0.5
        rows = self.table(index)
        self.counts[1] += 1
        return rows


def test_an_error_on_the_device_keeps_what_came_before_it(tmp_path):
    torch.jit.script(Counting()).save(tmp_path / "model.pt")
    _, [(message, _, state), _] = on_device(tmp_path, [(torch.tensor([9]),), (torch.tensor([1]),)], [])
    assert "index 9 is out of range" in message and "in module table" in message
    assert (state["counts"].tolist(), state["last"].tolist()) == ([1, 0], [4.5])
