"""Deep copies and pickles of modules. Importing this module attaches the methods."""

import copy
import io
from typing import Any

from . import _core
from ._attaching import method_of
from ._core import Module, Tensor
from ._module_hooks import HANDLES, claim_handles, connect
from ._module_tree import Role

attach = method_of(Module)


def _python_state(module: Module) -> Any:
    """What the class's `__getstate__` gives, or else the `__dict__`."""
    has_own = getattr(type(module), "__getstate__", None) is not getattr(object, "__getstate__", None)
    state = module.__getstate__() if has_own else vars(module)
    return {name: x for name, x in state.items() if name not in HANDLES.values()} if isinstance(state, dict) else state


def _set_python_state(module: Module, state: Any) -> None:
    if hasattr(type(module), "__setstate__"):
        module.__setstate__(state)
    else:
        vars(module).update(state or {})
    claim_handles(module)
    module._core_note_attribute("forward")


@attach
def __deepcopy__(self: Module, memo: dict[int, Any]) -> Module:
    """`clone` copies the members. Whatever else refers to one of those, as an optimizer may, gets its copy."""
    clone = self.clone()
    pairs: list[tuple[Module, Module]] = []
    _remember(self, clone, memo, pairs)
    for original, twin in pairs:
        if original._core_is_from_python():
            state = copy.deepcopy(_python_state(original), memo)
            vars(twin).clear()
            _set_python_state(twin, state)
    return clone


def _remember(original: Any, twin: Any, memo: dict[int, Any], pairs: list[tuple[Module, Module]]) -> None:
    memo[id(original)] = twin
    memo.setdefault(id(memo), []).append(original)  # As `copy` does, so that no other object takes the address.
    if isinstance(original, Tensor):
        return
    pairs.append((original, twin))
    for role in (Role.PARAMETER, Role.BUFFER, Role.CHILD):
        copies = twin._core_members(role)
        for name, member in original._core_members(role).items():
            copies_itself = isinstance(member, Module) and type(member).__deepcopy__ is not __deepcopy__
            if id(member) in memo or copies_itself:
                if (chosen := copy.deepcopy(member, memo)) is not copies[name]:
                    _core.set_member(twin, name, chosen)
            elif member is not None:
                _remember(member, copies[name], memo, pairs)


@attach
def __copy__(self: Module) -> Module:
    """Another module with the same tensors, children and attributes."""
    make, arguments, *rest = __reduce__(self)
    twin: Module = make(*arguments)
    if rest:
        members, training, state = rest[0]
        for table in (table for table in HANDLES if isinstance(state, dict) and table in state):
            state[table] = {copy.copy(handle): hook for handle, hook in state[table].items()}
        _fill(twin, (members, training, state))
    return twin


@attach
def __reduce__(self: Module) -> tuple[Any, ...]:
    """A loaded, traced or scripted one pickles as the archive that it saves. Any other comes back as its own class."""
    if self._core_is_compiled():
        self.save(archive := io.BytesIO())
        return load_pickled, (archive.getvalue(), self.threads)
    members = [self._core_members(role) for role in Role]
    return _blank, (type(self), self._blueprint()), (members, self.training, _python_state(self)), None, None, _fill


@attach
def _blueprint(self: Module) -> Any:
    """What `_start_from` needs to make a module of the same kind, which is then given the members."""
    return None


@attach
def _start_from(self: Module, blueprint: Any) -> None:
    _core.start_module(self, "Module")


def _blank(cls: type[Module], blueprint: Any) -> Module:
    module = cls.__new__(cls)
    module._start_from(blueprint)
    return module


def _fill(module: Module, contents: tuple[list[dict[str, Any]], bool, Any]) -> None:
    (settings, parameters, buffers, children), training, state = contents
    for name, value in (settings | {"training": training}).items():
        if value is not None:  # The blueprint has given those.
            _core.set_member(module, name, value)
    for name, tensor in parameters.items():
        module._core_register_parameter(name, None if tensor is None else tensor._as_parameter(tensor.requires_grad))
    for name, tensor in buffers.items():
        module._core_register_buffer(name, tensor)
    for name, child in children.items():
        module._core_register_module(name, child)
    _set_python_state(module, state)
    for table in HANDLES:
        if vars(module).get(table):
            connect(module, table)


def load_pickled(archive: bytes, threads: int | None) -> Module:
    from . import load

    return load(archive, threads)
