"""The Kullback-Leibler divergence between two distributions."""

import math
from collections.abc import Callable
from typing import Any

from ..nn.functional import softplus
from .bernoulli import Bernoulli
from .categorical import Categorical
from .distribution import Distribution
from .independent import Independent
from .normal import Normal

Formula = Callable[[Any, Any], Any]

_FORMULAS: dict[tuple[type, type], Formula] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """A decorator that makes a function the formula for two classes, and their subclasses."""

    def register(formula: Formula) -> Formula:
        _FORMULAS[type_p, type_q] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Any:
    """The mean, under `p`, of `p.log_prob(x) - q.log_prob(x)`, for each pair in the batch."""
    for pair in ((a, b) for a in type(p).__mro__ for b in type(q).__mro__):
        if pair in _FORMULAS:
            return _FORMULAS[pair](p, q)
    raise NotImplementedError(f"there is no formula for {type(p).__name__} and {type(q).__name__}. Use register_kl")


def _terms(p: Any, q: Any, log_ratio: Any) -> Any:
    """`p * log(p / q)`, with its limits where a probability is 0."""
    return (p * log_ratio).masked_fill(q == 0, math.inf).masked_fill(p == 0, 0)


@register_kl(Normal, Normal)
def _of_normals(p: Normal, q: Normal) -> Any:
    ratio = (p.scale / q.scale) ** 2
    return 0.5 * (ratio + ((p.loc - q.loc) / q.scale) ** 2 - 1 - ratio.log())


@register_kl(Categorical, Categorical)
def _of_categoricals(p: Categorical, q: Categorical) -> Any:
    return _terms(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Bernoulli, Bernoulli)
def _of_bernoullis(p: Bernoulli, q: Bernoulli) -> Any:
    ones = _terms(p.probs, q.probs, softplus(-q.logits) - softplus(-p.logits))
    return ones + _terms(1 - p.probs, 1 - q.probs, softplus(q.logits) - softplus(p.logits))


@register_kl(Independent, Independent)
def _of_independents(p: Independent, q: Independent) -> Any:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("the two Independents must take as many dimensions as those of an event")
    return p._summed(kl_divergence(p.base_dist, q.base_dist))
