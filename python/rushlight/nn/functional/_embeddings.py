"""Looking rows up by index."""

from ..._core import Tensor
from ..._errors import BadValueError, UnsupportedError
from ..._operators import call
from ._arguments import compute, position_in, sizes_to_check, tensor_of

__all__ = ["embedding", "embedding_bag", "one_hot"]


def _limit_norms(weight: Tensor, input: Tensor, max_norm: float | None, norm_type: float) -> None:
    if max_norm is not None:
        call("embedding_renorm_", compute("detach", weight), input, max_norm, norm_type)


def _refuse_sparse(sparse: bool, weight: Tensor) -> None:
    if sparse and tensor_of(weight).requires_grad:
        raise UnsupportedError("sparse gradients are unsupported. Pass sparse=False")


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that `input` names. With `max_norm`, those that are longer are first shortened in place."""
    if padding_idx is not None and not -(rows := len(weight)) <= padding_idx < rows:
        raise BadValueError(f"embedding: padding_idx is {padding_idx}, but the weight has {rows} rows")
    _refuse_sparse(sparse, weight)
    _limit_norms(weight, input, max_norm, norm_type)
    return compute("embedding", weight, input, -1 if padding_idx is None else padding_idx % rows, scale_grad_by_freq)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The sum, mean or maximum of each bag's rows. A bag is a row of `input`, or begins at one of the `offsets`."""
    input, weight, code = tensor_of(input), tensor_of(weight), position_in(("sum", "mean", "max"), "mode", mode)
    if weight.dtype == "int64" and input.is_floating_point():  # PyTorch still takes them in its old order.
        input, weight = weight, input
    if input.ndim != (2 if offsets is None else 1):
        given = f"{input.ndim} and {'no' if offsets is None else 'some'} offsets"
        raise BadValueError(f"embedding_bag takes 2 dimensions, or 1 and offsets, but the input has {given}")
    if mode == "max" and scale_grad_by_freq:
        raise BadValueError("embedding_bag: scale_grad_by_freq doesn't go with the mode 'max'")
    if per_sample_weights is not None:
        if (theirs := sizes_to_check(per_sample_weights)) != (own := sizes_to_check(input)):
            raise BadValueError(f"embedding_bag: per_sample_weights is {list(theirs)}, but the input is {list(own)}")
        per_sample_weights = compute("flatten", per_sample_weights)
    if offsets is None:
        lengths = compute("ones_like", input).sum(1, dtype=input.dtype)
        input, offsets, include_last_offset = input.flatten(), lengths.cumsum(0, dtype=input.dtype) - lengths, False
    _refuse_sparse(sparse, weight)
    _limit_norms(weight, input, max_norm, norm_type)
    options = (scale_grad_by_freq, code, False, per_sample_weights, include_last_offset, padding_idx)
    result: Tensor = call("embedding_bag", weight, input, offsets, *options)[0]
    return result


def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    return compute("one_hot", input, num_classes)
