"""How arrays and other Python objects enter a model and come back."""

import collections
import enum
import gc
import weakref
from typing import Any, NamedTuple

import numpy as np
import pytest
import torch
from torch import Tensor

import rushlight
from oracle import assert_matches, from_source, load

NUMPY_DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
NUMPY_DTYPES += ["complex64", "complex128"]


class Point(NamedTuple):
    x: Tensor
    weight: float


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


@torch.jit.script
class Tally:
    def __init__(self, count: int):
        self.count = count


def grid():
    return np.arange(12, dtype=np.float32).reshape(3, 4)


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(array):
    result = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1).reshape(array.shape)
    result[...] = array
    return result


def field_of_a_record(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("padding", "u1")])
    records["value"] = array
    return records["value"]


@pytest.fixture(scope="module")
def echo():
    def echo(x: Any) -> Any:
        return x

    return load(echo)


@pytest.fixture(scope="module", params=[False, True], ids=["interpreted", "compiled"])
def increment(request):
    return load(from_source("def increment(x):\n    return x.add_(1)"), compile=request.param)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_arrays_cross_without_a_copy(echo, dtype):
    array = grid().astype(dtype)
    result = echo(array)
    assert (result.dtype, result.shape, result.ndim, result.numel(), len(result)) == (dtype, (3, 4), 2, 12, 3)
    for view in (np.asarray(result), result.numpy(), np.from_dlpack(result)):
        np.testing.assert_array_equal(view, array, strict=True)
        assert np.shares_memory(view, array)
    assert not np.shares_memory(np.array(result), array)
    assert not np.shares_memory(np.from_dlpack(result, copy=True), array)
    assert result.tolist() == array.tolist()


@pytest.mark.parametrize("dtype", [*NUMPY_DTYPES, "bfloat16"])
def test_torch_tensors_cross_without_a_copy(echo, dtype):
    tensor = torch.tensor(grid()).to(getattr(torch, dtype)).t()[1:]
    back = torch.from_dlpack(echo(tensor))
    assert (back.data_ptr(), back.stride()) == (tensor.data_ptr(), tensor.stride())
    assert_matches(back, tensor, 0)


def test_torch_tensors_that_dlpack_cannot_describe(echo):
    z = torch.randn(3, dtype=torch.complex64)
    for tensor in (torch.randn(3, requires_grad=True) * 2, torch.nn.Parameter(z), z.conj(), z.conj().imag):
        assert_matches(echo(tensor), tensor, 0)


def test_bfloat16_reaches_numpy_as_float32(echo):
    result = echo(torch.tensor([1.5, -3], dtype=torch.bfloat16))
    np.testing.assert_array_equal(np.asarray(result), np.float32([1.5, -3]), strict=True)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(result, copy=False)


@pytest.mark.parametrize(
    "view", [lambda a: a, np.transpose, lambda a: a[1:, ::2], lambda a: a[1, 2, ...], lambda a: a[:0]]
)
def test_in_place_writes_reach_the_caller(increment, view):
    array, want = grid(), grid()
    view(want)[...] += 1
    increment(view(array))
    np.testing.assert_array_equal(array, want)


@pytest.mark.parametrize(
    "awkward",
    [
        read_only,
        misaligned,
        field_of_a_record,
        lambda a: a[::-1, ::-2],
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: np.broadcast_to(a, (2, 3, 4)),
    ],
)
def test_awkward_arrays_are_read_but_never_written(echo, increment, awkward):
    array = awkward(grid())
    np.testing.assert_array_equal(echo(array), array)
    with pytest.raises(rushlight.Error, match=r"read-only|share one place"):
        increment(array)
    np.testing.assert_array_equal(array, awkward(grid()))


@pytest.mark.parametrize("compile", [False, True])
def test_arguments_that_share_memory_alias(compile):
    model = load(
        from_source("def f(a, b):\n    before = b * 1\n    a.add_(1)\n    return b - before, a is b"), compile=compile
    )
    array = grid()
    assert_matches(model(array, grid()), (torch.zeros(3, 4), False))
    assert_matches(model(array, array), (torch.ones(3, 4), True))
    assert_matches(model(array[0, :2], array[0, 1:]), (torch.tensor([1.0, 0, 0]), False))


def test_a_tensor_keeps_its_array_alive_and_then_lets_go(echo):
    array = grid()
    alive, view = weakref.ref(array), np.asarray(echo(array))
    del array
    gc.collect()
    assert alive() is not None and view[2, 3] == 11
    del view
    assert alive() is None


def test_a_model_lets_go_of_an_array_during_a_call():
    model = load(from_source("def forward(self, x):\n    self.kept = x", kept=torch.zeros(3, 4)))
    array = grid()
    alive = weakref.ref(array)
    model(array)
    del array
    model(grid())
    assert alive() is None


def test_a_tensor_of_one_element_is_a_number(echo):
    assert_matches(
        [echo(np.array([value])).item() for value in (True, 2**62 + 1, 0.1, 1j)], [True, 2**62 + 1, 0.1, 1j], 0
    )
    half = echo(np.array(-2.5))
    assert (float(half), int(half), bool(half), bool(echo(np.zeros(1)))) == (-2.5, -2, True, False)
    assert repr(half) == "tensor(-2.5, float64[])"
    with pytest.raises(TypeError, match="no length"):
        len(half)
    with pytest.raises(rushlight.Error, match=r"one element.*float32\[3, 4\]"):
        bool(echo(grid()))


def test_plain_values_come_back_as_they_were(echo):
    value = {"a": [None, True, -(2**63), 0.5, 1 + 2j], 3: ("naïve\0", "\udcff", (), []), "b": {"x": torch.ones(2)}}
    assert_matches(echo(value), value, 0)
    assert_matches(echo(collections.UserDict(z=1, a=torch.Size([2]))), {"z": 1, "a": (2,)})


def test_what_is_one_object_stays_one(echo):
    array, items = grid(), [1]
    first, second, left, right = echo((array, array, items, items))
    assert first is second and left is right


def test_numpy_scalars_follow_the_signature():
    def describe(x: Tensor, count: int, gain: float, flag: bool, more: list[Tensor | None]):
        return x, count, gain, flag, more

    got = load(describe)(np.float64(1), np.uint16(2), np.float32(0.5), np.True_, [np.int32(3)])
    want = torch.tensor(1, dtype=torch.float64), 2, 0.5, True, [torch.tensor(3, dtype=torch.int32)]
    assert_matches(got, want)


def test_named_tuples():
    def double(point: Point) -> Point:
        return Point(point.x * 2, point.weight * 2)

    model, x = load(double), torch.ones(2)
    for point in (Point(x, 1.5), (x, 1.5), collections.namedtuple("Other", "x weight")(x, 1.5)):
        assert_matches(model(point), Point(x * 2, 3.0))
    assert type(model(point)).__name__ == "Point" and model(model(point)).weight == 6


def test_enums():
    def swap(colour: Colour) -> Colour:
        return Colour.BLUE if colour == Colour.RED else Colour.RED

    model = load(swap)
    assert_matches(model(Colour.RED), Colour.BLUE)
    assert_matches(model(model(Colour.RED)), Colour.RED)
    assert_matches(model(enum.IntEnum("Colour", "RED BLUE", module="elsewhere").RED), Colour.BLUE)
    with pytest.raises(rushlight.Error, match="Colour"):
        model("RED")


def test_devices():
    def name(device: torch.device):
        return device

    assert [load(name)(device) for device in ("cpu", torch.device("cpu"))] == ["cpu", "cpu"]


def test_objects_of_the_model_can_be_read_and_passed_back():
    def advance(tally: Tally | None) -> Tally:
        return Tally(0 if tally is None else tally.count + 1)

    model = load(advance)
    tally = model(model(None))
    assert (tally.count, dir(tally), hasattr(tally, "nothing")) == (1, ["count"], False)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value, value]
    return value


def circular():
    value = {"items": []}
    value["items"].append((value,))
    return value


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (circular, "a dict contains itself"),
        (lambda: nested(10_000), "nested more than 200 levels"),
        (lambda: 2**63, "doesn't fit in 64 bits"),
        (lambda: "\ud800", "surrogates not allowed"),
        (lambda: {1, 2}, "can't take an object of type set"),
        (lambda: np.ones(2, np.uint32), "dtype uint32 can't be used as a tensor"),
        (lambda: np.array(["a"]), "dtype <U1 can't be used as a tensor"),
        (lambda: np.array([None]), "dtype object can't be used as a tensor"),
        (lambda: torch.ones(2, device="meta"), "meta"),
        (lambda: torch.eye(2).to_sparse(), "layout"),
    ],
)
def test_what_no_model_can_take(echo, make, message):
    with pytest.raises(rushlight.Error, match=f"the argument 'x': .*{message}"):
        echo(make())
