"""Gradients against PyTorch's, on the samples of its OpInfo database."""

import contextlib
import functools
import warnings

import pytest
import torch
from torch.testing._internal.opinfo.core import SampleInput

import opinfo
import rushlight
from differentiation import flattened, gradients
from opinfo_checks import PROPERTIES, magnitude
from oracle import assert_matches, from_source, load, saved

TOLERANCES = {torch.float32: 1e-3, torch.float64: 1e-8, torch.complex128: 1e-8}
SUBSETS = {torch.float32: 6, torch.float64: 6, torch.complex128: 1}
EXTENTS = [pytest.param(False, id="subset"), pytest.param(True, id="every", marks=pytest.mark.full)]
# Those with PROPERTIES are random, or choose freely among ties or signs, so no one gradient is right. These aren't.
DETERMINED = {"sort", "topk", "kthvalue", "nn.functional.scaled_dot_product_attention", "qr", "linalg.qr"}
UNSUPPORTED = {"chalf", "sparse.mm", "sparse.sampled_addmm", "to_sparse"}  # They need complex32 or sparse tensors.
NO_REFERENCE = {"as_strided_scatter"}  # PyTorch passes on the overwritten part of the input, and not the rest.
NAMES = [
    name
    for name, op in opinfo.opinfos().items()
    if any(dtype in op.supported_backward_dtypes("cpu") for dtype in SUBSETS)
    and op.name not in {*UNSUPPORTED, *NO_REFERENCE, *opinfo.SCRIPTED, *PROPERTIES.keys() - DETERMINED}
]
NO_EMPTY_REFERENCE = {
    # PyTorch ends the process.
    *("native_batch_norm", "_native_batch_norm_legit", "_batch_norm_with_update"),
    *("nn.functional.embedding_bag", "nn.functional.pdist"),
    "block_diag",  # PyTorch's gradient forgets the row that an empty vector takes.
    "lu_unpack",  # PyTorch takes more pivots than an empty matrix has.
}


def has_reference(case):
    """PyTorch's own gradient must be determined, and right."""
    if case.op.name == "index_reduce" and case.sample.args[-1] in ("amax", "amin"):
        return case.sample.kwargs["include_self"]  # It shares the gradient with an equal input that was left out.
    return not case.sample.kwargs.get("dropout_p")


def compare(case, find_gradients, want):
    try:
        for got, expected in zip(find_gradients(), want, strict=True):
            assert got is not None or expected is None, "the results aren't tied to an input"
            if got is None:
                continue
            expected = torch.zeros_like(got) if expected is None else expected
            tolerance = TOLERANCES[case.dtype]
            bound = tolerance * max(1, magnitude(expected))
            torch.testing.assert_close(got, expected, rtol=tolerance, atol=bound, equal_nan=True)
    except rushlight.UnsupportedError as error:
        return case.explain("unsupported", "backward", error)
    except (rushlight.Error, AssertionError) as error:
        return case.explain("wrong", "backward", " ".join(str(error).split()))
    return opinfo.Result("right", case.dtype)


def our_gradients(case, model, inputs):
    return gradients(rushlight, getattr(model, case.method), inputs, [x.requires_grad for x in case.tensors])


def their_gradients(case, inputs):
    """None if PyTorch refuses these inputs."""
    try:
        wanted = [x.requires_grad for x in case.tensors]
        return gradients(torch, functools.partial(case.run, case.arguments), inputs, wanted)
    except opinfo.PYTORCH_ERRORS:
        return None


def judge(case, model):
    inputs = [x.detach() for x in case.inputs]
    want = their_gradients(case, inputs)
    return [] if want is None else [compare(case, lambda: our_gradients(case, model, inputs), want)]


def judge_shared_places(case, model):
    """Elements that share a place have gradients of their own, as in a dense copy, which breaks ties alike."""
    found = []
    for strides in (lambda x: [d % 2 for d in range(x.dim())], lambda x: [0] * x.dim(), lambda x: [1] * x.dim()):
        shared = [
            x.detach().contiguous().as_strided(x.shape, strides(x)) if x.requires_grad else x for x in case.tensors
        ]
        reference = their_gradients(case, shared)
        # Such a matrix is often singular, and then its gradient is all rounding errors.
        if reference is None or not all(g is None or (g.abs() < 1e6).all() for g in reference):
            continue
        with contextlib.suppress(rushlight.Error):
            want = our_gradients(case, model, [x.contiguous() for x in shared])
            found.append(compare(case, functools.partial(our_gradients, case, model, shared), want))
    return found


def taped_gradients(library, function, case):
    """For each input, whether its gradient depends on those of the results, so that it can be differentiated again."""
    inputs = [library.as_tensor(x.detach().clone()).requires_grad_(x.requires_grad) for x in case.tensors]
    results = [y for y in flattened(function(*(x.clone() for x in inputs))) if y.requires_grad]
    seeds = [library.ones_like(y).requires_grad_() for y in results]
    leaves = [x for x in inputs if x.requires_grad]
    found = library.autograd.grad(results, leaves, seeds, create_graph=True, allow_unused=True)
    return [g is not None and g.requires_grad for g in found]


def has_zero_gradient(case):
    """Whatever the values are. PyTorch keeps such zeros on the tape for some operators, and Rushlight for none."""
    name, args, kwargs = case.op.name, case.sample.args, case.sample.kwargs
    if "grid_sample" in name:
        return kwargs.get("mode") == "nearest" or args[1:2] == (1,)
    if name in ("cdist", "nn.functional.pdist"):
        return kwargs.get("p") == 0 or args[1:2] == (0,)
    return name == "slice_scatter" and args[0].shape == case.sample.input.shape


def judge_tape(case, model):
    if has_zero_gradient(case):
        return []
    try:
        want = taped_gradients(torch, functools.partial(case.run, case.arguments), case)
    except opinfo.PYTORCH_ERRORS:
        return []
    got = taped_gradients(rushlight, getattr(model, case.method), case)
    if all(ours or not theirs for ours, theirs in zip(got, want, strict=True)):
        return [opinfo.Result("right", case.dtype)]
    return [case.explain("wrong", "backward", f"the gradients on the tape are {got}, and PyTorch's {want}")]


def is_malformed(case):
    """Of an emptied case. PyTorch lets these pass unchecked, and Rushlight may refuse them."""
    name, x = case.op.name, case.sample.input
    if name in ("nn.functional.conv1d", "nn.functional.conv2d", "nn.functional.conv3d"):
        return case.sample.args[0].size(1) == 0  # Its result has no channels, however many filters there are.
    if name in ("take_along_dim", "nn.functional.nll_loss"):
        return x.numel() == 0 and case.sample.args[0].numel() > 0  # The indices point at nothing.
    if name == "repeat_interleave":
        return case.sample.kwargs.get("output_size") is not None  # The repeats no longer add up to it.
    return name == "nn.functional.group_norm" and 0 in x.shape[2:]  # The weight's gradient, a sum of nothing, is NaN.


def emptied(case):
    """For each size among the sample's tensors, the case in which all the dimensions of that size are empty."""
    if case.op.name in NO_EMPTY_REFERENCE:
        return
    for size in sorted({size for x in case.tensors for size in x.shape} - {0}):
        parts = [x.detach()[tuple(slice(0 if n == size else n) for n in x.shape)].clone() for x in case.tensors]
        parts = [part.requires_grad_(x.requires_grad) for part, x in zip(parts, case.tensors)]
        (first, *args), kwargs = opinfo.substitute(case.arguments, parts)
        sample = SampleInput(first, args=tuple(args), kwargs=kwargs)
        yield opinfo.Case(case.op, case.dtype, f"{case.method}_without_{size}", sample)


def judged(cases, judge_one):
    found = []
    for start in range(0, len(cases), opinfo.BATCH):
        module, batch = opinfo.compilable(cases[start : start + opinfo.BATCH])
        with saved(module) as path:
            model = rushlight.load(path, threads=1)
        found += [result for case in batch for result in judge_one(case, model)]
    return found


def cases_of(name, dtype, most):
    op = opinfo.opinfos()[name]
    warnings.simplefilter("ignore")
    if dtype not in op.supported_backward_dtypes("cpu"):
        return []
    return [case for case in opinfo.cases_of(op, dtype, most, requires_grad=True) if has_reference(case)]


def results(name, full):
    cases = [case for dtype, most in SUBSETS.items() for case in cases_of(name, dtype, None if full else most)]
    return judged(cases, judge)


def edge_results(name, full):
    cases = [] if name.partition(".")[0] in opinfo.NEEDS_STORAGE else cases_of(name, torch.float64, 12 if full else 1)
    empties = [empty for case in cases for empty in emptied(case) if not is_malformed(empty)]
    return judged(cases, judge_shared_places) + judged(empties, judge) + judged(cases + empties, judge_tape)


def assert_all_right(found):
    others = [f"{result.outcome}: {result.explanation}" for result in found if result.outcome != "right"]
    assert not others, "\n".join([f"{len(others)} of {len(found)} samples aren't right", *others[:3]])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("full", EXTENTS)
def test_samples(name, full):
    found = results(name, full)
    assert found, "no sample was compared"
    assert_all_right(found)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("full", EXTENTS)
def test_empty_expanded_and_overlapping_inputs(name, full):
    assert_all_right(edge_results(name, full))


@pytest.mark.parametrize("padding", [None, 2])
@pytest.mark.parametrize("by_frequency", [False, True])
def test_second_derivatives_of_an_embedding(by_frequency, padding):
    values = torch.randn(4, 3), torch.randn(3)

    def differentiate(library):
        table, scale = (library.as_tensor(x.clone()).requires_grad_() for x in values)
        tokens = library.tensor([[0, 0, 2], [2, 0, 3]])
        rows = library.nn.functional.embedding(tokens, table, padding, scale_grad_by_freq=by_frequency)
        (first,) = library.autograd.grad((rows * scale).sin().sum(), [table], create_graph=True)
        return list(library.autograd.grad(first.exp().sum(), [table, scale]))

    assert_matches(differentiate(rushlight), differentiate(torch))


def test_data_is_cut_off_from_the_gradient():
    x = rushlight.ones(3).requires_grad_()
    load(from_source("def program(x):\n    return (x.data * x).sum()"))(x).backward()
    assert x.grad.tolist() == [1, 1, 1]


@pytest.mark.parametrize("stretch", [lambda x: x.expand(3, 2, 4), lambda x: x.unfold(1, 2, 1)])
def test_a_result_whose_elements_share_places(stretch):
    def differentiate(library):
        x = library.ones(2, 4).requires_grad_()
        y = stretch(x)
        return library.autograd.grad([(y[1, :, 1:] * 3).sum() + y.transpose(0, 1)[0, 0, 0]], [x, y])

    assert_matches(list(differentiate(rushlight)), list(differentiate(torch)))


@pytest.mark.parametrize(
    "write",
    [
        "target.index_add_(0, index, source)",
        "target.index_copy_(0, index, source)",
        "target.scatter_(0, index, source)",
        "target.scatter_add_(0, index, source)",
        "target.scatter_reduce(0, index, source, 'mean')",
        "target.scatter_reduce_(0, index, source, 'amax', include_self=False)",
        "target.index_put([index], source, True)",
        "target.index_put_([index], source)",
        "target[:0].copy_(source)",
    ],
)
def test_writing_nothing_keeps_the_source_on_the_tape(write):
    source = f"""
    def forces(x, index):
        x = x.detach().requires_grad_(True)
        target, source = torch.zeros(3), x[index].square()
        return torch.autograd.grad([{write}.sum()], [x])
    """
    model, args = from_source(source), (torch.ones(3), torch.zeros(0, dtype=torch.long))
    assert_matches(load(model)(*args), model(*args))
