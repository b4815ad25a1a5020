"""`rushlight.script`: Python as people write it, and whole models, against eager PyTorch."""

import collections
import enum
import math
from typing import Final, NamedTuple

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn

import models
import rushlight
from command import fails, succeeds
from saving import assert_same, run_saved

SCALE = 3


@pytest.fixture(autouse=True)
def without_torchscript(monkeypatch):
    monkeypatch.setattr(torch.jit, "script", None)


@pytest.fixture
def check(tmp_path):
    def agrees(subject, *args, tolerance=1e-5):
        scripted = rushlight.script(subject, threads=1)
        scripted.save(tmp_path / "model.pt")
        with torch.no_grad():
            want = subject(*args)
            for got in (scripted(*args), *run_saved(tmp_path / "model.pt", *args)):
                assert_same(got, want, tolerance)
        return scripted

    return agrees


class Pair(NamedTuple):
    left: Tensor
    count: int = 2


class Mode(enum.Enum):
    ADD = 1
    MUL = 2


class Tally:
    def __init__(self, start: int):
        self.total = start

    def add(self, amount: int) -> int:
        self.total += amount
        return self.total


def helper(x, by=2.0, *, shift=0):
    return x * by + shift


def calls(x):
    return helper(x), helper(x, 3, shift=SCALE), F.softmax(x, dim=-1), math.sqrt(x.size(0)), x.max(1).indices


def numbers(x):
    n = x.shape[0]
    return n // 2, -n % 2, n / 2, n**2, 2 - x, 1 / (x.abs() + 1), max(n, 2, 7), 1 < n <= 3, round(n * 0.4), abs(-n)


def slices(x):
    y = x.clone()
    y[0, 1:] = 5
    y[..., -1] += x[:, 0]
    y[y < 0] = 0.5
    y[[0, 2], :2] = x[:2, 2:]
    return y, x[None, ::2, 1], x[..., torch.tensor([3, 0])], x.view(*x.shape[:-1], 2, -1), x.T.reshape((2, 6))


def comprehensions(x):
    rows = [row * i for i, row in enumerate(x) if i != 1]
    sizes = {f"dim{i}": size for i, size in enumerate(x.shape)}
    return torch.stack(rows), sizes, sum(a * b for a, b in zip(x[0], x[1])), any(s > 3 for s in x.shape)


def containers(x):
    names, table = [], {}
    for i in reversed(range(1, 6, 2)):
        names.append(f"{i}:{i / 4}")
        table[i] = x[0] * i
    first, *rest = names
    return first, rest, table.get(7), list(table.keys()), "3:0.75" in names, ",".join(names).upper()


def exits(x):
    total, last = 0, None
    for i in range(10):
        if i % 2 == 0:
            continue
        if i > x.size(1) + 2:
            break
        total, last = total + i, x * i
    for size in (1, x.size(0), 5):
        if size > 2:
            break
        total += size
    while True:
        total += 7
        if total > 30:
            assert last is not None
            return total, last


def records(x):
    pair, tally = Pair(x + 1), Tally(4)
    mode = Mode.ADD if x.sum() > -100 else Mode.MUL
    with torch.no_grad():
        tally.add(pair.count)
    return Pair(count=tally.add(1), left=pair.left), mode == Mode.ADD, mode.value


def optionals(x, bias: "Tensor | None" = None, dims: list[int] | None = None):
    if bias is None or bias.dim() == 0:
        bias = torch.jit.annotate(Tensor, torch.ones(4))
    counts: list[int] = (x > 0).sum(1).tolist()
    return (x + bias).sum(dims or [0]), counts, isinstance(dims, list)


def commented(x, times=2):
    # type: (Tensor, float) -> Tensor
    return x * times if torch.jit.is_scripting() or times > 0 else (lambda: x)()


@pytest.mark.parametrize(
    "function", [calls, numbers, slices, comprehensions, containers, exits, records, optionals, commented]
)
def test_functions(check, function):
    check(function, torch.randn(3, 4))


class Base(nn.Module):
    __constants__ = ("gain",)

    def __init__(self):
        super().__init__()
        self.gain = 2

    @property
    def double_gain(self):
        return self.gain * 2

    def forward(self, x):
        return x * self.double_gain


class Tree(Base):
    depth: Final[int]

    def __init__(self):
        super().__init__()
        self.depth, self.count, self.mode, self.activation, self.absent = 2, 2, Mode.MUL, F.gelu, None
        self.stem = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
        self.blocks = nn.ModuleList([nn.Linear(4, 4), nn.LayerNorm(4)])
        self.heads = nn.ModuleDict({"a": nn.Linear(4, 1), "b c": nn.Identity()})
        self.stem[0].register_forward_hook(Tree.hook)

    @staticmethod
    def hook(module, inputs, output):
        return output + inputs[0]

    @torch.jit.unused
    def debug(self, x: Tensor) -> Tensor:
        return eval("x")

    @torch.jit.export
    def width(self, times: int) -> int:
        return self.stem[-1].weight.size(self.depth - 1) * times

    def forward(self, x, head: str = "a"):
        x = self.activation(self.stem[:2](super().forward(x))) + self.stem(x)
        if self.absent is not None:
            x = self.absent(x)
        for i in range(self.count):
            x = self.blocks[i](x)
        if x.dim() > 5 or self.mode == Mode.ADD:
            x = self.debug(x)
        return {name: layer(x) for name, layer in self.heads.items()}, self.heads[head](x)


def test_a_tree_of_modules(check):
    model, x = Tree(), torch.randn(3, 4)
    scripted = check(model, x, "b c")
    assert scripted.width(3) == 12 and list(scripted.state_dict()) == list(model.state_dict())
    with pytest.raises(rushlight.ModelError, match=r"marked as unused(.|\n)*test_script.py:\d+"):
        scripted(x[None, None, None, None])


def test_the_result_can_be_edited_and_trained():
    scripted = rushlight.script(nn.Sequential(nn.Linear(4, 3), nn.ReLU(), nn.Linear(3, 2)))
    head = scripted.replace_module("2", rushlight.nn.Linear(3, 5))
    scripted(torch.ones(2, 4)).sum().backward()
    assert head.bias.grad.tolist() == [2] * 5


def test_an_ignored_method_runs_in_python_and_is_not_saved(tmp_path):
    class Net(nn.Module):
        @torch.jit.ignore
        def outside(self, x: Tensor) -> Tensor:
            return torch.tensor(collections.Counter(x.tolist()).most_common(1)[0])

        def forward(self, x):
            return self.outside(x) + 1

    scripted = rushlight.script(Net())
    assert scripted(torch.tensor([4, 7, 7])).tolist() == [8, 3]
    with pytest.raises(rushlight.UnsupportedError, match="ignored"):
        scripted.save(tmp_path / "net.pt")


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.cell, self.out = nn.Embedding(12, 8), nn.GRUCell(8, 8), nn.Linear(8, 12)

    def forward(self, state, limit: int):
        tokens = [1]
        while len(tokens) < limit:
            state = self.cell(self.embed(torch.tensor([tokens[-1]])), state)
            token = int(self.out(state).argmax())
            if token in tokens[-2:]:
                break
            tokens.append(token)
        return tokens, state


def test_a_greedy_decoder(check):
    model = Decoder()
    for state in torch.randn(4, 1, 8) * 3:
        check(model, state, 20)


LAYERS = {
    "lstm": lambda: nn.LSTM(8, 6, 2, bidirectional=True),
    "gru": lambda: nn.GRU(8, 6, 2, batch_first=True),
    "transformer": lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2),
    "transformer_by_step": lambda: nn.TransformerEncoder(
        nn.TransformerEncoderLayer(8, 2, 16, activation="gelu"), 2, enable_nested_tensor=False
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers(check, name):
    check(LAYERS[name]().eval(), torch.randn(5, 3, 8))


@pytest.mark.parametrize(
    "name",
    [
        "resnet18",
        "mobilenet_v3_small",
        "densenet121",
        "convnext_tiny",
        "vit_b_32",
        "swin_t",
        "lraspp_mobilenet_v3_large",
    ],
)
def test_torchvision(check, name):
    model = models.conditioned(
        torchvision.models.get_model(name, **({"weights_backbone": None} if "lraspp" in name else {}))
    )
    check(model.eval(), torch.randn(1, 3, 224, 224), tolerance=1e-4)


def test_the_command_runs_a_file_of_functions(tmp_path):
    helpers = "import torch.nn.functional as F\nGAIN = 2 * 5\n\ndef _twice(x):\n\treturn x + x\n\n"
    source = helpers + "def main(x, n: int):\n\treturn int(F.relu(_twice(x)).sum()) * GAIN + n\n"
    (tmp_path / "f.py").write_text("\ufeff" + source, newline="\r\n")
    assert succeeds("run", tmp_path / "f.py", "--input", "[1.0, -2.0]", "--input", 3, "--json").strip() == "23"
    (tmp_path / "f.py").write_text("def f(x):\n    return y\n")
    assert "f.py:2:12" in fails("run", tmp_path / "f.py", "--input", 1)
