"""`rushlight.Tensor` and the package's functions, against the same expressions in PyTorch."""

import copy
import operator
import pickle

import numpy as np
import pytest
import torch

import rushlight as rl


def assert_same(got, want):
    if isinstance(want, torch.Tensor):
        assert isinstance(got, rl.Tensor)
        torch.testing.assert_close(torch.from_dlpack(got), want, equal_nan=True)
    elif isinstance(want, tuple):
        assert isinstance(got, tuple) and len(got) == len(want)
        for pair in zip(got, want):
            assert_same(*pair)
    else:
        assert (type(got), got) == (type(want), want)


def names(library):
    x = library.arange(24.0).view(2, 3, 4) - 7
    return {"T": library, "np": np, "x": x, "n": library.tensor([[1, 2, 3, 4]]), "mask": x[..., 0] > 0}


BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge".split()


@pytest.mark.parametrize("name", BINARY)
def test_binary_operators(name):
    function = getattr(operator, name)
    a, b = torch.tensor([[1, 2, 5]]), torch.tensor([[2], [3]])
    pairs = [(a, b), (a, 2), (3, b)] + ([] if name in BINARY[7:12] else [(a, 0.5), (2.5, b), (a / 2, b)])
    for pair in pairs:
        assert_same(function(*(rl.tensor(v) if torch.is_tensor(v) else v for v in pair)), function(*pair))
    assert_same(function(a.numpy(), rl.tensor(b)), function(a, b))


@pytest.mark.parametrize("name", BINARY[:12])
def test_in_place_operators(name):
    function = getattr(operator, "i" + name.rstrip("_"))
    want = torch.tensor([4.0, 7.0] if name == "truediv" else [4, 7])
    x = rl.tensor(want)
    view = x[:]
    assert function(x, 2) is x
    assert_same(view, function(want, 2))


INDICES = """0 | -1, 2 | :, 1: | ..., ::2 | None, 0, ..., None | () | ... | 1, 2, 3 | :100 | True | False | 0, True
[1, 0] | [] | range(2) | [0, 1], [2, 0] | [0, 1], :, [3, 0] | 0, :, [1, 2] | :, T.tensor([[0], [2]]), [1, 3] | mask
mask, 1 | mask, [0] | :, mask[0] | x > 3 | [True, False] | T.tensor(1) | np.int64(1) | np.array([1, 0]) | [-1]
None, [1], None, [2] | :, (0, 2) | T.tensor(1):"""


@pytest.mark.parametrize("index", [index.strip() for line in INDICES.splitlines() for index in line.split("|")])
def test_indexing(index):
    ours, theirs = names(rl), names(torch)
    assert_same(eval(f"x[{index}]", ours), eval(f"x[{index}]", theirs))
    for statement in ("x[{0}] += 100", "x[{0}] = x[{0}][None] * 2", "x[{0}].neg_()", "x[{0}] = 2"):
        for scope in (ours, theirs):
            exec(statement.format(index), scope)
        assert_same(ours["x"], theirs["x"])


@pytest.mark.parametrize("index", ["2", "0, 0, 0, 0", "[5]", "..., ...", "1.5", "x", "mask[0]", "'a'", "::-1"])
def test_bad_indices(index):
    scope = names(rl)
    for statement in (f"x[{index}]", f"x[{index}] = x[0, 0]"):
        with pytest.raises(IndexError):
            exec(statement, scope)
    assert_same(scope["x"], names(torch)["x"])


@pytest.mark.parametrize(
    "expression",
    """x.sum(1); x.sum(dim=(0, 2), keepdim=True); x.mean(axis=0); x.max(1); x.max(1).values; x.max(); x.topk(2).indices
    x.view(6, -1); x.view(-1); x.reshape((4, 6)); x.permute(2, 0, 1); n.expand(3, 4); n.repeat(2, 1); x.flip(0, 1)
    x.split(2, 1); x.unbind(); x.size(1); x.stride(); x.dim(); x.numel(); len(x); tuple(x); x.tolist(); x[0].T; x.mT
    -x; +x; abs(x); ~mask; x @ x.mT; x.where(x > 0, 0.0); mask.nonzero(as_tuple=True); T.nonzero(mask); 3 in n
    x.long(); n.float(); x.to(T.float16); n.to(x); x.to('cpu'); x.to(dtype=T.int8); x.view(T.int32); x.type(T.bool)
    bool(n[0, 0]); int(x[0, 0, 0]); float(n[0, 1]); complex(n[0, 1]); [5, 6][n[0, 0]]; f'{x.mean():.2f}'
    T.zeros(2, 3); T.ones((2,), dtype=T.long); T.full((2,), 3); T.arange(1, 5, 2); T.eye(2); x.new_zeros(2, 1)
    T.relu(input=x); T.cat([x, x], dim=1); T.stack((n, n)); T.softmax(x, -1); T.einsum('abc,dc->abd', x, n.float())
    T.add(x, n, alpha=2); T.add(n, 1, out=T.zeros_like(n)); x.clamp_(min=0); x.add_(n) is x; T.meshgrid(n[0], n[0])
    T.tensor(2); T.tensor([1.5, 2]); T.tensor([[True]]); T.tensor([]); T.tensor(range(3)); T.tensor([n[0, 0], n[0, 1]])
    T.tensor(np.ones(2)); T.tensor(np.float64(2)); T.tensor([1], dtype=T.float64); T.result_type(n, 1.5) == T.float32
    np.float32(2) * x; x == None; x.dtype.is_floating_point; T.allclose(x, x); T.randn(2, 3).shape == (2, 3)""".replace(
        "\n   ", ";"
    ).split("; "),
)
def test_expressions(expression):
    assert_same(eval(expression, names(rl)), eval(expression, names(torch)))


def test_tensor_copies_and_as_tensor_shares():
    array = np.zeros(2)
    copied, shared = rl.tensor(array), rl.as_tensor(array)
    array[0] = 1
    assert (copied.tolist(), shared.tolist()) == ([0, 0], [1, 0])


def test_a_seed_repeats_the_numbers():
    rl.manual_seed(3)
    first = rl.randn(4)
    rl.manual_seed(3)
    assert rl.equal(first, rl.randn(4)) and not rl.equal(first, rl.randn(4))


def test_dtypes():
    assert rl.zeros(1).dtype is rl.float32 is rl.float and rl.float32 == "float32"
    for given in (np.int16, np.dtype("int16"), torch.int16, "int16"):
        assert rl.zeros(1, dtype=given).dtype is rl.zeros(1).to(given).dtype is rl.int16
    with pytest.raises(rl.Error, match="'int7' is not a dtype"):
        rl.zeros(1, dtype="int7")


def test_numpy_functions_keep_their_own_meaning():
    x = rl.tensor([[1, 5], [3, 2]])
    assert np.max(x, 0).tolist() == [3, 5] and np.concatenate([x, x]).shape == (4, 2)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(duplicate):
    x = rl.ones(2, dtype=rl.bfloat16)
    assert_same(duplicate(x).mul_(2) + x, torch.full((2,), 3, dtype=torch.bfloat16))


def test_what_does_not_exist():
    assert not hasattr(rl, "append") and not hasattr(rl.ones(1), "zeros")
    with pytest.raises(TypeError):
        rl.ones(1) + "a"
    with pytest.raises(rl.Error, match="not of a str"):
        rl.tensor("a")
