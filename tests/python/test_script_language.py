"""Functions that `torch.jit.script` accepts: from source, from the file that we save, and from its own file."""

import cmath
import dataclasses
import functools
import math
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.utils import _pair, _quadruple, _single, _triple

import rushlight
from oracle import assert_matches, saved
from scripted import CPU, Card, Level, Side, agrees

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


class Number:
    def __init__(self, value: int):
        self.value = value

    def __mod__(self, other: int) -> int:
        return self.value % other

    def __and__(self, other: int) -> int:
        return self.value & other

    def __lt__(self, other: int) -> bool:
        return self.value < other

    def __ne__(self, other: int) -> bool:
        return self.value > other

    def __neg__(self) -> int:
        return -self.value

    def __int__(self) -> int:
        return self.value

    def __iadd__(self, other: int):
        self.value += 2 * other
        return self

    def __enter__(self) -> int:
        self.value += 10
        return self.value

    def __exit__(self, kind: Any, error: Any, traceback: Any):
        self.value *= 2


@torch.jit.script
@dataclasses.dataclass
class Span:
    start: int
    stop: int = 3

    def __post_init__(self):
        self.stop += 1


def passed_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@passed_on
def scaled(x: Tensor, by: float = 2.0):
    return x * by


def largest(x):
    return x.max(0)


def views(x):
    return (
        x.view(12),
        x.view(-1),
        x[0].view(4),
        x[:, 0].clone().view(3),
        x.view(x.numel()),
        x.view(size=[6, 2]),
        x.unflatten(1, 2, 2),
    )


def repeats(x):
    return _single(2), _pair(x.size(0)), _triple([1, 2, 3]), _quadruple(0.5), _pair((4, 5))


def forces(x):
    x = x.detach().requires_grad_()
    gradient = torch.autograd.grad([x.sin().sum()], [x])[0]
    assert gradient is not None
    return gradient, x.requires_grad, x.is_leaf, x.requires_grad_(False).requires_grad


def tensor_methods(x):
    picked = x.where(x > 0, other=x * 2), x.where(condition=x > 0, other=x * 3), (x.abs() + 1).polygamma(1)
    return picked, x.cfloat(), x.double(), x.data, x.is_mtia, x.nbytes, x.ndim


def norms(x):
    return torch.norm(x), torch.norm(x, dim=1), torch.norm(x, "nuc"), torch.norm(x, 1, (0, 1), True), x.norm(2, 1)


def subscripts(x):
    rows = slice(1, 3)
    return x[rows], x[slice(2), slice(None, None, 2)], x[Ellipsis, 0]


def builtin_functions(x):
    n = x.size(1)
    return hex(n * 9), bin(n), oct(n * 9), chr(n + 97), ord("a"), complex(n, 0.5), hash(n)


def mathematics(x):
    n = float(x.size(1))
    return math.remainder(7.0, n), cmath.sqrt(complex(-n, 0.0)), cmath.phase(complex(n, 1.0)), math.gcd(6, x.size(1))


def container_methods(x):
    sizes, table = [3, x.size(1), 1], {"a": 1, "b": 2}
    sizes.sort(reverse=True)
    sizes *= 2
    return sizes, table.popitem(), table, torch.broadcast_shapes(x.shape, [2, 1, 1])


def special_methods(x):
    n = Number(x.size(1) + 3)
    n += 1
    return n % 4, n & 3, n < 8, n != 20, -n, int(n)


def managers(x):
    n = Number(x.size(0))
    with n as entered, torch.autograd.profiler.record_function("step"):
        inside = n.value + entered
    return inside, n.value


def futures(x):
    first, second = torch.jit.fork(scaled, x, by=3.0), torch.jit._awaitable(largest, x)
    return first.wait() + torch.jit.wait(first), torch.jit._awaitable_wait(second)[0]


def arguments(x):
    return scaled(x, x.sum()), largest(x).indices, Span(1).stop, Span(stop=7, start=2).stop


def optional_entry(x):
    table = {"a": x, "b": x + 1}
    found: Tensor | None = table["b"] if "b" in table else None
    items = [x * 2]
    first: Tensor | None = items[0] if len(items) > x.dim() - 2 else None
    return found, first


def sorted_objects(x):
    cards = [Card(x.size(1), "a"), Card(1, "b"), Card(5, "c"), Card(9, "d")]
    del cards[3][7]
    rising = [card.name for card in sorted(cards)]
    cards.sort()
    return rising, [card.name for card in cards], id(cards[0]) == id(cards[0]), id(cards[0]) == id(cards[1])


def level_of(level: Level):
    return level.value


def enums(x):
    level = Level.HIGH if x.dim() > 1 else Level.LOW
    return [side.name for side in Side], level_of(level), level == Level.LOW


def extremes(x):
    return min([1, 2], [1, x.dim() + 3]), max([1.0], [2.0]), max([x.dim() > 5, True]), abs(complex(x.size(0), 4))


def anything(x):
    items: list[Any] = [1, [2], (3, 4), x]
    kinds = [(isinstance(item, list), isinstance(item, tuple)) for item in items]
    some: int | None = x.dim() if x.dim() > 0 else None
    return kinds, torch.jit._unwrap_optional(some) + 1, dict([("a", 1), ("b", 2)], b=3)


def ones_on(device: torch.device = CPU, dtype: torch.dtype = torch.float64):
    return torch.ones(2, device=device, dtype=dtype)


def initializers(x):
    drawn = nn.init.uniform_(x.clone(), 5.0, 5.5), nn.init.normal_(x.clone(), -50.0, 0.1)
    fixed = nn.init.zeros_(x.clone().requires_grad_()), nn.init.constant_(ones_on(), 2.0)
    return fixed, drawn[0].floor(), (drawn[1] / 10).round()


def gradient_mode(x):
    before = torch.is_grad_enabled()
    torch.set_grad_enabled(False)
    inside = torch.is_grad_enabled()
    torch.set_grad_enabled(before)
    return inside


def legacy_annotations(x: torch.FloatTensor):
    return x + 1


@pytest.mark.parametrize(
    "function",
    [
        *(views, repeats, forces, tensor_methods, norms, subscripts, builtin_functions, mathematics),
        *(container_methods, special_methods, managers, futures, arguments, optional_entry, legacy_annotations),
        *(sorted_objects, enums, extremes, anything, initializers, gradient_mode),
    ],
)
def test_functions(function):
    agrees(function, torch.randn(3, 4))


def test_a_missing_operator_is_typed_by_its_schema_and_fails_only_if_reached():
    def f(x, sparse: bool):
        if sparse:
            values, indices = torch.ops.aten._sparse_mm_reduce_impl(x, x, "sum")
            return values + indices
        return x

    scripted = agrees(f, torch.randn(2, 2), False)
    with pytest.raises(rushlight.UnsupportedError, match="aten::_sparse_mm_reduce_impl is unsupported"):
        scripted(torch.randn(2, 2), True)


def test_objects_that_are_sorted_in_reverse_keep_the_order_of_equals():
    def f(x):
        cards = [Card(1, "a"), Card(x.dim(), "b"), Card(1, "c"), Card(2, "d")]
        cards.sort(reverse=True)
        return [card.name for card in cards]

    assert rushlight.script(f)(torch.ones(1, 1)) == ["b", "d", "a", "c"]


@torch.jit.interface
class Ranked:
    def __lt__(self, other: Card) -> bool:
        pass


def with_generator(x):
    return torch.rand(2, generator=torch.Generator())


def with_interfaces(x):
    items: list[Ranked] = [Card(1, "a")]
    return len(items)


def with_name(x):
    return Level.LOW.name


@torch.autocast("cpu")
def with_decorator(x):
    return x @ x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (with_generator, "calling 'Generator'"),
        (with_interfaces, "the interface Ranked"),
        (with_name, "the name of a member of an IntEnum"),
        (with_decorator, "decorate_autocast"),
    ],
)
def test_what_is_unsupported_is_named(function, message):
    with pytest.raises(rushlight.UnsupportedError, match=message):
        rushlight.script(function)


def test_a_bool_for_a_number_is_saved_such_that_pytorch_takes_it():
    def f(x, flag: bool):
        mask = x > 0
        return (
            mask.masked_fill(x < -1, True),
            mask * flag,
            torch.full([2], flag),
            torch.tensor(flag),
            x + flag,
            torch.full_like(x, flag),
            torch.where(mask, flag, False),
        )

    x, scripted = torch.randn(9), rushlight.script(f)
    with saved(scripted) as path:
        loaded = torch.jit.load(path)
    for model in (scripted, loaded, loaded, loaded):  # PyTorch optimises after two calls.
        assert_matches(model(x, True), f(x, True))


def mixed_precision(x, w):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        y = scaled(F.linear(x, w))
        low = x @ w
        kept = low.relu(), low.softmax(0), low.sum(dtype=torch.bfloat16), torch.cat([low, low])
        widened = low.exp(), low.sum(), low + low, F.layer_norm(low, [4]), low.log_softmax(0), low.logsumexp(0)
        with torch.autocast("cpu", enabled=False):
            exact = x @ w
    with torch.autocast("cuda", dtype=torch.float16):
        return y, kept, widened, exact, x @ w


def test_autocast():
    # Every product and sum of these is exact in bfloat16, so only the casts round.
    x, w = torch.randint(-2, 3, (2, 4, 4)) * 1.001
    agrees(mixed_precision, x, w)


def summed(x):
    total, count, best = 0.0, 0, 0.0
    for i in range(x.size(0)):
        total += x[i]
        if bool(x[i] > 1):
            count += (x[i] > 0).long()
            best = x[i]
    return total, count, best


def test_a_number_that_is_given_a_tensor_stays_a_number():
    scripted = agrees(summed, torch.tensor([1.0, 5.0, 2.0]))
    with pytest.raises(rushlight.Error, match="requires a gradient can't stand for a number"):
        scripted(rushlight.ones(2, requires_grad=True))


def test_pytorch_loads_a_search_of_any_list():
    def search(x, flags: list[bool], tensors: list[Tensor]):
        return x in tensors, x + 5 in tensors, True in flags

    arguments = torch.ones(()), [False], [torch.zeros(()), torch.ones(())]
    with saved(rushlight.script(search)) as path:
        assert torch.jit.load(path)(*arguments) == rushlight.load(path)(*arguments) == search(*arguments)
