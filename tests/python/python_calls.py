"""Passes the samples of PyTorch's OpInfo database to our Python functions and methods, forward and backward.

As a program, it explains the calls that are unsupported or wrong, and prints the counts:

    PYTHONPATH=build/python python tests/python/python_calls.py [--full] [name ...]
"""

import argparse
import collections
import fnmatch
import functools
import inspect
import re
import warnings

import torch

import opinfo
import rushlight
import stubs
import test_gradients
from differentiation import gradients
from opinfo_checks import PROPERTIES, assert_acceptable
from oracle import as_torch, clone, tensors_in

# For each dtype, how many samples of an OpInfo run, short of a full run.
SUBSETS = {torch.float32: 2, torch.int64: 1, torch.float64: 0, torch.bool: 0, torch.complex64: 0}
NUMPY_KEYWORDS = {"dim": "axis", "keepdim": "keepdims"}
# The OpInfos that pass their first two arguments to the function the other way round.
SWAPPED = {"where", "polygamma", "special.polygamma"}


def find(library, path):
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), library)


def paths_of(op):
    """Where PyTorch has the operator: as a function, a method, an in-place form of either, or an alias of those."""
    names = [op.name, *(alias.name for alias in op.aliases)]
    paths = [owner + name + suffix for name in names for owner in ("", "Tensor.") for suffix in ("", "_")]
    return [path for path in paths if callable(find(torch, path)) or inspect.isdatadescriptor(find(torch, path))]


def is_offered(path):
    return find(rushlight, path) is not None or hasattr(rushlight.ones(1), path.removeprefix("Tensor."))


def translated(value):
    """One of PyTorch's objects, other than a tensor, as ours."""
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
        name = str(value).removeprefix("torch.")
        if not hasattr(rushlight, name):
            raise rushlight.UnsupportedError(f"there is no {name}")
        return getattr(rushlight, name)
    if isinstance(value, torch.nn.PairwiseDistance):
        return rushlight.nn.functional.pairwise_distance
    return rushlight.Size(value) if isinstance(value, torch.Size) else value


class Call(opinfo.Case):
    """One sample, passed to the function at `path`. `names` are the keywords for its last positional arguments."""

    def __init__(self, case, path, names=(), respelling=None):
        vars(self).update(vars(case))
        self.path, self.names, self.respelling = path, names, respelling or {}
        self.method = f"{case.method} {path}({', '.join(self.respelling.get(name, name) for name in names)})"

    def invoke(self, library, *inputs):
        if self.op.name in opinfo.NEEDS_STORAGE:
            inputs = [x.as_strided(*layout) for x, layout in zip(inputs, self.layouts)]
        arguments = opinfo.substitute(self.arguments, inputs)
        args, kwargs = opinfo.map_leaves(translated, arguments) if library is rushlight else arguments
        is_method = self.path.startswith("Tensor.")
        if self.op.name in SWAPPED and not is_method:
            args = (args[1], args[0], *args[2:])
        args, named = args[: len(args) - len(self.names)], args[len(args) - len(self.names) :]
        kwargs = {self.respelling.get(key, key): value for key, value in [*zip(self.names, named), *kwargs.items()]}
        if not is_method:
            return find(library, self.path)(*args, **kwargs)
        member = getattr(args[0], self.path.removeprefix("Tensor."))
        return member(*args[1:], **kwargs) if callable(member) else member

    def spellings(self):
        """The same call with keywords for all its arguments, by each of PyTorch's overloads, and by NumPy's too."""
        function, first = find(torch, self.path), self.path.startswith("Tensor.")
        if not callable(function) or self.path == "trace":  # Ours takes a function too, and is named for that.
            return
        lists = [list(each.parameters) for each in stubs.overloads(function)]
        count = len(self.arguments[0])
        for names in dict.fromkeys(tuple(names[first:count]) for names in lists if len(names) >= count):
            if "out" in names:
                continue
            if names:
                yield Call(self, self.path, names)
            if NUMPY_KEYWORDS.keys() & {*names, *self.sample.kwargs}:
                yield Call(self, self.path, names, NUMPY_KEYWORDS)

    def forward(self):
        """Nothing if PyTorch refuses the call."""
        theirs = clone(self.inputs)
        try:
            want = self.invoke(torch, *theirs)
        except (*opinfo.PYTORCH_ERRORS, AttributeError):
            return []
        if any(x.layout != torch.strided or x.dtype == torch.complex32 for x in theirs + tensors_in(want)):
            return [self.explain("unsupported", "forward", "sparse and complex32 tensors are unsupported")]
        try:
            ours = [rushlight.as_tensor(x) for x in clone(self.inputs)]
            got = self.invoke(rushlight, *ours)
            assert shape_of(got) == shape_of(want), f"expected {shape_of(want)}, got {shape_of(got)}"
            if self.path.endswith("_") and isinstance(want, torch.Tensor) and want is theirs[0]:
                assert got is ours[0], "the result isn't the tensor that was changed"
            got, want = opinfo.leaves(got), opinfo.leaves(want)
            assert_acceptable(self.op, self.sample, got, want, [as_torch(x) for x in ours], theirs)
        except rushlight.UnsupportedError as error:
            return [self.explain("unsupported", "forward", error)]
        except (*opinfo.PYTORCH_ERRORS, AttributeError) as error:
            return [self.explain("wrong", "forward", repr(error))]
        return [opinfo.Result("right", self.dtype)]

    def backward(self):
        inputs, wanted = [x.detach() for x in self.inputs], [x.requires_grad for x in self.tensors]
        try:
            want = gradients(torch, functools.partial(self.invoke, torch), inputs, wanted)
        except (*opinfo.PYTORCH_ERRORS, AttributeError):
            return []
        ours = functools.partial(gradients, rushlight, functools.partial(self.invoke, rushlight), inputs, wanted)
        return [test_gradients.compare(self, ours, want)]


def shape_of(result):
    """How a result is put together: its tuples, their fields, and the kinds of its numbers."""
    if isinstance(result, torch.Tensor | rushlight.Tensor):
        return "Tensor"
    if isinstance(result, tuple | list):
        fields = getattr(result, "__match_args__", None)
        return isinstance(result, tuple), fields, [shape_of(item) for item in result]
    return type(result).__name__


def can_compare(op, path):
    """The property that defines an operator's result speaks of its input as it was, and of the OpInfo's own form."""
    return op.name not in PROPERTIES or not path.endswith("_") or path.endswith(op.name) or not find(torch, op.name)


def calls_of(case, paths):
    """An in-place form has no room for a result that is broadcast, although PyTorch's `addbmm_` makes some."""
    return [Call(case, path) for path in paths if not (case.sample.broadcasts_input and re.search("[^_]_$", path))]


def results(name, full):
    """How each call of one OpInfo ends, by direction."""
    op, found = opinfo.opinfos()[name], {"forward": [], "backward": []}
    paths = [path for path in paths_of(op) if is_offered(path) and can_compare(op, path)]
    if not paths:
        return found
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for dtype, most in SUBSETS.items():
            if not op.supports_dtype(dtype, "cpu") or not (full or most):
                continue
            for case in opinfo.cases_of(op, dtype, None if full else most):
                calls = calls_of(case, paths)
                respelled = [each for call in calls for each in call.spellings()] if dtype == torch.float32 else []
                found["forward"] += [result for call in calls + respelled for result in call.forward()]
        if name in test_gradients.NAMES:
            for case in test_gradients.cases_of(name, torch.float64, None if full else 1):
                found["backward"] += [result for call in calls_of(case, paths) for result in call.backward()]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], help="OpInfo names, which may hold wildcards")
    parser.add_argument("--full", action="store_true", help="run every sample, not a seeded subset")
    options = parser.parse_args()
    torch.set_num_threads(1)
    counts, absent = collections.Counter(), set()
    for name, op in opinfo.opinfos().items():
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in options.names):
            continue
        absent |= {path for path in paths_of(op) if not is_offered(path)}
        for direction, found in results(name, options.full).items():
            counts.update((direction, result.outcome) for result in found)
            if others := [result for result in found if result.outcome != "right"]:
                worst = max(others, key=lambda result: result.outcome)
                print(
                    f"{name}: {len(others)} of {len(found)}, such as {worst.outcome}: {worst.explanation}", flush=True
                )
    print("Not offered:", *sorted(absent))
    print(*(f"{direction}, {outcome}: {count:,}" for (direction, outcome), count in sorted(counts.items())), sep="\n")
    return any(outcome == "wrong" for _, outcome in counts)


if __name__ == "__main__":
    raise SystemExit(main())
