"""Each differentiable operator of PyTorch's OpInfo database gets eager's gradients from the backend's two graphs."""

import itertools

import pytest
import torch
from torch._functorch.aot_autograd import aot_function, make_boxed_func
from torch.utils import _pytree as pytree

import rushlight
from opinfo import opinfos
from rushlight._torch.backend.compiled import CompiledGraph
from rushlight._torch.backend.settings import Settings
from rushlight._torch.backend.training import partition
from rushlight._torch.decompositions import decompositions

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

NAMES = [
    name
    for name, op in opinfos().items()
    if op.supports_autograd and torch.float64 in op.supported_backward_dtypes("cpu")
]
# PyTorch can't capture their graphs without Dynamo, or doesn't get its eager answer from them.
LEFT_OUT = {
    *("combinations", "corrcoef", "cov", "index_fill", "linalg.lstsq", "linalg.lstsq.grad_oriented", "masked_select"),
    *("narrow", "normal.number_mean", "sparse.mm.reduce", "sparse.sampled_addmm", "svd_lowrank", "to_sparse"),
    *(f"nn.functional.{name}" for name in ("ctc_loss", "gaussian_nll_loss", "multi_head_attention_forward", "rrelu")),
}


def in_rushlight(module, _):
    return CompiledGraph(module, [], Settings(torch.float32))


def in_pytorch(module, _):
    return make_boxed_func(module.forward)


def gradients(op, sample, compiler=None):
    """Dynamo would take five times as long, and adds nothing to the graphs."""
    leaves, structure = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [i for i, x in enumerate(leaves) if isinstance(x, torch.Tensor)]

    def function(*tensors):
        given = dict(zip(places, tensors))
        first, args, kwargs = pytree.tree_unflatten([given.get(i, x) for i, x in enumerate(leaves)], structure)
        results = pytree.tree_leaves(sample.output_process_fn_grad(op(first, *args, **kwargs)))
        return [y for y in results if isinstance(y, torch.Tensor)]

    if compiler:
        function = aot_function(function, compiler, partition_fn=partition, decompositions=decompositions())
    tensors = [leaves[i] for i in places]
    torch.manual_seed(0)
    results = [y for y in function(*tensors) if y.requires_grad]
    weights = [torch.arange(y.numel()).cos().view(y.shape).to(y.dtype) for y in results]
    wanted = [x for x in tensors if x.requires_grad]
    return torch.autograd.grad(results, wanted, weights, materialize_grads=True)


def pytorch_manages(op, sample):
    """Whether it captures the graphs, and gets its own eager answer from them."""
    try:
        torch.testing.assert_close(gradients(op, sample, in_pytorch), gradients(op, sample), equal_nan=True)
    except Exception:
        return False
    return True


@pytest.mark.parametrize("name", NAMES)
def test_gradients(name):
    op = opinfos()[name]
    samples = list(itertools.islice(op.sample_inputs("cpu", torch.float64, requires_grad=True), 40))
    sample = samples[len(samples) // 2]
    if name in LEFT_OUT:
        assert not pytorch_manages(op, sample)
    elif name == "chalf":
        with pytest.raises(rushlight.UnsupportedError, match="complex32"):
            gradients(op, sample, in_rushlight)
    else:
        ours, theirs = gradients(op, sample, in_rushlight), gradients(op, sample)
        torch.testing.assert_close(ours, theirs, equal_nan=True)
