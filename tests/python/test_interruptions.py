"""A kill or a full disk while something is being written leaves the old version or the new one, whole."""

import itertools
import os
import random
import resource
import signal
import time

import numpy as np
import pytest

import rushlight
from rushlight import nn

TRIES = 100
SIZE = 128


def values(version):
    return np.full((SIZE, SIZE), version, np.float32)


def layer_of(version):
    layer = nn.Linear(SIZE, SIZE)
    layer.load_state_dict({"weight": values(version), "bias": values(version)[0]})
    return layer


def tensordict_of(version):
    return rushlight.TensorDict({"a": values(version), "b": {"c": values(version)[0]}}, [SIZE])


def checkpoint_of(version):
    """`rushlight finetune` writes its checkpoints in this form, by this function."""
    return {"parameters": {"weight": values(version)}, "optimizer": {"state": values(version)[0]}}


FORMS = {
    "save": (lambda path, version: layer_of(version).save(path), lambda path: rushlight.load(path).parameters()),
    "memmap": (
        lambda path, version: tensordict_of(version).memmap(path),
        lambda path: rushlight.TensorDict.load_memmap(path).values(True, True),
    ),
    "checkpoint": (
        lambda path, version: rushlight.save_weights(path, checkpoint_of(version)),
        lambda path: [x for part in rushlight.load_weights(path).values() for x in part.values()],
    ),
}


def version_in(tensors):
    first, second = (np.asarray(x) for x in tensors)
    [version] = {*first.flat, *second.flat}
    assert first.size + second.size == SIZE * (SIZE + 1)
    return version


def in_child(work):
    pid = os.fork()
    if pid == 0:
        try:
            os._exit(work())
        finally:
            os._exit(99)
    return pid


@pytest.mark.parametrize("form", FORMS)
def test_a_kill(form, tmp_path):
    (write, read), path, moments = FORMS[form], tmp_path / "out", random.Random(0)
    write(path, 0)
    for _ in range(TRIES):
        before = version_in(read(path))
        progress, report = os.pipe()

        def keep_writing(before=before, report=report):
            for version in itertools.count(before + 1):
                write(path, version)
                os.write(report, b".")

        pid = in_child(keep_writing)
        os.close(report)
        with os.fdopen(progress, "rb", buffering=0) as pipe:
            assert pipe.read(1)
            time.sleep(moments.uniform(0, 0.01))
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            finished = before + 1 + len(pipe.readall())
        assert version_in(read(path)) in (finished, finished + 1)


@pytest.mark.parametrize("form", FORMS)
def test_a_full_disk(form, tmp_path):
    """The limit on a file's size makes a write stop short and the next one fail, as a full disk does."""
    (write, read), path, rooms = FORMS[form], tmp_path / "out", random.Random(0)
    write(path, 0)

    def overflow(room):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(rushlight.FileError, match="can't be written"):
            write(path, 1)
        return 0

    for room in (rooms.randrange(4 * SIZE * SIZE) for _ in range(TRIES)):
        assert os.waitpid(in_child(lambda room=room: overflow(room)), 0)[1] == 0
        assert version_in(read(path)) == 0
        assert list(tmp_path.iterdir()) == [path]


def test_a_forked_child_uses_a_model_whose_threads_it_lacks(tmp_path):
    nn.Linear(512, 512).save(tmp_path / "m.pt")
    model, x = rushlight.load(tmp_path / "m.pt", threads=2), np.ones((64, 512), np.float32)
    answer = np.asarray(model(x))
    assert os.waitpid(in_child(lambda: int(not np.array_equal(model(x), answer))), 0)[1] == 0
