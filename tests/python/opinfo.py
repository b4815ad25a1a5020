"""Runs the samples of PyTorch's OpInfo database through its traced and scripted files, interpreted and compiled.

As a program, it explains each sample that is unsupported or wrong, and prints the counts for each dtype:

    PYTHONPATH=build/python python tests/python/opinfo.py [--full] [--pin] [--route ROUTE] [name ...]
"""

import argparse
import collections
import contextlib
import csv
import dataclasses
import fnmatch
import functools
import itertools
import random
import re
import warnings
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db

import rushlight
from opinfo_checks import assert_acceptable
from oracle import MODES, as_torch, clone, saved, tensors_in
from script_sweep import spell_call, spellings, with_names

DTYPES = (torch.float32, torch.float64, torch.int64, torch.bool)
RARER_DTYPES = (torch.float16, torch.bfloat16, torch.int32, torch.complex64)
# For each route and dtype, how many samples of an OpInfo run, short of a full run.
SUBSETS = {
    "traced": dict.fromkeys(DTYPES, 16) | dict.fromkeys(RARER_DTYPES, 2),
    "scripted": dict.fromkeys(DTYPES + RARER_DTYPES, 0) | {torch.float32: 3, torch.int64: 1},
}
# A sample is left out if PyTorch can't make the file, or doesn't get its own eager answer from it.
OUTCOMES = ("left out", "right", "unsupported", "wrong")
# What keeps a sample from being right in a plan, short of being wrong. The file has their counts in a full run.
SHORTFALLS = ("left out", "unsupported", "unplanned")
PINNED = Path(__file__).with_name("opinfo_shortfalls.csv")
PYTORCH_ERRORS = (RuntimeError, AssertionError, TypeError, ValueError, IndexError, ZeroDivisionError)
BATCH = 64  # Samples for each file. A file has a fixed cost, but PyTorch's time for one is quadratic in its methods.

# A trace can't return a number or resize a tensor, and it misrecords fill. These are written as method calls instead.
SCRIPTED = {name: name for name in ("allclose", "equal", "fill", "item")}
SCRIPTED |= {name: f"clone().{name}" for name in ("resize_", "resize_as_")}
# The source of the OpInfos that aren't a plain call of the function that they are named after.
WRAPPED = {"where": "torch.where(x1, x0, x2)", "zero_": "x0.clone().zero_()"}
# These count from the start of a tensor's storage, of which DLPack hands over only the part that the tensor covers.
NEEDS_STORAGE = {"as_strided", "as_strided_copy", "as_strided_scatter"}


@dataclasses.dataclass(frozen=True)
class Result:
    outcome: str
    dtype: torch.dtype
    explanation: str = ""
    planned: bool = False  # A plan ran, and the interpreter computed no tensor.


@functools.cache
def opinfos():
    """By name and variant."""
    return {op.full_name: op for op in op_db}


def results(route, name, full):
    """How each sample of one OpInfo ends."""
    op, kind = opinfos()[name], ScriptedCase if route == "scripted" else Case
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        cases = [
            case
            for dtype, most in SUBSETS[route].items()
            if op.supports_dtype(dtype, "cpu") and (full or most)
            for case in cases_of(op, dtype, None if full else most, kind=kind)
        ]
        batches = [cases[start : start + BATCH] for start in range(0, len(cases), BATCH)]
        return [result for batch in batches for result in judge_together(batch)]


def module_of(cases):
    module = torch._C.ScriptModule("__torch__.Samples", torch._C.CompilationUnit(), True)
    for case in cases:
        case.add_to(module)
    return module


def compilable(cases):
    """A module with a method for each case that PyTorch can make one of, and those cases."""
    module, kept = module_of([]), []
    for case in cases:
        with contextlib.suppress(*PYTORCH_ERRORS):
            case.add_to(module)
            kept.append(case)
    return module, kept


def judge_together(cases):
    module, kept = compilable(cases)
    with contextlib.ExitStack() as stack:
        try:
            path = stack.enter_context(saved(module))
        except RuntimeError:  # A method calls Python code.
            if len(cases) == 1:
                return [Result("left out", cases[0].dtype)]
            return [result for case in cases for result in judge_together([case])]
        models = {mode: rushlight.load(path, threads=1, compile=mode == "compiled") for mode in MODES}
        reference = functools.cache(lambda: torch.jit.load(path))
        judged = {case: case.judge(models) for case in kept}
        counted = {case for case in kept if judged[case].outcome == "right" or case.survives(reference)}
    return [judged[case] if case in counted else Result("left out", case.dtype) for case in cases]


def cases_of(op, dtype, most, requires_grad=False, kind=None):
    torch.manual_seed(0)
    random.seed(0)
    samples = list(enumerate(op.sample_inputs("cpu", dtype, requires_grad, set_seed=False)))
    if most is not None and len(samples) > most:
        samples = random.Random(f"{op.name} {dtype}").sample(samples, most)
    return [(kind or Case)(op, dtype, number, sample) for number, sample in samples]


class Case:
    """One sample, as a function of the tensors in it, which is traced."""

    def __init__(self, op, dtype, number, sample):
        self.op, self.dtype, self.sample = op, dtype, sample
        self.method = f"{str(dtype).removeprefix('torch.')}_{number}"
        self.arguments = ((sample.input, *sample.args), sample.kwargs)
        self.tensors = tensors_in(self.arguments)
        self.layouts = [(x.shape, x.stride(), x.storage_offset()) for x in self.tensors if x.layout == torch.strided]
        self.inputs = [whole_storage(x) for x in self.tensors] if op.name in NEEDS_STORAGE else self.tensors

    def run(self, arguments, *inputs):
        if self.op.name in NEEDS_STORAGE:
            inputs = [x.as_strided(*layout) for x, layout in zip(inputs, self.layouts)]
        args, kwargs = substitute(arguments, inputs)
        return leaves(self.op(*args, **kwargs))

    def add_to(self, module):
        add = self.script if self.op.name in SCRIPTED else self.trace
        try:
            add(module, self.arguments)
        except RuntimeError:
            # TorchScript takes no bool where a schema says Scalar.
            add(module, map_leaves(lambda leaf: int(leaf) if isinstance(leaf, bool) else leaf, self.arguments))

    def trace(self, module, arguments):
        function, inputs = functools.partial(self.run, arguments), tuple(clone(self.inputs))
        module._create_method_from_trace(self.method, function, inputs, lambda _: "", False, False, [], False)

    def script(self, module, arguments):
        names = [f"x{i}" for i in range(len(self.inputs))]
        args, kwargs = substitute(arguments, names)
        first, *rest = [str(list(arg) if isinstance(arg, tuple) else arg) for arg in args]
        rest += [f"{key}={value}" for key, value in kwargs.items()]
        call = f"{first}.{SCRIPTED[self.op.name]}({', '.join(rest)})"
        define(module, f"def {self.method}(self, {', '.join(names)}):\n  return {call}\n")

    def judge(self, models):
        want_inputs = clone(self.inputs)
        want = self.run(self.arguments, *want_inputs)
        result = Result("right", self.dtype)
        for mode, model in models.items():
            inputs = clone(self.inputs)
            try:
                got = leaves(getattr(model, self.method)(*inputs))
                assert_acceptable(self.op, self.sample, got, want, inputs, want_inputs)
            except rushlight.UnsupportedError as error:
                result = self.explain("unsupported", mode, error)
            except (rushlight.Error, AssertionError) as error:
                return self.explain("wrong", mode, error)
        if result.outcome != "right":
            return result
        profile = getattr(models["compiled"], self.method).profile(*clone(self.inputs))
        planned = bool(profile.plans) and all(step.plan is not None for step in profile.steps)
        return Result("right", self.dtype, planned=planned)

    def survives(self, reference):
        """Whether PyTorch's own run of the file gives what its eager call does."""
        inputs, want_inputs = clone(self.inputs), clone(self.inputs)
        want = self.run(self.arguments, *want_inputs)
        try:
            with torch.jit.optimized_execution(False):
                got = leaves(getattr(reference(), self.method)(*inputs))
            assert_acceptable(self.op, self.sample, *map_leaves(comparable, (got, want, inputs, want_inputs)))
        except PYTORCH_ERRORS:
            return False
        return True

    def explain(self, outcome, mode, error):
        args, kwargs = substitute(self.arguments, (f"{x.dtype}{list(x.shape)}" for x in self.tensors))
        call = re.sub(r"'|torch\.", "", f"{args} {kwargs or ''}")
        return Result(outcome, self.dtype, f"{self.method} {mode}: {call}\n    {str(error).splitlines()[0]}")


class ScriptedCase(Case):
    """The same as source code, in the first spelling that PyTorch compiles."""

    def add_to(self, module):
        names = ", ".join(f"x{i}" for i in range(len(self.inputs)))
        layouts = self.layouts if self.op.name in NEEDS_STORAGE else []
        views = "".join(
            f"  x{i} = x{i}.as_strided({list(sizes)}, {list(strides)}, {offset})\n"
            for i, (sizes, strides, offset) in enumerate(layouts)
        )
        schema_name = f"torch.ops.aten.{self.op.name.removeprefix('torch.ops.aten.').removesuffix('.default')}"
        by_schema = spell_call(schema_name, *with_names(self.arguments, itertools.count()))
        calls = [WRAPPED[self.op.name]] if self.op.name in WRAPPED else [*spellings(self.op, self.sample), by_schema]
        rests = (f"{names}):\n{views}  return {call}\n" for call in calls)
        rest = next((rest for rest in rests if compiles(f"def sample({rest}")), None)
        if rest is None:
            raise RuntimeError(f"TorchScript has no way to call {self.op.name} like this")
        define(module, f"def {self.method}(self, {rest}")


def resolve(name):
    return {"torch": torch, "float": float}.get(name)


@functools.cache
def compiles(source):
    """Tried apart, as a method that doesn't compile stays in its module."""
    try:
        torch._C.CompilationUnit().define(source, resolve)
    except Exception:  # PyTorch's front end raises errors of many classes.
        return False
    return True


def define(module, source):
    module._define(torch._C.ConcreteModuleType.from_jit_type(module._type()), source, resolve)


def comparable(x):
    """PyTorch can't compare sparse or complex32 tensors."""
    if not isinstance(x, torch.Tensor):
        return x
    return x.cfloat() if x.dtype == torch.complex32 else x if x.layout == torch.strided else x.to_dense()


def whole_storage(x):
    return x.new_empty(0).set_(x.untyped_storage())


def map_leaves(function, value):
    if isinstance(value, dict):
        return {key: map_leaves(function, item) for key, item in value.items()}
    return (
        type(value)(map_leaves(function, item) for item in value) if type(value) in (list, tuple) else function(value)
    )


def substitute(value, replacements):
    """`value` with each tensor replaced, in the order of `tensors_in`."""
    remaining = iter(replacements)
    return map_leaves(lambda leaf: next(remaining) if isinstance(leaf, torch.Tensor) else leaf, value)


def leaves(value):
    """The tensors and numbers of a result, in order."""
    if isinstance(value, list | tuple):
        return tuple(leaf for item in value for leaf in leaves(item))
    if value is None:
        return ()
    return (as_torch(value) if hasattr(value, "__dlpack__") and not isinstance(value, torch.Tensor) else value,)


def shortfalls(found):
    counts = collections.Counter(result.outcome for result in found)
    counts["unplanned"] = sum(result.outcome == "right" and not result.planned for result in found)
    return {key: counts[key] for key in SHORTFALLS}


@functools.cache
def pinned():
    """The shortfalls by route and name. An OpInfo that isn't listed has none."""
    with PINNED.open() as file:
        return {(row["route"], row["name"]): {key: int(row[key]) for key in SHORTFALLS} for row in csv.DictReader(file)}


def pin(changes):
    rows = [(*key, *counts.values()) for key, counts in (pinned() | changes).items() if any(counts.values())]
    with PINNED.open("w") as file:
        csv.writer(file, lineterminator="\n").writerows([("route", "name", *SHORTFALLS), *sorted(rows)])


def counts_table(found):
    """A Markdown table of the outcomes for each dtype."""
    rows = ["| dtype | Samples | Left out | Right | Unsupported | Wrong | Right in a plan |", "|---|" + "--:|" * 6]
    for dtype in (*DTYPES, *RARER_DTYPES, None):
        own = [result for result in found if dtype in (result.dtype, None)]
        counts = collections.Counter(result.outcome for result in own)
        cells = [len(own), *(counts[key] for key in OUTCOMES), sum(result.planned for result in own)]
        rows.append(f"| {str(dtype or 'all').removeprefix('torch.')} | {' | '.join(f'{n:,}' for n in cells)} |")
    return "\n".join(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], help="OpInfo names, which may hold wildcards")
    parser.add_argument("--route", choices=SUBSETS, help="how the files are made (default: both ways)")
    parser.add_argument("--full", action="store_true", help="run every sample, not a seeded subset")
    parser.add_argument("--pin", action="store_true", help=f"run every sample, and update {PINNED.name}")
    parser.add_argument("--show", type=int, default=3, help="how many samples to explain for each OpInfo and outcome")
    options = parser.parse_args()
    torch.set_num_threads(1)
    names = [
        name
        for name, op in opinfos().items()
        if any(fnmatch.fnmatchcase(form, pattern) for form in (name, op.name) for pattern in options.names)
    ]
    found = {}
    for route in [options.route] if options.route else SUBSETS:
        for name in names:
            found[route, name] = results(route, name, options.full or options.pin)
            for outcome in ("unsupported", "wrong"):
                if explanations := [result.explanation for result in found[route, name] if result.outcome == outcome]:
                    print(f"{name}: {len(explanations)} {outcome}", *explanations[: options.show], sep="\n  ")
        table = counts_table([result for name in names for result in found[route, name]])
        print(f"\n{len(names)} OpInfos, {route}\n\n{table}\n", flush=True)
    if options.pin:
        pin({key: shortfalls(own) for key, own in found.items()})
    return any(result.outcome == "wrong" for own in found.values() for result in own)


if __name__ == "__main__":
    raise SystemExit(main())
