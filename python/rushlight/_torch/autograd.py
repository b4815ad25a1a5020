"""What a trace does when torch code uses autograd.

The code runs in inference mode, where PyTorch builds no graph and takes every gradient to be zero or absent. Only the
transforms of `torch.func`, and code that leaves inference mode, build one, and their backward operators are heard.
"""

import warnings
from typing import Any

import torch

from .._errors import UnsupportedError
from .._trees import leaves

DIFFERENTIATORS = (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward)


def is_transformed(x: Any) -> bool:
    """Whether it is one of the wrappers that `torch.func` puts around a tensor."""
    return isinstance(x, torch.Tensor) and torch._C._functorch.is_functorch_wrapped_tensor(x)


def refusal(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"a trace of PyTorch's code can't use autograd {what}. "
        "Use torch.func.grad, vjp or jacrev, or script code that calls torch.autograd.grad"
    )


def require_graph(func: Any, outputs: Any) -> None:
    """`requires_grad` alone doesn't tell, since code may set it on a result, and a view of a parameter has it."""
    has_graph = [
        not isinstance(x, torch.Tensor) or is_transformed(x) or (x.requires_grad and not x.is_inference())
        for x in leaves(outputs)
    ]
    if not all(has_graph):
        raise refusal(f"through `{func.__name__}`")


def has_backward_hooks(module: torch.nn.Module) -> bool:
    return any(module._get_backward_hooks()) or bool(module._get_backward_pre_hooks())


def hooked_weights(module: torch.nn.Module) -> list[str]:
    """The names of its own parameters that have hooks."""
    weights = module.named_parameters(recurse=False)
    return [name for name, x in weights if x._backward_hooks or x._post_accumulate_grad_hooks]


def warn_of_lost_rules(rules: list[str]) -> None:
    warnings.warn(
        f"the trace leaves out {'; '.join(rules)}. It differentiates only the operators of the forward pass, so "
        "training through it may give other gradients than PyTorch's",
        stacklevel=2,
    )
