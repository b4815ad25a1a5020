"""Torch code that uses autograd, under a trace: it is right, refused, or warned of."""

import pytest
import torch
from torch import func, nn
from torch.autograd import forward_ad
from torch.autograd.functional import hessian, hvp, jacobian, jvp, vhp, vjp
from torch.utils.checkpoint import checkpoint

import rushlight
from saving import assert_same


class Net(nn.Module):
    def __init__(self, code):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
        self.code = code

    def forward(self, x):
        return self.code(self.layers, x)


def total(f):
    return lambda x: f(x).sum()


def dual(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, x))).tangent


def marked_afterwards(f, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(f(x).sum().requires_grad_(), x, materialize_grads=True)


REFUSED = {
    "grad": lambda f, x: torch.autograd.grad(f(x.requires_grad_()).sum(), x),
    "backward": lambda f, x: f(x).sum().backward(),
    "marked afterwards": marked_afterwards,
    "jacobian": jacobian,
    "vectorized": lambda f, x: jacobian(f, x, vectorize=True),
    "forward jacobian": lambda f, x: jacobian(f, x, vectorize=True, strategy="forward-mode"),
    "hessian": lambda f, x: hessian(total(f), x),
    "vjp": lambda f, x: vjp(f, x, x),
    "jvp": lambda f, x: jvp(f, x, x),
    "vhp": lambda f, x: vhp(total(f), x, x),
    "hvp": lambda f, x: hvp(total(f), x, x),
    "gradcheck": lambda _, x: x * torch.autograd.gradcheck(torch.sin, x.double().requires_grad_()),
    "dual": dual,
    "func.jvp": lambda f, x: func.jvp(f, (x,), (x,)),
    "func.jacfwd": lambda f, x: func.jacfwd(f)(x),
    "func.hessian": lambda f, x: func.hessian(total(f))(x),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_derivative_that_a_trace_cannot_hear_is_refused(name):
    with pytest.raises(rushlight.UnsupportedError, match="can't use autograd"):
        rushlight.trace(Net(REFUSED[name]), torch.randn(3))


def test_code_that_leaves_inference_mode_has_a_graph():
    def code(f, x):
        with torch.inference_mode(False), torch.enable_grad():
            return jacobian(f, x.clone())

    model, x = Net(code), torch.randn(3)
    assert_same(rushlight.trace(model, torch.randn(3))(x), model(x))


def assert_trains_alike(model, tmp_path):
    rushlight.trace(model, torch.randn(3), threads=1).save(tmp_path / "model.pt")
    loaded, x = rushlight.load(tmp_path / "model.pt", threads=1).requires_grad_(), torch.randn(3)
    assert_same(torch.jit.load(tmp_path / "model.pt")(x), model(x))
    for each in (loaded, model):
        each(x).sin().sum().backward()
    assert_same(loaded["layers.0.weight"].grad, model.layers[0].weight.grad)


def frozen_gradient(f, x):
    with torch.no_grad():
        slope = func.grad(total(f))(x)
    return slope * f(x)


TRANSFORMS = {
    "grad": lambda f, x: func.grad(total(f))(x),
    "vmap": lambda f, x: func.vmap(f)(torch.stack([x, x * 2])),
    "vjp": lambda f, x: func.vjp(f, x)[1](x)[0],
    "jacrev": lambda f, x: func.jacrev(f)(x),
    "second order": lambda f, x: func.jacrev(func.jacrev(total(f)))(x),
    "weights": lambda f, x: func.grad(lambda p: func.functional_call(f, p, x).sum())(dict(f.named_parameters()))[
        "0.weight"
    ],
    "under no_grad": frozen_gradient,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_of_a_submodule(name, tmp_path):
    assert_trains_alike(Net(TRANSFORMS[name]), tmp_path)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM, nn.GRUCell, nn.LSTMCell])
def test_a_transform_of_a_recurrent_layer(kind, dtype, tmp_path):
    layer = kind(3, 3, dtype=dtype)
    energy = total(lambda x: layer(x.to(dtype).expand(2, 3))[0])
    assert_trains_alike(Net(lambda f, x: func.grad(energy)(f(x))), tmp_path)
    assert torch.backends.mkldnn.enabled


def test_a_function_keeps_the_weights_of_a_module_that_it_transforms():
    layer, x = nn.Linear(3, 2), torch.randn(3)
    traced = rushlight.trace(lambda x: func.jacrev(layer)(x), x)
    assert_same(list(traced.parameters()), list(layer.parameters()))


def test_a_transform_of_scripted_code_is_refused():
    layer = torch.jit.script(nn.Linear(3, 2))
    with pytest.raises(rushlight.UnsupportedError, match="through scripted or quantized code"):
        rushlight.trace(lambda x: func.jacrev(layer)(x), torch.randn(3))


@pytest.mark.filterwarnings("error:the trace leaves out")
@pytest.mark.parametrize("use_reentrant", [True, False])
def test_checkpointing_is_just_the_function(use_reentrant, tmp_path):
    assert_trains_alike(Net(lambda f, x: checkpoint(f, f(x), use_reentrant=use_reentrant)), tmp_path)


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.view_as(x)

    @staticmethod
    def backward(_, gradient):
        return -gradient


reverse = Reversal.apply


def hooked(y, asks_first):
    if not asks_first or y.requires_grad:
        y.register_hook(torch.neg)
    return y


def plain_net(prepare):
    model = Net(lambda f, x: f(x))
    prepare(model.layers[0])
    return model


LOST_RULES = {
    "autograd.Function Reversal": lambda: Net(lambda f, x: reverse(f(x))),
    "hook that is registered at test_trace_autograd.py": lambda: Net(lambda f, x: hooked(f(x), asks_first=False)),
    "if a tensor requires a gradient": lambda: Net(lambda f, x: hooked(f(x), asks_first=True)),
    "hooks on Linear.weight": lambda: plain_net(lambda layer: layer.weight.register_hook(torch.neg)),
    "backward hooks of a Linear": lambda: plain_net(lambda layer: layer.register_full_backward_hook(print)),
}


@pytest.mark.parametrize("rule", LOST_RULES)
def test_a_backward_rule_that_is_left_out_warns_and_inference_is_right(rule, tmp_path):
    model, x = LOST_RULES[rule](), torch.randn(2, 3)
    with pytest.warns(UserWarning, match=rule):
        traced = rushlight.trace(model, torch.randn(1, 3))
    traced.save(tmp_path / "model.pt")
    for each in (traced, rushlight.load(tmp_path / "model.pt"), torch.jit.load(tmp_path / "model.pt")):
        assert_same(each(x), model(x))


@pytest.mark.filterwarnings("error:the trace leaves out")
def test_a_rule_under_no_grad_is_no_loss(tmp_path):
    assert_trains_alike(Net(lambda f, x: f(torch.no_grad()(reverse)(f(x)))), tmp_path)
