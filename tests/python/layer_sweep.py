"""Sends the samples of PyTorch's `module_db` through our layers of the same names.

Each sample is called in training and in evaluation, and its results, gradients, state and printing are compared with
PyTorch's. Then it is saved, and the file runs in PyTorch and, compiled, in Rushlight. Run this file for the counts.
"""

import collections
import copy
import dataclasses
import itertools
import re
import sys
import tempfile
import warnings

import pytest
import torch
from torch.testing._internal.common_modules import module_db
from torch.utils._pytree import tree_leaves, tree_map

import rushlight
from rushlight import nn
from saving import assert_same

HIDDEN = {"activation_relu_or_gelu", "use_nested_tensor", "name"}  # Attributes for PyTorch's fast paths and messages.
PYTHON_ONLY = re.compile("(?<!CTC)Loss|Fractional")  # The others are translated to TorchScript.
OFFERED = [info for info in module_db if hasattr(nn, info.module_cls.__name__)]


@dataclasses.dataclass
class Sample:
    name: str
    args: tuple
    kwargs: dict
    inputs: tuple
    keywords: dict
    tolerance: float = 1e-9  # The samples are float64.


def samples_of(info, training):
    torch.manual_seed(0)
    for each in info.module_inputs_func(info, "cpu", torch.float64, requires_grad=False, training=training):
        made, called = each.constructor_input, each.forward_input
        yield Sample(info.module_cls.__name__, made.args, made.kwargs, called.args, called.kwargs)


def as_ours(value):
    if isinstance(value, torch.Tensor):
        return rushlight.tensor(value.detach(), requires_grad=value.requires_grad)
    if isinstance(value, torch.nn.TransformerEncoderLayer):
        attention = value.self_attn
        sizes = (attention.embed_dim, attention.num_heads, value.linear1.out_features, value.dropout.p)
        options = (value.norm1.eps, attention.batch_first, value.norm_first, value.linear1.bias is not None)
        return nn.TransformerEncoderLayer(*sizes, as_ours(value.activation), *options)
    if isinstance(value, torch.nn.Module):
        return getattr(nn, type(value).__name__)()
    if isinstance(value, torch.dtype):
        return str(value).removeprefix("torch.")
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(as_ours, value))
    if isinstance(value, dict):
        return {name: as_ours(item) for name, item in value.items()}
    return getattr(nn.functional, value.__name__) if callable(value) else value


def twins(sample):
    """Ours and PyTorch's, with the same weights, and with no dropout to tell them apart."""
    theirs = getattr(torch.nn, sample.name)(*copy.deepcopy(sample.args), **copy.deepcopy(sample.kwargs)).double()
    ours = getattr(nn, sample.name)(*as_ours(sample.args), **as_ours(sample.kwargs)).double()
    assert [path for path, _ in ours.named_modules()] == [path for path, _ in theirs.named_modules()]
    assert repr(ours) == repr(theirs).replace("NonDynamicallyQuantizableLinear", "Linear")
    for mine, other in zip(ours.modules(), theirs.modules()):
        for name, value in vars(other).items():
            if isinstance(value, int | float | str | tuple | None) and not name.startswith("_") and name not in HIDDEN:
                assert getattr(mine, name) == value, name
        for module in (mine, other):
            if isinstance(other, torch.nn.MultiheadAttention | torch.nn.RNNBase):
                module.dropout = 0.0
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def without_dropout(*layers):
    for module in (module for layer in layers for module in layer.modules()):
        if "Dropout" in type(module).__name__:
            module.p = 0.0


def compare_calls(ours, theirs, sample):
    def tracked(x):
        return x.clone().requires_grad_(x.is_floating_point()) if isinstance(x, torch.Tensor) else x

    # Targets and masks take no gradient, and a layer that works in place takes no leaf.
    count = 0 if getattr(theirs, "inplace", False) else 1 if "Loss" in sample.name else 3
    inputs = (*tree_map(tracked, tuple(sample.inputs[:count])), *copy.deepcopy(sample.inputs[count:]))
    own = as_ours(inputs)
    got, want = ours(*own, **as_ours(sample.keywords)), theirs(*inputs, **sample.keywords)
    assert_same(got, want, sample.tolerance)
    assert_same(ours.state_dict(), dict(theirs.state_dict()), sample.tolerance)
    pairs = [(a, b) for a, b in zip(tree_leaves(got), tree_leaves(want)) if b is not None and b.requires_grad]
    if not pairs:
        return
    seeds = [torch.randn_like(b) for _, b in pairs]
    sum((a * as_ours(seed)).sum() for (a, _), seed in zip(pairs, seeds)).backward()
    sum((b * seed).sum() for (_, b), seed in zip(pairs, seeds)).backward()
    for mine, other in zip([*tree_leaves(own), *ours.parameters()], [*tree_leaves(inputs), *theirs.parameters()]):
        if isinstance(other, torch.Tensor) and other.grad is not None:
            assert_same(mine.grad, other.grad, sample.tolerance)


def compare_saved(ours, theirs, sample):
    def fresh():
        # A saved CTCLoss takes its lengths as tensors, as PyTorch's scripted one does.
        return copy.deepcopy(tuple(map(torch.as_tensor, sample.inputs)) if sample.name == "CTCLoss" else sample.inputs)

    with tempfile.NamedTemporaryFile(suffix=".pt") as file:
        ours.save(file.name)
        loaded = [torch.jit.load(file.name), rushlight.load(file.name, threads=1)]
        want = theirs(*fresh(), **sample.keywords)
        with torch.jit.optimized_execution(False):
            for module in loaded:
                assert_same(module(*fresh(), **sample.keywords), want, sample.tolerance)


def is_foreign_function(value):
    return (
        callable(value)
        and value not in (torch.nn.functional.relu, torch.nn.functional.gelu)
        and not isinstance(value, torch.nn.Module)
    )


def check(sample, training):
    """Raises unless the sample is right."""
    ours, theirs = twins(sample)
    assert ours._core_code() or PYTHON_ONLY.search(sample.name) or any(map(is_foreign_function, sample.kwargs.values()))
    without_dropout(ours.train(training), theirs.train(training))
    compare_calls(ours, theirs, sample)
    compare_saved(ours, theirs, sample)
    return "right"


def sweep(infos, most=None):
    """`most` limits the samples of each layer and mode to some that are evenly spread."""
    counts, failures = collections.Counter(), []
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        warnings.simplefilter("ignore")
        # Its path for nested tensors gives other results at padded positions.
        patch.setattr(torch.backends.mha, "_is_fastpath_enabled", False)
        for info, training in itertools.product(infos, (True, False)):
            samples = list(enumerate(samples_of(info, training)))
            for number, sample in samples[:: 1 if most is None else -(len(samples) // most + 1)]:
                try:
                    counts[check(sample, training)] += 1
                except Exception as error:
                    failures.append(f"{sample.name} {number}, training={training}: {error!r:.600}")
    return counts, failures


if __name__ == "__main__":
    torch.set_num_threads(1)
    found, wrong = sweep([info for info in OFFERED if not sys.argv[1:] or info.module_cls.__name__ in sys.argv[1:]])
    print(*wrong, dict(found), f"{len(wrong)} wrong", sep="\n")
