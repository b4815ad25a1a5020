"""The layers that have no weights."""

from ._base import Layer, Size, sizes

__all__ = [
    "ELU", "GELU", "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveMaxPool2d", "AvgPool1d", "AvgPool2d", "Dropout",
    "Flatten", "Hardsigmoid", "Hardswish", "Identity", "LeakyReLU", "LogSoftmax", "MaxPool1d", "MaxPool2d", "ReLU",
    "ReLU6", "SiLU", "Sigmoid", "Softmax", "Tanh",
]  # fmt: skip


class _Activation(Layer):
    def __init__(self, inplace: bool = False) -> None:
        self._start(bool(inplace))


class _Plain(Layer):
    def __init__(self) -> None:
        self._start()


class _Pool(Layer):
    def __init__(
        self, kernel_size: Size, stride: Size | None = None, padding: Size = 0, *, ceil_mode: bool = False
    ) -> None:
        self._start(sizes(kernel_size), sizes(stride or kernel_size), sizes(padding), ceil_mode)


class ReLU(_Activation):
    pass


class ReLU6(_Activation):
    pass


class SiLU(_Activation):
    pass


class Sigmoid(_Plain):
    pass


class Tanh(_Plain):
    pass


class Hardswish(_Activation):
    pass


class Hardsigmoid(_Activation):
    pass


class MaxPool1d(_Pool):
    pass


class MaxPool2d(_Pool):
    pass


class AvgPool1d(_Pool):
    pass


class AvgPool2d(_Pool):
    pass


class Identity(Layer):
    def __init__(self, *args: object, **kwargs: object) -> None:
        self._start()


class Flatten(Layer):
    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self._start(start_dim, end_dim)


class Dropout(Layer):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self._start(p, bool(inplace))


class LeakyReLU(Layer):
    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self._start(negative_slope, bool(inplace))


class ELU(Layer):
    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self._start(alpha, bool(inplace))


class GELU(Layer):
    def __init__(self, approximate: str = "none") -> None:
        self._start(approximate)


class Softmax(Layer):
    def __init__(self, dim: int) -> None:
        self._start(dim)


class LogSoftmax(Layer):
    def __init__(self, dim: int) -> None:
        self._start(dim)


class AdaptiveAvgPool1d(Layer):
    def __init__(self, output_size: Size) -> None:
        self._start(*sizes(output_size))


class AdaptiveAvgPool2d(Layer):
    def __init__(self, output_size: Size) -> None:
        self._start(*sizes(output_size, 2))


class AdaptiveMaxPool2d(Layer):
    def __init__(self, output_size: Size) -> None:
        self._start(*sizes(output_size, 2))
