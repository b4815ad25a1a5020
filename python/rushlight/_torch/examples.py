"""The random inputs that `rushlight export` traces a model on, and the sizes among them that are to vary."""

import inspect
import itertools
import math
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch

from .._errors import Error
from .._trace import parameter_names

MOST_GROWTH = 16  # Of an input that nobody asked for, over the example.

Place = tuple[str, int]  # An input's name, and one of its dimensions.


class Input(NamedTuple):
    sizes: tuple[int, ...]
    dtype: torch.dtype


class Axis(NamedTuple):
    """Dimensions of one size that vary together, such as the length of the tokens and that of their mask."""

    size: int
    places: tuple[Place, ...]

    def __str__(self) -> str:
        return " and ".join(f"dimension {dim} of {name}" for name, dim in self.places)

    def at(self, size: int) -> dict[Place, int]:
        return dict.fromkeys(self.places, size)


def parse_inputs(specs: list[str], model: Any) -> dict[str, Input]:
    floats = (parameter.dtype for parameter in model.parameters() if parameter.is_floating_point())
    default_dtype = next(floats, torch.float32)
    unnamed = (name for name in parameter_names(model) if not any(spec.startswith(f"{name}=") for spec in specs))
    inputs: dict[str, Input] = {}
    for spec in specs:
        name, _, rest = spec.rpartition("=")
        shape, _, dtype_name = rest.partition(":")
        dtype = getattr(torch, dtype_name, None) if dtype_name else default_dtype
        if not isinstance(dtype, torch.dtype) or not all(size.isdecimal() for size in shape.split("x")):
            raise Error(f"--random takes sizes and perhaps a dtype, such as 1x128:int64, but got {spec!r}")
        if name and name not in inspect.signature(model.forward).parameters:
            print(f"rushlight: the model has no parameter {name!r}, so the inputs go by position", file=sys.stderr)
        if math.prod(max(int(size), 1) for size in shape.split("x")) >= 2**60:
            raise Error(f"--random {spec} has more elements than any memory holds")
        inputs[name or next(unnamed, f"input{len(inputs) or ''}")] = Input(tuple(map(int, shape.split("x"))), dtype)
    return inputs


def parse_places(specs: list[str], inputs: dict[str, Input]) -> list[Place]:
    places: list[Place] = []
    for spec in specs:
        name, _, dims = spec.rpartition("=")
        numbers = [{"batch": "0", "length": "1"}.get(dim, dim) for dim in dims.split(",")]
        if not all(number.isdecimal() for number in numbers):
            raise Error(f"--dynamic takes the numbers of dimensions, such as 0,1 or input_ids=0,1, but got {spec!r}")
        if name and name not in inputs:
            raise Error(f"--dynamic names {name!r}, but the inputs are {', '.join(inputs)}")
        for dim in map(int, numbers):
            found = [(each, dim) for each in ([name] if name else inputs) if dim < len(inputs[each].sizes)]
            if not found:
                raise Error(f"--dynamic names the dimension {dim}, which {name or 'each input'} lacks")
            places += found
    return list(dict.fromkeys(places))


def axes_of(places: list[Place], inputs: dict[str, Input]) -> list[Axis]:
    groups: dict[tuple[int, int], list[Place]] = {}
    for name, dim in places:
        groups.setdefault((dim, inputs[name].sizes[dim]), []).append((name, dim))
    return [Axis(size, tuple(group)) for (_, size), group in groups.items()]


def scalings(axes: list[Axis], size: int, wanted: int) -> Iterator[dict[Place, int]]:
    """The ways of scaling one axis, or two alike, that would turn a size in proportion to them into the wanted one."""
    if size < 1 or not 1 < wanted <= MOST_GROWTH * size:
        return
    for count in (1, 2):
        for group in itertools.combinations(axes, count):
            scaled = [(axis, axis.size * (wanted / size) ** (1 / count)) for axis in group]
            if all(math.isclose(n, round(n)) for _, n in scaled):
                yield {place: round(n) for axis, n in scaled for place in axis.places}


def draw(inputs: dict[str, Input], changes: Mapping[Place, int]) -> dict[str, Any]:
    """Floats are standard normal, and integers 0 or 1, or all 1 in a mask."""
    drawn = {}
    for name, (given, dtype) in inputs.items():
        sizes = [changes.get((name, dim), size) for dim, size in enumerate(given)]
        values = torch.randn(sizes) if dtype.is_floating_point else torch.randint(int("mask" in name), 2, sizes)
        drawn[name] = values.to(dtype)
    return drawn
