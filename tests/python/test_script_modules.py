"""Modules that `torch.jit.script` accepts: containers, held objects, interfaces and hooks."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import rushlight
from oracle import assert_matches
from scripted import CPU, Card, Hand, Level, agrees

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


class Listing(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.ReLU(), nn.Tanh())
        self.register_buffer("shift", torch.ones(2))

    def forward(self, x):
        names = [name for name, _ in self.named_modules()]
        for name, buffer in self.named_buffers():
            names.append(name)
            x = x + buffer
        return x, names


class Rebound(nn.Module):
    def __init__(self):
        super().__init__()
        self.forward = self.negate

    def forward(self, x):
        return x

    def negate(self, x):
        return -x


class Substituted(nn.Module):
    def forward(self, x):
        return (lambda: x.tanh())()

    def __prepare_scriptable__(self):
        return nn.Tanh()


class Holding(nn.Module):
    spare: Card | None

    def __init__(self):
        super().__init__()
        self.top = self.spare = Card(1, "a")
        self.hand, self.named, self.pair = Hand([self.top, Card(2, "b")]), {"c": Card(3, "c")}, (Card(4, "d"), 5)
        self.device, self.level = CPU, Level.HIGH

    def forward(self, x):
        self.top = Card(x.size(0) + 10, "e")
        self.hand.cards.append(self.top)
        self.spare = None
        ranks = [card.rank for card in self.hand.cards]
        return x.to(self.device), ranks, self.named["c"].name, self.pair[0].rank + self.pair[1], self.level + 1


@torch.jit.interface
class Layer(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Choosing(nn.Module):
    def __init__(self):
        super().__init__()
        self.listed = nn.ModuleList([nn.ReLU(), nn.Tanh(), nn.Sigmoid()])
        self.named = nn.ModuleDict({"1": nn.ReLU(), "2": nn.Tanh()})

    def forward(self, x):
        first: Layer = self.listed[x.dim()]
        second: Layer = self.named[str(x.dim())]
        return first.forward(x), second.forward(x)


class Symmetric(nn.Module):
    def forward(self, weight):
        return weight + weight.T


def double_input(module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    return (inputs[0] * 2,)


def add_input(module, inputs: tuple[Tensor], output):
    return output + inputs[0] + module.bias


def with_hooks():
    layer = nn.Linear(2, 2)
    layer.register_forward_pre_hook(double_input)
    layer.register_forward_hook(add_input)
    return layer


def quantized():
    return torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(2, 4), nn.ReLU()))


MODELS = {
    "listing": Listing,
    "holding": Holding,
    "choosing": Choosing,
    "rebound": Rebound,
    "rebound_child": lambda: nn.Sequential(Rebound()),
    "substituted": lambda: nn.Sequential(Substituted()),
    "hooks": with_hooks,
    "fx": lambda: torch.fx.symbolic_trace(nn.Sequential(nn.Linear(2, 2), Symmetric())),
    "quantized": quantized,
}


@pytest.mark.parametrize("name", MODELS)
def test_modules(name):
    agrees(MODELS[name](), torch.randn(2, 2))


class Block(tuple):
    def __len__(self):
        raise NotImplementedError

    @property
    def width(self):
        return self[0] * self[1]


class Blocks(nn.Module):
    def __init__(self, *blocks):
        super().__init__()
        self.first, self.second = map(Block, blocks)
        self.activations = nn.ModuleList([None, nn.Tanh()])

    def forward(self, x):
        parts = []
        for block, activation in zip((self.first, self.second), self.activations):
            part = x[: block.width] * block[0]
            parts.append(part if activation is None else activation(part))
        return torch.cat(parts)


def test_subclasses_of_tuple_and_gaps_in_a_module_list():
    model, x = nn.Sequential(Blocks((1, 2), (2, 3)), Blocks((3, 1), (1, 4))), torch.randn(6)
    assert_matches(rushlight.script(model)(x), model(x))


class UNet(nn.Module):
    def __init__(self, widths=(3, 4, 8)):
        super().__init__()

        def block(a, b):
            return nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(inplace=True))

        pairs = list(itertools.pairwise(widths))
        self.down = nn.ModuleList(block(a, b) for a, b in pairs)
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, stride=2) for a, b in reversed(pairs))
        self.merge = nn.ModuleList(block(2 * a, a) for a, _ in reversed(pairs))

    def forward(self, x):
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(F.max_pool2d(x, 2))
        for up, merge in zip(self.up, self.merge):
            skip = skips.pop()
            x = up(x)
            x = F.pad(x, [0, skip.size(3) - x.size(3), 0, skip.size(2) - x.size(2)])
            x = merge(torch.cat([skip, x], dim=1))
        return x


def test_a_unet():
    agrees(UNet().eval(), torch.randn(2, 3, 21, 18))
