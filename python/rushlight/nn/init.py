"""First values for parameters, with the names of `torch.nn.init`. Each fills a tensor in place, and returns it."""

import math
from typing import Any

from .._core import Tensor
from .._errors import BadValueError
from .._operators import call
from ..autograd import no_grad

__all__ = [
    "calculate_gain", "constant_", "dirac_", "eye_", "kaiming_normal_", "kaiming_uniform_", "normal_", "ones_",
    "orthogonal_", "sparse_", "trunc_normal_", "uniform_", "xavier_normal_", "xavier_uniform_", "zeros_",
]  # fmt: skip

_LINEAR = ["linear", "sigmoid", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))]
_GAINS = {**dict.fromkeys(_LINEAR, 1), "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def _write(name: str, tensor: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
    with no_grad():
        call(name, tensor, *args, **kwargs)
    return tensor


def _require_dims(name: str, tensor: Tensor, least: int, most: float = math.inf) -> None:
    if not least <= tensor.ndim <= most:
        wanted = f"at least {least}" if most == math.inf else least if least == most else f"{least} to {most}"
        raise BadValueError(f"{name} needs {wanted} dimensions, but the tensor is {list(tensor.shape)}")


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the deviation of weights that makes up for what an activation takes away."""
    if nonlinearity in _GAINS:
        return _GAINS[nonlinearity]
    if nonlinearity != "leaky_relu":
        raise BadValueError(f"the nonlinearity must be one of {[*_GAINS, 'leaky_relu']}, not {nonlinearity!r}")
    if isinstance(param, bool) or not isinstance(param, int | float | None):
        raise BadValueError(f"the slope of leaky_relu must be a number, not {param!r}")
    return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))


def constant_(tensor: Tensor, val: float) -> Tensor:
    return _write("fill_", tensor, val)


def zeros_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    _require_dims("eye_", tensor, 2, 2)
    return _write("copy_", tensor, call("eye", *tensor.shape))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass on as many of each group's channels as it can."""
    _require_dims("dirac_", tensor, 3, 5)
    outputs, inputs, *window = tensor.shape
    if outputs % groups != 0:
        raise BadValueError(f"dirac_: {outputs} output channels can't be divided into {groups} groups")
    values = call("zeros", tensor.shape)
    values[(..., *(size // 2 for size in window))] = call("eye", outputs // groups, inputs).repeat(groups, 1)
    return _write("copy_", tensor, values)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Any = None) -> Tensor:
    return _write("uniform_", tensor, a, b, generator=generator)


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Any = None) -> Tensor:
    return _write("normal_", tensor, mean, std, generator=generator)


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, generator: Any = None
) -> Tensor:
    """Draw from the part of a normal distribution that lies between `a` and `b`."""
    if not (a <= b and std > 0):
        raise BadValueError(f"trunc_normal_ needs a <= b and std > 0, but a is {a}, b is {b} and std is {std}")
    # The distribution function keeps its digits only in the lower tail, so an interval above the mean is mirrored.
    scale = -std if a + b > 2 * mean else std
    low, high = sorted(math.erfc((mean - bound) / scale / math.sqrt(2)) / 2 for bound in (a, b))
    shares = call("empty", tensor.shape, dtype="float64").uniform_(low, high, generator=generator)
    return _write("copy_", tensor, (call("special_ndtri", shares) * scale + mean).clamp(a, b))


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """The inputs that reach each output, and the outputs that each input reaches. Models often borrow this name."""
    _require_dims("the fan of a weight", tensor, 2)
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def _xavier_deviation(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    bound = math.sqrt(3) * _xavier_deviation(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    return normal_(tensor, 0.0, _xavier_deviation(tensor, gain), generator)


def _kaiming_deviation(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    fans = dict(zip(("fan_in", "fan_out"), _calculate_fan_in_and_fan_out(tensor), strict=True))
    if mode.lower() not in fans:
        raise BadValueError(f"the mode must be one of {list(fans)}, not {mode!r}")
    return calculate_gain(nonlinearity, a) / math.sqrt(max(fans[mode.lower()], 1))


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Any = None
) -> Tensor:
    bound = math.sqrt(3) * _kaiming_deviation(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Any = None
) -> Tensor:
    return normal_(tensor, 0.0, _kaiming_deviation(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Any = None) -> Tensor:
    """Make the rows or the columns, whichever are fewer, orthogonal. Dimensions after the first count as one."""
    _require_dims("orthogonal_", tensor, 2)
    rows, columns = tensor.shape[0], math.prod(tensor.shape[1:])
    tall = call("randn", max(rows, columns), min(rows, columns), dtype="float64", generator=generator)
    q, r = call("linalg_qr", tall)
    q = q * r.diagonal().sign() * gain  # The signs make every orthogonal matrix equally likely.
    return _write("copy_", tensor, (q.T if rows < columns else q).reshape(tensor.shape))


def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Any = None) -> Tensor:
    """Draw normal numbers, and set the fraction `sparsity` of each column to zero."""
    _require_dims("sparse_", tensor, 2, 2)
    places = call("rand", tensor.shape, generator=generator).argsort(0)[: math.ceil(sparsity * len(tensor))]
    return _write("scatter_", normal_(tensor, 0.0, std, generator), 0, places, 0.0)
