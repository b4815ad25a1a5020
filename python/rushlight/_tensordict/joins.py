"""Joining and padding. `stack`, `cat` and `pad` also take tensors."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._attaching import add_members
from .._core import TensorDict
from .._errors import BadValueError, Error
from .._operators import call
from .arguments import refuse, written_to
from .classes import LazyStackedTensorDict
from .conversion import is_ours
from .non_tensor import NonTensorStack, is_non_tensor


def _members(given: Any) -> Any:
    return given.unbind(0) if is_ours(given) else given


def _join(name: str, given: Any, dim: int, out: Any) -> Any:
    parts = _members(given)
    if len(parts) and is_ours(parts[0]):
        return written_to(out, getattr(_core, name)(parts, dim))
    if name == "stack" and len(parts) and is_non_tensor(parts[0]):
        return NonTensorStack(*parts, stack_dim=dim)
    return call(name, parts, dim, out=out)


def stack(input: Any, dim: int = 0, *, out: Any = None) -> Any:
    return _join("stack", input, dim, out)


def cat(input: Any, dim: int = 0, *, out: Any = None) -> Any:
    return _join("cat", input, dim, out)


def lazy_stack(input: Any = (), dim: int = 0, *, out: Any = None, **kwargs: Any) -> Any:
    """A stack that copies nothing, and writes through to its members. They may differ in keys and shapes."""
    members = _members(kwargs.pop("tensordicts", input))
    if len(members) and not is_ours(members[0]) and not isinstance(members[0], dict):
        return stack(members, dim, out=out)
    members = [TensorDict(each) if isinstance(each, dict) else each for each in members]
    return written_to(out, LazyStackedTensorDict(*members, stack_dim=dim, **kwargs))


def maybe_dense_stack(input: Any, dim: int = 0, *, out: Any = None, **kwargs: Any) -> Any:
    """A dense stack where the members agree in keys and shapes, and else a lazy one."""
    refuse(**kwargs)
    lazy = lazy_stack(input, dim)
    return written_to(out, lazy.apply(lambda x: x) if is_ours(lazy) else lazy)


def dense_stack_tds(td_list: Any, dim: int | None = None) -> Any:
    """`stack`, also of the members of a lazy stack."""
    if is_ours(td_list):
        return stack(td_list.tensordicts, td_list.stack_dim if dim is None else dim)
    if dim is None:
        raise BadValueError("a list of TensorDicts needs a dimension to be stacked along")
    return stack(td_list, dim)


def pad(
    tensordict: Any = None,
    pad_size: Sequence[int] = (),
    value: float = 0.0,
    inplace: bool = False,
    safe: bool = True,
    *,
    input: Any = None,
) -> Any:
    """Pad a TensorDict's batch dimensions from the first on or, as PyTorch does, a tensor's from the last."""
    source = tensordict if input is None else input
    if is_ours(source):
        return source.pad(pad_size, value, inplace)
    refuse(inplace=inplace)
    return call("constant_pad_nd", source, list(pad_size), value)


def pad_sequence(
    list_of_tensordicts: Sequence[TensorDict],
    pad_dim: int = 0,
    padding_value: float = 0.0,
    out: Any = None,
    return_mask: Any = False,
    padding_side: str = "right",
) -> TensorDict:
    """Stack dicts whose tensors differ in length along `pad_dim`. The masks go under `return_mask`, or "masks"."""
    if not list_of_tensordicts or padding_side not in ("left", "right"):
        raise Error('pad_sequence takes at least one dict, and the side "left" or "right"')
    batches = [list(td.batch_size) for td in list_of_tensordicts]
    batch = [len(batches), *(max(sizes) for sizes in zip(*batches, strict=True))]
    first, *others = [td._reduce(lambda x: x, None, False) for td in list_of_tensordicts]

    def padded(tensors: Sequence[Any], value: Any) -> Any:
        longest = max(x.shape[pad_dim] for x in tensors)
        rows = []
        for x in tensors:
            missing = longest - x.shape[pad_dim]
            amounts = [0, 0] * (x.ndim - 1 - pad_dim % x.ndim) + (
                [missing, 0] if padding_side == "left" else [0, missing]
            )
            rows.append(call("constant_pad_nd", x, amounts, value))
        return call("stack", rows)

    def mask(*tensors: Any) -> Any:
        return padded([call("ones", x.shape[: pad_dim % x.ndim + 1], dtype="bool") for x in tensors], False)

    result = first.filter_non_tensor_data().apply(lambda *tensors: padded(tensors, padding_value), *others)
    for key, _ in first.non_tensor_items(True):
        result[key] = NonTensorStack(*(td[key] for td in list_of_tensordicts))
    if return_mask:
        result["masks" if return_mask is True else return_mask] = first.filter_non_tensor_data().apply(mask, *others)
    result.batch_size = batch
    return written_to(out, result)


_STATIC = {"stack": stack, "cat": cat, "lazy_stack": lazy_stack, "maybe_dense_stack": maybe_dense_stack}
add_members(TensorDict, {name: staticmethod(function) for name, function in _STATIC.items()})
