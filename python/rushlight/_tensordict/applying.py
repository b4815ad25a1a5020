"""Calling a function on each tensor, and the copies and conversions that are made so."""

from collections.abc import Callable
from typing import Any

from .._attaching import add_members
from .._core import Tensor, TensorDict
from .._creation import as_tensor
from .._devices import gpu_name
from .._dtypes import BY_NAME, as_dtype, find_dtype
from .._errors import MissingKeyError, UnsupportedError
from .._properties import device_named
from .arguments import NO_DEFAULT, attach, in_place_if, path_of, refuse


def map_tensors(td: TensorDict, function: Callable[[Tensor], Any], inplace: bool = False) -> TensorDict:
    return td._apply(lambda _key, _batch, x: function(x), (), None, inplace, True)


def dense(td: TensorDict) -> TensorDict:
    """The same tensors in ordinary dicts, for an operation that needs the whole batch in each."""
    result = td._apply(lambda _key, _batch, x: x, (), None, False, True)
    tensors = set(result._keys(True, True))
    below = (result[key] for key in result._keys(True, False) if key not in tensors)
    if result.tensordicts or any(isinstance(value, TensorDict) and value.tensordicts for value in below):
        raise UnsupportedError("the members of a lazy stack differ, so it has no dense form. Index it first")
    return result


def tensors_of(td: TensorDict) -> list[Tensor]:
    """The tensor under each listed key, and those that only some members of a lazy stack have."""
    found: list[Tensor] = []
    td._apply(lambda _key, _batch, x: found.append(x), (), None, False, False)
    has_shared_children = len(td._keys(True, True)) > len(found)
    return td._values(True, True) if has_shared_children else found


def _require_entries(key: Any, _batch: Any, *entries: Any) -> None:
    if any(entry is None for entry in entries):
        raise MissingKeyError(f"the key {key!r} is in some of the dicts, but not in all")


def _applied(td: TensorDict, fn: Callable[..., Any], others: tuple[Any, ...], is_named: bool, options: Any) -> Any:
    """`fn` takes a path and the tensors. `options` has the keywords of `apply` by name."""
    refuse(is_leaf=options["is_leaf"], **options["constructor_kwargs"])
    default, batch_size, inplace = options["default"], options["batch_size"], options["inplace"]
    operands = [other if isinstance(other, TensorDict) else TensorDict(other) for other in others]

    def each(key: Any, _batch: Any, *tensors: Any) -> Any:
        if default is NO_DEFAULT:
            _require_entries(key, _batch, *tensors)
        return fn(key, *(default if x is None else x for x in tensors))

    if options["call_on_nested"]:
        made = {key: each(key, None, value, *(o.get(key) for o in operands)) for key, value in td.items()}
        made = {key: value for key, value in made.items() if value is not None}
        result = td.update(made, inplace=True) if inplace else td.empty(batch_size=batch_size).update(made)
    else:
        if operands and default is NO_DEFAULT:
            td._apply(_require_entries, operands, None, False, False)
        result = td._apply(each, operands, batch_size, inplace, inplace and not is_named)
    if options["filter_empty"] and not inplace and result._filter_empty()._is_empty():
        return None
    for name in ("device", "names"):
        if options[name] is not NO_DEFAULT:
            setattr(result, name, options[name])
    if options["out"] is not None:
        return options["out"].update(result, inplace=options["out"].is_locked)
    return result._lock() if options["propagate_lock"] and td.is_locked else result


@attach
def apply(
    self: TensorDict,
    fn: Callable[..., Any],
    *others: Any,
    batch_size: Any = None,
    device: Any = NO_DEFAULT,
    names: Any = NO_DEFAULT,
    inplace: bool = False,
    default: Any = NO_DEFAULT,
    filter_empty: bool | None = None,
    propagate_lock: bool = False,
    call_on_nested: bool = False,
    is_leaf: Any = None,
    out: Any = None,
    **constructor_kwargs: Any,
) -> Any:
    """Call `fn` for each key or, in place, once for each tensor. A result of None leaves the entry out."""
    return _applied(self, lambda _, *tensors: fn(*tensors), others, False, locals())


@attach
def named_apply(
    self: TensorDict,
    fn: Callable[..., Any],
    *others: Any,
    nested_keys: bool = False,
    batch_size: Any = None,
    device: Any = NO_DEFAULT,
    names: Any = NO_DEFAULT,
    inplace: bool = False,
    default: Any = NO_DEFAULT,
    filter_empty: bool | None = None,
    propagate_lock: bool = False,
    call_on_nested: bool = False,
    is_leaf: Any = None,
    out: Any = None,
    **constructor_kwargs: Any,
) -> Any:
    """The same, with the key first or, with `nested_keys`, the path."""
    return _applied(self, lambda key, *xs: fn(key if nested_keys else path_of(key)[-1], *xs), others, True, locals())


@attach
def apply_(self: TensorDict, fn: Callable[..., Any], *others: Any, **kwargs: Any) -> Any:
    return self.apply(fn, *others, inplace=True, **kwargs)


@attach
def clone(self: TensorDict, recurse: bool = True, **kwargs: Any) -> TensorDict:
    """Without `recurse`, the tensors are shared."""
    if kwargs:
        refuse(**kwargs)
    return self._clone(recurse)


@attach
def copy(self: TensorDict) -> TensorDict:
    return self._clone(False)


@attach
def to_tensordict(self: TensorDict, *, retain_none: bool | None = None) -> TensorDict:
    """An ordinary dict with copies of the tensors. A tensorclass keeps its fields that are None only if asked."""
    result = self._to_tensordict()
    if type(self) is TensorDict:
        return result
    result._class_name = ""
    return TensorDict(result).exclude(
        *(key for key, value in self.non_tensor_items() if value is None and not retain_none)
    )


@attach
def contiguous(self: TensorDict, *, canonical: bool = False, inplace: bool = False) -> TensorDict:
    """With `canonical`, dimensions of size 1 have the usual strides too."""
    result = self._contiguous()
    return in_place_if(inplace, self, map_tensors(result, lambda x: x.view(-1).view(x.shape)) if canonical else result)


@attach
def is_contiguous(self: TensorDict) -> bool:
    return self._is_contiguous()


@attach
def zero_(self: TensorDict) -> TensorDict:
    return self._zero()


@attach
def to(self: TensorDict, *args: Any, **kwargs: Any) -> TensorDict:
    """To a dtype, a device, or those of a tensor or another dict. Also takes `batch_size` and `inplace`."""
    dtype, device = kwargs.pop("dtype", None), kwargs.pop("device", None)
    for target in (*args, kwargs.pop("other", None), kwargs.pop("target", None)):
        if find_dtype(target):
            dtype = target
        elif hasattr(target, "shape"):
            dtype, device = target.dtype, target.device
        elif target is not None and not isinstance(target, bool):
            device = target
    batch_size, inplace = kwargs.pop("batch_size", None), kwargs.pop("inplace", False)
    refuse(**{name: value for name, value in kwargs.items() if name not in ("non_blocking", "num_threads")})
    if dtype is None and batch_size is None and (device is None or gpu_name(device) == self.device):
        return self
    result = self if inplace and dtype is None else self._clone(False)
    if dtype is not None:
        result = in_place_if(inplace, self, result.type(dtype))
    if device is not None:
        result.device = device
    if batch_size is not None:
        result.batch_size = batch_size
    return result


@attach
def cpu(self: TensorDict, **kwargs: Any) -> TensorDict:
    return self.to("cpu", **kwargs)


@attach
def cuda(self: TensorDict, device: Any = None, **kwargs: Any) -> TensorDict:
    return self.to(gpu_name(device), **kwargs)


@attach
def clear_device_(self: TensorDict) -> TensorDict:
    self._device = ""
    return self


@attach
def auto_device_(self: TensorDict) -> TensorDict:
    """Take the device that all the tensors are on, if there is one."""
    self.device = _common(self, "device")
    return self


def _type(self: TensorDict, dst_type: Any, *, cast_filter: Any = None) -> TensorDict:
    refuse(cast_filter=cast_filter)
    dtype = as_dtype(dst_type)
    return map_tensors(self, lambda x: x.to(dtype))


def _cast(dtype: str) -> Callable[..., TensorDict]:
    def method(self: TensorDict, *, cast_filter: Any = None) -> TensorDict:
        return _type(self, dtype, cast_filter=cast_filter)

    return method


def _common(td: TensorDict, attribute: str) -> Any:
    found = {getattr(x, attribute) for x in tensors_of(td)}
    return found.pop() if len(found) == 1 else None


def _set_device(self: TensorDict, device: Any) -> None:
    self._device = "" if device is None else gpu_name(device)


@attach
def is_floating_point(self: TensorDict) -> bool:
    return all(x.dtype.is_floating_point for x in tensors_of(self))


@attach
def param_count(self: TensorDict, *, count_duplicates: bool = True) -> int:
    """The number of elements in all the tensors."""
    return sum(x.numel() for x in _counted(self, count_duplicates))


def _bytes(self: TensorDict, *, count_duplicates: bool = True) -> int:
    return sum(x.numel() * x.dtype.itemsize for x in _counted(self, count_duplicates))


def _counted(td: TensorDict, count_duplicates: bool) -> Any:
    return tensors_of(td) if count_duplicates else {id(x): x for x in tensors_of(td)}.values()


@attach
def data_ptr(self: TensorDict, *, storage: bool = False) -> TensorDict:
    """The address of each tensor's first element, or of the memory that it views."""

    def address(x: Any) -> Tensor:
        return as_tensor(x.data_ptr() - storage * x.storage_offset() * x.dtype.itemsize)

    return self._reduce(address, None, False)


_DTYPES = (
    "bfloat16 bool complex64 complex128 double float float16 float32 float64 half int int8 int16 int32 int64 uint8"
)
_MEMBERS: dict[str, Any] = {
    "type": _type,
    "bytes": _bytes,
    "__copy__": copy,
    "as_tensor": copy,
    "dtype": property(lambda self: _common(self, "dtype")),
    "device": property(lambda self: device_named(self._device) if self._device else None, _set_device),
    "is_cpu": property(lambda self: self._device == "cpu"),
    "is_cuda": property(lambda self: self._device.startswith("cuda")),
    **{name: _cast(BY_NAME[name]) for name in _DTYPES.split()},
}
add_members(TensorDict, _MEMBERS)
