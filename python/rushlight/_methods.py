"""The methods of `Tensor` that are operators. Each is made on first use, so importing needn't read the table."""

from typing import Any

from . import _operators
from ._attaching import add_members
from ._core import Tensor

# PyTorch's methods. They are listed so that the class has them too, as in `map(Tensor.detach, tensors)`.
_WITH_IN_PLACE_FORMS = """
abs absolute acos acosh add addbmm addcdiv addcmul addmm addmv addr arccos arccosh arcsin arcsinh arctan arctan2 arctanh
as_strided asin asinh atan atan2 atanh baddbmm bernoulli bitwise_and bitwise_left_shift bitwise_not bitwise_or
bitwise_right_shift bitwise_xor ceil clamp clamp_max clamp_min clip conj_physical copysign cos cosh cumprod cumsum
deg2rad detach digamma div divide eq erf erfc erfinv exp exp2 expm1 fix float_power floor floor_divide fmod frac gcd ge
greater greater_equal gt heaviside hypot i0 igamma igammac index_add index_copy index_fill index_put index_reduce lcm
ldexp le lerp less less_equal lgamma log log10 log1p log2 logical_and logical_not logical_or logical_xor logit lt
masked_fill masked_scatter mul multiply mvlgamma nan_to_num ne neg negative nextafter not_equal pow put rad2deg
reciprocal relu remainder renorm resize round rsqrt scatter scatter_add scatter_reduce sgn sigmoid sign sin sinc sinh
sqrt square squeeze sub subtract swapaxes swapdims t tan tanh transpose tril triu true_divide trunc unsqueeze xlogy
""".split()
_OTHERS = """
adjoint all allclose amax amin aminmax angle any argmax argmin argsort argwhere as_strided_scatter bincount bmm
broadcast_to cauchy_ cholesky cholesky_inverse cholesky_solve chunk clone conj contiguous corrcoef count_nonzero cov
cross cummax cummin dequantize det diag diag_embed diagflat diagonal diagonal_scatter diff dim dist dot dsplit
element_size equal expand expand_as exponential_ fill_ fill_diagonal_ flatten flip fliplr flipud fmax fmin frexp gather
geometric_ geqrf ger get_device hardshrink histc histogram hsplit index index_select inner int_repr inverse is_complex
is_conj is_contiguous is_floating_point is_neg is_nonzero is_same_size is_signed isclose isfinite isinf isnan isneginf
isposinf isreal istft kron kthvalue log_normal_ log_softmax logaddexp logaddexp2 logcumsumexp logdet logsumexp lu_solve
masked_select matmul matrix_exp matrix_power max maximum mean median min minimum mm mode moveaxis movedim msort
multinomial mv nanmean nanmedian nanquantile nansum narrow narrow_copy new_empty new_empty_strided new_full new_ones
new_zeros nonzero_static normal_ orgqr ormqr outer permute pin_memory pinverse polygamma_ positive prelu prod
q_per_channel_axis q_per_channel_scales q_per_channel_zero_points q_scale q_zero_point qr qscheme quantile random_ ravel
repeat repeat_interleave requires_grad_ reshape reshape_as resize_as_ resolve_conj resolve_neg retain_grad roll rot90
select select_scatter set_ signbit slice_scatter slogdet softmax sort split split_with_sizes std storage_offset stride
sum sum_to_size svd take take_along_dim tensor_split tile to_dense topk trace triangular_solve type_as unbind unflatten
unfold uniform_ unsafe_chunk unsafe_split unsafe_split_with_sizes var vdot view_as vsplit zero_
""".split()


def _made(name: str) -> Any:
    if (method := _operators.method(name)) is not None:
        setattr(Tensor, name, method)
    return method


class _Unmade:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, instance: Tensor | None, owner: type) -> Any:
        return _made(self.name).__get__(instance, owner)


def _other_operator(self: Tensor, name: str) -> Any:
    """Any operator that takes a tensor first is a method of instances."""
    if _made(name) is None:
        raise AttributeError(f"a rushlight.Tensor has no attribute {name!r}", name=name, obj=self)
    return getattr(self, name)


def _names(self: Tensor) -> list[str]:
    return list({*dir(Tensor), *_operators.method_names()})


def attach_operators() -> None:
    names = [*_WITH_IN_PLACE_FORMS, *(f"{name}_" for name in _WITH_IN_PLACE_FORMS), *_OTHERS]
    add_members(Tensor, {"__getattr__": _other_operator, "__dir__": _names, **{name: _Unmade(name) for name in names}})
