"""Functions of tensors that also take TensorDicts, as in `zeros_like(td)`. They serve Rushlight's and PyTorch's."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from .. import autograd
from .._attaching import add_members
from .._core import TensorDict
from .._operators import call
from .joins import cat, stack
from .modules import stored_tensors, weighted_outputs

Function = Callable[..., Any]

_METHODS = """abs acos add addcdiv addcmul asin atan atleast_1d atleast_2d atleast_3d bitwise_and broadcast_to ceil
    chunk clamp clamp_max clamp_min clone cos cosh div erf erfc exp expm1 flatten flip fliplr flipud floor frac gather
    isfinite isnan isneginf isposinf isreal lerp lgamma log log10 log1p log2 logical_and masked_select maximum mean
    minimum moveaxis movedim mul narrow neg permute pow reciprocal repeat_interleave reshape roll rot90 round rsub
    sigmoid sign sin sinh split sqrt squeeze std sub sum swapaxes swapdims tan tanh tensor_split tile transpose trunc
    unbind unflatten unsqueeze var""".split()


_LOSSES = {"l1_loss", "mse_loss", "smooth_l1_loss"}
_OF_MODULES = _LOSSES | {"grad"}


def _method(name: str) -> Function:
    def function(input: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(input, name)(*args, **kwargs) if isinstance(input, TensorDict) else NotImplemented

    return function


def _like(name: str) -> Function:
    def function(input: TensorDict, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        result = input.named_apply(lambda _, x: call(name, x, *args, **kwargs))
        return result if device is None else result.to(device)

    return function


def _where(condition: Any, input: Any, other: Any, *, out: Any = None) -> Any:
    if isinstance(input, TensorDict):
        return input.where(condition, other, out=out)
    return other.where(~condition, input, out=out)


def _loss(name: str) -> Function:
    def function(input: TensorDict, target: Any, *args: Any, **kwargs: Any) -> Any:
        loss = getattr(importlib.import_module("rushlight.nn.functional"), name)
        if kwargs.get("reduction") != "none":  # The results have no batch dimensions.
            input, target = (td._reduce(lambda x: x, None, False) for td in (input, target))
        return input.apply(lambda x, y: loss(x, y, *args, **kwargs), target)

    return function


def _grad(outputs: TensorDict, inputs: TensorDict, grad_outputs: Any = None, *args: Any, **kwargs: Any) -> TensorDict:
    """The gradient of each input, under its key."""
    tensors, weights = weighted_outputs(outputs, grad_outputs)
    leaves = stored_tensors(inputs)
    grads = dict(zip(map(id, leaves), autograd.grad(tensors, leaves, weights, *args, **kwargs), strict=True))
    return inputs._map_stored(lambda x: grads[id(x)])


FUNCTIONS: dict[str, Function] = {
    **{name: _method(name) for name in _METHODS},
    **{f"{name}_like": _like(f"{name}_like") for name in ("empty", "full", "ones", "rand", "randn", "zeros")},
    **{name: _loss(name) for name in _LOSSES},
    "grad": _grad,
    "cat": cat,
    "stack": stack,
    "where": _where,
}


def overloaded(name: str, member: Any) -> Any:
    """A member of the package, which also takes TensorDicts if it is one of those functions."""
    return _also_for_dicts(name, member) if name in FUNCTIONS else member


def overload_members(*modules: Any) -> None:
    for module in modules:
        add_members(module, {name: overloaded(name, vars(module)[name]) for name in _OF_MODULES & vars(module).keys()})


@functools.cache
def _also_for_dicts(name: str, function: Function) -> Function:
    @functools.wraps(function)
    def either(*args: Any, **kwargs: Any) -> Any:
        # Tensors are the rule, so they aren't kept waiting by a look at each argument.
        try:
            return function(*args, **kwargs)
        except Exception:
            if not any(isinstance(each, TensorDict) for each in (args[:3] if name == "where" else args[:1])):
                raise
        return FUNCTIONS[name](*args, **kwargs)

    return either


def _torch_function(cls: type, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    found = FUNCTIONS.get(getattr(func, "__name__", ""))
    return NotImplemented if found is None else found(*args, **(kwargs or {}))


add_members(TensorDict, {"__torch_function__": classmethod(_torch_function)})
