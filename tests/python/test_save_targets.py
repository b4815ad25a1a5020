"""A save leaves what is at its path as writing to it would: its permissions, its links, and its kind."""

import io
import os
import pathlib
import signal
import stat
import struct
import tempfile
import tty
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rushlight
from rushlight import nn

X = np.arange(3, dtype=np.float32)
SAVES = {
    "model.pt": lambda path: nn.ReLU().save(path),
    "weights.pt": lambda path: rushlight.save_weights(path, {"x": X}),
    "weights.safetensors": lambda path: rushlight.save_weights(path, {"x": X}),
    "block": lambda path: rushlight.TensorDict({"x": X}, []).consolidate(path),
    "folder": lambda path: rushlight.TensorDict({"x": X}, []).memmap(path),
}
NOBODY = 65534


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def succeeds_in_child(work):
    if (pid := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


@pytest.mark.parametrize("mode", [0o700, 0o775])
@pytest.mark.parametrize("name", SAVES)
def test_the_mode_the_owner_and_a_link_are_kept(tmp_path, name, mode):
    (tmp_path / "store").mkdir()
    real, link = tmp_path / "store" / name, tmp_path / name
    SAVES[name](real)
    link.symlink_to(f"store/{name}")
    owner = (NOBODY, NOBODY) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    parts = [real, *real.glob("*")]
    for part in parts:
        os.chown(part, *owner)
        part.chmod(mode)
    before = real.stat().st_ino
    SAVES[name](link)
    assert link.is_symlink() and real.stat().st_ino != before and os.listdir(real.parent) == [name]
    assert {(mode_of(part), part.stat().st_uid, part.stat().st_gid) for part in parts} == {(mode, *owner)}


def test_a_new_file_follows_the_umask_and_a_chain_of_links(tmp_path):
    (tmp_path / "latest").symlink_to("best")
    (tmp_path / "best").symlink_to(real := tmp_path / ("n" * 255))
    before = os.umask(0o027)
    try:
        SAVES["weights.pt"](tmp_path / "latest")
    finally:
        os.umask(before)
    assert (tmp_path / "latest").is_symlink() and (tmp_path / "best").is_symlink() and mode_of(real) == 0o640


def test_an_access_control_list_is_kept(tmp_path):
    SAVES["weights.pt"](path := tmp_path / "w.pt")
    # The owner and one other user may read and write. The group's bits in the mode then stand for that user's.
    entries = [(0x01, 6, -1), (0x02, 6, NOBODY), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(path, "system.posix_acl_access", access)
    SAVES["weights.pt"](path)
    assert os.getxattr(path, "system.posix_acl_access") == access and mode_of(path) == 0o660


def test_a_read_only_file_is_refused():
    def overwrite():
        if os.geteuid() == 0:
            os.setuid(NOBODY)  # Nothing is read-only to root.
        with tempfile.TemporaryDirectory() as folder:
            (path := pathlib.Path(folder, "w.pt")).write_text("precious")
            path.chmod(0o444)
            with pytest.raises(rushlight.FileError, match="Permission denied"):
                SAVES["model.pt"](path)
            assert path.read_text() == "precious"

    assert succeeds_in_child(overwrite)


@pytest.mark.parametrize(
    ("make", "message"), [(os.mkdir, "Is a directory"), (lambda p: p.symlink_to(p), "symbolic links")]
)
def test_what_can_not_be_written_is_left(tmp_path, make, message):
    make(tmp_path / "out")
    with pytest.raises(rushlight.FileError, match=message):
        SAVES["model.pt"](tmp_path / "out")
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("name", ["model.pt", "weights.pt", "weights.safetensors"])
def test_a_pipe_is_written_through(tmp_path, name):
    SAVES[name](tmp_path / f"plain-{name}")
    os.mkfifo(pipe := tmp_path / name)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        SAVES[name](pipe)
        assert reader.read() == (tmp_path / f"plain-{name}").read_bytes() and pipe.is_fifo()


def test_a_device_is_written_through():
    SAVES["weights.pt"](whole := io.BytesIO())
    near, far = os.openpty()
    with open(near, "rb") as reader, open(far, "wb"):
        tty.setraw(far)
        SAVES["weights.pt"](os.ttyname(far))
        assert reader.read(whole.tell()) == whole.getvalue()


def test_a_file_that_is_named_by_its_descriptor_is_written_through():
    with tempfile.NamedTemporaryFile() as file:
        SAVES["weights.pt"](f"/dev/fd/{file.fileno()}")
        assert rushlight.load_weights(file)["x"].tolist() == [0, 1, 2]


def test_a_reader_that_leaves_is_an_error_and_no_signal(tmp_path):
    def save_for_nobody():
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # As in a C++ program.
        with ThreadPoolExecutor(1) as pool, pytest.raises(rushlight.FileError, match="Broken pipe"):
            pool.submit(lambda: open(pipe, "rb").close())
            rushlight.save_weights(pipe, np.zeros(1 << 20))

    os.mkfifo(pipe := tmp_path / "pipe")
    assert succeeds_in_child(save_for_nobody)


@pytest.mark.parametrize("name", SAVES)
def test_a_name_is_not_cut_short_at_a_nul(tmp_path, name):
    (tmp_path / "old").write_text("kept")
    with pytest.raises(rushlight.Error, match="NUL"):
        SAVES[name](f"{tmp_path}/old\0{name}")
    with pytest.raises(rushlight.Error, match="NUL"):
        rushlight.load(f"{tmp_path}/old\0{name}")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
