"""Torch code that uses autograd, under a trace: it is right, refused, or warned of."""

import pytest
import torch
from torch import func, nn
from torch.autograd import forward_ad
from torch.autograd.functional import hessian, hvp, jacobian, jvp, vhp, vjp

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
