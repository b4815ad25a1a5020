"""The layers that have weights."""

from typing import Any

from .._core import Module, Tensor
from .._creation import tensor
from .._errors import UnsupportedError
from ._base import Layer, Size, sizes

__all__ = [
    "GRU", "LSTM", "BatchNorm1d", "BatchNorm2d", "Conv1d", "Conv2d", "ConvTranspose2d", "Embedding", "GroupNorm",
    "LayerNorm", "Linear", "LoRA", "MultiheadAttention", "Parameter",
]  # fmt: skip


class _ParameterType(type):
    def __call__(cls, data: Any, requires_grad: bool = True) -> Any:
        return tensor(data)._as_parameter(requires_grad)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor) and bool(instance._is_parameter)


class Parameter(metaclass=_ParameterType):
    """A tensor with a copy of the data, which a module registers when it is assigned to an attribute."""

    def __init__(self, data: Any, requires_grad: bool = True) -> None: ...


class Linear(Layer):
    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        self._start(in_features, out_features, bias)


class _Convolution(Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        if isinstance(padding, str):
            raise UnsupportedError(f"the padding {padding!r} is unsupported. Give its size")
        options = (sizes(stride), sizes(padding), [0], sizes(dilation), groups, bias)
        self._start(in_channels, out_channels, sizes(kernel_size), options)


class Conv1d(_Convolution):
    pass


class Conv2d(_Convolution):
    pass


class ConvTranspose2d(Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
    ) -> None:
        options = (sizes(stride), sizes(padding), sizes(output_padding), sizes(dilation), groups, bias)
        self._start(in_channels, out_channels, sizes(kernel_size), options)


class _BatchNorm(Layer):
    _layer = "BatchNorm"

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
    ) -> None:
        if momentum is None:
            raise UnsupportedError("a cumulative average, which momentum=None asks for, is unsupported")
        self._start(num_features, eps, momentum, affine, track_running_stats)


class BatchNorm1d(_BatchNorm):
    pass


class BatchNorm2d(_BatchNorm):
    pass


class LayerNorm(Layer):
    def __init__(
        self, normalized_shape: Size, eps: float = 1e-5, elementwise_affine: bool = True, bias: bool = True
    ) -> None:
        self._start(sizes(normalized_shape), eps, elementwise_affine, bias)


class GroupNorm(Layer):
    def __init__(self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True) -> None:
        self._start(num_groups, num_channels, eps, affine)


class Embedding(Layer):
    def __init__(self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None) -> None:
        self._start(num_embeddings, embedding_dim, padding_idx)


class LoRA(Layer):
    """A linear layer or a convolution, which it freezes, plus a correction of low rank, scaled by `alpha / rank`."""

    def __init__(self, base: Module, rank: int, alpha: float | None = None) -> None:
        self._start(base, rank, alpha)


class _Recurrent(Layer):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        self._start(input_size, hidden_size, (num_layers, bias, batch_first, dropout, bidirectional))


class LSTM(_Recurrent):
    pass


class GRU(_Recurrent):
    pass


class MultiheadAttention(Layer):
    def __init__(
        self, embed_dim: int, num_heads: int, dropout: float = 0.0, bias: bool = True, *, batch_first: bool = False
    ) -> None:
        self._start(embed_dim, num_heads, dropout, bias, batch_first)
