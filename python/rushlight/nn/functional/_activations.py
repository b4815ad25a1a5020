"""Activation functions."""

import warnings
from typing import Any

from ..._core import Tensor
from ..._errors import BadValueError
from ._arguments import apply, compute, tensor_of

__all__ = [
    "celu", "celu_", "elu", "elu_", "gelu", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid", "hardswish",
    "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_", "log_softmax", "logsigmoid", "mish", "prelu", "relu", "relu6",
    "relu_", "rrelu", "rrelu_", "selu", "selu_", "sigmoid", "silu", "softmax", "softmin", "softplus", "softshrink",
    "softsign", "tanh", "tanhshrink", "threshold", "threshold_",
]  # fmt: skip


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return apply("relu", inplace, input)


def relu_(input: Tensor) -> Tensor:
    return relu(input, inplace=True)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return apply("relu6", inplace, input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return apply("leaky_relu", inplace, input, negative_slope)


def leaky_relu_(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    return leaky_relu(input, negative_slope, inplace=True)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    return compute("prelu", input, weight)


def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    return apply("rrelu", inplace, input, lower, upper, training)


def rrelu_(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, generator: Any = None
) -> Tensor:
    return compute("rrelu_", input, lower, upper, training, generator=generator)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return apply("elu", inplace, input, alpha)


def elu_(input: Tensor, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Tensor:
    return compute("elu_", input, alpha, scale, input_scale)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return apply("celu", inplace, input, alpha)


def celu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    return celu(input, alpha, inplace=True)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    return apply("selu", inplace, input)


def selu_(input: Tensor) -> Tensor:
    return selu(input, inplace=True)


def gelu(input: Tensor, *, approximate: str = "none", out: Tensor | None = None) -> Tensor:
    return compute("gelu", input, approximate=approximate, out=out)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return apply("silu", inplace, input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    return apply("mish", inplace, input)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    return compute("glu", input, dim)


def sigmoid(input: Tensor) -> Tensor:
    return compute("sigmoid", input)


def logsigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    return compute("log_sigmoid", input, out=out)


def tanh(input: Tensor) -> Tensor:
    return compute("tanh", input)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    return apply("hardsigmoid", inplace, input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    return apply("hardswish", inplace, input)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    if min_val > max_val:
        raise BadValueError(f"hardtanh: min_val, {min_val}, is above max_val, {max_val}")
    return apply("hardtanh", inplace, input, min_val, max_val)


def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    return compute("hardtanh_", input, min_val, max_val)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    return apply("threshold", inplace, input, threshold, value)


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    return compute("threshold_", input, threshold, value)


def softplus(input: Tensor, beta: float = 1, threshold: float = 20, *, out: Tensor | None = None) -> Tensor:
    return compute("softplus", input, beta, threshold, out=out)


def softsign(input: Tensor) -> Tensor:
    return compute("div", input, compute("abs", input) + 1)


def hardshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    return compute("hardshrink", input, lambd, out=out)


def softshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    return compute("softshrink", input, lambd, out=out)


def tanhshrink(input: Tensor) -> Tensor:
    return compute("sub", input, tanh(input))


def _along(name: str, input: Tensor, dim: int | None, stacklevel: int, dtype: Any) -> Tensor:
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1
        warnings.warn(f"{name} was given no dimension, so it takes dim={dim}. Pass one", stacklevel=stacklevel)
    return compute(name, input, dim) if dtype is None else compute(name, input, dim, dtype=dtype)


def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    return _along("softmax", input, dim, _stacklevel, dtype)


def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    return _along("softmax", compute("neg", input), dim, _stacklevel, dtype)


def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    return _along("log_softmax", input, dim, _stacklevel, dtype)


def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    """A relaxed draw of one class. If `hard`, it is one-hot, and has the relaxed draw's gradient. `eps` is unused."""
    logits = tensor_of(logits)
    soft = softmax((logits - compute("empty_like", logits).exponential_().log()) / tau, dim)
    if not hard:
        return soft
    chosen = compute("zeros_like", soft).scatter(dim, soft.argmax(dim, keepdim=True), 1.0)
    return compute("add", chosen, soft - soft.detach())
