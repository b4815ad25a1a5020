"""Gradients against PyTorch's, on the OpInfo samples of the operators in the table."""

import collections
import functools
import warnings

import pytest
import torch

import opinfo
import rushlight
from opinfo_checks import PROPERTIES, magnitude
from oracle import as_torch, clone, from_source, load, saved

TOLERANCES = {torch.float32: 1e-3, torch.float64: 1e-8}
SUBSET = 6
EXTENTS = [pytest.param(False, id="subset"), pytest.param(True, id="every", marks=pytest.mark.full)]
# Those with PROPERTIES are random, or choose freely among ties or signs, so no one gradient is right. These aren't.
DETERMINED = {"sort", "topk", "kthvalue", "nn.functional.scaled_dot_product_attention"}
NAMES = [
    name
    for name, op in opinfo.opinfos().items()
    if op.supports_autograd and op.name not in opinfo.SCRIPTED and op.name not in PROPERTIES.keys() - DETERMINED
]


def has_reference(case):
    """PyTorch's own gradient must be determined, and right."""
    if case.op.name == "as_strided_scatter":  # It passes on the overwritten part of the input, and not the rest.
        return False
    if case.op.name == "index_reduce" and case.sample.args[-1] in ("amax", "amin"):
        return case.sample.kwargs["include_self"]  # It shares the gradient with an equal input that was left out.
    return not case.sample.kwargs.get("dropout_p")


def gradients(library, function, inputs, wanted):
    """Of a weighted sum of the real results. What doesn't depend on an input has a gradient of zeros."""
    inputs = [library.as_tensor(x).requires_grad_(flag) for x, flag in zip(clone(inputs), wanted)]
    results = function(*(x.clone() if x.requires_grad and x.is_contiguous() else x for x in inputs))
    random = torch.Generator().manual_seed(0)
    for result in results if isinstance(results, list | tuple) else [results]:
        dtype = as_torch(result.detach()).dtype
        weights = torch.randn(tuple(result.shape), generator=random).to(dtype)
        if result.requires_grad:
            result.backward(library.as_tensor(weights), retain_graph=True)
    return [as_torch(x.detach()) * 0 if x.grad is None else as_torch(x.grad) for x in inputs if x.requires_grad]


def judge(case, model):
    wanted = [x.requires_grad for x in case.tensors]
    inputs = [x.detach() for x in case.inputs]
    want = gradients(torch, functools.partial(case.run, case.arguments), inputs, wanted)
    try:
        for got, expected in zip(gradients(rushlight, getattr(model, case.method), inputs, wanted), want, strict=True):
            tolerance = TOLERANCES[case.dtype]
            bound = tolerance * max(1, magnitude(expected))
            torch.testing.assert_close(got, expected, rtol=tolerance, atol=bound, equal_nan=True)
    except rushlight.UnsupportedError as error:
        return case.explain("unsupported", "backward", error)
    except (rushlight.Error, AssertionError) as error:
        return case.explain("wrong", "backward", " ".join(str(error).split()))
    return opinfo.Result("right", case.dtype)


@functools.cache
def results(name, full):
    op, found = opinfo.opinfos()[name], []
    warnings.simplefilter("ignore")
    for dtype in TOLERANCES.keys() & op.supported_backward_dtypes("cpu"):
        cases = opinfo.cases_of(op, dtype, None if full else SUBSET, requires_grad=True)
        cases = [case for case in cases if has_reference(case)]
        for start in range(0, len(cases), opinfo.BATCH):
            with saved(opinfo.module_of(batch := cases[start : start + opinfo.BATCH])) as path:
                model = rushlight.load(path, threads=1)
            found += [judge(case, model) for case in batch]
    return found


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("full", EXTENTS)
def test_none_wrong(name, full):
    wrong = [result.explanation for result in results(name, full) if result.outcome == "wrong"]
    assert not wrong, "\n".join([f"{len(wrong)} samples are wrong", *wrong[:3]])


@pytest.mark.full
def test_share_right():
    missing = collections.Counter(name for name in NAMES for r in results(name, True) if r.outcome != "right")
    total = sum(len(results(name, True)) for name in NAMES)
    print(f"{total} samples of {len(NAMES)} OpInfos. Not right: {missing.total()}, {dict(missing)}")
    assert missing.total() <= 0.03 * total


def test_data_is_cut_off_from_the_gradient():
    x = rushlight.ones(3).requires_grad_()
    load(from_source("def program(x):\n    return (x.data * x).sum()"))(x).backward()
    assert x.grad.tolist() == [1, 1, 1]
