"""Each differentiable operator of PyTorch's OpInfo database, under `torch.func.vjp` in a trace that is then trained.

The trace hears PyTorch's backward operators, and Rushlight's tape differentiates those.
"""

import contextlib
import itertools

import pytest
import torch
from torch.utils import _pytree as pytree

import rushlight
from opinfo import opinfos

pytestmark = pytest.mark.filterwarnings("ignore")

NAMES = [
    name
    for name, op in opinfos().items()
    if op.supports_autograd and torch.float64 in op.supported_backward_dtypes("cpu")
]
SAMPLES = 3
# The two libraries draw different numbers.
RANDOM = {"svd_lowrank", "nn.functional.feature_alpha_dropout.with_train"} | {
    f"nn.functional.{name}"
    for name in (
        "dropout2d",
        "dropout3d",
        "fractional_max_pool3d",
        "multi_head_attention_forward",
        "scaled_dot_product_attention",
    )
}
UNSUPPORTED = {"to_sparse", "nn.functional.rrelu"}
PYTORCH_FAILS = {
    "chalf",
    "sparse.sampled_addmm",
    "sparse.mm.reduce",
    "_segment_reduce.lengths",
    "_segment_reduce.offsets",
} | {
    f"nn.functional.{name}"
    for name in ("ctc_loss", "embedding_bag", "hardsigmoid", "multi_margin_loss", "multilabel_margin_loss", "pdist")
}


def weights_for(y):
    return torch.arange(y.numel(), dtype=torch.float64).cos().view(y.shape).to(y.dtype)


def penalty_of(op, sample):
    """A function of the sample's differentiable tensors that depends on their gradient, and those tensors."""
    leaves, structure = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [i for i, x in enumerate(leaves) if isinstance(x, torch.Tensor) and x.requires_grad]

    def energy(*tensors):
        given = dict(zip(places, tensors))
        first, args, kwargs = pytree.tree_unflatten([given.get(i, x) for i, x in enumerate(leaves)], structure)
        results = pytree.tree_leaves(sample.output_process_fn_grad(op(first, *args, **kwargs)))
        inexact = [y for y in results if isinstance(y, torch.Tensor) and y.requires_grad]
        return sum((y.abs() + 1).log().mul(weights_for(y.abs())).sum() for y in inexact)

    def penalty(*tensors):
        forces = torch.func.grad(energy, tuple(range(len(tensors))))(*tensors)
        return sum((force * weights_for(force)).real.sum() for force in forces)

    return penalty, [leaves[i].detach().clone() for i in places]


def trained(library, function, tensors):
    tensors = [library.from_dlpack(x.clone()).requires_grad_() for x in tensors]
    value = function(*tensors)
    gradients = library.autograd.grad(value, tensors, materialize_grads=True) if value.requires_grad else None
    return [torch.from_dlpack(x.detach()) for x in (value, *(gradients or map(library.zeros_like, tensors)))]


def cases_of(name):
    """Those of a few samples that PyTorch can differentiate twice, each with its answer."""
    op = opinfos()[name]
    samples = list(itertools.islice(op.sample_inputs("cpu", torch.float64, requires_grad=True), 40))
    for sample in samples[len(samples) // (2 * SAMPLES) :: -(-len(samples) // SAMPLES)]:
        with contextlib.suppress(Exception):
            penalty, tensors = penalty_of(op, sample)
            yield penalty, tensors, trained(torch, penalty, tensors)


@pytest.mark.parametrize("name", NAMES)
def test_second_gradients(name):
    cases = list(cases_of(name))
    assert bool(cases) == (name not in PYTORCH_FAILS)
    if name in UNSUPPORTED:
        with pytest.raises(rushlight.UnsupportedError):
            [rushlight.trace(penalty, tuple(tensors)) for penalty, tensors, _ in cases]
        return
    for penalty, tensors, want in cases:
        traced = rushlight.trace(penalty, tuple(tensors), threads=1)
        got = trained(rushlight, traced, tensors)
        if name in RANDOM:
            assert [x.shape for x in got] == [x.shape for x in want]
        elif name == "as_strided_scatter":  # PyTorch passes a gradient to the elements that it overwrites.
            step = 1e-6 * weights_for(tensors[0])
            rise = penalty(tensors[0] + step, *tensors[1:]) - penalty(tensors[0] - step, *tensors[1:])
            torch.testing.assert_close(2 * (got[1] * step).sum(), rise, rtol=1e-5, atol=1e-14)
        else:
            torch.testing.assert_close(got, want, equal_nan=True)
