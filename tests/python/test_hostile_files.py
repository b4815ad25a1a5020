"""Files that ask for too much, that are damaged, or whose names try to be more than text."""

import json
import resource
import signal
import struct
import xml.etree.ElementTree as ET
import zipfile

import numpy as np
import pytest
import torch

import rushlight
from command import fails, succeeds


def archive(path, body="return x", members="", data=b"\x80\x02c__torch__\nM\n)\x81}b."):
    """A model of one class, whose `forward(x: Tensor)` has that body."""
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    header = "class M(Module):\n  __parameters__ = []\n  __buffers__ = []\n"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("m/version", "3\n")
        file.writestr("m/constants.pkl", b"\x80\x02).")
        file.writestr("m/data.pkl", data)
        file.writestr("m/code/__torch__.py", f"{header}{members}  def forward(self, x: Tensor) -> Any:\n{lines}")
    return path


def zip_bomb(path):
    with zipfile.ZipFile(archive(path), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        with file.open("m/data/0", "w") as record:
            for _ in range(40):
                record.write(bytes(1 << 24))
    return path


DOUBLING = "".join(
    f"  def f{i}(self) -> int:\n    return torch.add(self.f{i + 1}(), self.f{i + 1}())\n" for i in range(60)
)
SHARED = "a = [1]\nfor i in range(50):\n  a = [a, a]\n"
BOMBS = {
    "zip": (zip_bomb, "limit inflated_bytes="),
    "nested pickle": (
        lambda path: archive(path, data=b"\x80\x02" + b"]" * 10**6 + b"a" * (10**6 - 1) + b"."),
        "limit nesting=256",
    ),
    "long pickle": (lambda path: archive(path, data=b"\x80\x02" + b"N" * 10**8 + b"."), "limit values="),
    "nested source": (lambda path: archive(path, "return " + "[" * 10**6 + "]" * 10**6), "limit nesting=256"),
    "long source": (lambda path: archive(path, "pass\n" * 10**7), "limit graph_size="),
    "nested at run time": (
        lambda path: archive(path, "a = [x]\nfor i in range(100000):\n  a = [a]\nreturn a"),
        "nested",
    ),
    "shared lists": (lambda path: archive(path, SHARED + "return torch.tensor(a)"), "out of memory"),
    "shared result": (lambda path: archive(path, SHARED + "return a"), "limit values="),
    "recursion": (lambda path: archive(path, "return self.forward(x)"), "limit call_depth=200"),
    "loop": (lambda path: archive(path, "while True:\n  x = torch.add(x, 1)\nreturn x"), "timeout"),
    "doubling calls": (
        lambda path: archive(path, "return self.f0()", DOUBLING + "  def f60(self) -> int:\n    return 1\n"),
        "timeout",
    ),
    "long product": (
        lambda path: archive(path, "a = torch.expand(x, [9000, 9000])\nreturn torch.matmul(a, a)"),
        "timeout",
    ),
    "1 TB tensor": (lambda path: archive(path, "return torch.ones([250000000000])"), "out of memory"),
    "1 TB list": (lambda path: archive(path, "return torch.mul([1], 100000000000)"), "out of memory"),
}


def confine():
    """2 GB, and 2 s in the program's own code.

    That leaves out the tests that run beside this one, and the time in which the system supplies pages. A virtual
    machine may take seconds over memory that it has never touched.
    """
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    signal.setitimer(signal.ITIMER_VIRTUAL, 2)


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused(name, tmp_path):
    make, message = BOMBS[name]
    options = "--random", "1x1", "--timeout", 0.8, "--threads", 1
    assert message in fails("run", make(tmp_path / "bomb.pt"), *options, preexec_fn=confine)


@pytest.mark.parametrize(
    "growth", ["kept.append(torch.add(torch.ones([1000]), x))", "kept.append([i])", "text = torch.add(text, text)"]
)
def test_max_memory(growth, tmp_path):
    body = f'kept = []\ntext = "a"\nfor i in range(int(x)):\n  {growth}\nreturn len(kept)'
    path = archive(tmp_path / "m.pt", body.replace("kept.append(", "torch.append(kept, ").replace("len(", "torch.len("))
    model = rushlight.load(path, max_memory=1 << 20)
    for _ in range(3):
        with pytest.raises(rushlight.Error, match="max_memory=1048576"):
            model(np.float32([1e9]))
        assert model(np.float32([0])) == 0
    assert "max_memory=2097152" in fails("run", path, "--input", "[1e9]", "--max-memory", "2M")


def test_a_limit_can_be_moved(tmp_path):
    path = archive(tmp_path / "m.pt", "y = " + "[" * 300 + "x" + "]" * 300 + "\nreturn 7")
    assert "nesting=256" in fails("run", path, "--random", 1)
    assert "7" in succeeds("run", path, "--random", 1, "--limit", "nesting=1000")
    assert rushlight.load(path, limits={"nesting": 1000})(np.ones(1)) == 7
    with pytest.raises(rushlight.Error, match="The limits are inflated_bytes, nesting"):
        rushlight.load(path, limits={"depth": 1})
    deep = archive(tmp_path / "deep.pt", "return self.forward(x)")
    assert "thread's stack" in fails("run", deep, "--random", 1, "--limit", "call_depth=1000000000", "--no-compile")


def flip_a_weight(path):
    contents = bytearray(path.read_bytes())
    contents[contents.index(struct.pack("<f", 1.25))] ^= 1
    path.write_bytes(contents)


@pytest.mark.parametrize("kind", ["model", "program", "checkpoint"])
def test_checksums_of_weights(kind, tmp_path):
    layer, path = torch.nn.Linear(300, 300), tmp_path / "file.pt2"
    torch.nn.init.constant_(layer.weight, 1.25)
    save, read = {
        "model": (lambda: torch.jit.script(layer).save(path), rushlight.load),
        "program": (lambda: torch.export.save(torch.export.export(layer, (torch.ones(300),)), path), rushlight.load),
        "checkpoint": (lambda: torch.save(layer.state_dict(), path), rushlight.load_weights),
    }[kind]
    save()
    flip_a_weight(path)
    with pytest.raises(rushlight.FileError, match="its checksum is"):
        read(path)
    assert np.asarray(read(path, verify_checksums=False)["weight"])[0, 0] != 1.25


NAME = 'a"b\\<script>&\x1b[2J\n{|}\x9b'


class Named(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.add_module(NAME, torch.nn.Linear(2, 2))

    def forward(self, x):
        return {NAME: getattr(self, NAME)(x)}


def test_text_stays_text(tmp_path):
    x, model, path = torch.ones(1, 2), Named(), tmp_path / "m.pt"
    rushlight.trace(model, x).save(path)
    for loaded in (torch.jit.load(path), rushlight.load(path)):
        np.testing.assert_allclose(np.asarray(loaded(x)[NAME].detach()), model(x)[NAME].detach(), atol=1e-6)

    call = path, "--random", "1x2"
    shown = [succeeds("inspect", path), succeeds("run", *call), succeeds("graph", *call)]
    shown += [succeeds("bench", *call, "--profile", "--seconds", 0), fails("run", path, "--random", "1x3")]
    shown += [succeeds("run", *call, "--json"), succeeds("inspect", path, "--json")]
    for text in shown:
        assert "script" in text and not {"\x1b", "\x9b"} & set(text)
    assert list(json.loads(shown[-2])) == [NAME]
    succeeds("graph", *call, "-o", tmp_path / "m.svg")
    picture = ET.parse(tmp_path / "m.svg").getroot()
    assert "<script>" in "".join(picture.itertext())
    assert not [element for element in picture.iter() if element.tag.endswith("script")]
