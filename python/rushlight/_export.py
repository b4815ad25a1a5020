"""`rushlight export`: from Python code, or a name on a model hub, to a TorchScript file."""

import argparse
import itertools
import sys
import tempfile
from typing import Any

import torch

from . import load
from ._errors import Error, ModelError
from ._torch.examples import Axis, Input, Place, axes_of, draw, parse_inputs, parse_places, scalings
from ._torch.reference import Reference
from ._torch.sizes import noting_misses
from ._torch.sources import build
from ._trace import GUARD_FAILURE, parameter_names, record
from ._trees import leaves

MOST_PATHS_FOR_AN_AXIS = 3
MOST_COMBINATIONS = 32
MOST_AIMED_SHAPES = 8
DECODER_LENGTH = 3


class Exporter:
    """Traces a model at as many sizes as its code tells apart, and checks each result against PyTorch's."""

    def __init__(self, reference: Reference, inputs: dict[str, Input]) -> None:
        self.reference, self.inputs = reference, inputs
        self.example = draw(inputs, {})
        reference.answer(self.example)  # An error in PyTorch alone says best what is wrong with the inputs.
        with noting_misses() as self.misses:
            self.traced = record(reference.model, *reference.arguments(self.example), exporting=True)
        self.failed_guard = ""

    def run_recorded(self, inputs: dict[str, Any]) -> list[Any] | None:
        """The leaves of what the paths so far give, or None if a guard fails."""
        try:
            return leaves(self.reference.call(self.traced.stream()._forward, inputs))
        except ModelError as error:
            if GUARD_FAILURE not in str(error):
                raise
            self.failed_guard = str(error)
            return None

    def cover(self, changes: dict[Place, int]) -> bool | None:
        """Makes the trace take these sizes. Returns whether it did already, or None if the model itself doesn't."""
        inputs = draw(self.inputs, changes)
        if (answer := self.reference.answer_if_any(inputs)) is None:
            return None
        result = self.run_recorded(inputs)
        did_hold = result is not None
        if not did_hold:
            self.reference.call(self.traced.add_example, inputs)
            if (result := self.run_recorded(inputs)) is None:
                raise Error(f"the model takes another path on each call: {self.failed_guard}")
        self.reference.check(result, inputs, answer)
        return did_hold

    def free(self, axis: Axis) -> tuple[int, list[int]] | None:
        """A size that the trace takes unseen, and those that needed a path. None if the model takes no other size."""
        n = axis.size
        special: list[int] = []
        for size in dict.fromkeys([n + 1, 2 * n, n + 2, 3 * n, n - 1, n // 2, 4 * n]):
            did_hold = self.cover(axis.at(size)) if size > 1 and size != n else None
            if did_hold:
                needs_one = n != 1 and self.cover(axis.at(1)) is False  # Code often treats a size of 1 apart.
                return size, [*special, 1] if needs_one else special
            special += [] if did_hold is None else [size]
            if len(special) > MOST_PATHS_FOR_AN_AXIS:
                break
        if special:
            raise Error(f"{axis} was declared dynamic, but each size takes a path of its own: {self.failed_guard}")
        return None

    def free_all(self, axes: list[Axis]) -> dict[Place, int]:
        """Returns sizes that the trace takes, and that differ from the example's."""
        unseen: dict[Place, int] = {}
        choices, free = [], []
        for axis in axes:
            found = self.free(axis)
            peers = tuple(place for other in axes if other.size == axis.size for place in other.places)
            if found is None and peers != axis.places:  # As with an image and its mask, which has no channels.
                found = self.free(axis := Axis(axis.size, peers))
            if found is None:
                print(f"rushlight: the model itself takes no other size in {axis}", file=sys.stderr)
                continue
            unseen |= axis.at(found[0])
            free.append(axis)
            choices += [[axis.at(size) for size in (axis.size, *found[1])]] if found[1] else []
        if not unseen:
            raise Error("none of the dimensions that were declared dynamic can vary, even in PyTorch")
        for combination in itertools.islice(itertools.product(*choices), MOST_COMBINATIONS) if len(choices) > 1 else ():
            self.cover({place: size for changes in combination for place, size in changes.items()})
        # Code may single out one size, such as the number of patches that it was trained on.
        aimed = (changes for size, wanted in sorted(self.misses) for changes in scalings(free, size, wanted))
        for changes in itertools.islice(aimed, MOST_AIMED_SHAPES):
            self.cover(changes)
        self.cover(unseen)
        return unseen

    def check_file(self, path: str, inputs: dict[str, Any]) -> None:
        if (answer := self.reference.answer_if_any(inputs)) is not None:
            self.reference.check(self.reference.call(load(path), inputs), inputs, answer)


def add_decoder_input(reference: Reference, inputs: dict[str, Input], places: list[Place]) -> None:
    """For an encoder-decoder model that was given only its encoder's inputs, and can't do with those."""
    name = "decoder_input_ids"
    if name in inputs or name not in parameter_names(reference.model):
        return
    if reference.answer_if_any(draw(inputs, {})) is None:
        inputs[name] = Input((next(iter(inputs.values())).sizes[0], DECODER_LENGTH), torch.int64)
        places += [(name, 1)] + ([(name, 0)] if any(dim == 0 for _, dim in places) else [])


def export(options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    model, files = build(options.model, options.weights, options.dtype and getattr(torch, options.dtype))
    if options.random:
        export_forward(model, files, options)
    elif hasattr(model, "can_generate") and model.can_generate():
        from ._torch.generation.export import export_generator

        generator = export_generator(model)
        generator.save(options.output, files)
        methods = [name for name in ("encode", "feed", "select", "reset") if name in generator.method_names()]
        print(f"Saved {options.output}:", *(generator[name].signature for name in methods), sep="\n  ")
    else:
        raise Error(f"{type(model).__name__} is no model of transformers that generates text, so --random is required")


def export_forward(model: Any, files: dict[str, str], options: argparse.Namespace) -> None:
    reference, inputs = Reference(model), parse_inputs(options.random, model)
    places = parse_places(options.dynamic, inputs)
    add_decoder_input(reference, inputs, places)
    exporter = Exporter(reference, inputs)
    changes = exporter.free_all(axes_of(places, inputs)) if places else {}
    if not options.dynamic:
        changes |= {(name, 0): sizes[0] + 1 for name, (sizes, _) in inputs.items()}
    with tempfile.NamedTemporaryFile(suffix=".pt") as draft:
        exporter.traced.save(draft.name)
        exporter.check_file(draft.name, exporter.example)
        try:
            exporter.check_file(draft.name, draw(inputs, changes))
        except ModelError as error:
            if options.dynamic or GUARD_FAILURE not in str(error):
                raise
            print(f"rushlight: the file takes no other batch size. Try --dynamic 0\n{error}", file=sys.stderr)
    exporter.traced.save(options.output, files)
    print(f"Saved {options.output}: {exporter.traced.forward.signature}")
