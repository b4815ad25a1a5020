"""The methods of `Module` that list, find and add its members. Importing this module attaches them."""

import enum
import itertools
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, TypeVar

from . import _core
from ._attaching import add_members, method_of
from ._core import Module, Tensor
from ._errors import Error, NoSuchAttributeError

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
attach = method_of(Module)


class Role(enum.IntEnum):
    """As `nn::Member::Role`."""

    SETTING, PARAMETER, BUFFER, CHILD = range(4)


class Listing(list[T]):
    """A list that also serves as the iterator which PyTorch gives, as in `next(model.parameters())`."""

    _taken = 0

    def __next__(self) -> T:
        if self._taken >= len(self):
            raise StopIteration
        self._taken += 1
        return self[self._taken - 1]

    def __iter__(self) -> Iterator[T]:
        return itertools.islice(super().__iter__(), self._taken, None)


class Parameters(Listing[Tensor]):
    """A module's parameters. They remember the module, so that an optimizer can follow replacements."""

    module: Module | None = None


class _Yielding:
    """A method that gives way to a member or a method of the same name that the model has itself."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __get__(self, module: Module | None, owner: type | None = None) -> Any:
        if module is not None and module._core_has_member(self.function.__name__):
            return Module.__getitem__(module, self.function.__name__)
        return self.function.__get__(module, owner)


def attach_yielding(function: F) -> F:
    setattr(Module, function.__name__, _Yielding(function))
    return function


class _Members(MutableMapping[str, Any]):
    """A live view of a module's own parameters, buffers or children, which is what PyTorch's `_modules` is for."""

    def __init__(self, module: Module, role: Role) -> None:
        self.module, self.role = module, role

    def __getitem__(self, name: str) -> Any:
        return self.module._core_members(self.role)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        add = {
            Role.PARAMETER: register_parameter,
            Role.BUFFER: Module._core_register_buffer,
            Role.CHILD: register_module,
        }
        add[self.role](self.module, name, value)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self.module._unregister(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.module._core_members(self.role))

    def __len__(self) -> int:
        return len(self.module._core_members(self.role))


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix and name else prefix + name


@attach
def named_children(self: Module) -> Listing[tuple[str, Module]]:
    first_names: dict[int, tuple[str, Module]] = {}
    for name, child in self._core_named_children():
        first_names.setdefault(id(child), (name, child))
    return Listing(first_names.values())


@attach
def named_modules(
    self: Module, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
) -> Listing[tuple[str, Module]]:
    if memo is None and remove_duplicate:
        return Listing((_joined(prefix, path), module) for path, module in self._core_named_modules())
    memo = set() if memo is None else memo
    if self in memo:
        return Listing()
    if remove_duplicate:
        memo.add(self)
    found = Listing([(prefix, self)])
    for name, child in self._core_named_children():
        found += named_modules(child, memo, _joined(prefix, name), remove_duplicate)
    return found


def _named_tensors(
    root: Module, role: Role, prefix: str, recurse: bool, remove_duplicate: bool
) -> Listing[tuple[str, Tensor]]:
    if isinstance(prefix, bool):  # `recurse` may also come first.
        prefix, recurse = "", prefix
    if remove_duplicate:
        found = root._core_named_parameters(recurse) if role is Role.PARAMETER else root._core_named_buffers(recurse)
        return Listing((_joined(prefix, path), tensor) for path, tensor in found)
    owners = named_modules(root, None, prefix, remove_duplicate=False) if recurse else [(prefix, root)]
    members = ((path, *member) for path, owner in owners for member in owner._core_members(role).items())
    return Listing((_joined(path, name), tensor) for path, name, tensor in members if tensor is not None)


@attach
def named_parameters(
    self: Module, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
) -> Listing[tuple[str, Tensor]]:
    return _named_tensors(self, Role.PARAMETER, prefix, recurse, remove_duplicate)


@attach
def named_buffers(
    self: Module, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
) -> Listing[tuple[str, Tensor]]:
    return _named_tensors(self, Role.BUFFER, prefix, recurse, remove_duplicate)


@attach
def parameters(self: Module, recurse: bool = True) -> Parameters:
    found = Parameters(tensor for _, tensor in self.named_parameters(recurse=recurse))
    found.module = self if recurse else None
    return found


@attach
def buffers(self: Module, recurse: bool = True) -> Listing[Tensor]:
    return Listing(tensor for _, tensor in self.named_buffers(recurse=recurse))


@attach
def children(self: Module) -> Listing[Module]:
    return Listing(child for _, child in self.named_children())


@attach
def modules(self: Module, remove_duplicate: bool = True) -> Listing[Module]:
    return Listing(module for _, module in self.named_modules(remove_duplicate=remove_duplicate))


@attach_yielding
def apply(self: Module, fn: Callable[[Module], Any]) -> Module:
    """Call `fn` on each module below this one, children first, and then on this one."""
    for child in self.children():
        type(child).apply(child, fn)
    fn(self)
    return self


@attach
def get_submodule(self: Module, target: str) -> Module:
    try:
        return self._core_get_submodule(target)
    except Error as error:
        raise NoSuchAttributeError(*error.args) from None


@attach_yielding
def set_submodule(self: Module, target: str, module: Module, strict: bool = False) -> None:
    """Replace the module at a dotted path. Unless `strict`, the last name of the path may be a new one."""
    path, _, name = target.rpartition(".")
    owner = get_submodule(self, path)
    if strict or hasattr(owner, name):
        get_submodule(self, target)
        self.replace_module(target, module)
    else:
        register_module(owner, name, module)


def _tensor_at(root: Module, target: str, role: Role) -> Tensor:
    path, _, name = target.rpartition(".")
    found: Tensor | None = get_submodule(root, path)._core_members(role).get(name)
    if found is None:
        raise NoSuchAttributeError(f"{root._core_type_name()} has no {role.name.lower()} {target!r}")
    return found


@attach_yielding
def get_parameter(self: Module, target: str) -> Tensor:
    return _tensor_at(self, target, Role.PARAMETER)


@attach_yielding
def get_buffer(self: Module, target: str) -> Tensor:
    return _tensor_at(self, target, Role.BUFFER)


@attach
def register_module(self: Module, name: str, module: Module | None) -> Module | None:
    """Add a child, or replace the one of that name."""
    if module is None:
        setattr(self, name, None)
    elif not isinstance(module, Module):
        raise TypeError(f"{name!r} must be a Module, but is a {type(module).__name__}")
    else:
        self._core_register_module(name, module)
        vars(self).pop(name, None)
    return module


@attach
def register_parameter(self: Module, name: str, param: Any) -> None:
    self._core_register_parameter(name, param)
    vars(self).pop(name, None)


@attach
def register_buffer(self: Module, name: str, tensor: Any, persistent: bool = True) -> None:
    """Add a tensor that isn't trained. Unless it is `persistent`, state dicts leave it out."""
    self._core_register_buffer(name, tensor)
    vars(self).pop(name, None)
    left_out = set(getattr(self, "_non_persistent_buffers_set", ()))
    if persistent == (name in left_out):
        _core.set_member(self, "_non_persistent_buffers_set", sorted(left_out ^ {name}))


@attach
def __delattr__(self: Module, name: str) -> None:
    if name in vars(self):
        del vars(self)[name]
        self._core_note_attribute(name)
    elif self._core_has_member(name):
        self._unregister(name)
    else:
        raise NoSuchAttributeError(f"{self._core_type_name()} has no attribute {name!r}")


def _view(name: str, role: Role) -> property:
    def get(self: Module) -> Any:
        return Module.__getitem__(self, name) if self._core_has_member(name) else _Members(self, role)

    return property(get)


_VIEWS = {"_parameters": Role.PARAMETER, "_buffers": Role.BUFFER, "_modules": Role.CHILD}
add_members(Module, {"add_module": register_module} | {name: _view(name, role) for name, role in _VIEWS.items()})
