"""Scripting code whose children or functions TorchScript has compiled already."""

import pytest
import torch
from torch import nn

import rushlight
from oracle import assert_matches, saved
from scripted import Card, Point, Side, agrees

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


class Inner(nn.Module):
    __constants__ = ("width",)

    def __init__(self):
        super().__init__()
        self.width, self.calls = 3, 0
        self.layers = nn.Sequential(nn.Linear(3, 3), nn.Tanh())

    def forward(self, x, gain: float = 1.5):
        self.calls += 1
        return self.layers(x) * gain

    @torch.jit.export
    def move(self, point: Point) -> Point:
        return Point(point.x + 1, point.weight * 2)


class Outer(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.head = inner, nn.Linear(3, 2)

    def forward(self, x):
        for _ in range(2):
            x = self.inner(x)
        return self.head(x)


class Prying(Outer):
    def forward(self, x):
        point = self.inner.move(Point(self.inner(x, gain=2.0), 0.5))
        x = self.inner.layers(x)
        return point.x + x * point.weight, self.inner.calls, self.inner.width


def reloaded(module):
    with saved(torch.jit.script(module)) as path:
        return torch.jit.load(path)


@pytest.mark.parametrize(
    "compiled", [torch.jit.script, reloaded, lambda module: torch.jit.trace(module.layers, torch.ones(3))]
)
def test_a_compiled_child_is_part_of_the_model(compiled):
    model, x = Outer(compiled(Inner())), torch.randn(2, 3)
    scripted = agrees(model, x)
    assert list(scripted.state_dict()) == list(model.state_dict())
    assert len(scripted.profile(x).plans) == 1


def test_the_methods_and_attributes_of_a_compiled_child():
    agrees(Prying(torch.jit.script(Inner())), torch.randn(2, 3))


def test_a_weight_stays_tied_to_that_of_a_compiled_child():
    model = nn.Sequential(torch.jit.script(nn.Linear(3, 3)), nn.Linear(3, 3))
    model[1].weight = model[0].weight
    scripted = rushlight.script(model)
    assert len(list(scripted.parameters())) == 3


def test_a_compiled_child_is_checked_against_its_signature():
    class Wrong(Outer):
        def forward(self, x):
            return self.inner(x, "twice")

    with pytest.raises(rushlight.Error, match="'gain' must be float, but is str"):
        rushlight.script(Wrong(torch.jit.script(Inner())))


def test_an_object_is_not_passed_to_a_compiled_child():
    class Taking(nn.Module):
        def forward(self, x, card: Card):
            return x * card.rank

    class Giving(Outer):
        def forward(self, x):
            return self.inner(x, Card(2, "a"))

    with pytest.raises(rushlight.UnsupportedError, match="passing Card to code that TorchScript has compiled"):
        rushlight.script(Giving(torch.jit.script(Taking())))


def test_compiled_functions():
    offset = torch.randn(3)

    @torch.jit.script
    def halved(x, times: int = 1):
        return x / 2**times

    @torch.jit.script
    def strided(x, start: int = 0, *, flip: bool):
        return (x.flip(0) if flip else x)[start::2]

    @torch.jit.script
    def turned(point: Point, side: Side):
        return point.x if side == Side.LEFT else -point.x

    shifted = torch.jit.trace(lambda x: x + offset, torch.ones(3))

    def f(x):
        x = halved(x) + halved(times=2, x=x)
        return strided(x, flip=False), strided(shifted(x), 1, flip=True), turned(Point(x, 1.0), Side.RIGHT)

    x = torch.randn(3)
    agrees(f, x)
    assert_matches(rushlight.script(halved)(x), x / 2)
    assert_matches(rushlight.script(shifted)(x), x + offset)
