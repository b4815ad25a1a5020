"""The normal distribution."""

import math
from typing import Any

from .._core import Tensor
from .distribution import Distribution, Shape, broadcast_all

_LOG_SQRT_TWO_PI = math.log(2 * math.pi) / 2


class Normal(Distribution):
    """With the mean `loc` and the standard deviation `scale`."""

    has_rsample = True
    _parameters = ("loc", "scale")

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)
        if self._validate_args:
            self._require(~self.loc.isnan(), "loc must not be NaN", self.loc)
            self._require(self.scale > 0, "scale must be positive", self.scale)

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def mode(self) -> Any:
        return self.loc

    @property
    def stddev(self) -> Any:
        return self.scale

    @property
    def variance(self) -> Any:
        return self.scale**2

    def rsample(self, sample_shape: Shape = ()) -> Any:
        return self.loc + self.loc.new_empty(self._extended_shape(sample_shape)).normal_() * self.scale

    def log_prob(self, value: Tensor) -> Any:
        return -((self._value(value) - self.loc) ** 2) / (2 * self.variance) - self.scale.log() - _LOG_SQRT_TWO_PI

    def entropy(self) -> Any:
        return 0.5 + _LOG_SQRT_TWO_PI + self.scale.log()

    def cdf(self, value: Tensor) -> Any:
        return 0.5 * (1 + ((self._value(value) - self.loc) / self.scale / math.sqrt(2)).erf())

    def icdf(self, value: Tensor) -> Any:
        return self.loc + self.scale * (2 * value - 1).erfinv() * math.sqrt(2)
