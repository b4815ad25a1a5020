"""Compares `rushlight.script` with `torch.jit.script`, and holds the types that the tests of both share."""

import copy
import enum
from typing import NamedTuple

import torch
from torch import Tensor

import rushlight
from oracle import MODES, assert_matches, clone, saved


def agrees(subject, *args, tolerance=None):
    """Returns what `rushlight.script` has made."""
    reference = torch.jit.script(copy.deepcopy(subject))
    models = {mode: rushlight.script(subject, threads=1, compile=mode == "compiled") for mode in MODES}
    with saved(models["compiled"]) as path:
        models["our file in PyTorch"] = torch.jit.load(path)
        models["our file"] = rushlight.load(path, threads=1)
    with saved(reference) as path:
        models["PyTorch's file"] = rushlight.load(path, threads=1)
    want = reference(*clone(args))
    for route, model in models.items():
        assert_matches(plain(model(*clone(args))), plain(want), tolerance, route)
    return models["compiled"]


def plain(value):
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    return value.detach() if isinstance(value, Tensor | rushlight.Tensor) else value


class Point(NamedTuple):
    x: Tensor
    weight: float


class Side(enum.Enum):
    LEFT = 0
    RIGHT = 1


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


@torch.jit.script
class Card:
    def __init__(self, rank: int, name: str):
        self.rank = rank
        self.name = name

    def __lt__(self, other: "Card") -> bool:
        return self.rank < other.rank

    def __delitem__(self, amount: int):
        self.rank -= amount


@torch.jit.script
class Hand:
    def __init__(self, cards: list[Card]):
        self.cards = cards


CPU = torch.device("cpu")
