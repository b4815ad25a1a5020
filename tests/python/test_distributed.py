"""Training on several ranks: the user's own loop, `rushlight finetune`, and ranks that fail."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import rushlight
from command import BUILD, COMMAND, PYTHON, ROOT, fails, succeeds
from oracle import assert_matches
from ranks import on_ranks, started

PROGRAM = ROOT / "tests/python/on_each_rank.py"
ON_ANY_COUNT = ["reductions", "broadcasts_and_gathers", "bad_arguments", "training", "accumulation", "mixed_dtypes"]
ON_ANY_COUNT += ["buffers", "two_models_in_one_pass", "a_pass_that_failed", "changes_after_wrapping"]
ON_SEVERAL = [*ON_ANY_COUNT, "parameters_that_some_ranks_miss", "disagreements", "forks_and_rejoining"]


@pytest.mark.parametrize("count", [2, 3])
def test_a_loop_of_the_users(count):
    printed, _ = on_ranks(count, sys.executable, PROGRAM, *ON_SEVERAL)
    assert sorted(printed.split()) == sorted(ON_SEVERAL * count)


def test_a_process_on_its_own_needs_no_mpi():
    environment = PYTHON["env"] | {"RUSHLIGHT_MPI_PLUGIN": "absent.so"}
    assert succeeds(PROGRAM, *ON_ANY_COUNT, program=sys.executable, env=environment).split() == ON_ANY_COUNT


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("ends_early", "rank 1 has left the job, but rank 0 needs it for averaging the gradients"),
        ("raises", "a bug of the user's"),
        ("breaks_off_a_pass", "rank 1 is at averaging the gradients of model 1 (bucket 1 of"),
        ("hangs", "rank 0 waited 0.2 s for the other ranks at barrier"),
    ],
)
def test_a_rank_that_fails_stops_the_job(failure, message):
    assert message in on_ranks(2, sys.executable, PROGRAM, failure, succeeds=False)[1]


@pytest.mark.parametrize("language", ["python", "cpp"])
def test_the_manuals_loops(language, tmp_path):
    [source] = re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs/distributed.md").read_text())
    command = sys.executable, "-c", source
    if language == "cpp":
        libraries = BUILD / "librushlight.a", "-lfmt", "-lhwy", "-lz", "-pthread"
        (tmp_path / "main.cpp").write_text(source)
        succeeds("-std=c++20", f"-I{ROOT}/include", "main.cpp", *libraries, "-o", "main", program="g++", cwd=tmp_path)
        command = "-x", f"RUSHLIGHT_MPI_PLUGIN={BUILD}/lib/librushlight_mpi.so", tmp_path / "main"
    assert float(on_ranks(2, *command)[0]) == 3


OWN_MPI = """
import ctypes, rushlight
mpi, level = ctypes.CDLL("libmpi.so", ctypes.RTLD_GLOBAL), ctypes.c_int()
mpi.MPI_Init_thread(None, None, {level}, ctypes.byref(level))
rushlight.distributed.init_process_group()
rushlight.distributed.all_reduce(x := rushlight.ones(()))
mpi.MPI_Finalize()
assert x.item() == 2
"""


def test_a_program_that_begins_and_ends_mpi_itself():
    single, multiple = (OWN_MPI.format(level=level) for level in (0, 3))
    on_ranks(2, sys.executable, "-c", multiple)
    assert "MPI_THREAD_MULTIPLE" in on_ranks(2, sys.executable, "-c", single, succeeds=False)[1]


def test_only_the_plug_in_links_to_mpi():
    for file in (COMMAND, rushlight._core.__file__, BUILD / "lib/librushlight_mpi.so"):
        assert ("libmpi" in succeeds(file, program="ldd")) == str(file).endswith("mpi.so")


def test_other_launchers_and_backends_are_refused(monkeypatch):
    with pytest.raises(rushlight.UnsupportedError, match="'nccl'"):
        rushlight.distributed.init_process_group("nccl")
    with pytest.raises(rushlight.Error, match="timeout must be positive"):
        rushlight.distributed.init_process_group(timeout=0)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(rushlight.Error, match="Start with mpirun"):
        rushlight.distributed.init_process_group()
    assert not rushlight.distributed.is_initialized()


# The command.

TRAIN = ("finetune", "model.pt", "--data", "data", "--head", "5", "--size", 8, "--lr", 0.01)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With 25 images to train on and 7 to validate on."""
    monkeypatch.chdir(tmp_path)
    layers = nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(6, 10)
    torch.jit.script(nn.Sequential(*layers).eval()).save("model.pt")
    labels = torch.arange(32) % 3
    images = torch.randn(32, 3, 8, 8) + torch.eye(3)[labels, :, None, None]
    rushlight.TensorDict({"image": images, "label": labels}, [32]).memmap("data")


def weights(path):
    return dict(torch.jit.load(path).state_dict())


@pytest.mark.parametrize(
    ("count", "batch", "flags"),
    # The last batches are shared as 1 and 0, as 3 and 2, and as 3, 2 and 2.
    [(2, 4, ()), (2, 5, ("--unfreeze", "0")), (3, 3, ("--lora", 2)), (3, 3, ())],
)
def test_ranks_reach_the_weights_of_one_process_with_all_their_batches(folder, count, batch, flags):
    alone = json.loads(succeeds(*TRAIN, *flags, "--batch-size", count * batch, "-o", "alone.pt", "--json"))
    printed, errors = on_ranks(count, COMMAND, *TRAIN, *flags, "--batch-size", batch, "-o", "shared.pt", "--json")
    assert json.loads(printed) == alone | {"output": "shared.pt"}
    assert [line.split()[1] for line in errors.splitlines()] == ["classes,", *(f"{i}/5:" for i in range(1, 6))]
    assert_matches(weights("shared.pt"), weights("alone.pt"), 1e-5)
    assert sorted(os.listdir()) == ["alone.pt", "data", "model.pt", "shared.pt"]


def test_a_killed_rank_stops_the_job_which_resumes(folder):
    flags = *TRAIN, "--unfreeze", "0", "--batch-size", 4
    # Each rank is a shell that notes its id, and then becomes the command.
    noting = "sh", "-c", 'echo $$ > "pid$OMPI_COMM_WORLD_RANK"; exec "$@"', "sh"
    with started(2, *noting, COMMAND, *flags, "--epochs", 10**6, "-o", "out.pt") as job:
        next(line for line in job.stderr if line.startswith("epoch 2/"))
        os.kill(int(Path("pid1").read_text()), signal.SIGKILL)
        errors = job.stderr.read()
        assert job.wait() != 0
    assert "rank 1" in errors and "signal 9" in errors and not Path("out.pt").exists()

    done = rushlight.load_weights("out.pt.checkpoint")["epochs"]
    flags += "--epochs", done + 2
    # The second rank works where it can't see the checkpoint, as on another machine.
    Path("elsewhere").mkdir()
    for name in ("model.pt", "data"):
        Path("elsewhere", name).symlink_to(Path(name).resolve())
    command = COMMAND, *flags, "-o", "out.pt"
    _, errors = on_ranks(1, *command, ":", "-n", 1, "--wdir", Path("elsewhere").resolve(), *command)
    assert errors.count(f"Resuming after epoch {done},") == 1
    on_ranks(2, COMMAND, *flags, "-o", "whole.pt")
    assert_matches(weights("out.pt"), weights("whole.pt"), 0)


def test_ranks_with_other_settings_are_named(folder):
    command = COMMAND, *TRAIN, "-o", "out.pt"
    assert "other data or settings" in on_ranks(1, *command, ":", "-n", 1, *command, "--seed", 1, succeeds=False)[1]


def test_a_missing_plug_in_is_named(folder):
    environment = os.environ | {"OMPI_COMM_WORLD_SIZE": "2", "RUSHLIGHT_MPI_PLUGIN": "absent.so"}
    assert "MPI plug-in" in fails(*TRAIN, "-o", "out.pt", env=environment)
