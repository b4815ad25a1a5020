"""What only a trace of PyTorch's code has to follow: what its bindings settle without calling an operator."""

import copy
import functools

import numpy as np
import pytest
import torch
from torch import nn
from torch._higher_order_ops import scan
from torch.nn import functional as F
from torch.nn.utils import rnn

import rushlight
from saving import assert_same, run_saved
from test_trace_sizes import assert_one_path_serves


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "trace.pt")


def test_a_buffer_may_be_assigned_a_conversion_that_does_nothing(file):
    class Table(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Buffer(torch.randn(3))

        def forward(self, x):
            self.table = self.table.to(device=x.device, dtype=x.dtype)
            return x + self.table

    assert_one_path_serves(Table(), (torch.randn(2, 3),), (torch.randn(4, 3),), file)
    with pytest.raises(rushlight.UnsupportedError, match="assigns its buffer"):
        rushlight.trace(Table(), torch.randn(2, 3).double())


def refilled(x):
    array = np.zeros(1, np.float32)
    for i in range(3):
        array[:] = i
        x = x + torch.from_numpy(array)
    return x


@pytest.mark.parametrize(
    "function",
    [
        refilled,
        lambda x: torch.Tensor([x[0, 0], x[0, 1]]),
        lambda x: copy.deepcopy(x).add_(1) + x,
        lambda x: torch.func.grad(lambda x: (x * x).mean() / x.size(0))(x),
        lambda x: torch.vmap(torch.dot)(x, x),
        lambda x: torch.cond(x[0, 0] > 0, torch.sin, torch.cos, (x,)),
        lambda x: torch.while_loop(lambda x: x.abs().sum() < 20, lambda x: (x * 2,), (x,)),
        torch.compile(lambda x: x[0] * x.size(1), backend="eager"),
    ],
)
def test_what_pytorch_reads_without_an_operator_is_guarded(function):
    traced = rushlight.trace(function, x := torch.randn(2, 3))
    for each in (x, -x, torch.randn(4, 5)):
        assert_same(traced(each), function(each))


def changed_through_its_array(x):
    table = torch.from_numpy(array := np.ones(2, np.float32))
    y = x + table
    array += 1
    return y + table


@pytest.mark.parametrize(
    ("function", "example", "message"),
    [
        (changed_through_its_array, torch.ones(2), "a write to a tensor through NumPy"),
        (lambda x: x + torch.rand(2, generator=torch.Generator()), torch.ones(2), "torch.Generator"),
        (lambda x: x * 2, torch.ones(2).to_sparse(), "sparse"),
        (lambda x: scan(lambda a, b: (a + b, a * b), x[0].clone(), x), torch.ones(2), "higher-order operator `scan`"),
    ],
)
def test_what_a_trace_cannot_follow_is_refused(function, example, message):
    with pytest.raises(rushlight.UnsupportedError, match=message):
        rushlight.trace(function, example)


@pytest.mark.parametrize(
    ("call", "other"),
    [
        (lambda x: x.contiguous(), torch.randn(2, 3, 4, 5).mT),
        (lambda x: x.contiguous(memory_format=torch.channels_last), torch.randn(2, 3, 4, 5)),
        (lambda x: x.reshape(x.shape[0], 1, 1, -1).reshape(x.shape), torch.randn(2, 3, 4, 5).mT),
        (lambda x: x.float(), torch.randn(2, 3, 4, 5).double()),
        (lambda x: F.relu(x), torch.randn(2, 3, 4, 5).double().mT),
        (lambda x: x.type(torch.float32), torch.randn(2, 3, 4, 5).double()),
        (lambda x: x.conj().clone(), torch.randn(2, 3, 4, 5, dtype=torch.cfloat)),
    ],
)
def test_a_call_that_did_nothing_is_recorded(call, other, file):
    assert_one_path_serves(lambda x: (call(x).add_(1) * 1, x * 1), (torch.ones(1, 1, 1, 1),), (other,), file)


def doubled_copy(x):
    y = x.float()
    if y is x:
        y = y.clone()
    return y.mul_(2)


def fourth_or_none(x):
    try:
        return x.flatten()[3]
    except IndexError:
        return x.sum() * 0


def factor_or_itself(x):
    try:
        return torch.linalg.cholesky(x.float())
    except torch.linalg.LinAlgError:
        return x * 1


SQUARES = [torch.eye(2), -torch.eye(2), torch.eye(2).double(), torch.eye(1), (torch.eye(3) + 1).T]


@pytest.mark.parametrize(
    "function",
    [
        doubled_copy,
        lambda x: x + 1 if x.contiguous() is x else x - 1,
        lambda x: x + (F.dropout(x, training=False) is x),
    ],
)
@pytest.mark.parametrize("example", SQUARES)
def test_whether_a_call_gave_its_argument_back_is_guarded(function, example):
    traced = rushlight.trace(function, example.clone())
    for x in SQUARES:
        given = x.clone()
        assert_same(traced(given), function(x.clone()))
        assert_same(given, x)


@pytest.mark.parametrize(("function", "example"), [(fourth_or_none, torch.eye(1)), (factor_or_itself, -torch.eye(2))])
def test_what_made_a_call_raise_is_guarded(function, example):
    traced = rushlight.trace(function, example)
    for x in (example, torch.eye(2), SQUARES[-1]):
        assert_same(traced(x), function(x))


def test_an_error_of_sizes_leaves_the_values_free(file):
    assert_one_path_serves(fourth_or_none, (torch.ones(3),), (torch.randn(3),), file)


def test_a_seed_is_set_on_each_call(file):
    rushlight.trace(lambda x: (torch.manual_seed(3), x + torch.randn(2))[1], x := torch.zeros(2)).save(file)
    for model in (torch.jit.load(file), rushlight.load(file)):
        assert_same(model(x), model(x))


def test_two_results_that_were_one_tensor_stay_apart(file):
    def residuals(a, b):
        return torch.linalg.lstsq(a, b, driver="gels").residuals

    square, tall = (torch.eye(3), torch.randn(3, 2)), (torch.eye(4, 3), torch.randn(4, 2))
    assert_one_path_serves(residuals, square, tall, file)


def test_a_call_that_did_nothing_in_rushlight_is_recorded():
    traced = rushlight.trace(lambda x: x.contiguous().add_(1) + x, rushlight.zeros(2, 2))
    assert traced(rushlight.zeros(2, 2).T).tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.to("cpu"),
        lambda x: x.cpu(),
        lambda x: torch.ones(2).to(x),
        lambda x: x.new_tensor([0.1]),
        lambda x: x.new(2).zero_(),
        lambda x: torch.as_tensor(x),
        lambda x: x * x.itemsize * x.nbytes * len(x.type()),
    ],
)
def test_the_dtype_of_the_example_is_not_built_in(function):
    x = torch.randn(2).double()
    assert_same(rushlight.trace(function, torch.ones(2))(x), function(x))


def test_the_code_sees_the_strides_of_the_example():
    traced = rushlight.trace(lambda x: x * x.stride(0), x := torch.randn(8)[::2])
    assert_same(traced(x), x * 2)


class Marked(torch.Tensor):
    pass


@pytest.mark.parametrize("handle", [lambda x: x.as_subclass(Marked), lambda x: nn.Parameter(x, requires_grad=False)])
def test_a_new_handle_to_a_tensor_is_no_constant(handle):
    traced = rushlight.trace(lambda x: handle(x + 1) * 2, torch.ones(2))
    assert traced(torch.zeros(2)).tolist() == [2, 2]


def test_a_branch_on_a_random_number_agrees_with_it():
    def function(x):
        drawn = torch.rand(())
        return drawn, x + 1 if drawn > 0.5 else x - 1

    for _ in range(6):
        traced = rushlight.trace(function, torch.zeros(()))
        for _ in range(12):
            traced.add_example(torch.zeros(()))
        drawn, y = traced(torch.zeros(()))
        assert (drawn.item() > 0.5) == (y.item() == 1)


@pytest.mark.parametrize(
    "write", [lambda x: x.numpy().fill(2), lambda x: x.apply_(abs), lambda x: setattr(x, "data", x + 1)]
)
def test_a_write_without_an_operator_is_refused(write):
    with pytest.raises(rushlight.UnsupportedError, match="can't follow a write"):
        rushlight.trace(lambda x: (write(x), x * 1)[1], torch.ones(2))


def test_a_write_through_a_view_of_a_buffer_is_undone():
    class Counts(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("counts", torch.zeros(2))

        def forward(self, x):
            return x + self.counts[1].add_(1) + self.counts.data.add_(1)

    traced = rushlight.trace(model := Counts(), torch.ones(2))
    assert not model.counts.any()
    assert_same(traced(torch.ones(2)), model(torch.ones(2)))


def running_sums(x, scale: int = 1):
    sums = x * scale
    for i in range(1, x.size(0)):
        sums[i] += sums[i - 1]
    return sums


class Sums(nn.Module):
    def forward(self, x):
        return running_sums(x)

    @torch.jit.export
    def scaled(self, x, scale: int):
        return running_sums(x, scale)


class Calls(nn.Module):
    def __init__(self, call):
        super().__init__()
        self.sums, self.call = torch.jit.script(Sums()), call

    def forward(self, x):
        return self.call(self, x + 1) * 2


@pytest.mark.parametrize(
    "call",
    [
        lambda _, x: torch.jit.script(running_sums)(x),
        lambda _, x: torch.jit.script(running_sums)(x, scale=x.size(0)),
        lambda self, x: self.sums.forward(x),
        lambda self, x: self.sums.scaled(x, x.size(0) + 1),
    ],
)
def test_scripted_code_keeps_its_control_flow(call, file):
    torch.jit.script(running_sums)
    assert_one_path_serves(model := Calls(call), (torch.randn(2),), (torch.randn(5),), file)
    assert "sums" in dict(rushlight.trace(model, torch.ones(2)).named_children())


@pytest.mark.parametrize("layer", [nn.GRU, nn.LSTM])
def test_packed_sequences(layer, file):
    def pack(*lengths):
        return rnn.pack_sequence([torch.randn(n, 3) for n in lengths], enforce_sorted=False)

    def inside(x, lengths):
        return rnn.pad_packed_sequence(model(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))[0])

    model, args = layer(3, 4), (torch.randn(6, 3, 3), torch.tensor([2, 6, 1]))
    traced = rushlight.trace(inside, (torch.randn(4, 2, 3), torch.tensor([3, 4])))
    assert_same(traced(*args), inside(*args))
    traced.save(file)
    assert_same(torch.jit.load(file)(*args), inside(*args))
    other = pack(1, 5, 2)
    assert_same(rushlight.trace(model, (pack(2, 3),))(other), model(other))


def test_declared_dimensions_of_containers_and_of_multiples():
    def function(x, past):
        return torch.cat([x.view(-1, 4).flatten(), *past["keys"]])

    example, dynamic = (torch.ones(4), {"keys": [torch.ones(2), torch.ones(3)]}), {"x": 0, "past": [-1]}
    other = torch.randn(12), {"keys": [torch.randn(1), torch.randn(7)]}
    assert_same(rushlight.trace(function, example, dynamic=dynamic).clone()(*other), function(*other))
    with pytest.raises(rushlight.Error, match=r"declared dynamic.*size\(past\[0\], 0\)"):
        rushlight.trace(lambda past: past[0] * len(past[0]), [torch.ones(2)], dynamic={"past": [0]})
    with pytest.raises(rushlight.Error, match=r"'n', but the arguments that hold tensors are \['x'\]"):
        rushlight.trace(lambda x, n: x * n, (torch.ones(2), 3), dynamic={"n": [0]})


def masked(x):
    mask = torch.full(x.shape, False)
    mask[0] = True
    mask &= True
    return mask, torch.where(x > 0, True, mask), x.masked_fill(mask, False), (x > 0) == True, mask + True  # noqa: E712


@pytest.mark.parametrize(
    "function",
    [
        masked,
        lambda x: x[:, [1, 0]] * torch.tensor([1.0, 2.0]) + torch.tensor(3),
        lambda x: x.view(torch.int32) >> 23,
        lambda x: torch.gradient(x, spacing=[2.0, 1.0]),
    ],
)
def test_pytorch_runs_the_file(function, file):
    assert_one_path_serves(function, (torch.randn(2, 2),), (torch.randn(3, 2),), file)


def exponents(x):
    return x.view(torch.int32) >> 23


def cleared(x):
    x.view(torch.int32).zero_()
    return x


@pytest.mark.parametrize("make", [rushlight.script, functools.partial(rushlight.trace, example_inputs=torch.ones(2))])
def test_a_view_as_another_dtype_is_saved_unless_a_write_could_tell(make, file):
    make(exponents).save(file)
    for result in run_saved(file, x := torch.randn(3)):
        assert_same(result, exponents(x))
    assert not make(cleared)(x).any()
    with pytest.raises(rushlight.UnsupportedError, match="views a tensor as another dtype and writes in place"):
        make(cleared).save(file)


def tabled(layers, library):
    class Tabled(layers.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("kept", library.randn(2))
            self.register_buffer("table", library.ones(2), persistent=False)

        def forward(self, x):
            return x * self.kept + self.table

    return layers.Sequential(Tabled())


@pytest.mark.parametrize(
    "make",
    [
        lambda: tabled(rushlight.nn, rushlight),
        lambda: rushlight.script(tabled(nn, torch)),
        lambda: rushlight.trace(tabled(nn, torch), torch.ones(2)),
    ],
)
def test_state_dicts_leave_out_buffers_that_are_not_persistent(make, file):
    model, other, x = make(), tabled(nn, torch), torch.randn(2)
    model(x)
    model.save(file)
    assert_same(torch.jit.load(file)(x), model(x))
    for each in (model, model.clone(), rushlight.load(file)):
        assert list(each.state_dict()) == ["0.kept"] and list(dict(each.named_buffers())) == ["0.kept", "0.table"]
        each.load_state_dict(other.state_dict())
        assert_same(each(x), other(x))


def test_a_buffer_can_be_made_persistent_again():
    model = tabled(rushlight.nn, rushlight)[0]
    model.register_buffer("table", rushlight.ones(2))
    assert list(model.state_dict()) == ["kept", "table"] and repr(model) == "Tabled()"


def test_a_module_that_is_converted_in_forward():
    class Router(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(3, 2)

        def forward(self, x):
            self.layer = self.layer.to(x.dtype)
            return self.layer(x)

    model, x = Router(), torch.randn(4, 3)
    traced = rushlight.trace(model, torch.randn(1, 3))
    torch.testing.assert_close(torch.from_dlpack(traced(x).detach()), model(x))
    with pytest.raises(rushlight.UnsupportedError, match="can't convert the weights of a Linear"):
        traced(x.double())
    assert model.layer.weight.dtype == torch.float32
