"""Each construct that PyTorch prints into an archive means here what it means there."""

import enum
import math
import zipfile
from typing import Any, Final, NamedTuple

import pytest
import torch
from torch import Tensor, nn, randn

import rushlight
from oracle import assert_matches, from_source, load, matches_torch


class Color(enum.Enum):
    RED = 1
    GREEN = 2


class Pair(NamedTuple):
    tensor: Tensor
    count: int = 3


@torch.jit.script
class Counter:
    def __init__(self, count: int):
        self.count = count

    @property
    def double(self) -> int:
        return 2 * self.count

    @double.setter
    def double(self, value: int):
        self.count = value // 2

    @staticmethod
    def start() -> int:
        return 5

    def __len__(self):
        return self.count

    def __getitem__(self, index: int):
        return self.count + index

    def __enter__(self):
        self.count += 10
        return self.count

    def __exit__(self, kind: Any, value: Any, traceback: Any):
        self.count -= 1


@torch.jit.interface
class Layer(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


def scaled(x: Tensor, by: float = 2.0) -> Tensor:
    return x * by


@pytest.mark.parametrize("limit", [0, 2, 4, 20])
def test_break_continue_and_early_return(limit):
    def f(x: Tensor, limit: int):
        a, b, i = 1, 2, 0
        while i < limit:
            i += 1
            a, b = b, a
            if i == 2:
                continue
            if i > 5:
                return x * i, a, b
            x = x + i
        for j in range(10, 0, -3):
            if j < limit:
                break
            a += j
        return x, a, b

    matches_torch(f, randn(3), limit)


def test_loops_over_containers():
    def f(x: Tensor, table: dict[str, list[int]]):
        rows = [row * i for i, row in enumerate(x)]
        for key, items in table.items():
            del items[0]
            for letter, item in zip(key, items):
                rows.append(x[0] + ord(letter) * item)
        del table["cd"]
        return torch.stack(rows), table, {str(n): n for n in [1, 2]}

    matches_torch(f, randn(2, 3), {"ab": [1, 2, 3], "cd": [4, 5]})


def test_tuples():
    def f(x: Tensor, i: int):
        triple = (x, x + 1, x + 2)
        first, *rest = triple
        (only,) = (first,)
        return triple[i], triple[1:], rest, only, ()

    matches_torch(f, randn(2), -1)


@pytest.mark.parametrize("value", [None, 3, "text", (1, 2), [1.5]])
def test_type_tests(value):
    def f(value: int | str | tuple[int, int] | list[float] | None):
        if value is None:
            return 0
        if isinstance(value, tuple):
            return 1
        if isinstance(value, list):
            return 2
        if isinstance(value, (str, float)):
            return 3
        return 4

    matches_torch(f, value)


def test_literals():
    def f(x: Tensor):
        numbers = [math.inf, -math.inf, math.nan, 1e-300, -0.0, 0.1, 1e22]
        return numbers, -9223372036854775807, complex(1, -2), "q\"'\\\n\t\x01", "é€", x + 1

    matches_torch(f, randn(1))


def test_defaults():
    class Defaults(nn.Module):
        def forward(
            self, k: int = -2, pair: tuple[int, float] = (1, math.inf), name: str = "é", on: bool | None = None
        ):
            return k, pair, name, on

    matches_torch(Defaults())
    matches_torch(Defaults(), kwargs={"name": "other"})


def test_tensors_as_numbers():
    def f(x: Tensor, n: Tensor):
        values: list[list[float]] = x.tolist()
        return x.view(n, -1), torch.add(x, x, alpha=n), int(n), float(n), bool(n), values

    matches_torch(f, randn(2, 3), torch.tensor(3))


def test_raise_and_assert():
    def f(n: int):
        assert n != 1, f"got {n}"
        if n == 2:
            raise ValueError("two is too many")
        return n

    model = matches_torch(f, 0)
    with pytest.raises(rushlight.ModelError, match="AssertionError: got 1"):
        model(1)
    with pytest.raises(rushlight.ModelError, match="two is too many"):
        model(2)


def test_classes_and_with():
    def f(x: Tensor):
        counter = Counter(Counter.start())
        counter.double = 8
        with counter as inside, torch.no_grad():
            x = x * inside
        return x, counter.double, len(counter), counter[2]

    matches_torch(f, randn(2))


def test_fork_and_wait():
    class Forks(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(2, 2)

        def forward(self, x):
            futures = [torch.jit.fork(scaled, x, by=float(i)) for i in range(3)]
            futures.append(torch.jit.fork(self.layer, x))
            later = torch.jit._awaitable(scaled, x)
            return [future.wait() for future in futures], torch.jit._awaitable_wait(later)

    matches_torch(Forks(), randn(2))


def test_attributes_of_every_type():
    class Holder(nn.Module):
        pair: Pair
        pairs: dict[str, list[Pair]]
        nothing: Tensor | None
        size: Final[tuple[int, float]]

        def __init__(self):
            super().__init__()
            self.pair, self.pairs, self.nothing = Pair(randn(2)), {"a": [Pair(randn(1), 4)]}, None
            self.size, self.color, self.counter = (1, -math.inf), Color.GREEN, Counter(2)
            self.scalars = (2**40, -1, 1 + 2j, "é", torch.float16, torch.device("cpu"))
            self.lists = ([1], [1.5], [True], ["a"], [randn(1)])

        @property
        def total(self):
            return self.pair.count + self.counter.count

        def forward(self, color: Color):
            self.counter.count += 1
            enums = (color == self.color, color == Color.RED, self.color.name, color.value, self.color)
            return self.pair, self.pairs, self.nothing, self.size, self.scalars, self.lists, self.total, enums

    matches_torch(Holder(), Color.RED, calls=2)


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int8", "int16", "int32", "int64", "half", "bfloat16", "float", "double", "cfloat"]
)
def test_tensors_of_every_dtype_and_layout(dtype):
    whole = (randn(4, 6) * 3).abs().to(getattr(torch, dtype))
    source = "def forward(self):\n    return self.views"
    matches_torch(from_source(source, views=[whole, whole.T[1::2], whole[0].expand(2, 6), whole[1, 1], whole[:0]]))


def test_shared_attributes_stay_shared():
    class Shares(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("whole", torch.zeros(4))
            self.register_buffer("half_of_it", self.whole[2:])

        def forward(self):
            self.half_of_it.add_(1)
            return self.whole.clone()

    matches_torch(Shares(), calls=2)


def test_interfaces_and_containers():
    class Picks(nn.Module):
        chosen: Layer

        def __init__(self):
            super().__init__()
            self.chosen = nn.Linear(2, 2)
            self.layers = nn.ModuleList([nn.Tanh(), nn.Linear(2, 2)])
            self.named = nn.ModuleDict({"a/b": nn.Linear(2, 2), "0": nn.Sigmoid()})

        def forward(self, x, index: int, key: str):
            by_index: Layer = self.layers[index]
            by_key: Layer = self.named[key]
            return self.chosen.forward(by_index.forward(by_key.forward(x))), len(self.layers), key in self.named

    matches_torch(Picks(), randn(2), 1, "a/b")
    matches_torch(Picks(), randn(2), 0, "0")


def test_isinstance_goes_by_a_containers_declared_type():
    class Kinds(torch.nn.Module):
        names: list[str]
        scores: dict[str, float]

        def __init__(self):
            super().__init__()
            self.names, self.scores = [], {}

        def kind(self, x: Any):
            lists = [torch.jit.isinstance(x, list[int]), torch.jit.isinstance(x, list[str]), isinstance(x, list)]
            dicts = [torch.jit.isinstance(x, dict[str, float]), torch.jit.isinstance(x, dict[int, int])]
            return lists, dicts, torch.jit.isinstance(x, tuple[list[int], int])

        def forward(self, x, given: list[int]):
            words: list[str] = []
            maybe: list[int | None] = [1]
            table: dict[int, int] = {}
            early = self.kind(words), self.kind(maybe), self.kind(table), self.kind((words, 1))
            if bool(x.sum() > 0):  # The containers cross from one plan to the next.
                x = x + 1
            return early, self.kind(words), self.kind(self.names), self.kind(self.scores), self.kind(given)

    matches_torch(Kinds(), torch.ones(2), [], calls=2)


def test_isinstance_knows_an_empty_container_that_an_operator_made():
    def kind(x: Any):
        lists = [torch.jit.isinstance(x, list[int]), torch.jit.isinstance(x, list[str])]
        return lists, torch.jit.isinstance(x, list[tuple[str, int]]), torch.jit.isinstance(x, dict[int, int])

    def kinds(x, numbers: list[int], table: dict[str, int], text: str):
        words, popped, cleared, emptied = [text, text], [text], [x.dim()], {text: 1}
        popped.pop()
        cleared.clear()
        emptied.popitem()
        sliced = kind(words[2:]), kind(numbers[:1]), kind(words * 0), kind(numbers + numbers), kind(sorted(numbers))
        listed = kind(table.keys()), kind(table.values()), kind(table.items()), kind(table.copy())
        made = kind(x.size()), kind(text.split())
        return sliced, listed, made, kind(popped), kind(cleared), kind(emptied)

    matches_torch(torch.jit.script(kinds), torch.ones(()), [], {}, " ", calls=2)


def test_getstate_and_setstate():
    class Restores(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = randn(3)

        @torch.jit.export
        def __getstate__(self):
            return self.table, self.training

        @torch.jit.export
        def __setstate__(self, state: tuple[Tensor, bool]):
            self.table = state[0] * 2
            self.training = state[1]

        def forward(self, x):
            return x + self.table

    matches_torch(nn.Sequential(Restores()), randn(3))


def test_hooks():
    def before(module, inputs: tuple[Tensor]) -> tuple[Tensor]:
        return (inputs[0] + 1,)

    def after(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output * inputs[0]

    model = nn.Sequential(nn.Linear(2, 2))
    for module in (model, model[0]):
        module.register_forward_pre_hook(before)
        module.register_forward_hook(after)
    matches_torch(model, randn(2))
    matches_torch(model, randn(2), method="forward")


def test_frozen_modules():
    model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 2)).eval()
    matches_torch(torch.jit.freeze(torch.jit.script(model)), randn(1, 2, 4, 4))


def test_mobile_archives_and_extra_files(tmp_path):
    model, x = torch.jit.script(nn.Linear(2, 3)), randn(2)
    model._save_for_lite_interpreter(str(tmp_path / "m.ptl"), _extra_files={"labels.txt": "cat"})
    loaded = rushlight.load(tmp_path / "m.ptl")
    assert_matches(loaded(x), model(x))
    assert loaded.extra_files["labels.txt"] == b"cat"


def test_traced_inputs_keep_their_shapes():
    (example,) = load(torch.jit.trace(nn.Linear(2, 3), randn(5, 2))).forward.example_inputs
    assert_matches(example, torch.zeros(5, 2))


def archive_returning(expression, version, path):
    """An archive of that version, whose `forward(x)` returns an expression that PyTorch may no longer compile."""
    torch.jit.script(from_source("def forward(self, x):\n    return torch.neg(x)")).save(str(path))
    with zipfile.ZipFile(path) as archive:
        records = {name: archive.read(name) for name in archive.namelist() if not name.endswith(".debug_pkl")}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in records.items():
            if name.endswith("/version"):
                data = f"{version}\n".encode()
            archive.writestr(name, data.replace(b"torch.neg(x)", expression.encode()))
    return str(path)


@pytest.mark.parametrize(
    ("expression", "last_version"),
    [
        ("torch.div(x, 2)", 3),
        ("torch.div(x, torch.add(x, 4))", 3),
        ("torch.div(x, 2.)", 3),
        ('torch.div(x, 2, rounding_mode="floor")', 3),
        ("torch.mul(x, torch.div(7, 2))", 3),
        ("torch.full([2], 7)", 4),
        ("torch.full([2], 7, dtype=4)", 4),
    ],
)
@pytest.mark.parametrize("newer", [0, 1])
def test_operators_mean_what_they_did(expression, last_version, newer, tmp_path):
    path, x = archive_returning(expression, last_version + newer, tmp_path / "m.pt"), torch.tensor([7, -7])
    assert_matches(rushlight.load(path)(x), torch.jit.load(path)(x))


def test_old_division_in_place(tmp_path):
    path = archive_returning("torch.div_(x, 2)", 3, tmp_path / "m.pt")
    assert_matches(rushlight.load(path)(torch.tensor([7, -7])), torch.tensor([3, -3]))


@pytest.mark.parametrize(("name", "version"), [("linspace", 7), ("logspace", 8)])
def test_old_ranges_take_100_steps(name, version, tmp_path):
    path = archive_returning(f"torch.{name}(0, 1, None)", version, tmp_path / "m.pt")
    assert_matches(rushlight.load(path)(randn(1)), getattr(torch, name)(0, 1, 100))


def test_old_stft_gives_pairs_of_reals(tmp_path):
    x, window = randn(32), torch.hann_window(8)
    spectrum = torch.stft(x, 8, 2, window=window, center=False, return_complex=True)
    stft = "torch.stft(x, 8, 2, None, torch.hann_window(8), False, None)"
    assert_matches(rushlight.load(archive_returning(stft, 4, tmp_path / "a.pt"))(x), torch.view_as_real(spectrum))

    istft = rushlight.load(archive_returning("torch.istft(x, 8, 2, None, torch.hann_window(8))", 4, tmp_path / "b.pt"))
    assert_matches(istft(torch.view_as_real(spectrum)), torch.istft(spectrum, 8, 2, window=window))


@pytest.mark.parametrize(
    "x", [torch.tensor([1, 200]), torch.tensor(100, dtype=torch.uint8), torch.tensor(1.5)], ids=str
)
@pytest.mark.parametrize("number", [2.5, 7])
def test_a_number_in_a_trace_promotes_as_a_number(x, number):
    """PyTorch's tracer writes it as a tensor."""

    def arithmetic(a):
        return a * number, number * a, a + number, a - number, a / number, torch.add(a, number, alpha=2)

    assert_matches(load(torch.jit.trace(arithmetic, x))(x), arithmetic(x))
