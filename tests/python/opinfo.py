"""Runs the samples of PyTorch's OpInfo database through saved TorchScript files, interpreted and compiled.

As a program, it explains each sample that isn't right and prints the counts for each dtype:

    PYTHONPATH=build/python python tests/python/opinfo.py [--full] [name ...]
"""

import argparse
import collections
import contextlib
import dataclasses
import fnmatch
import functools
import random
import re
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db

import rushlight
from opinfo_checks import assert_acceptable
from oracle import MODES, as_torch, clone, saved, tensors_in

DTYPES = (torch.float32, torch.float64, torch.int64, torch.bool)
RARER_DTYPES = (torch.float16, torch.bfloat16, torch.int32, torch.complex64)
OUTCOMES = ("right", "unsupported", "wrong")
# Samples for each OpInfo, short of a full run.
SUBSETS = dict.fromkeys(DTYPES, 16) | dict.fromkeys(RARER_DTYPES, 2)
PYTORCH_ERRORS = (RuntimeError, AssertionError, TypeError, ValueError, IndexError, ZeroDivisionError)
BATCH = 64  # Samples for each file. A file has a fixed cost, but PyTorch's time for one is quadratic in its methods.

# The operator that an OpInfo exercises, where its name doesn't say.
EXERCISES = {
    name: operator
    for operator, names in {
        "_lu_with_info": "lu",
        "add": "__radd__",
        "bitwise_and": "__rand__",
        "bitwise_or": "__ror__",
        "bitwise_xor": "__rxor__",
        "cross_entropy_loss": "nn.functional.cross_entropy",
        "feature_dropout": "nn.functional.dropout2d nn.functional.dropout3d",
        "grid_sampler": "nn.functional.grid_sample",
        "index": "__getitem__",
        "linalg_vector_norm": "nn.functional.normalize",
        "matmul": "__rmatmul__",
        "matrix_H": "H",
        "mul": "__rmul__",
        "numpy_T": "T",
        "pow": "__rpow__",
        "reciprocal": "__rdiv__",
        "remainder": "__rmod__",
        "rsub": "__rsub__",
        "scaled_dot_product_attention": "nn.functional.multi_head_attention_forward",
        "softmax": "nn.functional.softmin",
        "to": "bfloat16 bool byte cdouble cfloat char double float half int long short",
        "upsample_bilinear2d": "nn.functional.interpolate nn.functional.upsample_bilinear",
        "upsample_nearest2d": "nn.functional.upsample_nearest",
        "_unique2": "unique",
    }.items()
    for name in names.split()
}
# A trace can't return a number or resize a tensor, and it misrecords fill. These are written as method calls instead.
SCRIPTED = {name: name for name in ("allclose", "equal", "fill", "item")}
SCRIPTED |= {name: f"clone().{name}" for name in ("resize_", "resize_as_")}
# These count from the start of a tensor's storage, of which DLPack hands over only the part that the tensor covers.
NEEDS_STORAGE = {"as_strided", "as_strided_copy", "as_strided_scatter"}


@dataclasses.dataclass(frozen=True)
class Result:
    outcome: str
    dtype: torch.dtype
    explanation: str = ""
    planned: bool = False


@functools.cache
def every_opinfo():
    """By name and variant."""
    return {".".join(filter(None, (op.name, op.variant_test_name))): op for op in op_db}


@functools.cache
def opinfos():
    """The OpInfos of the operators that the table has for tensors, by name and variant."""
    table = {re.split(r"[.(]", schema)[0] for schema in rushlight.ops.schemas() if "Tensor" in schema}

    def in_table(op):
        name = EXERCISES.get(op.name) or op.aten_name.removeprefix("nn.functional.").replace(".", "_")
        return any(f"aten::{form}" in table for form in (name, name + "_", re.sub("_(copy)?$", "", name)))

    return {name: op for name, op in every_opinfo().items() if in_table(op)}


@functools.cache
def results(name, full):
    """How each sample of one OpInfo ends, of those that PyTorch itself gets right through a traced file.

    Those with sparse tensors are left out too.
    """
    op = every_opinfo()[name]
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        dtypes = [dtype for dtype in SUBSETS if op.supports_dtype(dtype, "cpu")]
        cases = [case for dtype in dtypes for case in cases_of(op, dtype, None if full else SUBSETS[dtype])]
        batches = [cases[start : start + BATCH] for start in range(0, len(cases), BATCH)]
        return [result for batch in batches for result in judge_together(batch)]


def module_of(cases):
    module = torch._C.ScriptModule("__torch__.Samples", torch._C.CompilationUnit(), True)
    for case in cases:
        case.add_to(module)
    return module


def traceable(cases):
    """A module with a method for each case that PyTorch can trace, and those cases."""
    module, kept = module_of([]), []
    for case in cases:
        with contextlib.suppress(*PYTORCH_ERRORS):
            case.add_to(module)
            kept.append(case)
    return module, kept


def judge_together(cases):
    module, cases = traceable(cases)
    with contextlib.ExitStack() as stack:
        try:
            path = stack.enter_context(saved(module))
        except RuntimeError:  # A trace holds a call of Python code.
            return [result for case in cases for result in judge_together([case])] if len(cases) > 1 else []
        models = {mode: rushlight.load(path, threads=1, compile=mode == "compiled") for mode in MODES}
        judged = [(case, case.judge(models)) for case in cases]
        reference = functools.cache(lambda: torch.jit.load(path))
        return [result for case, result in judged if result.outcome == "right" or case.survives(reference())]


def cases_of(op, dtype, most, requires_grad=False):
    torch.manual_seed(0)
    random.seed(0)
    samples = list(enumerate(op.sample_inputs("cpu", dtype, requires_grad, set_seed=False)))
    if most is not None and len(samples) > most:
        samples = random.Random(f"{op.name} {dtype}").sample(samples, most)
    return [Case(op, dtype, number, sample) for number, sample in samples]


class Case:
    """One sample, as a function of the tensors in it."""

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
        source = f"def {self.method}(self, {', '.join(names)}):\n  return {call}\n"
        module._define(torch._C.ConcreteModuleType.from_jit_type(module._type()), source, lambda _: None)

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
        if result.outcome == "right" and "compiled" in models:
            plans = getattr(models["compiled"], self.method).profile(*clone(self.inputs)).plans
            return Result("right", self.dtype, planned=bool(plans))
        return result

    def survives(self, module):
        """Whether PyTorch's own run of the file gives what its eager call does."""
        inputs, want_inputs = clone(self.inputs), clone(self.inputs)
        want = self.run(self.arguments, *want_inputs)
        try:
            with torch.jit.optimized_execution(False):
                got = leaves(getattr(module, self.method)(*inputs))
            assert_acceptable(self.op, self.sample, got, want, inputs, want_inputs)
        except PYTORCH_ERRORS:
            return False
        return True

    def explain(self, outcome, mode, error):
        args, kwargs = substitute(self.arguments, (f"{x.dtype}{list(x.shape)}" for x in self.tensors))
        call = re.sub(r"'|torch\.", "", f"{args} {kwargs or ''}")
        return Result(outcome, self.dtype, f"{self.method} {mode}: {call}\n    {str(error).splitlines()[0]}")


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


def counts_table(all_results):
    """A Markdown table of the outcomes for each dtype."""
    rows = [
        "| dtype | samples | right | unsupported | wrong | share right | in plans |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for dtype in (*SUBSETS, None):
        own = [result for result in all_results if dtype in (result.dtype, None)]
        counts = collections.Counter(result.outcome for result in own)
        cells = [str(dtype or "all").removeprefix("torch."), counts.total(), *(counts[key] for key in OUTCOMES)]
        cells += [f"{counts['right'] / max(len(own), 1):.2%}", sum(result.planned for result in own)]
        rows.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], help="OpInfo names, which may hold wildcards")
    parser.add_argument("--full", action="store_true", help="run every sample, not a seeded subset")
    parser.add_argument("--show", type=int, default=3, help="how many samples to explain for each OpInfo and outcome")
    options = parser.parse_args()
    torch.set_num_threads(1)
    names = [
        name
        for name, op in every_opinfo().items()
        if any(fnmatch.fnmatchcase(form, pattern) for form in (name, op.name) for pattern in options.names)
    ]
    all_results = []
    for name in names:
        all_results += results(name, options.full)
        for outcome in OUTCOMES[1:]:
            if found := [result.explanation for result in results(name, options.full) if result.outcome == outcome]:
                print(f"{name}: {len(found)} {outcome}", *found[: options.show], sep="\n  ", flush=True)
    print(f"\n{len(names)} OpInfos\n\n{counts_table(all_results)}")
    return any(result.outcome == "wrong" for result in all_results)


if __name__ == "__main__":
    raise SystemExit(main())
