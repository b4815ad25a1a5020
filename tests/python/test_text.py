"""Text outside ASCII, and bytes that aren't UTF-8, in messages, tables and pictures."""

from xml.etree import ElementTree

import pytest
import torch

import rushlight
from command import fails, succeeds


def test_a_message_keeps_characters_and_escapes_stray_bytes(tmp_path):
    assert "é€😀 \\xe9 \\x9b \\xe2\\x82:" in fails("inspect", tmp_path / "é€😀 \udce9 \udc9b \udce2\udc82")


def test_a_picture_replaces_stray_bytes():
    key = "é😀\udce9 \x85"
    picture = rushlight.draw(rushlight.trace(lambda batch: {key: batch["in"] + 1}, {"in": torch.ones(2)}))
    assert "é😀\ufffd ?" in "".join(ElementTree.fromstring(picture._repr_svg_()).itertext())


def test_columns_line_up_after_accents(tmp_path):
    model = torch.nn.Sequential()
    for name in ("entrée", "sortie"):
        model.add_module(name, torch.nn.Linear(2, 2))
    rushlight.trace(model, torch.ones(1, 2)).save(tmp_path / "m.pt")
    first, second = (line for line in succeeds("inspect", tmp_path / "m.pt").splitlines() if "Linear" in line)
    assert first.replace("entrée", "sortie") == second


def test_an_error_is_underlined_by_characters():
    def f(x: torch.Tensor):
        return "é€", open("é")

    with pytest.raises(rushlight.Error) as error:
        rushlight.script(f)
    lines = str(error.value).splitlines()
    [at] = (i for i, line in enumerate(lines) if "^" in line)
    assert lines[at].index("^") == lines[at - 1].index("open")
