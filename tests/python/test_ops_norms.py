"""Softmax and the norms."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

import rushlight
from oracle import matches_torch

aten = torch.ops.aten
DTYPES = [torch.float32, torch.float64, torch.bfloat16]


@pytest.mark.parametrize("dtype", DTYPES)
def test_softmax_along_each_dimension_of_a_permuted_tensor(dtype):
    x = randn(5, 3, 19, dtype=dtype).permute(2, 0, 1)
    matches_torch(lambda x: [f(x, dim) for f in (F.softmax, F.log_softmax) for dim in range(3)], x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_softmax_of_values_that_are_not_finite(dtype):
    inf = torch.inf
    x = torch.tensor([[0, -inf, 1], [-inf, -inf, -inf], [1, torch.nan, 2], [inf, 0, 0], [1e4, 0, -1e4]], dtype=dtype)
    matches_torch(lambda x: (x.softmax(1), x.log_softmax(1), aten._safe_softmax(x, 1)), x)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.BatchNorm2d(6, momentum=0.3),
        lambda: nn.InstanceNorm2d(6, affine=True, track_running_stats=True),
        lambda: nn.GroupNorm(3, 6),
        lambda: nn.LayerNorm([5, 7]),
        lambda: nn.RMSNorm(7),
    ],
    ids=["batch", "instance", "group", "layer", "rms"],
)
def test_norms_in_evaluation(make, dtype):
    norm = make().to(dtype).eval()
    for tensor in norm.state_dict().values():
        tensor.copy_(torch.rand(tensor.shape) + 0.5)
    matches_torch(norm, randn(2, 6, 5, 7, dtype=dtype).to(memory_format=torch.channels_last), trace=True)


@pytest.mark.parametrize("norm", [F.batch_norm, F.instance_norm])
def test_training_updates_the_running_statistics(norm):
    matches_torch(
        lambda x, mean, variance, weight: norm(x, mean, variance, weight, None, True, 0.3),
        *(randn(4, 3, 5) + 2, randn(3), torch.rand(3), randn(3)),
    )


def test_half_input_with_float32_parameters():
    matches_torch(
        lambda x, w: (F.batch_norm(x, w, w * w, w, w), F.layer_norm(x, [4], w, w), F.group_norm(x, 2, w, w)),
        *(randn(3, 4, 4).half(), randn(4)),
    )


def test_native_forms_also_return_statistics():
    def native(x, w, mean, variance):
        return (
            aten.native_layer_norm(x, [4], w, None, 1e-5),
            aten.native_group_norm(x, w, w, 2, 4, 4, 2, 1e-5),
            aten._native_batch_norm_legit_no_training(x, w, None, mean, variance, 0.1, 1e-5),
            aten._native_batch_norm_legit_functional(x, w, w, mean, variance, True, 0.1, 1e-5),
            aten._native_batch_norm_legit(x, None, w, True, 0.1, 1e-5),
        )

    matches_torch(native, randn(2, 4, 4), randn(4), randn(4), torch.rand(4), trace=True)


@pytest.mark.parametrize("dim", [-1, 0, 1, 2])
def test_weight_norm(dim):
    v = randn(3, 4, 5)
    matches_torch(lambda v, g: torch._weight_norm(v, g, dim), v, torch.norm_except_dim(randn(3, 4, 5), 2, dim))


def test_a_mismatched_parameter_is_named():
    with pytest.raises(rushlight.Error, match=r"the running mean is \[4\], but the input \[2, 3\] needs \[3\]"):
        rushlight.ops.call("aten::batch_norm", randn(2, 3), None, None, randn(4), randn(3), False, 0.1, 1e-5, True)
