"""Reductions of each tensor: whole, along batch dimensions, or with "feature" along all the others."""

from collections.abc import Callable
from typing import Any

from .._attaching import add_members
from .._core import Tensor, TensorDict
from .._operators import call
from .._records import named_tuple
from .applying import dense, map_tensors, tensors_of
from .arguments import NO_DEFAULT, attach, batch_dim, batch_dims, refuse, written_to

Method = Callable[..., Any]


def _merged(x: Tensor, dims: list[int]) -> Any:
    """The tensor with those dimensions as one, at the end."""
    kept = [dim for dim in range(x.ndim) if dim not in dims]
    return x.permute([*kept, *dims]).flatten(len(kept)) if dims else x.unsqueeze(-1)


def _reduced(name: str, td: TensorDict, dim: Any, keepdim: Any, reduce: Any, *args: Any, **options: Any) -> Any:
    """With `reduce`, the tensors are joined first, and the result is one tensor."""
    keepdim = bool(keepdim)

    def along(x: Any, dims: list[int] | None, keep: bool = False) -> Any:
        dims = list(range(x.ndim)) if dims is None else dims
        if len(dims) == 1:
            return call(name, x, *args, dim=dims[0], keepdim=keep, **options)
        result = call(name, _merged(x, dims), *args, dim=-1, **options)
        return result.reshape([1 if d in dims else size for d, size in enumerate(x.shape)]) if keep else result

    if isinstance(dim, str) and dim == "feature":
        refuse(keepdim=keepdim)
        if reduce:
            return along(call("cat", [x.reshape(*td.batch_size, -1) for x in tensors_of(dense(td))], -1), [td.ndim])
        return td._apply(lambda _, batch, x: along(x, list(range(len(batch), x.ndim))), (), None, False, False)
    dims = None if dim is None or dim is NO_DEFAULT else batch_dims(td, dim)
    if reduce and dims is None:
        return along(call("cat", [x.flatten() for x in tensors_of(td)]), None)
    if reduce and dims is not None:
        return along(call("cat", tensors_of(dense(td)), dims[0]), dims, keepdim)
    if dims is None:
        return td._reduce(lambda x: along(x, None, keepdim), list(range(td.ndim)) if keepdim else None, keepdim)
    return dense(td)._reduce(lambda x: along(x, dims, keepdim), dims, keepdim)


def _with_keys(result: Any, key_transform: Any) -> Any:
    if key_transform is None or not isinstance(result, TensorDict):
        return result
    return result.rename_keys({key: key_transform(key) for key in result.keys(True, True)}).filter_empty_()


def _total(name: str) -> Method:
    def method(
        self: TensorDict,
        dim: Any = NO_DEFAULT,
        keepdim: Any = NO_DEFAULT,
        *,
        dtype: Any = None,
        reduce: bool | None = None,
        key_transform: Any = None,
    ) -> Any:
        return _with_keys(_reduced(name, self, dim, keepdim, reduce, dtype=dtype), key_transform)

    return method


def _spread(name: str) -> Method:
    def method(
        self: TensorDict,
        dim: Any = NO_DEFAULT,
        keepdim: Any = NO_DEFAULT,
        *,
        correction: int = 1,
        reduce: bool | None = None,
        key_transform: Any = None,
    ) -> Any:
        return _with_keys(_reduced(name, self, dim, keepdim, reduce, correction=correction), key_transform)

    return method


def _bound(name: str) -> Method:
    def method(self: TensorDict, dim: Any = NO_DEFAULT, keepdim: bool = False, *, reduce: bool | None = None) -> Any:
        return _reduced(name, self, dim, keepdim, reduce)

    return method


def _truth(name: str) -> Method:
    def method(self: TensorDict, dim: Any = None, keepdim: bool = False, *, reduce: bool = False) -> Any:
        return getattr(self, f"_{name}")() if dim is None and not reduce else _reduced(name, self, dim, keepdim, reduce)

    return method


def _with_indices(name: str, part: Callable[[int], Any], return_indices: bool) -> Any:
    pair = named_tuple(f"rushlight.{name}", ("values", "indices"))
    return pair(part(0), part(1)) if return_indices else part(0)


def _extreme(name: str) -> Method:
    def method(
        self: TensorDict,
        dim: Any = NO_DEFAULT,
        keepdim: bool = False,
        *,
        reduce: bool | None = None,
        return_indices: bool = True,
    ) -> Any:
        def part(which: int) -> Any:
            return _reduced(f"arg{name}" if which else f"a{name}", self, dim, keepdim, reduce)

        return _with_indices(name, part, return_indices and dim is not NO_DEFAULT and dim is not None)

    return method


def _running(name: str) -> Method:
    def method(self: TensorDict, dim: int, *, reduce: bool | None = None, return_indices: bool = True) -> Any:
        along, whole = batch_dim(self, dim), dense(self)

        def part(which: int) -> Any:
            if reduce:
                return call(name, call("cat", tensors_of(whole), along), along)[which]
            return map_tensors(whole, lambda x: call(name, x, along)[which])

        return _with_indices(name, part, return_indices)

    return method


@attach
def quantile(
    self: TensorDict,
    q: Any,
    dim: Any = NO_DEFAULT,
    keepdim: Any = NO_DEFAULT,
    *,
    interpolation: str = "linear",
    reduce: bool | None = None,
    key_transform: Any = None,
) -> Any:
    return _with_keys(_reduced("quantile", self, dim, keepdim, reduce, q, interpolation=interpolation), key_transform)


@attach
def logsumexp(self: TensorDict, dim: Any = None, keepdim: bool = False, *, out: Any = None) -> TensorDict:
    """With no `dim`, along all the batch dimensions."""
    return written_to(out, _reduced("logsumexp", self, range(self.ndim) if dim is None else dim, keepdim, False))


@attach
def norm(self: TensorDict, *, out: Any = None, dtype: Any = None, key_transform: Any = None) -> TensorDict:
    """The Euclidean norm of each tensor."""
    norms = self._reduce(lambda x: call("linalg_vector_norm", x, dtype=dtype), None, False)
    return written_to(out, _with_keys(norms, key_transform))


_MEMBERS: dict[str, Any] = {
    **{name: _total(name) for name in ("sum", "nansum", "mean", "nanmean", "prod")},
    **{name: _spread(name) for name in ("std", "var")},
    **{name: _bound(name) for name in ("amax", "amin")},
    **{name: _truth(name) for name in ("all", "any")},
    **{name: _extreme(name) for name in ("max", "min")},
    **{name: _running(name) for name in ("cummax", "cummin")},
}
add_members(TensorDict, _MEMBERS)
