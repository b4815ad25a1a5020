"""Runs the samples of PyTorch's op_db and module_db through the routes on which PyTorch captures a graph.

As a program, it explains each sample that isn't right and prints the counts for each route:

    PYTHONPATH=build/python python tests/python/captured.py [--route ROUTE] [--most N] [--dtype DTYPE] [name ...]
"""

import argparse
import collections
import contextlib
import copy
import dataclasses
import fnmatch
import functools
import io
import logging
import random
import re
import tempfile
import traceback
import types
import warnings
from pathlib import Path
from unittest import mock

import torch
from torch.testing._internal import common_methods_invocations
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.opinfo.core import SampleInput
from torch.utils._pytree import tree_leaves

import rushlight
from opinfo_checks import assert_acceptable
from oracle import MODES, as_torch, clone, tensors_in
from rushlight._torch.backend import compiled as backend

# A sample is left out if PyTorch's own form of the route doesn't give the eager answer either.
OUTCOMES = ("right", "unsupported", "wrong", "left out")
BATCH = 40  # Samples for each program, which has a fixed cost of about ten of them.
SOURCE = "samples.py"

INFOS = {".".join(filter(None, (op.name, op.variant_test_name))): op for op in common_methods_invocations.op_db}
INFOS |= {info.name: info for info in module_db}


@dataclasses.dataclass(frozen=True)
class Result:
    name: str
    outcome: str
    explanation: str = ""


class Sample:
    """One call of an operator or a module, as a function of the tensors in its arguments."""

    def __init__(self, name, label, callee, given):
        self.name, self.label, self.callee, self.given = name, label, callee, given
        self.arguments = ((given.input, *given.args), given.kwargs)
        self.tensors = tensors_in(self.arguments)
        # as_strided counts from the start of a storage, of which DLPack hands over only what a tensor covers.
        self.in_storage = name.startswith("as_strided")

    def inputs(self):
        if any(x.layout != torch.strided for x in self.tensors):
            return [x.clone() for x in self.tensors]
        return [x.new_empty(0).set_(x.untyped_storage()) if self.in_storage else x for x in clone(self.tensors)]

    def spell(self, callee, inputs, constants):
        """The call as Python, where `inputs` names the list of its tensors. Other values are added to `constants`."""
        positions = iter(range(len(self.tensors)))

        def spelled(value):
            if isinstance(value, torch.Tensor):
                layout = ([*value.shape], value.stride(), value.storage_offset()) if self.in_storage else None
                return f"{inputs}[{next(positions)}]" + (f".as_strided{layout}" if layout else "")
            if isinstance(value, list | tuple):
                items = "".join(f"{spelled(item)}, " for item in value)
                return f"[{items}]" if isinstance(value, list) else f"({items})"
            if value is None or type(value) in (bool, int, str):
                return repr(value)
            constants[name := f"constant_{len(constants)}"] = value
            return name

        args, kwargs = self.arguments
        return f"{callee}({', '.join([*map(spelled, args), *(f'{key}={spelled(x)}' for key, x in kwargs.items())])})"

    def check(self, got, got_inputs, got_buffers):
        """Assert that the results, and the inputs and buffers afterwards, are as eager PyTorch leaves them."""
        model, inputs = program_of([self]), self.inputs()
        before = torch.get_rng_state()
        want = [*flat(model(inputs)), *model.buffers()]
        if all(isinstance(x, torch.Tensor) for x in tree_leaves(got)):
            assert sharing(got_inputs, got) == sharing(inputs, want[: len(tree_leaves(got))]), "other memory is shared"
        got = [*flat(got), *flat(got_buffers)]
        if not isinstance(self.callee, torch.nn.Module):
            assert_acceptable(INFOS[self.name], self.given, got, want, got_inputs, inputs)
        elif torch.equal(before, torch.get_rng_state()):
            assert_acceptable(types.SimpleNamespace(name=self.name), self.given, got, want, got_inputs, inputs)
        else:  # It draws random numbers.
            assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in want]
            assert all(x.isfinite().all() for x, y in zip(got, want) if y.isfinite().all())

    def explain(self, outcome, error):
        call = self.spell(self.name, "x", constants := {})
        call = re.sub(r"constant_\d+", lambda name: repr(constants[name[0]]), call)
        shapes = ", ".join(f"{x.dtype}{list(x.shape)}" for x in self.tensors)
        reason = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        return Result(self.name, outcome, f"{self.label}: {call}, where x = {shapes}\n    {reason}")


def flat(value):
    leaves = (leaf for leaf in tree_leaves(value) if leaf is not None)
    return [as_torch(leaf) if isinstance(leaf, rushlight.Tensor) else leaf for leaf in leaves]


def sharing(*tensors):
    """For each tensor that has elements, the first of them all that has its storage."""
    addresses = [x.untyped_storage().data_ptr() for x in tree_leaves(tensors) if x.numel() > 0]
    return list(map(addresses.index, addresses))


def samples_of(name, dtype, most=None):
    info = INFOS[name]
    torch.manual_seed(0)
    random.seed(0)
    if hasattr(info, "module_cls"):
        makers = list(module_samples(info, dtype)) if dtype in info.dtypes else []
    else:
        given = info.sample_inputs("cpu", dtype, set_seed=False) if info.supports_dtype(dtype, "cpu") else []
        makers = [(info.get_op, each) for each in given]
    numbered = list(enumerate(makers))
    if most is not None and len(numbered) > most:
        numbered = random.Random(f"{name} {dtype}").sample(numbered, most)
    return [Sample(name, f"{dtype} {number}", make(), given) for number, (make, given) in numbered]


def module_samples(info, dtype):
    def make(each, training):
        module = info.module_cls(*each.constructor_input.args, **each.constructor_input.kwargs)
        if info.is_lazy:  # Its first call makes its parameters.
            module.to(dtype)(*each.forward_input.args, **each.forward_input.kwargs)
        return module.to(dtype).train(training)

    for training in (False, True) if info.train_and_eval_differ else (False,):
        for each in info.module_inputs_func(info, "cpu", dtype, requires_grad=False, training=training):
            if each.forward_input is not None and each.forward_input.args:
                first, *rest = each.forward_input.args
                given = SampleInput(first, args=tuple(rest), kwargs=each.forward_input.kwargs)
                yield functools.partial(make, each, training), given


def program_of(samples):
    """A module that takes a list of tensors for each sample, and calls sample `i` in line `i + 2` of its source."""
    names, members, lines = {"leaves": results_in}, {}, []
    for i, sample in enumerate(samples):
        if is_module := isinstance(sample.callee, torch.nn.Module):
            members[f"callee_{i}"] = copy.deepcopy(sample.callee)
        else:
            names[f"callee_{i}"] = sample.callee
        lines.append(f"    y{i} = leaves({sample.spell('self.' * is_module + f'callee_{i}', f'x{i}', names)})")
    count = range(len(samples))
    lines = [f"def forward(self, {', '.join(f'x{i}' for i in count)}):", *lines]
    lines.append(f"    return [{', '.join(f'y{i}' for i in count)}]")
    exec(compile("\n".join(lines), SOURCE, "exec"), names)
    module = type("Samples", (torch.nn.Module,), {"forward": names["forward"]})()
    for name, member in members.items():
        module.add_module(name, member)
    return module


def results_in(value):
    """PyTorch can't save the named tuples that its operators return."""
    return [leaf for item in value for leaf in results_in(item)] if isinstance(value, list | tuple) else [value]


class NotCaptured(Exception):
    """PyTorch failed before Rushlight had a part."""


def exported(samples, in_pytorch, decompose):
    try:
        program = torch.export.export(program_of(samples), tuple(sample.inputs() for sample in samples))
        program = program.run_decompositions() if decompose else program
        with tempfile.TemporaryDirectory() as folder:
            torch.export.save(program, path := Path(folder) / "samples.pt2")
            if in_pytorch:
                models = [torch.export.load(path).module()]
            else:
                models = [rushlight.load(path, threads=1, compile=mode == "compiled") for mode in MODES]
    except rushlight.Error:
        raise
    except Exception as error:
        raise NotCaptured from error
    return [(model, model) for model in models]


def compiled(samples, in_pytorch):
    torch._dynamo.reset()
    model = program_of(samples)
    return [(torch.compile(model, backend="aot_eager" if in_pytorch else "rushlight", fullgraph=True), model)]


# Each gives pairs of something to call and the module that holds its buffers.
ROUTES = {
    "exported": functools.partial(exported, decompose=False),
    "decomposed": functools.partial(exported, decompose=True),
    "compiled": compiled,
}


def faults_of(route, samples, in_pytorch=False):
    """For each sample, the error that its check raised, or None."""
    faults = [None] * len(samples)
    for function, model in ROUTES[route](samples, in_pytorch):
        inputs = [sample.inputs() for sample in samples]
        results, buffers = function(*inputs), dict(model.named_buffers())
        for i, sample in enumerate(samples):
            own = sample.callee.named_buffers(f"callee_{i}") if isinstance(sample.callee, torch.nn.Module) else ()
            try:
                sample.check(results[i], inputs[i], [buffers[name] for name, _ in own])
            except Exception as error:
                faults[i] = error
    if isinstance(model, rushlight.Module):  # The last is compiled. The interpreter would hide a failure of that.
        plans = model.profile(*(sample.inputs() for sample in samples)).plans
        assert plans and not [plan for plan in plans if plan.reason.startswith("compiling failed")], plans
    return faults


def judge(route, samples):
    try:
        faults = faults_of(route, samples) if samples else []
    except Exception as error:
        faults = [error]
    if len(faults) < len(samples):
        return [result for part in split_at_fault(samples, faults[0]) for result in judge(route, part)]
    return [verdict(route, sample, fault) for sample, fault in zip(samples, faults)]


def split_at_fault(samples, error):
    """Sets apart the sample whose line the error names, and the others of its operator. Failing that, it halves."""
    lines = re.findall(rf'{SOURCE}(?:", line |:)(\d+)', "".join(traceback.format_exception(error)))
    at = next((int(line) - 2 for line in lines if 0 <= int(line) - 2 < len(samples)), None)
    if at is None:
        return samples[: len(samples) // 2], samples[len(samples) // 2 :]
    culprit = samples[at]
    kin = [each for each in samples if each.name == culprit.name and each is not culprit]
    others = [each for each in samples if each.name != culprit.name]
    return [culprit], kin, others


def verdict(route, sample, fault):
    if fault is None:
        return Result(sample.name, "right")
    try:
        in_pytorch = fault.__cause__ if isinstance(fault, NotCaptured) else faults_of(route, [sample], True)[0]
    except Exception as error:
        in_pytorch = error
    if in_pytorch is not None:
        return sample.explain("left out", in_pytorch)
    return sample.explain("unsupported" if isinstance(fault, rushlight.UnsupportedError) else "wrong", fault)


def sweep(route, names, dtypes=(torch.float32,), most=None):
    """Yields the result of each sample, or of `most` for each name and dtype."""
    # Dynamo can't follow the seeding that OpInfo wraps random operators in.
    unseeded = mock.patch.object(common_methods_invocations, "wrapper_set_seed", lambda op, *a, **k: op(*a, **k))
    as_if_large = mock.patch.object(backend, "_MOST_BYTES_COPIED", 0)
    quiet = contextlib.redirect_stderr(io.StringIO())  # PyTorch prints each graph that it can't finish.
    with warnings.catch_warnings(), quiet, torch.no_grad(), unseeded, as_if_large:
        warnings.simplefilter("ignore")
        samples = [sample for name in names for dtype in dtypes for sample in samples_of(name, dtype, most)]
        for start in range(0, len(samples), BATCH):
            yield from judge(route, samples[start : start + BATCH])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], help="names in either database, which may hold wildcards")
    parser.add_argument("--route", action="append", choices=ROUTES, help="the default is all")
    parser.add_argument("--dtype", action="append", help="the default is float32")
    parser.add_argument("--most", type=int, help="how many samples to take for each name and dtype")
    parser.add_argument("--left-out", action="store_true", help="also explain the samples that PyTorch fails")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.CRITICAL)
    names = [name for name in INFOS if any(fnmatch.fnmatchcase(name, pattern) for pattern in options.names)]
    dtypes = [getattr(torch, name) for name in options.dtype or ["float32"]]
    rows, wrong = [f"| route | {' | '.join(OUTCOMES)} |", "|---|--:|--:|--:|--:|"], 0
    for route in options.route or ROUTES:
        counts = collections.Counter()
        for result in sweep(route, names, dtypes, options.most):
            counts[result.outcome] += 1
            if result.outcome != "right" and (result.outcome != "left out" or options.left_out):
                print(f"{route}, {result.outcome}: {result.explanation}", flush=True)
        rows.append(f"| {route} | {' | '.join(str(counts[outcome]) for outcome in OUTCOMES)} |")
        wrong += counts["wrong"]
    print("", *rows, sep="\n")
    return wrong > 0


if __name__ == "__main__":
    raise SystemExit(main())
