"""Other ways to make a TensorDict: from Python's containers, and in the likeness of one."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._attaching import add_members
from .._core import TensorDict
from .._creation import as_tensor
from .._errors import BadValueError
from .._operators import call
from .._properties import strided
from .arguments import NO_DEFAULT, attach, refuse, sizes_of
from .conversion import is_numeric
from .non_tensor import NonTensorData, NonTensorStack


def from_dict(
    d: Any,
    *,
    auto_batch_size: bool | None = None,
    batch_dims: int | None = None,
    device: Any = None,
    batch_size: Any = None,
    names: Any = None,
) -> TensorDict:
    """With `auto_batch_size`, the batch is all that the entries share, or `batch_dims` of it."""
    if batch_dims is not None and batch_size is not None:
        raise BadValueError("give batch_dims or batch_size, not both")
    td = TensorDict(d, batch_size, device)
    if batch_size is None and (auto_batch_size or (auto_batch_size is None and batch_dims is not None)):
        td.auto_batch_size_(batch_dims)
    if names is not None:
        td.names = names
    return td


def _from_dict(
    cls: Any,
    input_dict: Any,
    *,
    auto_batch_size: bool | None = None,
    batch_size: Any = None,
    device: Any = None,
    batch_dims: int | None = None,
    names: Any = None,
) -> TensorDict:
    options = {"auto_batch_size": auto_batch_size, "batch_dims": batch_dims, "names": names}
    td = from_dict(input_dict, batch_size=batch_size, device=device, **options)
    return td if cls is TensorDict else as_class(cls, td)


def as_class(cls: Any, td: TensorDict) -> TensorDict:
    """A shallow copy that is of a subclass."""
    result: TensorDict = cls.__new__(cls)
    TensorDict.__init__(result, td)
    return result


def make_tensordict(
    input_dict: Any = None, batch_size: Any = None, device: Any = None, auto_batch_size: Any = None, **kwargs: Any
) -> TensorDict:
    """`from_dict`, with the entries also as keywords."""
    entries = kwargs if input_dict is None else {**input_dict, **kwargs} if kwargs else input_dict
    return from_dict(entries, auto_batch_size=auto_batch_size, batch_size=batch_size, device=device)


def fromkeys(keys: Iterable[Any], value: Any = 0) -> TensorDict:
    """The same value under each key."""
    return TensorDict(dict.fromkeys(keys, value))


def _as_dicts(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, tuple):
        value = dict(zip(getattr(value, "_fields", map(str, range(len(value)))), value, strict=True))
    return {key: _as_dicts(each) for key, each in value.items()} if isinstance(value, Mapping) else value


def from_any(
    obj: Any,
    *,
    auto_batch_size: bool = False,
    batch_dims: int | None = None,
    device: Any = None,
    batch_size: Any = None,
) -> Any:
    """From mappings, tuples and dataclasses, nested in any way. A tuple's keys are "0", "1" and so on."""
    source = _as_dicts(obj)
    if isinstance(source, dict | TensorDict):
        options = {"auto_batch_size": auto_batch_size, "batch_dims": batch_dims, "batch_size": batch_size}
        return from_dict(source, device=device, **options)
    return as_tensor(obj) if is_numeric(obj) else NonTensorStack(*obj) if isinstance(obj, list) else NonTensorData(obj)


from_tuple = from_any


def from_namedtuple(
    named_tuple: Any,
    *,
    auto_batch_size: bool = False,
    batch_dims: int | None = None,
    device: Any = None,
    batch_size: Any = None,
) -> Any:
    """Its fields become the keys."""
    return from_any(
        named_tuple, auto_batch_size=auto_batch_size, batch_dims=batch_dims, device=device, batch_size=batch_size
    )


def _new(td: TensorDict, size: Any, make: Callable[..., Any], options: Mapping[str, Any]) -> TensorDict:
    """A dict of another batch size. `make` takes a shape and a dtype, and `options` has the caller's keywords."""
    refuse(pin_memory=options["pin_memory"], empty_lazy=options.get("empty_lazy"))
    refuse(layout=None if str(options.get("layout", "strided")).endswith("strided") else options["layout"])
    batch = sizes_of(size)

    def each(_key: Any, _batch: Any, x: Any) -> Any:
        made = make([*batch, *x.shape[td.ndim :]], dtype=options["dtype"] or x.dtype, device=x.device)
        return made.requires_grad_() if options["requires_grad"] else made

    result = td._apply(each, (), batch, False, False)
    if options["device"] is not NO_DEFAULT:
        result.device = options["device"]
    return result


def _filled(operator: str) -> Callable[..., TensorDict]:
    def method(
        self: TensorDict,
        *size: Any,
        dtype: Any = None,
        device: Any = NO_DEFAULT,
        requires_grad: bool = False,
        layout: Any = strided,
        pin_memory: bool | None = None,
        empty_lazy: bool = False,
    ) -> TensorDict:
        return _new(self, size, lambda shape, **like: call(operator, shape, **like), locals())

    return method


@attach
def new_full(
    self: TensorDict,
    size: Any,
    fill_value: Any,
    *,
    dtype: Any = None,
    device: Any = NO_DEFAULT,
    requires_grad: bool = False,
    layout: Any = strided,
    pin_memory: bool | None = None,
    empty_lazy: bool = False,
) -> TensorDict:
    return _new(self, (size,), lambda shape, **like: call("full", shape, fill_value, **like), locals())


_MEMBERS: dict[str, Any] = {
    "from_dict": classmethod(_from_dict),
    "fromkeys": staticmethod(fromkeys),
    "from_any": staticmethod(from_any),
    "from_namedtuple": staticmethod(from_namedtuple),
    "from_tuple": staticmethod(from_tuple),
    **{f"new_{name}": _filled(name) for name in ("zeros", "ones", "empty")},
}
add_members(TensorDict, _MEMBERS)
