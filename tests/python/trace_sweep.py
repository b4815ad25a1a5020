"""Runs the samples of PyTorch's databases of operators and modules, and ExportDB, through `rushlight.trace`.

Each trace is called on its example, at other strides and at other sizes. It is then saved, and PyTorch runs the file on
all of those. As a program, it explains each sample that isn't right and prints the counts:

    PYTHONPATH=build/python python tests/python/trace_sweep.py [--most N] [name ...]
"""

import argparse
import collections
import dataclasses
import fnmatch
import random
import re
import types
import warnings
from unittest import mock

import torch
from torch._export.db.examples import all_examples
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.utils import _pytree as pytree

import rushlight
from opinfo_checks import assert_acceptable, is_inexact
from oracle import as_torch, clone, saved

OTHER_DTYPES = (torch.int64, torch.int32, torch.bool, torch.float16, torch.bfloat16, torch.complex64)
MOST_OF_OTHER_DTYPES = 2
# These count from the start of a tensor's storage, so their samples mean nothing in another layout.
NEEDS_STORAGE = {"as_strided", "as_strided_copy", "as_strided_scatter"}
# Their arguments must be sorted, or of a given rank, or a factorisation or a partition, and longer ones wouldn't be.
NEEDS_ITS_VALUES = {"bucketize", "searchsorted", "histogram", "histogramdd", "_segment_reduce", "linalg.ldl_solve"}
NEEDS_ITS_VALUES |= {"svd_lowrank", "pca_lowrank", "linalg.pinv.singular"}
# PyTorch doesn't check that their sizes fit together, so it takes longer arguments that have no meaning.
UNCHECKED_SIZES = {"cholesky", "gradient", "lu_unpack"}
UNCHECKED_SIZES |= {"native_batch_norm", "_native_batch_norm_legit", "_batch_norm_with_update"}
UNCHECKED_SIZES |= {f"nn.functional.linear_cross_entropy.{variant}" for variant in ("chunked", "chunked_none")}
# PyTorch's own answer changes when a 1-d tensor of targets has gaps.
MISREADS_STRIDES = {"nn.CTCLoss", "nn.functional.ctc_loss"}

ENTRIES = {".".join(filter(None, (op.name, op.variant_test_name))): op for op in op_db}
ENTRIES |= {module.name: module for module in module_db}
ENTRIES |= {f"export_db.{name}": example for name, example in all_examples().items()}


@dataclasses.dataclass(frozen=True)
class Result:
    outcome: str  # "right", "unsupported", "error" or "wrong".
    torch_fails_too: bool = False  # `torch.jit.trace` doesn't get it right either.
    is_planned: bool = False
    is_free: bool = False  # It took other sizes without being traced again.
    explanation: str = ""


class Case(torch.nn.Module):
    """One sample, as a module that takes the tensors in it."""

    def __init__(self, op, subject, args, kwargs):
        super().__init__()
        self.op, self.subject, self.calls = op, subject, 0
        self.parts, self.spec = pytree.tree_flatten((args, kwargs), lambda x: isinstance(x, torch.Size))
        self.example = [x.detach() for x in self.parts if isinstance(x, torch.Tensor)]
        self.layouts = [(x.shape, x.stride(), x.storage_offset()) for x in self.example if op.name in NEEDS_STORAGE]
        if self.layouts:
            self.example = [x.new_empty(0).set_(x.untyped_storage()) for x in self.example]

    def arguments(self, inputs):
        remaining = iter(inputs)
        parts = [next(remaining) if isinstance(part, torch.Tensor) else part for part in self.parts]
        return pytree.tree_unflatten(parts, self.spec)

    def forward(self, *inputs):
        self.calls += 1
        if self.layouts:
            inputs = [x.as_strided(*layout) for x, layout in zip(inputs, self.layouts)]
        args, kwargs = self.arguments(inputs)
        return tuple(leaf for leaf in pytree.tree_leaves(self.subject(*args, **kwargs)) if leaf is not None)

    def variants(self):
        """The inputs that eager PyTorch takes, each with a label, its answer, and the inputs as it leaves them."""
        found = {"example": self.example}
        if not self.layouts and all(x.layout == torch.strided for x in self.example):
            if self.op.name not in MISREADS_STRIDES:
                found["strided"] = [with_gaps(x) for x in self.example]
            names = {self.op.name, getattr(self.op, "full_name", "")}
            if self.example and self.example[0].dim() > 0 and not names & (NEEDS_ITS_VALUES | UNCHECKED_SIZES):
                found |= {f"longer in {dim}": longer(self.example, dim) for dim in (0, -1)}
        for label, inputs in found.items():
            try:
                after = copies(inputs)
                yield label, inputs, self(*after), after
            except Exception:
                if label == "example":
                    return

    def check(self, function, variant):
        _, inputs, want, want_inputs = variant
        args, kwargs = self.arguments(inputs)
        sample = types.SimpleNamespace(input=args[0] if args else None, args=args[1:], kwargs=kwargs)
        got_inputs = copies(inputs)
        got = tuple(as_torch(x) if isinstance(x, rushlight.Tensor) else x for x in function(*got_inputs))
        try:
            assert_acceptable(self.op, sample, got, want, got_inputs, want_inputs)
        except AssertionError as error:
            raise WrongAnswerError(error) from None

    def torch_traces_it(self, variant):
        try:
            self.check(torch.jit.trace(self, tuple(copies(self.example)), check_trace=False, strict=False), variant)
        except Exception:
            return False
        return True

    def judge(self):
        """None if PyTorch itself refuses the sample."""
        if not (variants := list(self.variants())):
            return None
        stage, is_free = "tracing", False
        try:
            traced = rushlight.trace(self, tuple(copies(self.example)), threads=1)
            for variant in variants:
                stage, calls = variant[0], self.calls
                self.check(traced, variant)
                is_free = is_free or (stage.startswith("longer") and self.calls == calls)
            stage = "profiling"
            is_planned = bool(traced.forward.profile(*copies(self.example)).plans)
            stage = "saving"
            with saved(traced) as path:
                loaded = torch.jit.load(path)
            for variant in variants:
                stage = f"the file in PyTorch, {variant[0]}"
                self.check(loaded, variant)
        except Exception as error:
            outcome = {WrongAnswerError: "wrong", rushlight.UnsupportedError: "unsupported"}.get(type(error), "error")
            return Result(outcome, not self.torch_traces_it(variants[0]), explanation=self.explain(stage, error))
        return Result("right", is_planned=is_planned, is_free=is_free)

    def explain(self, stage, error):
        args, kwargs = self.arguments(f"{x.dtype}{list(x.shape)}" for x in self.example)
        call = re.sub(r"'|torch\.", "", f"{args} {kwargs or ''}")
        lines = str(error).strip().splitlines() or [""]
        line = lines[-1] if "TorchScript interpreter" in lines[0] else " ".join(lines[:4])
        return f"{stage}: {call[:200]}\n    {type(error).__name__}: {line[:300]}"


class WrongAnswerError(Exception):
    pass


def copies(inputs):
    return [clone(x) if x.layout == torch.strided else x.clone() for x in inputs]


def with_gaps(x):
    """The same values, column-major and in every other element."""
    backwards = list(reversed(range(x.dim())))
    return x.new_zeros([*reversed(x.shape), 2])[..., 0].permute(backwards).copy_(x)


def longer(inputs, dim):
    """With one more slice in each tensor that is as long there as the first."""

    def grow(x):
        more = x.narrow(dim, 0, 1)
        return torch.cat([x, more.flip(list(range(x.dim()))) * 0.9 if is_inexact(x) else more], dim)

    return [grow(x) if x.dim() > 0 and 0 < x.size(dim) == inputs[0].size(dim) else x for x in inputs]


def choose(samples, most, seed):
    samples = list(samples)
    return samples if most is None or len(samples) <= most else random.Random(seed).sample(samples, most)


def operator_cases(op, most, dtypes):
    for dtype in dtypes:
        if op.supports_dtype(dtype, "cpu"):
            limit = most if dtype == torch.float32 else min(most or MOST_OF_OTHER_DTYPES, MOST_OF_OTHER_DTYPES)
            for sample in choose(op.sample_inputs("cpu", dtype, set_seed=False), limit, op.name):
                yield Case(op, op, (sample.input, *sample.args), sample.kwargs)


def module_cases(info, most):
    samples = info.module_inputs_func(info, device="cpu", dtype=torch.float32, requires_grad=False, training=False)
    for sample in choose(samples, most, info.name):
        module = info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs).eval()
        case = Case(
            types.SimpleNamespace(name=info.name), module, sample.forward_input.args, sample.forward_input.kwargs
        )
        if info.is_lazy:
            case(*case.example)
        yield case


def results(name, most=None, dtypes=(torch.float32, *OTHER_DTYPES)):
    """How the samples of one entry end. `most` limits those of each dtype."""
    torch.manual_seed(0)
    random.seed(0)
    entry = ENTRIES[name]
    # An encoder's padded rows are zeros on its fast path, which PyTorch takes only eagerly and without gradients.
    slow_path = mock.patch.object(torch.backends.mha, "_is_fastpath_enabled", name != "nn.Transformer")
    with warnings.catch_warnings(), torch.no_grad(), torch.jit.optimized_execution(False), slow_path:
        warnings.simplefilter("ignore")
        if name.startswith("export_db."):
            cases = [Case(types.SimpleNamespace(name=name), entry.model, entry.example_args, entry.example_kwargs)]
        else:
            cases = module_cases(entry, most) if hasattr(entry, "module_cls") else operator_cases(entry, most, dtypes)
        return [result for case in list(cases) if (result := case.judge())]


def counts(all_results):
    """How many samples end in each way, and how many have each flag."""
    found = collections.Counter(result.outcome for result in all_results)
    for flag in ("torch_fails_too", "is_planned", "is_free"):
        found[flag] = sum(getattr(result, flag) for result in all_results)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], help="names of entries, which may hold wildcards")
    parser.add_argument("--most", type=int, help="how many samples to take of each entry and dtype")
    parser.add_argument("--show", type=int, default=2, help="how many samples to explain for each entry and outcome")
    options = parser.parse_args()
    torch.set_num_threads(1)
    all_results = []
    for name in (name for name in ENTRIES if any(fnmatch.fnmatchcase(name, pattern) for pattern in options.names)):
        all_results += (found := results(name, options.most))
        for outcome in ("unsupported", "error", "wrong"):
            if failed := [result for result in found if result.outcome == outcome]:
                heading = f"{name}: {len(failed)} {outcome}, of which PyTorch fails {counts(failed)['torch_fails_too']}"
                print(heading, *(result.explanation for result in failed[: options.show]), sep="\n  ", flush=True)
    print(f"\n{len(all_results)} samples: {dict(counts(all_results))}")
    return any(result.outcome in ("error", "wrong") for result in all_results)


if __name__ == "__main__":
    raise SystemExit(main())
