"""Comparing and merging TensorDicts."""

from collections.abc import Mapping
from typing import Any

from .. import _core
from .._core import TensorDict
from .._errors import Error
from .arguments import path_of
from .conversion import from_tensordict, is_ours, is_theirs


def _as_dict(value: Any, other: Any) -> TensorDict:
    if is_ours(value) or is_theirs(value):
        return value if is_ours(value) else from_tensordict(value)
    return TensorDict(value if isinstance(value, Mapping) else {"": value}, getattr(other, "batch_size", ()))


def assert_close(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    intersection: bool = False,
    msg: str = "",
    prefix: Any = (),
    *,
    same_cycles: bool = True,
) -> bool:
    """Raise an AssertionError, which names the path, unless two TensorDicts or two tensors are nearly equal.

    With `intersection`, only the keys that both have count.
    """
    try:
        pair = _as_dict(actual, expected), _as_dict(expected, actual)
        if intersection:
            shared = [key for key in pair[0].keys(True, True) if key in pair[1]]
            pair = pair[0].select(*shared), pair[1].select(*shared)
        _core.assert_close(*pair, rtol, atol, equal_nan, same_cycles)
    except Error as error:
        raise AssertionError(": ".join(str(part) for part in (msg, prefix, error) if part)) from None
    return True


assert_allclose_td = assert_close


def merge_tensordicts(*tensordicts: TensorDict, callback_exist: Any = None) -> TensorDict:
    """The entries of all. Where several have a key the first wins, or a function, or one by key, gets their tensors."""
    if len(tensordicts) < 2:
        raise Error("merging takes at least two TensorDicts")
    merged = tensordicts[-1].clone(False)
    for td in reversed(tensordicts[:-1]):
        merged.update(td.clone(False))
    by_path = (
        {path_of(key): each for key, each in callback_exist.items()} if isinstance(callback_exist, Mapping) else None
    )

    def settled(key: Any, first: Any, *found: Any) -> Any:
        callback = callback_exist if by_path is None else by_path.get(path_of(key))
        return first if callback is None or any(x is None for x in found) else callback(*found)

    result: TensorDict = merged.named_apply(settled, *tensordicts, nested_keys=True, default=None)
    return result
