"""Does the same random things to a PyTorch module and to its loaded copy, and compares them after each."""

import contextlib
import copy
import random
from typing import NamedTuple

import pytest
import torch
from torch import nn

import rushlight
from oracle import assert_matches, clone, load
from stateful_models import CHANNELS, OUT_OF_RANGE, REFUSED, TOKENS

TOLERANCE = 1e-4
MOST_STREAMS = 3
# Longer than the engine takes to decide that a value has stopped changing, and to plan again.
BURST = 110
# How often each method of `History` is chosen.
EVENTS = {
    "call": 8, "new_shape": 3, "new_scale": 3, "flip_flag": 2, "vary_scale": 1, "burst": 1, "kernel_error": 3,
    "raised_error": 2, "adapt": 3, "train": 2, "eval": 3, "load_weights": 2, "assign": 2, "replace": 2, "stream": 3,
    "snapshot": 3, "restore": 4, "compile": 2, "profile": 1,
}  # fmt: skip
MODULE_INTERNALS = {*vars(nn.Module()), "__overloads__"}  # Scripting adds the last.


class Pair(NamedTuple):
    """A model or one of its streams, in both libraries."""

    name: str
    reference: nn.Module
    model: rushlight.Module


class History:
    def __init__(self, kind, seed, **options):
        torch.manual_seed(seed)
        self.title, self.options, self.random = f"{kind.__name__}, seed {seed}, {options}", options, random.Random(seed)
        reference = kind().requires_grad_(False).train(self.random.random() < 0.5)
        self.pairs = [Pair("model", reference, load(reference, **options))]
        self.snapshots, self.log = [], []
        self.shape, self.scale, self.flag = (2, CHANNELS, 5), 1.0, False
        self.last_results = None, None

    def run(self, length):
        try:
            for event in self.random.choices(list(EVENTS), list(EVENTS.values()), k=length):
                self.happen(event, self.random.choice(self.pairs))
            for pair in self.pairs:
                self.happen("call", pair)
        except BaseException as error:  # What pytest raises for a missing error is no Exception.
            error.add_note("\n  ".join([f"The history of {self.title}:", *self.log]))
            raise

    def happen(self, event, pair):
        self.log.append(f"{pair.name}: {event}")
        getattr(self, event)(pair)
        for name, reference, model in self.pairs:
            for path, value in members(reference).items():
                assert_same(model[path], value, f"{name}.{path}")

    def note(self, detail):
        self.log[-1] += f" {detail}"

    def arguments(self, token=None, scale=None):
        token = self.random.randrange(TOKENS) if token is None else token
        scale = self.scale if scale is None else scale
        self.note(f"({list(self.shape)}, {token}, {scale}, {self.flag})")
        return torch.randn(self.shape), torch.tensor([token]), scale, self.flag

    def call(self, pair, arguments=None):
        arguments = arguments or self.arguments()
        results = pair.model(*clone(arguments)), pair.reference(*clone(arguments))
        assert_same(*results, "the result")
        assert_same(*self.last_results, "the result of the call before")
        self.last_results = results

    def new_shape(self, pair):
        self.shape = self.random.randint(1, 3), CHANNELS, self.random.randint(4, 12)
        self.call(pair)

    def new_scale(self, pair):
        self.scale = self.random.randint(0, 64) / 32
        self.call(pair)

    def flip_flag(self, pair):
        self.flag = not self.flag
        self.call(pair)

    def vary_scale(self, pair):
        for _ in range(12):
            self.new_scale(pair)

    def burst(self, pair):
        arguments = self.arguments()
        for _ in range(BURST):
            self.call(pair, arguments)

    def kernel_error(self, pair):
        self.fail(pair, self.arguments(token=OUT_OF_RANGE), IndexError, "out of (range|bounds)")

    def raised_error(self, pair):
        self.fail(pair, self.arguments(scale=REFUSED), ValueError, "the scale is negative")

    def fail(self, pair, arguments, kind, message):
        with pytest.raises(kind, match=message):
            pair.reference(*clone(arguments))
        with pytest.raises(rushlight.Error, match=message):
            pair.model(*clone(arguments))

    def adapt(self, pair):
        x = torch.randn(self.shape)
        pair.reference.adapt(x.clone())
        pair.model.adapt(x)

    def train(self, pair, mode=True):
        path = self.random.choice(["", "", *(name for name, _ in pair.reference.named_children())])
        self.note(path)
        pair.reference.get_submodule(path).train(mode)
        (pair.model[path] if path else pair.model).train(mode)

    def eval(self, pair):
        self.train(pair, False)

    def load_weights(self, pair):
        """New parameters reach every stream, and new buffers only this one."""
        weights = {key: changed(value) for key, value in pair.reference.state_dict().items()}
        if self.random.random() < 0.5:
            weights = dict(self.random.sample(list(weights.items()), 2))
            self.note(list(weights))
        pair.reference.load_state_dict(weights, strict=False)
        pair.model.load_state_dict(weights, strict=False)

    def assign(self, pair):
        path, value = self.random.choice([("gain", None), *pair.reference.named_buffers()])
        self.note(path)
        value = self.random.randint(1, 8) / 4 if value is None else changed(value)
        pair.model[path] = clone(value)
        set_member(pair.reference, path, value)

    def replace(self, pair):
        """A child gives way to one like it, with other weights and perhaps another mode, from a file of its own."""
        path, old = self.random.choice(list(pair.reference.named_children()))
        self.note(path)
        new = copy.deepcopy(old).train(self.random.random() < 0.5)
        new.load_state_dict({key: changed(value) for key, value in new.state_dict().items()})
        pair.model[path] = load(new, **self.options)
        setattr(pair.reference, path, new)

    def stream(self, pair):
        shared = {id(parameter): parameter for parameter in pair.reference.parameters()}
        name = f"stream{len(self.log)}"
        self.note(f"-> {name}")
        self.pairs.append(Pair(name, copy.deepcopy(pair.reference, shared), pair.model.stream()))
        if len(self.pairs) > MOST_STREAMS:
            self.note(f"and {self.pairs.pop(self.random.randrange(MOST_STREAMS)).name} ends")

    def snapshot(self, pair):
        self.note(f"-> {len(self.snapshots)}")
        self.snapshots.append((copy.deepcopy(state(pair.reference)), pair.model.snapshot()))

    def restore(self, pair):
        if not self.snapshots:
            self.snapshot(pair)
        which = self.random.randrange(len(self.snapshots))
        self.note(which)
        expected, snapshot = self.snapshots[which]
        pair.model.restore(snapshot)
        for path, value in copy.deepcopy(expected).items():
            set_member(pair.reference, path, value)

    def compile(self, pair):
        self.dry_run(pair.model.compile)

    def profile(self, pair):
        self.dry_run(pair.model.profile)

    def dry_run(self, method):
        """It changes nothing, even if it fails halfway."""
        if self.random.random() < 0.75:
            method(*self.arguments())
        else:
            with contextlib.suppress(rushlight.Error):
                method(*self.arguments(token=OUT_OF_RANGE))


def state(module):
    """What a snapshot holds, by path: the buffers, and the attributes of our own classes."""
    attributes = {key: value for key, value in vars(module).items() if key not in MODULE_INTERNALS}
    return dict(module.named_buffers()) | attributes


def members(module):
    modes = {f"{path}.training".lstrip("."): child.training for path, child in module.named_modules()}
    return state(module) | dict(module.named_parameters()) | modes


def set_member(module, path, value):
    owner, _, name = path.rpartition(".")
    setattr(module.get_submodule(owner), name, value)


def changed(tensor):
    """Other values of the same signs, no larger than 2, so that variances stay positive and indices valid."""
    if not tensor.is_floating_point():
        return tensor // 2
    return (tensor * (torch.rand_like(tensor) + 0.5)).clamp(-2, 2)


def assert_same(got, want, where):
    # Most tensors are untouched by most events, and this test for them is ten times as quick.
    if isinstance(want, torch.Tensor) and isinstance(got, rushlight.Tensor):
        a, b = got.numpy(), want.numpy()
        if (a.dtype, a.shape) == (b.dtype, b.shape) and a.tobytes() == b.tobytes():
            return
    assert_matches(got, want, TOLERANCE, where)
