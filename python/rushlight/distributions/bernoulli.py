"""The distribution of a coin toss."""

import functools
import math
from typing import Any

from .._core import Tensor
from .._errors import BadValueError
from .._operators import call
from ..autograd import enable_grad
from ..nn.functional import binary_cross_entropy_with_logits
from .distribution import Distribution, Shape, broadcast_all, clamp_probs


class Bernoulli(Distribution):
    """Gives 1 with the probability `probs`, or with the log-odds `logits`, and else 0."""

    has_enumerate_support = True
    _parameters = ("probs", "logits")

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        if (probs is None) == (logits is None):
            raise BadValueError("Bernoulli takes either probs or logits")
        (given,) = broadcast_all(logits if probs is None else probs)
        setattr(self, "logits" if probs is None else "probs", given)
        super().__init__(given.shape, validate_args=validate_args)
        if self._validate_args and probs is None:
            self._require(~given.isnan(), "logits must not be NaN", given)
        elif self._validate_args:
            self._require((given >= 0) & (given <= 1), "probs must be between 0 and 1", given)

    # Whichever is derived keeps its gradient, even if it is first read with gradients disabled.
    @functools.cached_property
    @enable_grad()
    def logits(self) -> Any:
        probs = clamp_probs(self.probs)
        return probs.log() - (-probs).log1p()

    @functools.cached_property
    @enable_grad()
    def probs(self) -> Any:
        return self.logits.sigmoid()

    @property
    def mean(self) -> Any:
        return self.probs

    @property
    def mode(self) -> Any:
        return (self.probs > 0.5).to(self.probs).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Any:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Any:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Any:
        logits, value = call("broadcast_tensors", self.logits, self._value(value))
        return -binary_cross_entropy_with_logits(logits, value, reduction="none")

    def entropy(self) -> Any:
        return binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")

    def enumerate_support(self, expand: bool = True) -> Any:
        values = self.probs.new_tensor([0, 1]).view(-1, *[1] * len(self.batch_shape))
        return values.expand(-1, *self.batch_shape) if expand else values

    def _supports(self, value: Tensor) -> Any:
        return (value == 0) | (value == 1)
