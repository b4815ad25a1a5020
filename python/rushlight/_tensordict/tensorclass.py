"""Classes whose fields are the entries of a TensorDict."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from .._core import TensorDict
from .._errors import Error, NoSuchAttributeError
from .arguments import refuse
from .classes import name_of
from .creation import as_class
from .non_tensor import NonTensorData

_OPTIONS = ("batch_size", "device", "names", "lock")


class TensorClass(TensorDict):
    """A subclass declares its fields as a dataclass does, and has every method of a TensorDict.

    Its options are keywords of the class statement, or stand in brackets, as in `TensorClass["nocast"]`.
    """

    _fields: ClassVar[dict[str, dataclasses.Field[Any]]] = {}
    _options: ClassVar[dict[str, Any]] = {}

    def __class_getitem__(cls, options: str | tuple[str, ...]) -> Any:
        chosen = dict.fromkeys([options] if isinstance(options, str) else options, True)
        return _subclass(cls, cls.__name__, {"__module__": cls.__module__}, chosen)

    def __init_subclass__(cls, **options: Any) -> None:
        cls._options = cls._options | {name: value for name, value in options.items() if value}
        refuse(
            **{
                name: value
                for name, value in cls._options.items()
                if name not in ("frozen", "nocast", "shadow", "kw_only", "tensor_only")
            }
        )
        annotations = inspect.get_annotations(cls)
        declared = {name: vars(cls)[name] for name in annotations if name in vars(cls)}
        model = type(cls.__name__, (), {"__annotations__": annotations, **declared})
        own: dict[str, Any] = {
            each.name: each for each in dataclasses.fields(dataclasses.dataclass(model, kw_only=True))
        }
        for name in own:
            if hasattr(TensorDict, name) and (name in _OPTIONS or not cls._options.get("shadow")):
                raise NoSuchAttributeError(f"the field {name!r} would hide a member of TensorDict")
            setattr(cls, name, _field(name))
        cls._fields = cls._fields | own
        name_of(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        options = {name: kwargs.pop(name) for name in _OPTIONS if name in kwargs}
        positional = [] if self._options.get("kw_only") else list(self._fields)
        given = dict(zip(positional, args, strict=False))
        if len(args) > len(positional) or kwargs.keys() & given.keys() or kwargs.keys() - self._fields.keys():
            raise TypeError(f"{type(self).__name__} takes each of the fields {list(self._fields)} once, and no others")
        given |= kwargs
        entries = {name: given[name] if name in given else _default(each) for name, each in self._fields.items()}
        lock = options.pop("lock", False) or self._options.get("frozen")
        super().__init__({name: _entry(self, value) for name, value in entries.items()}, **options)
        if hasattr(self, "__post_init__"):
            self.__post_init__()
        if lock:
            self._lock()

    def __setattr__(self, name: str, value: Any) -> None:
        # The instance may be made anew from its dict, so it can keep nothing else.
        if not hasattr(type(self), name):
            raise NoSuchAttributeError(f"{type(self).__name__} has no field {name!r}")
        object.__setattr__(self, name, value)

    @classmethod
    def from_tensordict(cls, tensordict: Any, non_tensordict: Mapping[str, Any] | None = None) -> Any:
        """An instance over the same tensors. The fields that neither dict has are None."""
        result = as_class(cls, TensorDict(tensordict))
        if unknown := [key for key in (*result.keys(), *(non_tensordict or {})) if key not in cls._fields]:
            raise Error(f"{cls.__name__} has no field {unknown[0]!r}")
        for name, value in (non_tensordict or {}).items():
            result.set_non_tensor(name, value)
        return result


def _subclass(base: type, name: str, members: dict[str, Any], options: dict[str, Any]) -> Any:
    metaclass: Any = type(base)
    return metaclass(name, (base,), members, **options)


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    if field.default is dataclasses.MISSING:
        raise TypeError(f"the field {field.name!r} has no default, and isn't given")
    return field.default


def _entry(instance: TensorClass, value: Any) -> Any:
    """With `nocast`, only tensors and TensorDicts are taken for such."""
    stays = isinstance(value, int | float | complex | list | tuple | dict) and instance._options.get("nocast")
    return NonTensorData(value) if stays else value


def _field(name: str) -> property:
    def assign(self: TensorClass, value: Any) -> None:
        self[name] = _entry(self, value)

    return property(lambda self: self[name] if name in self else None, assign)


def tensorclass(
    cls: Any = None,
    /,
    *,
    autocast: bool = False,
    frozen: bool = False,
    nocast: bool = False,
    shadow: bool = False,
    tensor_only: bool = False,
    skip_post_init_on_rebuild: bool = False,
    cast_filter: Callable[..., bool] | None = None,
    kw_only: bool = False,
) -> Any:
    """A decorator that gives a `TensorClass` with the fields and the methods of a class."""
    refuse(autocast=autocast, cast_filter=cast_filter)
    options = {"frozen": frozen, "nocast": nocast, "shadow": shadow, "tensor_only": tensor_only, "kw_only": kw_only}

    def decorate(plain: Any) -> Any:
        if issubclass(plain, TensorClass):
            plain._options = plain._options | {name: True for name, chosen in options.items() if chosen}
            return plain
        # An extension class is its subclasses' only base, so the members of the others are copied.
        members: dict[str, Any] = {}
        annotations: dict[str, Any] = {}
        for base in reversed(plain.__mro__[:-1]):
            members |= {name: each for name, each in vars(base).items() if name not in ("__dict__", "__weakref__")}
            annotations |= inspect.get_annotations(base)
        members |= {"__annotations__": annotations, "__qualname__": plain.__qualname__}
        return _subclass(TensorClass, plain.__name__, members, options)

    return decorate if cls is None else decorate(cls)


def is_tensorclass(obj: Any) -> bool:
    """Whether it is a tensorclass, or an instance of one."""
    return issubclass(obj if isinstance(obj, type) else type(obj), TensorClass)
