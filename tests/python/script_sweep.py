"""Runs the samples of PyTorch's OpInfo and ModuleInfo databases through `rushlight.script`, from generated source.

Each sample is written out in every way that people spell a call. A spelling counts if `torch.jit.script` gets the
sample right with it. Rushlight must then get it right too, and so must PyTorch with the file that Rushlight saves.
With a spelling that only eager PyTorch takes, Rushlight may raise an error, but mustn't give another answer.

As a program, it explains each case that isn't right and prints the counts:

    PYTHONPATH=build/python python tests/python/script_sweep.py [--full] [name ...]
"""

import argparse
import collections
import contextlib
import copy
import dataclasses
import fnmatch
import functools
import inspect
import itertools
import linecache
import math
import random
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db

import rushlight
from opinfo_checks import PROPERTIES, assert_acceptable, describe
from oracle import as_torch, assert_matches, clone, saved, tensors_in

OUTCOMES = ("right", "unsupported", "wrong")
SHARE_IN_SUBSET = 0.5  # Of the entries of a database. Each gives one sample.
# An operator gives all its samples in the first of these that it supports, and one in each of the others.
DTYPES = (torch.float32, torch.int64, torch.complex64, torch.float64, torch.float16, torch.bfloat16, torch.int32)
DTYPES += (torch.bool,)
OPERATORS = {op.full_name: op for op in op_db if not op.name.startswith("jiterator")}  # Those need CUDA.
MODULES = {info.name: info for info in module_db}

REFLECTED = {"add": "+", "and": "&", "div": "/", "matmul": "@", "mod": "%", "mul": "*", "or": "|", "pow": "**"}
REFLECTED |= {"sub": "-", "xor": "^"}
SYMBOLS = REFLECTED | {"eq": "==", "floor_divide": "//", "ge": ">=", "gt": ">", "le": "<=", "lt": "<", "ne": "!="}
EAGER_ONLY = ("requires_grad", "as_tuple")  # TorchScript has no such keywords, and samples pass False for them.
# Their samples have the first two arguments the other way round.
SWAPPED = ("einsum", "nn.functional.embedding", "special.polygamma")
FILE_NUMBERS = itertools.count()


@dataclasses.dataclass(frozen=True)
class Result:
    outcome: str
    explanation: str = ""
    planned: bool = False  # Rushlight ran a plan, and not only its interpreter.


class Name(str):
    """Stands for a tensor among the arguments of a call."""


def with_names(value, names):
    if isinstance(value, dict):
        return {key: with_names(item, names) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(with_names(item, names) for item in value)
    return Name(f"x{next(names)}") if isinstance(value, torch.Tensor) else value


def spell(value):
    if isinstance(value, Name):
        return value
    if isinstance(value, list):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, tuple):
        return f"({''.join(f'{spell(item)}, ' for item in value)})"
    if isinstance(value, slice):
        return ":".join("" if part is None else spell(part) for part in (value.start, value.stop, value.step))
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return f"torch.{value!r}" if isinstance(value, torch.device) else repr(value)


def spell_call(callee, args, kwargs):
    return f"{callee}({', '.join([*map(spell, args), *(f'{key}={spell(item)}' for key, item in kwargs.items())])})"


def is_sizes(value):
    return isinstance(value, list | tuple) and len(value) > 0 and all(type(item) is int for item in value)


def parameter_names(function, args, kwargs):
    """Those that may be passed by position or by name, in the overload that takes the arguments."""
    if inspect.isfunction(function):
        parameters = inspect.signature(function).parameters.values()
        return [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    with contextlib.suppress(RuntimeError, AttributeError):
        name = f"aten::{function.__name__}"
        overload = torch._C._jit_resolve_packet(name, *args, **kwargs)
        arguments = torch._C._get_schema(name, "" if overload == "default" else overload).arguments
        return ["input" if each.name == "self" else each.name for each in arguments if not each.kwarg_only]
    return []


def argument_forms(args, kwargs, names, receivers=0):
    """The arguments as given, all by name, all by position, and with ints in the place of lists."""
    yield args, kwargs
    if len(args) <= len(names):
        yield args[:receivers], dict(zip(names[receivers:], args[receivers:])) | kwargs
        following = list(itertools.takewhile(kwargs.__contains__, names[len(args) :]))
        yield (*args, *map(kwargs.get, following)), {key: kwargs[key] for key in kwargs if key not in following}

    def one_int(value):
        return value[0] if is_sizes(value) and len(set(value)) == 1 else value

    yield tuple(map(one_int, args)), {key: one_int(item) for key, item in kwargs.items()}
    if len(args) > receivers and isinstance(args[-1], list | tuple):
        yield (*args[:-1], *args[-1]), kwargs


def spellings(op, sample):
    """The expressions for a sample, in which its tensors are `x0`, `x1` and so on."""
    given = (sample.input, *sample.args)
    named = {key: item for key, item in sample.kwargs.items() if key not in EAGER_ONLY or item}
    args, kwargs = with_names((given, named), itertools.count())
    if op.name in SWAPPED:
        given, args = ((each[1], each[0], *each[2:]) for each in (given, args))
    function = functools.reduce(lambda owner, name: getattr(owner, name, None), op.name.split("."), torch)
    names = parameter_names(function, given, named)
    found, in_place = [], op.name.removesuffix("_") + "_"
    if callable(function):
        found += [spell_call(f"torch.{op.name}", *form) for form in argument_forms(args, kwargs, names)]
    elif isinstance(op.op, torch._ops.OpOverloadPacket | torch._ops.OpOverload):
        found.append(spell_call(f"torch.ops.aten.{op.op.__name__.partition('.')[0]}", args, kwargs))
    if isinstance(args[0], Name) and hasattr(torch.Tensor, op.name):
        forms = argument_forms(args, kwargs, names, receivers=1)
        found += [spell_call(f"{first}.{op.name}", rest, keywords) for (first, *rest), keywords in forms]
        if not callable(getattr(torch.Tensor, op.name)):
            found.append(f"x0.{op.name}")
    if isinstance(args[0], Name) and hasattr(torch.Tensor, in_place) and not sample.broadcasts_input:
        found += [
            spell_call(f"{target}.{in_place}", args[1:], kwargs)
            for target in ("x0.clone()", "x0")[: 1 if function else 2]
        ]
    if op.name == "__getitem__":
        found.append(f"x0[{spell(args[1]).strip('()') or '()'}]")
    if len(args) == 2 and not kwargs:
        if op.name in SYMBOLS:
            found.append(f"{spell(args[0])} {SYMBOLS[op.name]} {spell(args[1])}")
        if op.name.startswith("__r") and op.name[3:-2] in REFLECTED:
            found.append(f"({spell(args[1])}) {REFLECTED[op.name[3:-2]]} {spell(args[0])}")
    return list(dict.fromkeys(found))


def defined(source, name):
    """What the source defines under the name, such that both compilers can find its text."""
    file = f"<generated {next(FILE_NUMBERS)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope = {"__name__": __name__, "torch": torch}
    exec(compile(source, file, "exec"), scope)
    return scope[name]


class Program:
    """A function or a module, compiled by each of the three on first use."""

    def __init__(self, make):
        self.subject = self.by_pytorch = None
        with contextlib.suppress(Exception):  # PyTorch's front end raises errors of many classes.
            self.subject = make()
            self.by_pytorch = torch.jit.script(copy.deepcopy(self.subject))

    @functools.cached_property
    def by_rushlight(self):
        return rushlight.script(self.subject, threads=1)

    @functools.cached_property
    def through_file(self):
        with saved(self.by_rushlight) as path:
            return torch.jit.load(path)

    def judge(self, check, text, may_draw=False):
        """None for a case that doesn't count.

        `check(model)` raises unless the model gives the right answer, and returns the arguments for another call.
        """
        state, counts = torch.get_rng_state(), self.by_pytorch is not None
        try:
            check(self.by_pytorch if counts else copy.deepcopy(self.subject))
        except Exception:
            return None
        if not may_draw and not torch.equal(state, torch.get_rng_state()):
            return None  # It was right by luck.
        for route in ("through_file", "by_rushlight") if counts else ("by_rushlight",):
            try:
                args, kwargs = check(getattr(self, route))
            except Exception as error:
                if not counts and isinstance(error, rushlight.Error):
                    return None
                outcome = "unsupported" if isinstance(error, rushlight.UnsupportedError) else "wrong"
                return Result(outcome, f"{text}\n    {route}: {str(error).strip().splitlines()[0]}")
        return Result("right", planned=bool(self.by_rushlight.profile(*args, **kwargs).plans)) if counts else None


def leaves(value):
    if isinstance(value, list | tuple):
        return tuple(leaf for item in value for leaf in leaves(item))
    return () if value is None else (as_torch(value) if isinstance(value, rushlight.Tensor) else value,)


def chosen(samples, name, most):
    samples = list(samples)
    return samples if most is None or len(samples) <= most else random.Random(name).sample(samples, most)


def check_operator(op, sample, want, want_inputs, model):
    tensors = tensors_in((sample.input, sample.args, sample.kwargs))
    inputs = clone(tensors)
    assert_acceptable(op, sample, leaves(model(*inputs)), want, inputs, want_inputs)
    return clone(tensors), {}


def operator_samples(name, most):
    op = OPERATORS[name]
    dtypes = [dtype for dtype in DTYPES if dtype in op.supported_dtypes("cpu")]
    for dtype in dtypes[: None if most is None else 1]:
        samples = op.sample_inputs("cpu", dtype, set_seed=False)
        yield from chosen(samples, f"{name} {dtype}", most if dtype == dtypes[0] else 1)


def operator_results(name, most):
    op, programs = OPERATORS[name], {}
    for sample in operator_samples(name, most):
        tensors = tensors_in((sample.input, sample.args, sample.kwargs))
        if any(x.layout != torch.strided for x in tensors):
            continue  # DLPack has no way to pass it.
        if name.startswith("as_strided") and tensors[0].storage_offset() > 0:
            continue  # It counts from the start of a storage, and DLPack passes only what the tensor covers.
        first, args, kwargs = clone((sample.input, sample.args, sample.kwargs))
        want = leaves(op(first, *args, **kwargs))
        check = functools.partial(check_operator, op, sample, want, tensors_in((first, args, kwargs)))
        for text in spellings(op, sample):
            source = f"def sample({', '.join(f'x{i}' for i in range(len(tensors)))}):\n    return {text}\n"
            if source not in programs:
                programs[source] = Program(functools.partial(defined, source, "sample"))
            given = ", ".join(map(describe, tensors))
            yield programs[source].judge(check, f"{text} with {given}", op.name in PROPERTIES)


def caller_of(layer, args, kwargs):
    """A module that calls the layer as the sample does, and takes the sample's tensors."""
    names = ", ".join(f"x{i}" for i in range(len(tensors_in((args, kwargs)))))
    call = spell_call("self.layer", *with_names((args, kwargs), itertools.count()))
    forward = defined(f"def forward(self, {names}):\n    return {call}\n", "forward")
    module = type("Caller", (torch.nn.Module,), {"forward": forward})()
    module.layer = layer
    return module


def check_module(want, args, kwargs, model):
    assert_matches(model(*clone(args), **clone(kwargs)), want)
    return clone((args, kwargs))


def module_results(name, most):
    info = MODULES[name]
    modes = (False, True) if info.train_and_eval_differ else (False,)
    samples = [
        (training, sample)
        for training in modes
        for sample in info.module_inputs_func(info, "cpu", torch.float32, requires_grad=False, training=training)
    ]
    for training, sample in chosen(samples, name, most):
        made_with, args, kwargs = sample.constructor_input, sample.forward_input.args, sample.forward_input.kwargs
        layer = info.module_cls(*made_with.args, **made_with.kwargs).train(training)
        if getattr(layer, "_random_samples", None) is not None:
            layer._random_samples = layer._random_samples.float()  # The sample has them as float64, whatever its dtype.
        if info.is_lazy:
            layer(*args, **kwargs)
        want = copy.deepcopy(layer)(*clone(args), **clone(kwargs))
        text = f"{' '.join(str(layer).split())[:200]} {sample.desc}"
        yield Program(layer.cpu).judge(functools.partial(check_module, want, args, kwargs), text)
        caller = Program(functools.partial(caller_of, layer, args, kwargs))
        check = functools.partial(check_module, want, tensors_in((args, kwargs)), {})
        yield caller.judge(check, f"a call of {text}")


def entries(database, full):
    names = sorted(database)
    return names if full else sorted(random.Random(0).sample(names, round(SHARE_IN_SUBSET * len(names))))


def results(name, most):
    """How each case of one OpInfo or ModuleInfo ends, for at most that many of its samples."""
    torch.manual_seed(0)
    random.seed(0)
    with warnings.catch_warnings(), torch.no_grad(), torch.jit.optimized_execution(False):
        warnings.simplefilter("ignore")
        return list(filter(None, (operator_results if name in OPERATORS else module_results)(name, most)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="OpInfo and ModuleInfo names, which may hold wildcards")
    parser.add_argument("--full", action="store_true", help="run every sample, not a seeded subset")
    parser.add_argument("--show", type=int, default=3, help="how many cases to explain for each name and outcome")
    options = parser.parse_args()
    torch.set_num_threads(1)
    wrong = 0
    for title, database in (("operators", OPERATORS), ("modules", MODULES)):
        counts, planned = collections.Counter(), 0
        for name in entries(database, options.full or options.names):
            if not any(fnmatch.fnmatchcase(name, pattern) for pattern in options.names or "*"):
                continue
            found = results(name, None if options.full else 1)
            counts.update(result.outcome for result in found)
            planned += sum(result.planned for result in found)
            for outcome in OUTCOMES[1:]:
                if explanations := [result.explanation for result in found if result.outcome == outcome]:
                    print(f"{name}: {len(explanations)} {outcome}", *explanations[: options.show], sep="\n  ")
        outcomes = ", ".join(f"{counts[key]} {key}" for key in OUTCOMES)
        print(f"{title}: {counts.total()} cases, {outcomes}, {planned} ran a plan", flush=True)
        wrong += counts["wrong"]
    return wrong > 0


if __name__ == "__main__":
    raise SystemExit(main())
