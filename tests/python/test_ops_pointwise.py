"""What OpInfo's samples leave out of the pointwise operators: special values, narrow dtypes, layouts and errors."""

import math

import pytest
import torch

import rushlight
from oracle import as_torch, assert_matches, matches_torch
from rushlight.ops import call

SPECIAL = [0.0, -0.0, 0.3, -0.7, 1.0, -1.0, 2.5, -3.5, 25.0, -25.0, 100.0, -100.0, math.inf, -math.inf, math.nan]
UNARY = """abs neg sign sqrt rsqrt reciprocal square exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh
    cosh tanh asinh acosh atanh sigmoid logit erf erfc erfinv lgamma digamma floor ceil trunc round frac isnan isinf
    isfinite signbit logical_not nan_to_num angle relu relu6 hardtanh leaky_relu elu selu celu silu hardsigmoid
    hardswish softplus mish log_sigmoid hardshrink softshrink""".split()
BINARY = """eq ne lt le gt ge maximum minimum fmax fmin pow atan2 hypot copysign floor_divide remainder fmod logaddexp
    xlogy logical_and logical_xor isclose""".split()


def agrees(name, *args, **kwargs):
    assert_matches(call(f"aten::{name}", *args, **kwargs), getattr(torch.ops.aten, name)(*args, **kwargs), where=name)


def agrees_in_each_element(name, *args, tolerance):
    got, want = as_torch(call(f"aten::{name}", *args)), getattr(torch.ops.aten, name)(*args)
    torch.testing.assert_close(got, want, rtol=tolerance, atol=1e-30, equal_nan=True)


@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 1e-5), (torch.float64, 1e-12), (torch.float16, 2e-3)])
class TestSpecialValues:
    @pytest.mark.parametrize("name", UNARY)
    def test_unary(self, name, dtype, tolerance):
        agrees_in_each_element(name, torch.tensor(SPECIAL, dtype=dtype), tolerance=tolerance)

    @pytest.mark.parametrize("name", BINARY)
    def test_binary(self, name, dtype, tolerance):
        x = torch.tensor(SPECIAL, dtype=dtype)
        agrees_in_each_element(name, x[:, None], x, tolerance=tolerance)


ANYWHERE = torch.cat([torch.linspace(-12, 12, 2001), torch.logspace(-30, 30, 301), -torch.logspace(-30, 30, 301)])
WITHIN_ONE = torch.cat([torch.linspace(-1, 1, 2001), 1 - torch.logspace(-8, 0, 300), torch.logspace(-30, 0, 300)])


@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 1e-6), (torch.float64, 2e-14)])
class TestFormulas:
    """Against float64, in each element, with the special values in whole vectors."""

    def check(self, name, *args, tolerance, **kwargs):
        want = getattr(torch.ops.aten, name)(*(x.double() for x in args), **kwargs).to(args[0].dtype)
        got = as_torch(call(f"aten::{name}", *args, **kwargs))
        torch.testing.assert_close(got, want, rtol=tolerance, atol=1e-37, equal_nan=True)

    @pytest.mark.parametrize("name", ["erfc", "special_entr", "deg2rad", "selu", "nan_to_num", "sign"])
    def test_unary(self, name, dtype, tolerance):
        x = torch.cat([torch.tensor(SPECIAL), ANYWHERE]).to(dtype)
        self.check(name, x[x.abs() != math.inf] if name == "nan_to_num" else x, tolerance=tolerance)

    def test_inverse_erf(self, dtype, tolerance):
        self.check("erfinv", torch.cat([torch.tensor(SPECIAL), WITHIN_ONE]).to(dtype), tolerance=tolerance)
        tails = (1 - torch.logspace(-16, -6, 100, dtype=torch.float64)).to(dtype)
        got = as_torch(call("aten::erfinv", tails)).double()
        torch.testing.assert_close(got.erfc(), 1 - tails.double(), rtol=40 * tolerance, atol=0)

    def test_normal_tails(self, dtype, tolerance):
        x = ANYWHERE.to(dtype)
        want = (x.double() * -math.sqrt(0.5)).erfc() / 2
        torch.testing.assert_close(as_torch(call("aten::special_ndtr", x)), want.to(dtype), rtol=tolerance, atol=1e-37)

    @pytest.mark.parametrize("name", ["hypot", "xlogy", "special_xlog1py", "fmax"])
    def test_binary(self, name, dtype, tolerance):
        huge = torch.finfo(dtype).max / 4
        x = torch.cat([torch.tensor([*SPECIAL, huge, 1 / huge], dtype=dtype), ANYWHERE[::37].to(dtype)])
        self.check(name, x[:, None], x, tolerance=tolerance)

    @pytest.mark.parametrize("name", ["logaddexp", "logaddexp2"])
    def test_logarithms_of_sums(self, name, dtype, tolerance):
        x = torch.cat([torch.tensor(SPECIAL), ANYWHERE[::37]]).to(dtype)
        want = getattr(torch, name)(x[:, None].double(), x.double()).to(dtype)
        got = as_torch(call(f"aten::{name}", x[:, None], x))
        torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)


@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 5e-5), (torch.float64, 1e-11)])
def test_the_slope_of_sinc_near_zero(dtype, tolerance):
    points = torch.logspace(-30, -0.5, 300, dtype=dtype)
    x = rushlight.from_dlpack(points).requires_grad_()
    x.sinc().sum().backward()
    angle = points.double() * math.pi
    want = math.pi * sum((-1) ** k * 2 * k * angle ** (2 * k - 1) / math.factorial(2 * k + 1) for k in range(1, 10))
    torch.testing.assert_close(as_torch(x.grad), want.to(dtype), rtol=tolerance, atol=0)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int16, torch.float32, torch.float64, torch.complex128])
@pytest.mark.parametrize("sizes", [(64, 64), (3, 130, 67), (300, 5), (5, 300)])
def test_transposes_in_every_width(dtype, sizes):
    x = (torch.randn(sizes) * 2).int().to(dtype)
    is_exactly("contiguous", x.mT)
    is_exactly("contiguous", x[..., 1:].movedim(-1, 0))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float32, torch.float64])
@pytest.mark.parametrize("length", [47, 48, 200, 3001])
@pytest.mark.parametrize("spread", [0, 3, 1e3, 1e15])
def test_long_sorts_are_stable(dtype, length, spread):
    x = (torch.randn(3, length, dtype=torch.float64) * spread).long().to(dtype)
    if dtype.is_floating_point:
        x[0, ::7], x[0, ::11], x[1] = math.nan, -0.0, torch.randn(length)
    for descending in (False, True):
        is_exactly("argsort", x, stable=True, descending=descending)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 2.0, 0.5, -0.5, -1.0, -2.0, 1.7])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
def test_powers_of_numbers(exponent, dtype):
    agrees("pow", torch.tensor([-3, 0, 1, 2, 9], dtype=dtype), exponent)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32])
def test_narrow_integers_wrap(dtype):
    x = torch.tensor([-128, -7, 0, 5, 127]).to(dtype)
    y = torch.tensor([[1], [3], [7], [40]], dtype=dtype)
    for name in "neg abs bitwise_not square relu".split():
        agrees(name, x)
    for name in "__and__ __xor__ __lshift__ __rshift__ pow floor_divide remainder fmod maximum lt".split():
        agrees(name, x, y)


INTEGRAL = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


def awkward_integers(dtype, count):
    """The ends of the range, small numbers and counts of bits, among random ones."""
    if dtype == torch.bool:
        return torch.rand(count) < 0.5
    info = torch.iinfo(dtype)
    edges = torch.tensor([info.min, info.min + 1, info.max, -1, 0, 1, 2, 7, info.bits - 1, info.bits, -(2**31), 2**31])
    anything = torch.randint(info.min, info.max, (count,)) >> torch.randint(info.bits, (count,))
    return torch.where(torch.rand(count) < 0.5, edges[torch.randint(len(edges), (count,))], anything).to(dtype)


def is_exactly(name, *args, **kwargs):
    got, want = as_torch(call(f"aten::{name}", *args, **kwargs)), getattr(torch.ops.aten, name)(*args, **kwargs)
    torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True, msg=lambda text: f"{name}: {text}")


def is_cast_exactly(x, dtype):
    assert torch.equal(as_torch(call("aten::type_as", x, torch.empty(0, dtype=dtype))), x.to(dtype))


@pytest.mark.parametrize("count", [5, 64, 4200])
@pytest.mark.parametrize("dtype", INTEGRAL)
class TestIntegersInTheirOwnWidth:
    def test_functions(self, dtype, count):
        x, y, z = (awkward_integers(dtype, count) for _ in range(3))
        names = "add mul bitwise_and bitwise_or bitwise_xor maximum minimum eq ne lt le gt ge logical_xor".split()
        if dtype != torch.bool:
            names += ["sub", "__lshift__", "__rshift__"]
            for name in ("neg", "abs", "floor"):
                is_exactly(name, x)
            is_exactly("clamp", x, y, z)
            is_exactly("clamp", x, 3, 90)
        is_exactly("bitwise_not", x)
        for name in names:
            for a, b in [(x, y), (x, y[0]), (x[1], y), (x[::2], y[::2].long()), (x[:5, None], y)]:
                is_exactly(name, a, b)

    @pytest.mark.parametrize("largest", [None, 2**31 - 1])
    def test_divisions(self, dtype, count, largest):
        x, y = (awkward_integers(torch.int16 if dtype == torch.bool else dtype, count) for _ in range(2))
        if largest and dtype == torch.int64:
            x, y = x.clamp(-largest, largest), y.clamp(-largest, largest)
        y[y == 0] = 3
        x[(x == torch.iinfo(x.dtype).min) & (y == -1)] = 5  # PyTorch's process would die.
        for a, b in [(x, y), (x, 7), (x, torch.tensor(-3, dtype=torch.int8))]:
            for name in ("floor_divide", "remainder", "fmod"):
                is_exactly(name, a, b)
            is_exactly("div", a, b, rounding_mode="trunc")
        y[count // 2] = 0
        with pytest.raises(rushlight.Error, match="division by zero"):
            call("aten::remainder", x, y)

    def test_folds(self, dtype, count):
        x = awkward_integers(dtype, 6 * count).view(2, count, 3)
        for view in (x, x.transpose(1, 2).contiguous(), x.transpose(0, 1), x[:, ::2]):
            for dims in ([0], [1], [2], [0, 2], [0, 1, 2]):
                for name in ("amax", "amin", "sum", "count_nonzero", "any", "all"):
                    is_exactly(name, view, dims)
        is_exactly("sum", x[:, :0], [1])

    def test_casts(self, dtype, count):
        x = awkward_integers(dtype, count)
        for other in (*INTEGRAL, torch.float32, torch.float64):
            is_cast_exactly(x, other)
        for floats in (torch.rand(count) * 127.9, torch.rand(count, dtype=torch.float64) * 127.9):
            floats[1] = 0
            is_cast_exactly(floats, dtype)
            floats[count // 2] = -1e15
            is_cast_exactly(floats, torch.int64)


def test_any_byte_but_zero_is_true():
    flags, truths = torch.tensor([0, 1, 2, 255] * 50, dtype=torch.uint8), torch.tensor([False, True, True, True] * 50)
    odd = rushlight.from_dlpack(flags.view(torch.bool))
    for name in ("bitwise_and", "bitwise_xor", "eq", "gt", "minimum"):
        assert torch.equal(as_torch(call(f"aten::{name}", odd, truths)), getattr(torch, name)(truths, truths))
    assert call("aten::sum", odd).item() == call("aten::count_nonzero", odd).item() == 150


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("spread", [1, 5, 30])
def test_remainders_of_floats_are_exact(dtype, spread):
    x, y = (torch.randn(2, 3000, dtype=torch.float64) * 10 ** (spread * torch.rand(2, 3000) - spread / 2)).to(dtype)
    near = (y * torch.randint(-1000, 1000, y.shape)).nextafter(x)  # Their quotients round to whole numbers.
    for a in (x, near):
        assert as_torch(call("aten::fmod", a, y)).tolist() == list(map(math.fmod, a.tolist(), y.tolist()))
        is_exactly("remainder", a, y)
        is_exactly("floor_divide", a, y)


def test_a_number_on_the_left():
    x = torch.tensor([-3, 1, 8], dtype=torch.int16)
    for name in "add sub mul div".split():
        agrees(name, 7, x)
        agrees(name, 2.5, x)
    agrees("sub", 7, x, alpha=2)
    agrees("div", 7, x, rounding_mode="floor")


def test_complex_functions():
    z = torch.randn(3, 5, dtype=torch.complex64)
    for name in "abs angle sgn conj real imag view_as_real exp expm1 log1p log2 sqrt tanh reciprocal isnan".split():
        agrees(name, z.t())
    agrees("pow", z, z[0])
    agrees("where", z.real > 0, z, 1.0)
    agrees("polar", z.abs(), z.angle()[0])
    agrees("complex", z.real.t(), z.imag.t())


def test_complex_views_share_memory():
    def clear_parts(x):
        z = torch.view_as_complex(x * 2)
        torch.imag(z)[1:].zero_()
        return torch.view_as_real(z * z)

    matches_torch(clear_parts, torch.randn(3, 2))


def test_long_rows_of_chained_kernels():
    x = torch.randn(2, 3, 1300) * 5
    agrees("mish", x)
    agrees("softplus", x, 2, 4)
    agrees("prelu", x, torch.randn(3))
    agrees("prelu", x.transpose(1, 2), torch.randn(1300))


def test_results_are_laid_out_as_in_pytorch():
    x = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    for name, *args in ("relu", x), ("gt", x, 0), ("pow", x, 3), ("masked_fill", x, x > 0, 1), ("rand_like", x):
        assert as_torch(call(f"aten::{name}", *args)).stride() == getattr(torch, name)(*args).stride(), name


def test_fake_quantization():
    x = torch.arange(-300, 300).reshape(2, 3, 100) * 0.05
    scales = torch.tensor([0.1, 0.02, 0.3])
    agrees("fake_quantize_per_tensor_affine", x, 0.1, 3, -128, 127)
    agrees("fake_quantize_per_tensor_affine", x, scales[:1], torch.tensor([3], dtype=torch.int32), 0, 255)
    agrees("fake_quantize_per_channel_affine", x, scales, torch.tensor([0, 5, 9], dtype=torch.int32), 1, 0, 255)


@pytest.mark.parametrize(
    "name, args, message",
    [
        ("floor_divide", (torch.tensor([1]), 0), "integer division by zero"),
        ("pow", (torch.tensor([2]), -1), "integers can't be raised to the power -1"),
        ("bitwise_and", (torch.ones(1), 1), "must be integers or bools, but are float32"),
        ("clamp", (torch.ones(1),), "min and max are both None"),
        ("where", (torch.ones(1), 1, 2), "the condition must be bool"),
        ("glu", (torch.ones(3),), "must have an even size"),
        ("prelu", (torch.ones(1, 3), torch.ones(2)), "one for each of the 3 channels"),
        ("view_as_complex", (torch.ones(2, 3),), "must have size 2 and stride 1"),
    ],
)
def test_errors(name, args, message):
    with pytest.raises(rushlight.Error, match=message):
        call(f"aten::{name}", *args)
