"""The distribution over a number of classes."""

import functools
import math
from typing import Any

from .._core import Tensor
from .._creation import as_tensor
from .._errors import BadValueError
from .._limits import finfo
from .._operators import call
from ..autograd import enable_grad
from .distribution import Distribution, Shape, clamp_probs


class Categorical(Distribution):
    """Over the positions in the last dimension of `probs` or `logits`, which needn't be normalised."""

    has_enumerate_support = True
    _parameters = ("probs", "logits")

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        if (probs is None) == (logits is None):
            raise BadValueError("Categorical takes either probs or logits")
        given = as_tensor(logits if probs is None else probs)
        if given.ndim == 0:
            raise BadValueError("Categorical needs a dimension of classes")
        super().__init__(given.shape[:-1], validate_args=validate_args)
        self._classes = given.shape[-1]
        if probs is None:
            self.logits = given - given.logsumexp(-1, keepdim=True)
        else:
            self.probs = given / given.sum(-1, keepdim=True)
        if self._validate_args and probs is None:
            self._require(~self.logits.isnan(), "each row of logits needs a finite maximum, and no NaN", given)
        elif self._validate_args:
            self._require(self.probs >= 0, "probs must not be negative, and each row needs a positive sum", given)

    # Whichever is derived keeps its gradient, even if it is first read with gradients disabled.
    @functools.cached_property
    @enable_grad()
    def logits(self) -> Any:
        return clamp_probs(self.probs).log()

    @functools.cached_property
    @enable_grad()
    def probs(self) -> Any:
        return self.logits.softmax(-1)

    @property
    def mean(self) -> Any:
        """Classes have none, so it is NaN, and so is the variance."""
        return self.probs.new_full(self.batch_shape, math.nan)

    @property
    def variance(self) -> Any:
        return self.mean

    @property
    def mode(self) -> Any:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Shape = ()) -> Any:
        draws = call("multinomial", self.probs.detach().reshape(-1, self._classes), math.prod(sample_shape), True)
        return draws.T.reshape(self._extended_shape(sample_shape))

    def log_prob(self, value: Tensor) -> Any:
        classes, logits = call("broadcast_tensors", self._value(value).long().unsqueeze(-1), self.logits)
        return logits.gather(-1, classes[..., :1]).squeeze(-1)

    def entropy(self) -> Any:
        return -(self.logits.clamp_min(finfo(self.logits.dtype).min) * self.probs).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Any:
        classes = call("arange", self._classes, device=self.probs.device).view(-1, *[1] * len(self.batch_shape))
        return classes.expand(-1, *self.batch_shape) if expand else classes

    def _supports(self, value: Tensor) -> Any:
        return (value % 1 == 0) & (value >= 0) & (value < self._classes)
