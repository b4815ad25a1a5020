"""What counts as the right answer to an OpInfo sample."""

import functools

import mpmath
import torch
from torch.testing._internal import common_utils
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo
from torch.utils._pytree import tree_map_only

from oracle import DEFAULT_TOLERANCE, TOLERANCES, tensors_in

# PyTorch searches the stack for a test of its own whenever it lists samples, which takes longer than running them.
common_utils.extract_test_fn = lambda: None

# For the OpInfos whose answer isn't unique: `holds(got, want, *args, **kwargs)` tests the property that defines it.
PROPERTIES = {}


def assert_acceptable(op, sample, got, want, got_inputs, want_inputs):
    """Assert that a call's results, and its inputs afterwards, are as eager PyTorch leaves them."""
    assert list(map(describe, got)) == list(map(describe, want)), (
        f"expected {', '.join(map(describe, want))}, got {', '.join(map(describe, got))}"
    )
    args = (sample.input, *sample.args)
    if op.name in PROPERTIES:
        assert PROPERTIES[op.name](got, want, *args, **sample.kwargs), "the result lacks the property that defines it"
        pairs = [pair for pair in zip(got_inputs, want_inputs) if not any(pair[1] is result for result in want)]
    else:
        pairs = [*zip(got, want), *zip(got_inputs, want_inputs)]
    for position, (a, b) in enumerate(pairs):
        if not isinstance(b, torch.Tensor):
            a, b = torch.tensor(a), torch.tensor(b)
        if torch.equal(a, b):
            continue
        # A pointwise result is judged element by element. Elsewhere terms may cancel, so rounding errors are in
        # proportion to the largest number involved.
        pointwise = isinstance(op, UnaryUfuncInfo | BinaryUfuncInfo)
        scale = 0.1 if pointwise else magnitude(b, *tensors_in((args, sample.kwargs)))
        wrong = ~near(a, b, scale)
        if wrong.any() and op.name in EXACT and position == 0:
            exact = EXACT[op.name](op, *widened(args), **widened(sample.kwargs))
            wrong &= ~near(a, exact.to(b.dtype), scale)
        if wrong.any():
            at = tuple(wrong.nonzero()[0].tolist())
            raise AssertionError(
                f"{int(wrong.sum())} of {b.numel()} values of tensor {position} are off. "
                f"At {list(at)}, expected {b[at].item()}, got {a[at].item()}"
            )


def widened(arguments):
    return tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, arguments)


def in_float64(op, *args, **kwargs):
    return op(*args, **kwargs)


def by_mpmath(function, at_pole=torch.nan):
    def at(*args):
        try:
            return float(function(*args))
        except TypeError:  # It is complex there.
            return torch.nan
        except (ValueError, ZeroDivisionError):
            return at_pole

    return lambda op, x, *args: x.double().clone().apply_(functools.partial(at, *args))


# Where PyTorch's own error is more than the tolerance, the exact answer is right too. `exact(op, *args, **kwargs)`
# takes the sample in float64.
EXACT = {
    # PyTorch rounds each step to the input's precision.
    **dict.fromkeys(("grid_sampler_2d", "grid_sampler_3d", "logit", "matrix_exp"), in_float64),
    **dict.fromkeys(("nn.functional.grid_sample", "nn.functional.soft_margin_loss"), in_float64),
    **dict.fromkeys((op.name for op in op_db if "_polynomial_" in op.name), in_float64),
    # PyTorch's approximations have 6 to 9 digits, and its trigamma is finite at the poles.
    **dict.fromkeys(("polygamma", "special.polygamma"), by_mpmath(mpmath.polygamma, torch.inf)),
    "special.airy_ai": by_mpmath(mpmath.airyai),
    **{f"special.bessel_j{n}": by_mpmath(functools.partial(mpmath.besselj, n)) for n in (0, 1)},
    **{f"special.bessel_y{n}": by_mpmath(functools.partial(mpmath.bessely, n)) for n in (0, 1)},
}


def describe(value):
    return f"{value.dtype}{list(value.shape)}" if isinstance(value, torch.Tensor) else type(value).__name__


def is_inexact(x):
    return x.is_floating_point() or x.is_complex()


def magnitude(*tensors):
    sizes = [x.abs().nan_to_num(0, 0).max().item() for x in tensors if is_inexact(x) and x.numel()]
    return max(sizes, default=0)


def near(got, want, scale):
    """Where `got` is within the dtype's tolerance, times `scale + |want|`. Integers, NaNs and infinities are exact."""
    if not is_inexact(want):
        return got == want
    tolerance = TOLERANCES.get(want.dtype, DEFAULT_TOLERANCE)
    return torch.isclose(got, want, rtol=tolerance, atol=tolerance * scale, equal_nan=True)


def close(got, want, *others):
    return bool(near(got, want, magnitude(want, *others)).all())


def defines(*names):
    def register(holds):
        PROPERTIES.update(dict.fromkeys(names, holds))
        return holds

    return register


# Uninitialised results.


@defines("empty", "empty_like", "new_empty")
def holds_anything(got, want, *args, **kwargs):
    return True


@defines("empty_permuted", "empty_strided", "new_empty_strided")
def has_strides(got, want, *args, **kwargs):
    steps = zip(want[0].shape, got[0].stride(), want[0].stride())
    return want[0].numel() == 0 or all(a == b for size, a, b in steps if size > 1)


@defines("resize_", "resize_as_")
def keeps_elements(got, want, x, *args, **kwargs):
    return torch.equal(got[0].flatten()[: x.numel()], want[0].flatten()[: x.numel()])


# PyTorch sums float32 weights in float32, even for a float64 input.


@defines("cov")
def is_covariance(got, want, x, aweights=None, **kwargs):
    weights = aweights if aweights is None else aweights.to(want[0].real.dtype)
    return close(got[0], torch.cov(x, aweights=weights, **kwargs), x)


# A window's cosines cancel at its ends, which may be all that it has.


@defines("signal.windows.blackman", "signal.windows.hann", "signal.windows.nuttall")
def is_window(got, want, *args, **kwargs):
    return close(got[0], want[0], torch.ones(()))


# Ties.


def picks(x, dim, indices, values):
    """Whether `indices` are distinct positions along `dim` at which `x` holds `values`."""
    if x.dim() == 0:
        return not indices.any() and close(values, x)
    if indices.dim() < x.dim():
        indices, values = indices.unsqueeze(dim), values.unsqueeze(dim)
    if ((indices < 0) | (indices >= x.size(dim))).any():
        return False
    return close(x.gather(dim, indices), values) and bool(indices.sort(dim).values.diff(dim=dim).all())


@defines("sort", "argsort")
def is_sorted(got, want, x, dim=-1, descending=False, stable=False):
    values = x.sort(dim, descending).values
    in_order = torch.equal(got[-1], want[-1]) if stable else picks(x, dim, got[-1], values)
    return in_order and all(close(result, values) for result in got[:-1])


@defines("topk")
def is_top(got, want, x, k, dim=-1, largest=True, sorted=True):
    a, b = (values if sorted else values.sort(dim).values for values in (got[0], want[0]))
    return close(a, b) and picks(x, dim, got[1], got[0])


@defines("median", "nanmedian", "mode")
def is_element(got, want, x, dim=-1, keepdim=False):
    return close(got[0], want[0]) and all(picks(x, dim, indices, got[0]) for indices in got[1:])


@defines("kthvalue")
def is_kth(got, want, x, k, *args, **kwargs):
    return is_element(got, want, x, *args, **kwargs)


# Factors, whose signs are free.


def orthonormal(columns):
    return close(columns.mH @ columns, torch.eye(columns.size(-1), dtype=columns.dtype))


@defines("linalg.svd")
def is_svd(got, want, x, *args, **kwargs):
    u, s, vh = got
    product = u[..., : s.size(-1)] * s.unsqueeze(-2) @ vh[..., : s.size(-1), :]
    return close(s, want[1]) and orthonormal(u) and orthonormal(vh.mH) and close(product, x, s)


@defines("svd")
def is_old_svd(got, want, x, some=True, compute_uv=True):
    return is_svd((*got[:2], got[2].mH), want, x) if compute_uv else all(map(close, got, want))


@defines("svd_lowrank", "pca_lowrank")
def is_low_rank_svd(got, want, *args, M=None, **kwargs):
    """The samples have the rank that is asked for, so the random projection loses nothing, unless M is taken off."""
    a, b = (u * s.unsqueeze(-2) @ v.mH for u, s, v in (got, want))
    return orthonormal(got[0]) and orthonormal(got[2]) and (M is not None or close(a, b, want[1], *args))


@defines("linalg.eigh")
def is_eigh(got, want, *args, **kwargs):
    a, b = (vectors * values.unsqueeze(-2) @ vectors.mH for values, vectors in (got, want))
    return close(got[0], want[0]) and orthonormal(got[1]) and close(a, b, want[0])


@defines("linalg.eigvals")
def are_eigenvalues(got, want, x):
    """In any order, so each must be near one of the others, both ways."""
    if x.numel() == 0:
        return True
    distances = (got[0].unsqueeze(-1) - want[0].unsqueeze(-2)).abs()
    nearest = torch.cat([distances.amin(-1), distances.amin(-2)])
    return close(nearest, torch.zeros_like(nearest), want[0])


@defines("linalg.eig")
def is_eig(got, want, x):
    values, vectors = got
    lengths = torch.linalg.vector_norm(vectors, dim=-2)
    solves = close(x.to(vectors.dtype) @ vectors, vectors * values.unsqueeze(-2), values)
    return are_eigenvalues(got, want, x) and solves and close(lengths, torch.ones_like(lengths))


@defines("qr", "linalg.qr")
def is_qr(got, want, x, *args, **kwargs):
    q, r = got
    return orthonormal(q) and close(r, r.triu()) and close(q @ r, x, r)


# Random results: each lies where its distribution can put it.


def within(x, low, high):
    x = torch.view_as_real(x) if x.is_complex() else x
    return bool(((x >= low) & (x <= high)).all())


@defines("cauchy", "normal", "rand_like", "randn", "randn_like")  # The OpInfo named rand_like calls randn_like.
def is_finite(got, want, *args, **kwargs):
    return bool(got[0].isfinite().all())


@defines("exponential", "geometric", "log_normal")
def is_not_negative(got, want, *args, **kwargs):
    return within(got[0], 0, torch.inf)


@defines("uniform")
def is_between(got, want, x, low=0, high=1):
    return within(got[0], low, high)


@defines("randint", "randint_like")
def is_integer_between(got, want, *args, **kwargs):
    *_, low, high = 0, *(bound for bound in args if isinstance(bound, int))
    return within(got[0], low, high - 1) and not (got[0].double() % 1).any()


@defines("bernoulli")
def is_coin_toss(got, want, p):
    return bool(((got[0] == 0) & (p < 1) | (got[0] == 1) & (p > 0)).all())


@defines("multinomial")
def is_draw(got, want, weights, num_samples, replacement=False):
    if not within(got[0], 0, weights.size(-1) - 1):
        return False
    return bool(weights.gather(-1, got[0]).all() and (replacement or got[0].sort().values.diff().all()))


@defines("nn.functional.dropout", "nn.functional.dropout2d", "nn.functional.dropout3d")
def is_dropout(got, want, x, p=0.5, training=True, inplace=False):
    if not training or p in (0, 1):
        return close(got[0], want[0])
    return bool((near(got[0], x / (1 - p), 0) | (got[0] == 0)).all())


@defines("nn.functional.alpha_dropout", "nn.functional.feature_alpha_dropout")
def is_alpha_dropout(got, want, x, p=0.5, training=False, inplace=False):
    if not training or p in (0, 1):
        return close(got[0], want[0])
    saturation = -1.7580993408473766  # The limit of SELU, which stands in for a dropped element.
    kept, dropped = (
        (value - saturation * p) / ((1 - p) * (1 + p * saturation**2)) ** 0.5
        for value in (x, torch.full_like(x, saturation))
    )
    return bool((near(got[0], kept, 1) | near(got[0], dropped, 1)).all())


def is_fractional_pool(rank, got, want, x, *args, _random_samples=None, **kwargs):
    if _random_samples is not None:
        return all(map(torch.equal, got, want))
    channels, values, *indices = (each.flatten(-rank) for each in (x, *got))
    found = (values.unsqueeze(-1) == channels.unsqueeze(-2)).any(-1).all()
    return bool(found) and all(torch.equal(channels.gather(-1, places), values) for places in indices)


for rank in (2, 3):
    defines(f"nn.functional.fractional_max_pool{rank}d")(functools.partial(is_fractional_pool, rank))


@defines("nn.functional.rrelu")
def is_rrelu(got, want, x, lower=1 / 8, upper=1 / 3, training=False, inplace=False):
    if not training:
        return close(got[0], want[0])
    return close(got[0], got[0].clamp(x.where(x > 0, x * upper), x.where(x > 0, x * lower)))


@defines("nn.functional.scaled_dot_product_attention")
def is_attention(got, want, query, key, value, attn_mask=None, dropout_p=0.0, **kwargs):
    bound = magnitude(value) / (1 - dropout_p) * 1.001
    return within(got[0], -bound, bound) if dropout_p else close(got[0], want[0], value)


@defines("nn.functional.multi_head_attention_forward")
def is_multi_head_attention(got, want, *args, training=True, **kwargs):
    dropout_p = args[10]
    if training and dropout_p:
        return is_finite(got, want)
    if all(map(close, got, want)):
        return True
    # As in EXACT: PyTorch rounds large scores to 16 bits, which can make a tie of two that are far apart.
    exact = torch.nn.functional.multi_head_attention_forward(*widened(args), training=training, **widened(kwargs))
    return all(close(a, b.to(a.dtype)) for a, b in zip(got, exact))
