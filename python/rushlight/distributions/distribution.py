"""What all distributions share."""

import copy
from collections.abc import Sequence
from typing import Any

from .._core import Tensor
from .._creation import as_tensor
from .._errors import BadValueError
from .._functions import broadcast_shapes
from .._limits import finfo
from .._operators import call
from .._properties import Size
from ..autograd import no_grad

Shape = Sequence[int]


def broadcast_all(*values: Any) -> Any:
    """Tensors of one shape. Numbers take the dtype and the device of the first tensor."""
    given = [value if isinstance(value, int | float) else as_tensor(value) for value in values]
    like = next((value for value in given if isinstance(value, Tensor)), as_tensor(0.0))
    return call("broadcast_tensors", [x if isinstance(x, Tensor) else like.new_tensor(x) for x in given])


def clamp_probs(probs: Tensor) -> Any:
    """Keeps logarithms finite."""
    eps = finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


class Distribution:
    """A batch of distributions. A sample's shape is `sample_shape + batch_shape + event_shape`.

    Unless `validate_args` is False, parameters and values that make no sense raise a ValueError.
    """

    has_rsample = False
    has_enumerate_support = False
    _validate_args = True
    _parameters: tuple[str, ...] = ()  # The attributes that have the batch's dimensions first.

    def __init__(self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        return self._event_shape

    @property
    def mean(self) -> Any:
        raise NotImplementedError

    @property
    def mode(self) -> Any:
        raise NotImplementedError

    @property
    def variance(self) -> Any:
        raise NotImplementedError

    @property
    def stddev(self) -> Any:
        return self.variance.sqrt()

    def sample(self, sample_shape: Shape = ()) -> Any:
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Any:
        """A sample through which gradients reach the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no rsample")

    def log_prob(self, value: Tensor) -> Any:
        raise NotImplementedError

    def entropy(self) -> Any:
        raise NotImplementedError

    def perplexity(self) -> Any:
        return self.entropy().exp()

    def expand(self, batch_shape: Shape) -> Any:
        """The same distributions, repeated to a larger batch without a copy."""
        if not self._parameters:
            raise NotImplementedError(f"{type(self).__name__} has no expand")
        wider = copy.copy(self)
        wider._batch_shape = Size(batch_shape)
        for name, x in self._known_parameters().items():
            setattr(wider, name, x.expand((*batch_shape, *x.shape[len(self.batch_shape) :])))
        return wider

    def __repr__(self) -> str:
        known = self._known_parameters().items()
        return (
            f"{type(self).__name__}({', '.join(f'{k}: {x.item() if x.numel() == 1 else x.shape}' for k, x in known)})"
        )

    def _known_parameters(self) -> dict[str, Tensor]:
        return {name: vars(self)[name] for name in self._parameters if name in vars(self)}

    def _extended_shape(self, sample_shape: Shape = ()) -> Size:
        return Size((*sample_shape, *self.batch_shape, *self.event_shape))

    def _require(self, holds: Any, rule: str, x: Tensor) -> None:
        if not holds.all():
            raise BadValueError(f"{type(self).__name__}: {rule}, but got {x!r}")

    def _value(self, value: Any) -> Any:
        """A value to be scored, as a tensor."""
        x = value if isinstance(value, Tensor) else as_tensor(value)
        if self._validate_args:
            try:
                broadcast_shapes(x._unheard_sizes, self._extended_shape())
            except RuntimeError:
                shapes = f"{list(x.shape)} doesn't broadcast with the batch {list(self.batch_shape)}"
                raise BadValueError(f"{type(self).__name__}: a value of the shape {shapes}") from None
            self._require(self._supports(x), "a value must be one that can be drawn", x)
        return x

    def _supports(self, value: Tensor) -> Any:
        return ~value.isnan()
