"""The expressions of everyday.txt, and the mistakes that PyTorch reports with a ValueError."""

import ast
import collections
import copy
import math
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight
from oracle import assert_matches

LINES = [line for line in Path(__file__).with_name("everyday.txt").read_text().splitlines() if line[:1] not in "#"]


def names(T):
    x = T.tensor([math.sin(k * 0.7 + 0.3) for k in range(24)]).view(2, 3, 4)
    return {
        **{"T": T, "F": T.nn.functional, "np": np, "math": math, "copy": copy, "collections": collections},
        **{"x": x, "m": x[1].clone(), "v": x[0, 1].clone(), "image": T.arange(32.0).cos().view(1, 2, 4, 4)},
        **{"n": T.tensor([[1, 2, 3, 3], [0, 1, 2, 2]]), "i": T.tensor([1, 0, 3, 2])},
        "dtypes": [T.bool, T.uint8, T.int8, T.int64, T.float16, T.bfloat16, T.float64, T.complex64],
    }


def plain(value):
    """Each library has its own classes for these."""
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return str(value).removeprefix("torch.") if isinstance(value, torch.dtype | rushlight.dtype) else value


def run(line, T):
    *statements, last = ast.parse(line).body
    scope = names(T)
    exec(compile(ast.Module(statements, []), "everyday.txt", "exec"), scope)
    return plain(eval(ast.unparse(last), scope))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("line", LINES)
def test_expressions(line):
    assert_matches(run(line, rushlight), run(line, torch))


@pytest.mark.parametrize(
    "line",
    """F.cross_entropy(m, i[:3], reduction="average")
    F.binary_cross_entropy_with_logits(m, v)
    F.mse_loss(m, m, weight=v)
    F.gaussian_nll_loss(m, m, -1.0)
    F.gaussian_nll_loss(m, m, v.abs())
    F.multi_margin_loss(m, i[:3], p=3)
    F.triplet_margin_loss(m, m, m, margin=0)
    F.dropout(x, 1.5)
    F.hardtanh(x, 1, -1)
    F.batch_norm(m[:1], None, None, training=True)
    F.instance_norm(x[..., :1])
    F.local_response_norm(m, 2)
    F.interpolate(image)
    F.interpolate(image, 2, 2)
    F.interpolate(image, [2])
    F.interpolate(image, 2, align_corners=True)
    F.interpolate(image, 2, antialias=True)
    F.grid_sample(image, image, mode="cubic")
    F.embedding_bag(i, m.T)
    F.embedding_bag(n, m.T, mode="median")
    F.fractional_max_pool2d(image, 2)
    F.max_unpool1d(x, x.long(), 2, output_size=[20])
    T.cdist(m, m, compute_mode="fast")
    T.nn.init.xavier_uniform_(v)
    T.nn.init.kaiming_normal_(m, mode="fan")
    T.nn.init.calculate_gain("gelu")
    T.nn.init.eye_(x)
    T.nn.init.dirac_(x, 4)""".split("\n    "),
)
def test_bad_values(line):
    with pytest.raises(ValueError):
        run(line, torch)
    with pytest.raises(rushlight.BadValueError):
        run(line, rushlight)


def test_a_regression_warns_of_broadcasting():
    with pytest.warns(UserWarning, match=r"the input is \[4, 1\], but the target is \[4\]"):
        run("F.mse_loss(v[:, None], v)", rushlight)


def test_a_number_names_a_gpu_and_no_dtype():
    with pytest.warns(UserWarning, match="stays on cpu"):
        assert rushlight.ones(1).to(99).dtype == rushlight.float32


@pytest.mark.parametrize(
    "body",
    [
        "F.mse_loss(x, x * 2) + F.binary_cross_entropy_with_logits(x, x.sigmoid())",
        "F.kl_div(x, x.softmax(1), reduction='batchmean')",
        "F.batch_norm(x, None, None, training=True) + F.group_norm(x, 2) + F.instance_norm(x)",
        "F.local_response_norm(F.normalize(x), 2)",
        "F.interpolate(F.pad(F.max_pool1d(x, 2), (1, 1)), scale_factor=2.0)",
        "F.embedding_bag(x[..., 0].abs().round().long(), T.eye(2))",
        "F.multi_head_attention_forward(*[x.mT] * 3, 4, 2, w, None, w[:1], w[1:2], True, 0, w[:4], None, "
        "key_padding_mask=x[:, 0].T > 0)",
    ],
)
def test_a_trace_of_a_function_takes_other_sizes(body, tmp_path):
    def function_of(T):
        w = T.arange(48.0).cos().view(12, 4)
        return lambda x: eval(body, {"T": T, "F": T.nn.functional, "w": w, "x": x})

    rushlight.trace(function_of(rushlight), rushlight.rand(2, 4, 6)).save(tmp_path / "trace.pt")
    x = torch.randn(3, 4, 8).sin()
    assert_matches(rushlight.load(tmp_path / "trace.pt")(x), function_of(torch)(x))
    assert_matches(torch.jit.load(tmp_path / "trace.pt")(x), function_of(torch)(x))
