"""Entries that aren't tensors."""

from typing import Any

from .._core import TensorDict
from .._errors import Error
from .._properties import Size
from .arguments import NO_DEFAULT, attach, refuse, sizes_of


class _NonTensor:
    data: Any
    batch_size: Size

    @property
    def shape(self) -> Size:
        return self.batch_size

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.data!r}, batch_size={list(self.batch_size)})"

    def __eq__(self, other: object) -> Any:
        return self.data == (other.data if isinstance(other, _NonTensor) else other)


class NonTensorData(_NonTensor):
    """One value for the whole batch, kept as it is even if it is a number or a dict."""

    def __init__(
        self,
        data: Any,
        _metadata: Any = None,
        _is_non_tensor: bool = True,
        *,
        batch_size: Any = (),
        device: Any = None,
        names: Any = None,
    ) -> None:
        refuse(_metadata=_metadata)
        self.data = data.data if isinstance(data, NonTensorData) else data
        self.batch_size = Size(sizes_of((batch_size or (),)))
        self.device, self.names = device, names

    def tolist(self) -> Any:
        """The value for each element of the batch."""
        lists = self.data
        for size in reversed(self.batch_size):
            lists = [lists] * size
        return lists


class NonTensorStack(_NonTensor):
    """A value for each element of the batch. `data` has them as nested lists."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        refuse(**{name: value or None for name, value in kwargs.items()})
        members = [each if isinstance(each, _NonTensor) else NonTensorData(each) for each in args]
        shapes = {member.batch_size for member in members} or {Size()}
        if len(shapes) > 1:
            raise Error(f"the batch sizes {sorted(shapes)} can't be stacked")
        self.data = [member.tolist() for member in members]  # type: ignore[attr-defined]
        self.batch_size = Size((len(members), *shapes.pop()))

    def tolist(self) -> Any:
        return self.data


def is_non_tensor(data: Any) -> bool:
    """Whether it is a `NonTensorData` or a `NonTensorStack`."""
    return isinstance(data, _NonTensor)


def rewrapped(td: TensorDict, key: Any, value: Any) -> Any:
    """The value of an entry, in the wrapper that it was set in, if any."""
    stacked_dims = td._wrapped(key)
    if stacked_dims is None:
        return value
    owner = td if isinstance(key, str) or len(key) == 1 else td[key[:-1]]
    if stacked_dims == 0:
        return NonTensorData(value, batch_size=owner.batch_size, device=owner.device)
    stack, rows, sizes = NonTensorStack(), value, []
    for _ in range(stacked_dims):
        sizes.append(len(rows))
        rows = rows[0] if rows else []
    stack.data, stack.batch_size = value, Size(sizes)
    return stack


@attach
def set_non_tensor(self: TensorDict, key: Any, value: Any) -> TensorDict:
    self[key] = value if isinstance(value, _NonTensor) else NonTensorData(value)
    return self


@attach
def get_non_tensor(self: TensorDict, key: Any, default: Any = NO_DEFAULT) -> Any:
    return self[key] if default is NO_DEFAULT or key in self else default


@attach
def non_tensor_items(self: TensorDict, include_nested: bool = False) -> tuple[tuple[Any, Any], ...]:
    tensors = set(self._keys(include_nested, True))
    others = ((key, self[key]) for key in self._keys(include_nested, False) if key not in tensors)
    return tuple((key, value) for key, value in others if not isinstance(value, TensorDict))


@attach
def filter_non_tensor_data(self: TensorDict) -> TensorDict:
    return self._filter_non_tensor_data()
