"""The operators of PT2E and torchao against PyTorch's, as Rushlight runs them and as it saves them for PyTorch."""

import itertools
import os
import subprocess
import sys

import pytest
import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
import torchao.quantization  # noqa: F401

import rushlight
from oracle import MODES, assert_matches

Q, AO, ATEN = torch.ops.quantized_decomposed, torch.ops.torchao, torch.ops.aten
RANGES = [
    (-128, 127, torch.int8),
    (-8, 7, torch.int8),
    (0, 255, torch.uint8),
    (0, 127, torch.uint8),
    (-(2**15), 2**15 - 1, torch.int16),
    (-(2**20), 2**20, torch.int32),
]
FLOATS = [torch.float32, torch.float16, torch.bfloat16]


def matches(path, function, *args, tolerance=None):
    """Traced, and then saved and loaded by both. Integers must be equal. Returns the compiled call's operators."""
    want = function(*args)
    traced = rushlight.trace(function, args, threads=1)
    assert_matches(traced(*args), want, tolerance, "traced")
    traced.save(path)
    saved = torch.jit.load(path)
    assert not {name.partition("::")[0] for name in torch.jit.export_opnames(saved)} - {"aten", "prim"}
    assert_matches(saved(*args), want, tolerance, "saved")
    for mode in MODES:
        loaded = rushlight.load(path, threads=2, compile=mode == "compiled")
        assert_matches(loaded(*args), want, tolerance, mode)
    steps = [[step.operation for step in model.profile(*args).steps] for model in (traced, loaded)]
    return [{name.partition("+")[0] for name in names} for names in steps]


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model.pt")


def integers(*sizes, low=-128, high=127, dtype=torch.int8):
    return torch.randint(low, high + 1, sizes, dtype=dtype)


@pytest.mark.parametrize("grid", RANGES, ids=str)
def test_per_tensor(path, grid):
    low, high, dtype = grid
    scale, zero = float(torch.tensor(5 / (high - low))), (low + high) // 2 + 2

    def function(x, unit, shift, least, most):
        results = []
        for form, numbers in (
            ("default", (scale, zero, low, high)),
            ("tensor", (unit, shift, low, high)),
            ("tensor2", (unit, shift, least, most)),
        ):
            q = getattr(Q.quantize_per_tensor, form)(x, *numbers, dtype)
            dequantize = getattr(Q.dequantize_per_tensor, form)
            results += [q, dequantize(q, *numbers, dtype), dequantize(q, *numbers, dtype, out_dtype=torch.float64)]
        for choose in (Q.choose_qparams.tensor, Q.choose_qparams_symmetric.tensor):
            results += [each.float() for each in choose(x.float(), low, high, 2**-12, dtype)]
        return results

    numbers = [torch.tensor([scale], dtype=torch.float64), *map(torch.tensor, ([zero], low, high))]
    for x in (torch.randn(3, 37), torch.rand(2, 5, 3, 4).permute(0, 3, 1, 2).half(), torch.zeros(())):
        matches(path, function, x, *numbers)


@pytest.mark.parametrize("grid", RANGES[:3] + RANGES[4:], ids=str)
def test_per_channel(path, grid):
    def function(x, scales, zeros):
        results = []
        for axis in (0, 2, -2):
            q = Q.quantize_per_channel(x, scales, zeros, axis, *grid)
            results += [q, *(Q.dequantize_per_channel(q, scales, each, axis, *grid) for each in (zeros, None))]
        half = Q.dequantize_per_channel(q, scales, zeros, 1, *grid, out_dtype=torch.bfloat16)
        return [*results, half, Q.convert_element_type.no_fuse(x, torch.float16)]

    for dtype in (torch.float32, torch.float64):
        matches(path, function, torch.randn(4, 4, 4), torch.rand(4, dtype=dtype) / 20 + 0.01, torch.arange(4))


def test_fake_quantization_per_channel():
    x, scales, zeros = torch.randn(3, 4), torch.rand(4).double() / 20, torch.arange(4)
    got = rushlight.ops.call("quantized_decomposed::fake_quant_per_channel", x, scales, zeros, 1, -8, 7)
    assert_matches(got, Q.fake_quant_per_channel(x, scales, zeros, 1, -8, 7))


@pytest.mark.parametrize("choose", ["choose_qparams_per_token", "choose_qparams_per_token_asymmetric"])
def test_per_token(path, choose):
    def function(x):
        scales, zeros = getattr(Q, choose)(x, torch.int8)
        q = Q.quantize_per_token(x, scales, zeros, -128, 127, torch.int8)
        return scales.float(), zeros, q, Q.dequantize_per_token(q, scales, zeros, -128, 127, torch.int8, torch.float32)

    matches(path, function, torch.randn(2, 5, 33) + torch.randn(5, 1) * 3)


@pytest.mark.parametrize(("group", "groups"), [(8, 4), (32, 1), (128, 1)])
def test_per_group(path, group, groups):
    def function(x, scales, zeros):
        q = Q.quantize_per_channel_group(x, scales, zeros, -8, 7, torch.int8, group)
        rest = (-8, 7, torch.int8, group, torch.float32)
        return [q, *(Q.dequantize_per_channel_group(q, scales, each, *rest) for each in (zeros, None))]

    matches(path, function, torch.randn(3, 32), torch.rand(3, groups) + 0.1, torch.randn(3, groups))


@pytest.mark.parametrize("mapping", ["SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR", "ASYMMETRIC"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_blocks(path, monkeypatch, mapping, dtype):
    # That pass skips the roundings to 16 bits between operators, which decide some of PyTorch's integers.
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,no-widen_halves")

    def function(x):
        results = []
        blocks = [[1, 1, 12], [1, 1, 4], [2, 6, 12], [2, 3, 1], [1, 2, 6]]
        for block, (low, high, stored), keepdim in zip(blocks, [(None, None, torch.int8), *RANGES[:2] * 2], [0, 1] * 3):
            scale, zero = AO.choose_qparams_affine(x, mapping, block, stored, low, high, keepdim=bool(keepdim))
            q = AO.quantize_affine(x, block, scale, zero, stored, low, high)
            results += [scale, zero, q, AO.dequantize_affine(q, block, scale, zero, stored, low, high, dtype)]
        chosen = AO.choose_qparams_affine(x, mapping, block, torch.uint8, 1, 200, 0.02, torch.float64, torch.int16)
        return [*results, chosen[0].float(), chosen[1], AO.dequantize_affine(q, block, scale, None, stored)]

    matches(path, function, torch.randn(2, 6, 12).to(dtype))


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8], ids=str)
@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 17, 5), (40, 300, 70), (0, 4, 3), (2, 0, 3)], ids=str)
def test_sums_of_bytes_are_exact(dtype, sizes):
    rows, inner, columns = sizes
    a, b = integers(rows, inner).to(dtype), integers(inner, columns)
    a[:1], b[:, :1] = torch.iinfo(dtype).max, -128
    for weight in (b, b.t().contiguous().t()):
        assert_matches(rushlight.ops.call("aten::_int_mm", a, weight), a.int() @ weight.int())


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_packed_weights(dtype):
    x = torch.randn(5, 64).to(dtype)
    int8 = (x, integers(24, 64), torch.rand(24).to(dtype))
    assert_matches(rushlight.ops.call("aten::_weight_int8pack_mm", *int8), ATEN._weight_int8pack_mm(*int8))
    for rows, group in itertools.product((16, 64, 112), (32, 64)):
        packed = ATEN._convert_weight_to_int4pack_for_cpu(integers(rows, 64, low=0, high=15, dtype=torch.int32), 1)
        int4 = (x, packed, group, torch.randn(64 // group, rows, 2).to(dtype))
        assert_matches(
            rushlight.ops.call("aten::_weight_int4pack_mm_for_cpu", *int4), ATEN._weight_int4pack_mm_for_cpu(*int4)
        )


@pytest.mark.full
def test_packed_weights_as_a_processor_without_avx_lays_them_out():
    command = [sys.executable, "-m", "pytest", f"{__file__}::test_packed_weights"]
    subprocess.run(command, env=os.environ | {"ATEN_CPU_CAPABILITY": "default"}, check=True)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("quantize_per_tensor", (torch.ones(2), 0.1, 0, 0, 255, rushlight.int8), "doesn't hold the range"),
        ("quantize_per_tensor", (torch.ones(2), 0.1, 0, 0, 1, rushlight.bool), "quantizing to bool is unsupported"),
        ("quantize_per_tensor", (torch.ones(2), torch.ones(2), 0, 0, 9, rushlight.int8), "one number is needed"),
        ("dequantize_per_tensor", (integers(2), 0.1, 0, 0, 9, rushlight.uint8), "its dtype is given as uint8"),
        (
            "dequantize_per_channel",
            (integers(2), torch.ones(3), None, 0, 0, 9, rushlight.int8),
            "each of the 2 channels",
        ),
        ("quantize_per_channel_group", (*[torch.ones(2, 6)] * 3, 0, 9, rushlight.int8, 4), "groups of 4 don't divide"),
    ],
)
def test_arguments_that_dont_fit(name, args, message):
    with pytest.raises(rushlight.Error, match=message):
        rushlight.ops.call(f"quantized_decomposed::{name}", *args)


def rounded(x, grid, zero=3, scale=2**-5):
    return Q.dequantize_per_tensor(Q.quantize_per_tensor(x, scale, zero, *grid), scale, zero, *grid)


WEIGHTS = {
    "symmetric": (torch.int8, lambda n: torch.zeros(n).long()),
    "shifted": (torch.int8, lambda n: torch.arange(n) * 9 - 20),
    "unsigned": (torch.uint8, lambda n: torch.arange(n) + 120),
}


def weight_maker(kind, *sizes):
    dtype, zeros_for = WEIGHTS[kind]
    values, scales, zeros = integers(*sizes).to(dtype), torch.rand(sizes[0]) / 99, zeros_for(sizes[0])
    return lambda: Q.dequantize_per_channel(values, scales, zeros, 0, 0, 127, dtype)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("grid", RANGES[:4], ids=str)
def test_products_of_integers(path, grid, kind):
    plain, depthwise, line = (weight_maker(kind, *sizes) for sizes in ((8, 4, 3, 3), (4, 1, 3, 3), (6, 2, 5)))
    matrix, bias = weight_maker(kind, 7, 36), torch.randn(8)

    def function(x):
        image = rounded(x, grid)
        pooled = rounded(F.max_pool2d(image, 3, 2, 1), grid)
        return [
            F.conv2d(image, plain(), bias, 2, 1).relu(),
            F.conv2d(F.pad(pooled, (0, 1, 2, 0)), depthwise(), groups=4),
            F.conv1d(rounded(image.flatten(2), grid), line(), dilation=2, groups=2),
            F.linear(rounded(pooled.flatten(1), grid), matrix(), bias[1:]),
            F.linear(image.flatten(2)[:, 1:], matrix()),
        ]

    for operators in matches(path, function, torch.randn(2, 4, 6, 6) * 2):
        assert {"integer_convolution", "integer_linear", "int8_pool"} <= operators
        assert not operators & {"convolution", "linear", "dequantize", "pool"}


@pytest.mark.parametrize(
    ("before", "after"), [((0, 255, torch.uint8), (0, 9, torch.uint8)), (RANGES[0], RANGES[2]), (RANGES[2], RANGES[0])]
)
def test_a_second_rounding_that_changes_values_stays(path, before, after):
    def function(x):
        first = rounded(x, before)
        return rounded(first, after), rounded(first, before, zero=9), rounded(first, before, scale=2**-3)

    matches(path, function, torch.randn(99) * 4)


@pytest.mark.parametrize("shift", [0, 0.37, 1e6])
def test_a_product_with_a_grid_for_each_token(path, shift):
    weight = weight_maker("symmetric", 19, 40)

    def function(q, scales, zeros):
        return F.linear(Q.dequantize_per_token(q, scales, zeros, -128, 127, torch.int8, torch.float32), weight()).relu()

    zeros = integers(2, 9, 1) + shift * torch.ones(())
    for operators in matches(path, function, integers(2, 9, 40), torch.rand(2, 9, 1), zeros, tolerance=2e-5):
        assert "integer_linear" in operators


def test_integers_that_are_overwritten_before_the_product(path):
    weight = weight_maker("symmetric", 3, 8)

    def function(x):
        q = Q.quantize_per_tensor(x, 0.5, 1, *RANGES[0])
        reals = Q.dequantize_per_tensor(q, 0.5, 1, *RANGES[0])
        q[0] = 7
        return F.linear(reals, weight()), F.linear(Q.dequantize_per_tensor(q, 0.5, 1, *RANGES[0]), weight())

    matches(path, function, torch.randn(2, 8))


@pytest.mark.parametrize("block", [[1, 32], [1, 96], [10, 96], [2, 32], [1, 8], [5, 1]], ids=str)
@pytest.mark.parametrize("grid", RANGES[:3], ids=str)
def test_weights_stay_small(path, block, grid):
    low, high, dtype = grid
    values = integers(10, 96, low=low, high=high, dtype=dtype)
    scales = torch.rand(10 // block[0], 96 // block[1])
    zeros = integers(*scales.shape, low=0, high=3)

    def function(x, indices):
        weight = AO.dequantize_affine(values, block, scales, zeros, dtype, low, high)
        return F.linear(x, weight), F.linear(x, weight[4:6]), F.embedding(indices, weight), x[:, :10] @ weight

    for operators in matches(path, function, torch.randn(3, 96), torch.tensor([[9, 0, 9]])):
        assert ("compressed_linear" in operators) == (block[1] % 32 == 0)
