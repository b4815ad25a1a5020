"""A step, which sweeps all parameters at once, does to each what PyTorch's does, however they lie in memory."""

import math

import pytest
import torch
from torch import randn

import rushlight
from oracle import assert_matches

RULES = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.1, "weight_decay": 0.01}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    ("Adam", {"lr": 0.05, "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {"lr": 0.05, "betas": (0.8, 0.9)}),
    ("Adam", {"lr": 0.05, "maximize": True}),
    ("RMSprop", {"lr": 0.05}),
    ("RMSprop", {"lr": 0.05, "alpha": 0.8, "weight_decay": 0.1, "momentum": 0.5, "centered": True, "eps": 0.01}),
    ("Adagrad", {"lr": 0.05, "lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 0.5}),
]
each_rule = pytest.mark.parametrize(("name", "settings"), RULES)


@pytest.fixture(autouse=True)
def three_threads():
    before = rushlight.get_num_threads()
    rushlight.set_num_threads(3)
    yield
    rushlight.set_num_threads(before)


def assorted():
    """Sizes around a vector's and a block's, two dtypes, and every kind of layout."""
    return [
        *(
            randn(size, dtype=dtype)
            for size in (0, 1, 7, 8, 33, 8191, 20001)
            for dtype in (torch.float32, torch.float64)
        ),
        randn(()),
        randn(6, 5, 3, 3).contiguous(memory_format=torch.channels_last),
        randn(9, 7).T,
        randn(9, 14)[:, ::2],
        randn(40)[3:],
    ]


def twins(tensors):
    """Rushlight's leaves and PyTorch's, with the same strides."""
    copies = [torch.empty_strided(x.shape, x.stride(), dtype=x.dtype).copy_(x) for x in tensors]
    return [rushlight.as_tensor(x).requires_grad_() for x in tensors], [x.requires_grad_() for x in copies]


def give_gradients(ours, theirs, gradients):
    for mine, other, gradient in zip(ours, theirs, gradients):
        mine.grad, other.grad = (None, None) if gradient is None else (rushlight.as_tensor(gradient), gradient.clone())


def values(tensors):
    return [x.detach() for x in tensors]


@each_rule
def test_layouts_sizes_and_gradients_that_come_and_go(name, settings):
    ours, theirs = twins(assorted())

    def start(library, tensors):
        return getattr(library.optim, name)(
            [{"params": tensors[::2]}, {"params": tensors[1::2], "lr": 0.01}], **settings
        )

    mine, other = start(rushlight, ours), start(torch, theirs)
    for step in range(4):
        # Every other step, the gradients are row-major whatever their parameters are.
        gradients = [torch.randn_like(x) if step % 2 else randn(x.shape, dtype=x.dtype) for x in theirs]
        give_gradients(ours, theirs, [None if (i + step) % 5 == 0 else g for i, g in enumerate(gradients)])
        mine.step()
        other.step()
        if step == 1:  # A loaded state is row-major too.
            saved, mine = mine.state_dict(), start(rushlight, ours)
            mine.load_state_dict(saved)
    assert_matches(values(ours), values(theirs))
    for number, state in other.state_dict()["state"].items():
        assert_matches({key: mine.state_dict()["state"][number][key] for key in state}, state)


@each_rule
def test_infinities_spread_as_in_pytorch(name, settings):
    ours, theirs = twins([torch.tensor([math.inf, 1, 1, 1] * 5)])
    mine, other = getattr(rushlight.optim, name)(ours, **settings), getattr(torch.optim, name)(theirs, **settings)
    for gradient in ([1, 1e30, math.nan, 0], [1.0, 1, 1, 0]):
        give_gradients(ours, theirs, [torch.tensor(gradient * 5)])
        mine.step()
        other.step()
    assert_matches(values(ours), values(theirs))


def test_threads_change_no_digit():
    results, start, gradients = [], assorted(), assorted()
    for threads in (1, 3):
        rushlight.set_num_threads(threads)
        ours, theirs = twins([x.clone() for x in start])
        give_gradients(ours, theirs, [g.clone() for g in gradients])
        norm = rushlight.nn.utils.clip_grad_norm_(ours, 1)
        rushlight.optim.Adam(ours).step()
        results.append((norm, [x.tolist() for x in ours]))
    assert results[0] == results[1]


def test_parameters_that_share_memory_both_move_it():
    shared = torch.zeros(100_000)
    ours = [rushlight.as_tensor(part).requires_grad_() for part in (shared, shared[10:])]
    for x in ours:
        x.grad = rushlight.ones(x.shape)
    rushlight.optim.SGD(ours, lr=1).step()
    assert shared.tolist() == [-1] * 10 + [-2] * 99_990


def test_half_precision_is_rounded_once():
    start, gradient = randn(50).bfloat16(), randn(50).bfloat16()
    x = rushlight.as_tensor(start.clone()).requires_grad_()
    x.grad = rushlight.as_tensor(gradient)
    rushlight.optim.SGD([x], lr=0.5, momentum=0.9).step()
    assert x.tolist() == (start.float() - 0.5 * gradient.float()).bfloat16().tolist()


def test_the_state_follows_a_change_of_dtype():
    layer = rushlight.nn.Linear(2, 2)
    optimizer = rushlight.optim.Adam(layer)
    for dtype in (rushlight.float32, rushlight.float64):
        optimizer.zero_grad()
        layer.to(dtype)(rushlight.ones(2, dtype=dtype)).sum().backward()
        optimizer.step()
    state = optimizer.state_dict()["state"][0]
    assert state["exp_avg"].dtype == rushlight.float64 and state["exp_avg"].tolist()[0] == pytest.approx([0.19] * 2)


@pytest.mark.parametrize("order", [2, 1, math.inf])
@pytest.mark.parametrize("most", [0.5, 1e9])
def test_clipping_the_norm(order, most):
    ours, theirs = twins(assorted()[2:])
    give_gradients(ours, theirs, [None, *assorted()[3:]])
    norm = rushlight.nn.utils.clip_grad_norm_(ours, most, order)
    assert norm == pytest.approx(torch.nn.utils.clip_grad_norm_(theirs, most, order).item(), rel=1e-6)
    assert_matches([x.grad for x in ours], [x.grad for x in theirs], 1e-6)


def test_clipping_values():
    ours, theirs = twins([*assorted(), randn(12)])
    give_gradients(ours, theirs, [*assorted(), torch.tensor([math.nan, math.inf, -math.inf] * 4)])
    rushlight.nn.utils.clip_grad_value_(ours, 0.3)
    torch.nn.utils.clip_grad_value_(theirs, 0.3)
    assert_matches([x.grad for x in ours], [x.grad for x in theirs])


def test_zero_grad_drops_or_clears():
    layer = rushlight.nn.Linear(2, 1)
    optimizer = rushlight.optim.SGD(layer)
    layer.weight.sum().backward()
    optimizer.zero_grad(set_to_none=False)
    assert layer.weight.grad.tolist() == [[0, 0]] and layer.bias.grad is None
    optimizer.zero_grad()
    assert layer.weight.grad is None


def test_the_state_can_be_read_and_edited():
    def run(library):
        x = library.ones(3, requires_grad=True)
        optimizer = library.optim.Adam([("x", x)], lr=library.tensor(0.125))
        for step in range(4):
            optimizer.step(lambda: (x**3).sum().backward())
            if step == 1:
                optimizer.state[x]["exp_avg"] = optimizer.state[x]["exp_avg"] * -2
            if step == 2:
                optimizer.state[x]["exp_avg_sq"].mul_(9)
        return x.detach(), optimizer.state[x], optimizer.state_dict()["param_groups"][0]["param_names"]

    assert_matches(run(rushlight), run(torch))


@each_rule
def test_states_pass_between_the_libraries(name, settings, tmp_path):
    ours, theirs = twins([randn(3), randn(2, 2)])
    mine, other = getattr(rushlight.optim, name)(ours, **settings), getattr(torch.optim, name)(theirs, **settings)
    assert repr(mine) == repr(other) and mine.state_dict()["param_groups"] == other.state_dict()["param_groups"]
    for _ in range(3):
        give_gradients(ours, theirs, [randn(3), randn(2, 2)])
        mine.step()
        other.step()
        rushlight.save_weights(tmp_path / "state.pt", mine.state_dict())
        mine.load_state_dict(other.state_dict())
        other.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    assert_matches(values(ours), values(theirs))


def test_a_state_that_does_not_fit_is_refused():
    ours, theirs = twins([randn(3)])
    give_gradients(ours, theirs, [randn(3)])
    (optimizer := rushlight.optim.Adam(ours)).step()
    for other, message in [
        (rushlight.optim.Adam(twins([randn(3), randn(3)])[0]), "parameters"),
        (rushlight.optim.Adam(twins([randn(4)])[0]), "exp_avg"),
        (rushlight.optim.SGD(ours), "SGD"),
    ]:
        with pytest.raises(ValueError, match=message):
            other.load_state_dict(optimizer.state_dict())


def test_an_optimizer_of_ones_own():
    def run(library):
        class Signs(library.optim.Optimizer):
            def __init__(self, params):
                super().__init__(params, {"lr": 0.25})

            @library.no_grad()
            def step(self):
                for group in self.param_groups:
                    for x in group["params"]:
                        self.state[x]["total"] = self.state[x].get("total", 0) + x.grad
                        x.add_(self.state[x]["total"].sign(), alpha=-group["lr"])

        x, saved = library.tensor([0.3, -1.0], requires_grad=True), None
        for _ in range(4):
            optimizer = Signs([x])
            optimizer.load_state_dict(saved or optimizer.state_dict())
            optimizer.zero_grad()
            (x * x).sum().backward()
            optimizer.step()
            saved = optimizer.state_dict()
        return x.detach(), saved

    assert_matches(run(rushlight), run(torch))
