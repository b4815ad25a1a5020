"""Models that were loaded and saved again run in PyTorch and in Rushlight as they did before."""

import collections
import enum
import zipfile
from typing import Any, Final, NamedTuple, Optional

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import Tensor, nn

import rushlight
from saving import assert_same, run_saved


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Pair(NamedTuple):
    first: Tensor
    second: int


class Counter:
    def __init__(self, start: int):
        self.count = start

    def bump(self) -> int:
        self.count += 1
        return self.count


def doubled(x: Tensor) -> Tensor:
    return x * 2


def add_one(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + 1


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = 3

    def forward(self, x):
        return x * self.scale

    @torch.jit.export
    def __getstate__(self) -> tuple[list[int], bool]:
        return [self.scale], self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[list[int], bool]) -> None:
        self.scale = state[0][0]
        self.training = state[1]


class Everything(nn.Module):
    limit: Final[float] = float("inf")
    table: dict[str, list[float]]
    absent: Optional[list[Tensor]]  # noqa: UP045
    empty: list[str]
    pair: Pair

    def __init__(self):
        super().__init__()
        layers = [("0", nn.Linear(3, 3)), ("a/b", nn.ReLU()), ("a b", nn.Linear(3, 3)), ("packed", Packed())]
        self.layers = nn.Sequential(collections.OrderedDict(layers))
        self.layers[2].weight = self.layers[0].weight
        self.layers[0].register_forward_hook(add_one)
        self.lstm = nn.LSTM(3, 2)
        self.colour, self.pair, self.counter = Colour.BLUE, Pair(torch.ones(3), 2), Counter(5)
        self.table, self.absent, self.empty = {'é"\n': [1.5]}, None, []
        self.scalars = (2**40, 1 + 2j, torch.device("cpu"))

    def forward(self, x: Tensor, colour: int = 2) -> dict[str, Any]:
        y = doubled(self.layers(x)) + self.pair.first
        self.empty.append("seen")
        out: dict[str, Any] = {"y": self.lstm(y)[0].clamp(max=self.limit), "pair": Pair(y, self.counter.bump())}
        out["rest"] = (self.colour.value == colour, self.table, self.absent, self.empty, self.scalars[:2])
        return out


def resaved(module, tmp_path):
    torch.jit.save(module, tmp_path / "first.pt", {"note.txt": "kept"})
    rushlight.load(tmp_path / "first.pt").save(tmp_path / "second.pt")
    return tmp_path / "second.pt"


def test_a_scripted_module_keeps_its_code_and_attributes(tmp_path):
    module, x = torch.jit.script(Everything()), torch.randn(2, 3)
    path = resaved(module, tmp_path)
    expected = module(x)
    for result in run_saved(path, x):
        assert_same(result, expected)
    files = {"note.txt": ""}
    layers = dict(torch.jit.load(path, _extra_files=files).layers.named_children())
    assert files == {"note.txt": b"kept"}
    assert layers["0"].weight is layers["a b"].weight


def test_constants_of_a_frozen_module(tmp_path):
    module, x = torch.jit.freeze(torch.jit.script(nn.Sequential(nn.Linear(3, 2), nn.GELU()).eval())), torch.randn(2, 3)
    for result in run_saved(resaved(module, tmp_path), x):
        assert_same(result, module(x))


def test_an_old_archive_keeps_the_meaning_of_div(tmp_path):
    torch.jit.save(torch.jit.trace(lambda a, b: torch.div(a, b), (torch.ones(1), torch.ones(1))), f"{tmp_path}/new.pt")
    with zipfile.ZipFile(tmp_path / "new.pt") as new, zipfile.ZipFile(tmp_path / "old.pt", "w") as old:
        for name in new.namelist():
            old.writestr(name, b"3" if name.endswith("/version") else new.read(name))
    rushlight.load(tmp_path / "old.pt").save(tmp_path / "saved.pt")
    for result in run_saved(tmp_path / "saved.pt", torch.tensor([7]), torch.tensor([2])):
        assert_same(result, torch.tensor([3]))


def test_an_exported_program_is_printed(tmp_path):
    class Program(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(3, 2)

        def forward(self, batch, pair):
            y = self.fc(batch["x"] / pair[0]).reshape(batch["x"].shape[0] * 2)
            y = torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,))
            _, y = torch.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), (torch.tensor(0), y))
            return {"y": y[y > -np.inf], "more": [y.sum(), None, {"k": pair[1], 'é"': Pair(y, 1)}]}

    torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_save.Pair")
    module, pair = Program(), (torch.tensor(2), 5)
    shapes = ({"x": {0: torch.export.Dim("batch", max=9)}}, (None, None))
    program = torch.export.export(module, ({"x": torch.randn(2, 3)}, pair), dynamic_shapes=shapes)
    torch.export.save(program, tmp_path / "model.pt2")
    rushlight.load(tmp_path / "model.pt2").save(tmp_path / "model.pt")
    batch = {"x": torch.randn(4, 3)}
    for result in run_saved(tmp_path / "model.pt", batch, pair):
        assert_same(result, program.module()(batch, pair))
    with pytest.raises(torch.jit.Error, match="exported for at most 9"):
        torch.jit.load(tmp_path / "model.pt")({"x": torch.randn(10, 3)}, pair)


def test_saving_is_repeatable_and_safe_over_the_source(tmp_path):
    module, x = torch.jit.script(nn.Linear(300, 200)), torch.randn(2, 300)
    path = resaved(module, tmp_path)
    before = path.read_bytes()
    loaded = rushlight.load(path)
    loaded.save(path)
    assert path.read_bytes() == before
    assert_same(loaded(x), module(x))
    with pytest.raises(rushlight.Error, match="an extra file can't be called ''"):
        loaded.save(path, {"": "nameless"})
    with pytest.raises(rushlight.FileError, match="No such file"):
        loaded.save(tmp_path / "absent" / "model.pt")
    assert path.read_bytes() == before
    assert sorted(file.name for file in tmp_path.iterdir()) == ["first.pt", "second.pt"]


def test_weights_load_in_pytorch(tmp_path):
    weight = torch.randn(4, 3)
    weights = {"a": weight, "view": weight.T[1:], "more": [1, 2.5, None, (torch.tensor([True]), "é")]}
    rushlight.save_weights(tmp_path / "w.pt", weights)
    loaded = torch.load(tmp_path / "w.pt", weights_only=True)
    assert_same(loaded, weights)
    assert loaded["a"].untyped_storage().data_ptr() == loaded["view"].untyped_storage().data_ptr()
    with pytest.raises(rushlight.Error, match="'more' holds a list"):
        rushlight.save_weights(tmp_path / "w.safetensors", weights)
    del weights["more"]
    rushlight.save_weights(tmp_path / "w.safetensors", weights)
    assert_same(safetensors.torch.load_file(tmp_path / "w.safetensors"), weights)


class TwoMethods(nn.Module):
    def forward(self, x):
        return x + 1 if x.dim() > 0 else x

    @torch.jit.export
    def other(self, x):
        return x + 2


EDITS = {
    "tabs": lambda text: text.replace("  ", "\t"),
    "four spaces": lambda text: text.replace("  ", "    "),
    "line ends of Windows": lambda text: text.replace("\n", "\r\n"),
    "comments at the margin": lambda text: text.replace("    return", "# note\n    return").replace(",\n", ",\n#\n"),
    "a bracket's lines at the margin": lambda text: text.replace("(x, ", "(x,\n").replace(") ->", "\n  ) ->"),
    "a backslash": lambda text: text.replace("return ", "return \\\n"),
    "a string of several lines": lambda text: text.replace("    return", '    note = """a\nb"""\n    return'),
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("edit", EDITS)
def test_source_that_someone_edited_is_saved_whole(edit, tmp_path):
    torch.jit.script(TwoMethods()).save(tmp_path / "first.pt")
    with zipfile.ZipFile(tmp_path / "first.pt") as old, zipfile.ZipFile(tmp_path / "edited.pt", "w") as new:
        for name in old.namelist():
            new.writestr(name, EDITS[edit](old.read(name).decode()) if name.endswith(".py") else old.read(name))
    rushlight.load(tmp_path / "edited.pt").save(tmp_path / "again.pt")
    for load in (rushlight.load, torch.jit.load):
        model = load(tmp_path / "again.pt")
        assert (model(torch.ones(1)).item(), model.other(torch.ones(1)).item()) == (2, 3)
