"""Activations. With `inplace`, one overwrites its input."""

from typing import Any, ClassVar

from ..._core import Tensor
from .. import init
from ._layer import Layer, Plain, check_rank, require
from ._terms import Operator, aten

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "SELU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "Mish", "PReLU", "RReLU", "ReLU", "ReLU6", "SiLU", "Sigmoid", "Softmax", "Softmax2d",
    "Softmin", "Softplus", "Softshrink", "Softsign", "Tanh", "Tanhshrink", "Threshold",
]  # fmt: skip


def operator_of(layer: Layer, name: str) -> Any:
    """The operator, or its in-place form if the layer wants that."""
    return getattr(aten, name + "_" if layer.inplace else name)


class _Activation(Layer):
    """One operator, with no settings but `inplace`."""

    _shown = "inplace=?"
    _operator: ClassVar[str]

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(inplace=inplace)

    def forward(self, input: Tensor) -> Any:
        return operator_of(self, self._operator)(input)


class ReLU(_Activation):
    _operator = "relu"


class SELU(_Activation):
    _operator = "selu"


class SiLU(_Activation):
    _operator = "silu"


class Mish(_Activation):
    _operator = "mish"


class Hardswish(_Activation):
    _operator, _shown = "hardswish", ""


class Hardsigmoid(_Activation):
    _operator, _shown = "hardsigmoid", ""


class _Function(Plain):
    _operator: ClassVar[Operator]

    def forward(self, input: Tensor) -> Any:
        return self._operator(input)


class Sigmoid(_Function):
    _operator = aten.sigmoid


class LogSigmoid(_Function):
    _operator = aten.log_sigmoid


class Tanh(_Function):
    _operator = aten.tanh


class Tanhshrink(Plain):
    def forward(self, input: Tensor) -> Any:
        return input - input.tanh()


class Softsign(Plain):
    def forward(self, input: Tensor) -> Any:
        return input / (input.abs() + 1)


class Hardtanh(Layer):
    _shown = "min_val= max_val= inplace=?"

    def __init__(
        self,
        min_val: float = -1.0,
        max_val: float = 1.0,
        inplace: bool = False,
        min_value: float | None = None,
        max_value: float | None = None,
    ) -> None:
        low, high = min_val if min_value is None else min_value, max_val if max_value is None else max_value
        require(low < high, f"min_val must be below max_val, but they are {low} and {high}")
        super().__init__(min_val=low, max_val=high, inplace=inplace)

    def forward(self, input: Tensor) -> Any:
        return operator_of(self, "hardtanh")(input, self.min_val, self.max_val)


class ReLU6(Hardtanh):
    _shown = "inplace=?"

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(0.0, 6.0, inplace)


class Threshold(Layer):
    _shown = "threshold= value= inplace=?"

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(threshold=threshold, value=value, inplace=inplace)

    def forward(self, input: Tensor) -> Any:
        return operator_of(self, "threshold")(input, self.threshold, self.value)


class LeakyReLU(Layer):
    _shown = "negative_slope= inplace=?"

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(negative_slope=negative_slope, inplace=inplace)

    def forward(self, input: Tensor) -> Any:
        return operator_of(self, "leaky_relu")(input, self.negative_slope)


class RReLU(Layer):
    _shown = "lower= upper= inplace=?"

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__(lower=lower, upper=upper, inplace=inplace)

    def forward(self, input: Tensor) -> Any:
        return operator_of(self, "rrelu")(input, self.lower, self.upper, self.training)


class PReLU(Layer):
    _shown = "num_parameters="

    def __init__(self, num_parameters: int = 1, init: float = 0.25, device: Any = None, dtype: Any = None) -> None:
        super().__init__(num_parameters=num_parameters, init=init)
        self._add_parameter("weight", [num_parameters], device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Any:
        return aten.prelu(input, self.weight)


class _Exponential(Layer):
    _shown = "alpha= inplace=?"
    _operator: ClassVar[str]

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(alpha=alpha, inplace=inplace)

    def forward(self, input: Tensor) -> Any:
        return operator_of(self, self._operator)(input, self.alpha)


class ELU(_Exponential):
    _operator = "elu"


class CELU(_Exponential):
    _operator = "celu"


class GELU(Layer):
    _shown = "approximate=!"

    def __init__(self, approximate: str = "none") -> None:
        super().__init__(approximate=approximate)

    def forward(self, input: Tensor) -> Any:
        return aten.gelu(input, approximate=self.approximate)


class GLU(Layer):
    def __init__(self, dim: int = -1) -> None:
        super().__init__(dim=dim)

    def forward(self, input: Tensor) -> Any:
        return aten.glu(input, self.dim)


class Softplus(Layer):
    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__(beta=beta, threshold=threshold)

    def forward(self, input: Tensor) -> Any:
        return aten.softplus(input, self.beta, self.threshold)


class _Shrink(Layer):
    _shown = "lambd"
    _operator: ClassVar[Operator]

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__(lambd=lambd)

    def forward(self, input: Tensor) -> Any:
        return self._operator(input, self.lambd)


class Hardshrink(_Shrink):
    _operator = aten.hardshrink


class Softshrink(_Shrink):
    _operator = aten.softshrink


class _AlongDim(Layer):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__(dim=dim)

    def _dim_for(self, input: Tensor) -> Any:
        """Without a `dim`, it is that of the channels, for a guess at whether there is a batch."""
        if self.dim is None:
            return 0 if input.dim() < 2 or input.dim() == 3 else 1
        return self.dim


class Softmax(_AlongDim):
    def forward(self, input: Tensor) -> Any:
        return aten.softmax(input, self._dim_for(input))


class LogSoftmax(_AlongDim):
    def forward(self, input: Tensor) -> Any:
        return aten.log_softmax(input, self._dim_for(input))


class Softmin(_AlongDim):
    def forward(self, input: Tensor) -> Any:
        return aten.softmax(-input, self._dim_for(input))


class Softmax2d(Plain):
    def forward(self, input: Tensor) -> Any:
        check_rank(input, 3, 4)
        return aten.softmax(input, -3)
