"""TorchScript's operators on numbers, strings and containers."""

import itertools
import math

import pytest
import torch

import rushlight
from oracle import assert_matches, from_source, load, matches_torch
from rushlight.ops import call

INTS = [-7, -1, 2, 3, 40]
FLOATS = [-2.5, -0.1, 0.5, 3.0, 1e12]
TEXTS = ["", "a", "Hello, big World", "  two  words\t", "a,b,,c", "ab\ncd\r\nef\n", "x1", "123", "UP"]
LEAST, GREATEST = -(2**63), 2**63 - 1


def annotation(value):
    if isinstance(value, list):
        return f"List[{annotation(value[0]) if value else 'int'}]"
    if isinstance(value, dict):
        return f"Dict[{annotation(next(iter(value)))}, {annotation(next(iter(value.values())))}]"
    return type(value).__name__


def function(body, example):
    parameters = ", ".join(f"{name}: {annotation(value)}" for name, value in zip("abcd", example))
    return from_source(f"def f({parameters}):\n" + "".join(f"    {line}\n" for line in body.split("; ")))


def agrees(body, *choices):
    """Compare a function of a, b, c and d on each combination of arguments. Its statements are joined by '; '."""
    reference = function(body, [values[0] for values in choices])
    model = load(reference)
    for args in itertools.product(*choices):
        with torch.jit.optimized_execution(False):
            assert_matches(model(*args), reference(*args), 1e-14, f"{body} of {args}")


@pytest.mark.parametrize("left, right", itertools.product([INTS, FLOATS], repeat=2))
def test_arithmetic(left, right):
    agrees("return a + b, a - b, a * b, a / b, a // b, a % b, -a, abs(a), min(a, b), max(a, b)", left, right)
    agrees("return a == b, a != b, a < b, a <= b, a > b, a >= b, a ** b", left, right)
    agrees("return int(a), float(a), bool(a), str(a), round(a), torch.floor(a), torch.ceil(a)", left)
    agrees("return torch.atan2(a, b), torch.fmod(a, b), torch.copysign(a, b), torch.log(a, b)", left, right)


def test_bits():
    agrees("return a & b, a | b, a ^ b, a << b, a >> b, torch.gcd(a, b), divmod(a, b)", INTS, [1, 6, 30])
    agrees("return a & b, a | b, a ^ b, not a, a == b, int(a), float(a), str(a)", [True, False], [True, False])
    agrees("return bin(a), hex(a), oct(a)", [0, *INTS])


def test_math_module():
    names = "sqrt exp log log10 log1p expm1 sin cos tan asin atan sinh tanh erf erfc lgamma fabs degrees"
    agrees("return " + ", ".join(f"torch.ops.aten.{name}(a)" for name in names.split()), [*FLOATS, math.inf, math.nan])
    # PyTorch's own tests of a float return an int where they declare a bool, so Python is the reference.
    for name, a in itertools.product(("isnan", "isinf", "isfinite"), (0.5, math.inf, math.nan)):
        assert call(f"aten::{name}", a) is getattr(math, name)(a)
    agrees("return torch.ops.aten.frexp(a), torch.ops.aten.modf(a), torch.ops.aten.ldexp(a, 3)", FLOATS)


def test_complex_numbers():
    agrees("return a + b, a - b, a * b, a / b, a ** b, -a, a == b, abs(a), torch.exp(a)", [1 + 2j], [0.5 - 1j])


def test_ints_wrap_and_never_trap():
    assert call("aten::add", GREATEST, 1) == call("aten::neg", LEAST) == call("aten::floordiv", LEAST, -1) == LEAST
    assert call("aten::remainder", LEAST, -1) == call("aten::__lshift__", 1, 64) == 0
    assert call("aten::__range_length", LEAST, GREATEST, 2**62) == 4
    assert call("aten::div", 1, 0) == math.inf


def test_ranges():
    agrees("return [i for i in range(a, b, c)]", INTS, INTS, [-3, 1, 2])


def test_slices():
    bounds, steps = [-9, -2, 0, 1, 9], [-2, -1, 1, 3]
    for sequence in [1, 2, 3, 4, 5], "abcde":
        agrees("return a[b:c:d], a[b::d], a[:c:d], a[::d]", [sequence], bounds, bounds, steps)
    assert call("aten::slice", (1, "b", 3.0), 1) == ("b", 3.0)


@pytest.mark.parametrize(
    "body",
    [
        "return len(a), a[b], a + a, a * abs(b), 2 * a, list(a), a.copy(), sorted(a)",
        "return b in a, a.count(b), a.index(2), a == [3, 2, 1, 2], a != [b], any(a), all(a), sum(a), min(a), max(a)",
        "return min(a, [3, b]), max(a, [3, b]), a is None, a is not None",
        "x = list(a); x.append(b); x.insert(b, 9); x.insert(99, 8); x.extend(a); x += a; return x",
        "x = list(a); x[b] = 7; del x[0]; y = x.pop(); x.reverse(); return x, y",
        "x = list(a); x.remove(2); x.sort(reverse=True); x *= b; return x",
        "x = list(a); y = x; y.clear(); return x",
    ],
)
def test_lists(body):
    agrees(body, [[3, 2, 1, 2]], [-1, 0, 2])


def test_lists_compare_tensors_by_value():
    def search(x, y):
        items = [x + 1, x, y]
        return items.index(x.clone()), items == [x + 1, x, y + 0], items.count(y), sorted(items)

    matches_torch(search, torch.tensor(3.0), torch.tensor(1.0))


@pytest.mark.parametrize(
    "body",
    [
        "return len(a), a.keys(), a.values(), a.items(), b in a, a.get(b), a.get(b, 5), str(a)",
        "x = a.copy(); x[b] = 4; y = x.setdefault('n', 6); x.update({'z': 0}); del x['k']; return x, y",
        "x = dict(a); y = x.pop(b, 9); z = x.popitem(); return x, y, z",
        "x = dict([(b, 1), ('j', 2)]); y = x.pop(b); z = len(x); x.clear(); return x, y, z",
    ],
)
def test_dicts(body):
    agrees(body, [{"k": 1, "m": 2, "z": 3}], ["m", "absent"])


@pytest.mark.parametrize(
    "method",
    "lower upper title capitalize swapcase islower isupper istitle isalpha isalnum isspace isdigit isprintable "
    "isidentifier strip lstrip rstrip split splitlines expandtabs".split(),
)
def test_string_methods(method):
    agrees(f"return a.{method}()", TEXTS)


def test_string_searches():
    wanted = ["a", ",", "o", "  "]
    agrees("return a.find(b), a.rfind(b), a.count(b), a.startswith(b), a.endswith(b), b in a", TEXTS, wanted)
    agrees("return a.find(b, c, d), a.rfind(b, c, d), a.count(b, c, d)", TEXTS[2:5], wanted, [-4, 0, 2], [-2, 5, 50])
    agrees("return a.split(b, c), a.rsplit(b, c), a.replace(b, '<>', c)", TEXTS, wanted, [-1, 1])
    agrees("return a.partition(b), a.rpartition(b), a.strip(b), b.join([a, a]), a + b, a < b, a == b", TEXTS, wanted)
    agrees("return a.center(b), a.ljust(b, '.'), a.rjust(b), a.zfill(b), list(a)", TEXTS, [0, 6, 7])


def test_formatting():
    agrees("return '{} {}: {} {}'.format(a, [a], (b, None), [b]), '%s %f %e%%' % (b, a, a)", FLOATS, ["it"])
    agrees("return int(a), float(a), ord(a[0]), chr(65), '%d' % 4", ["12", "-3"])


def test_devices():
    agrees(
        "d = torch.device(b); return d.type, d.index, d == a.device, str(d), a.is_cuda",
        [torch.ones(1)],
        ["cpu", "cuda:1"],
    )


def test_tensor_properties():
    image = torch.rand(2, 3, 4, 5)
    tensors = [image, image.to(memory_format=torch.channels_last), image[1:, :, ::2].long(), image[:0].bool()]
    agrees("return a.size(), a.size(-1), a.stride(), a.dim(), a.numel(), len(a), a.storage_offset()", tensors)
    agrees("return a.is_contiguous(), a.is_contiguous(memory_format=torch.channels_last), a.element_size()", tensors)
    agrees("return a.dtype == torch.long, a.is_floating_point(), a.is_complex(), torch._shape_as_tensor(a)", tensors)


def test_tensor_values():
    tensors = [torch.tensor(-2.5), torch.tensor([[7]]), torch.tensor(0.5).half()]
    agrees("return a.item(), int(a), float(a), bool(a)", tensors)
    agrees("x: List[List[float]] = a.tolist(); return x", [torch.rand(3, 2).t(), torch.rand(2, 0)])


@pytest.mark.parametrize(
    "name, args, message",
    [
        ("floordiv", (1, 0), "division by zero"),
        ("remainder", (1, 0), "division by zero"),
        ("Int", (math.nan,), "nan can't be converted to an int"),
        ("Int", ("1x",), "'1x' isn't an int"),
        ("__getitem__", ([1, 2], 2), "index 2 is out of range"),
        ("__getitem__", ({"a": 1}, "b"), "no key 'b'"),
        ("pop", ([],), "index -1 is out of range for a length of 0"),
        ("index", ([1], 2), "the int 2 isn't in the list"),
        ("slice", ([1], 0, 1, 0), "step must not be zero"),
        ("mul", ([1], 2**40), "out of memory"),
        ("format", ("{} {}", 1), "more places than the 1 values given"),
        ("item", (torch.ones(2),), r"one element .* float32\[2\]"),
        ("sym_constrain_range_for_size", (-1,), "-1 is below the least allowed value, 0"),
        ("_assert_async", (torch.zeros(1), "no mass"), "AssertionError: no mass"),
        ("_assert_tensor_metadata", (torch.zeros(1), [2]), r"expected the sizes \[2\], but got \[1\]"),
    ],
)
def test_errors(name, args, message):
    with pytest.raises(rushlight.Error, match=message):
        call(f"aten::{name}", *args)


def test_raising_names_the_class():
    def strict(n: int):
        if n < 0:
            raise ValueError(f"{n} is negative")
        return n

    with pytest.raises(rushlight.ModelError, match="ValueError: -3 is negative"):
        load(strict)(-3)


def test_each_print_is_shown_but_a_warning_only_once(capfd):
    model = load(function("print('n is', a); torch.ops.aten.warn('mind the gap'); return a", [1]))
    for n in 1, 1, 2:
        model(n)
    assert capfd.readouterr() == ("n is 1\nn is 1\nn is 2\n", "Warning: mind the gap\n")
