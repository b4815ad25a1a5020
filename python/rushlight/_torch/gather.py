"""Answers the compiler's questions about a live program: its source, its globals and the values of its attributes."""

import builtins
import dataclasses
import enum
import inspect
import linecache
import re
import sys
import types
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from .. import _core
from .._errors import Error
from .._records import qualified_name
from .._script import INFER
from .._trees import map_leaves
from . import precompiled
from .names import NUMBERS, builtin_names, is_native_class, operator_name, schemas
from .skeleton import Skeleton, as_torch

# These two follow rushlight/script/host.h.
Kind = enum.Enum(
    "Kind",
    "Data Namespace Builtin Operator Generic Function Unused Ignored WithoutGrad StaticMethod ClassMethod Property "
    "Dispatch Class ModuleClass NamedTuple Enum Instance Collection CustomTuple LoadedModule LoadedFunction Opaque",
    start=0,
)
Role = enum.Enum("Role", "Attribute Parameter Buffer Child Method PreHook Hook", start=0)

_MODULE_INTERNALS = vars(torch.nn.Module()).keys() - {"training"}


class Member(NamedTuple):
    name: str
    value: Any
    role: Role = Role.Attribute
    annotation: Any = None


class Entity(NamedTuple):
    kind: Kind
    name: str = ""
    value: Any = None
    items: Sequence[Any] = ()
    members: Sequence[Member] = ()
    stand_in: Any = None  # What further questions are about, if not the object that was described.


class Undecorated(NamedTuple):
    """A function, whatever it has been marked as."""

    function: types.FunctionType


class Holder(torch.nn.Module):
    """The class of a bare module, such as torch.fx makes to hold children. `torch.nn.Module` itself is a builtin."""


class NotDataError(Exception):
    """A value that scripted code can't hold."""


def _marking(function: Any) -> str:
    """As by `torch.jit.export`, `unused` or `ignore`."""
    return str(getattr(function, "_torchscript_modifier", ""))


def _found(mapping: Any, name: str) -> list[Any]:
    return [mapping[name]] if name in mapping else []


def _prepared(value: Any) -> Any:
    """A module or a function may offer another to be compiled in its place."""
    return value.__prepare_scriptable__() if hasattr(value, "__prepare_scriptable__") else value


def _constructor_of(cls: Any) -> types.FunctionType:
    """The `__init__` that `dataclass` has generated, which has no source, written out."""
    original = cls.__init__
    names = [field.name for field in dataclasses.fields(cls) if field.init]
    parameters = inspect.signature(original).parameters
    heads = [name if parameters[name].default is inspect.Parameter.empty else f"{name}=..." for name in names]
    lines = [f"def __init__(self, {', '.join(heads)}):", *(f"    self.{name} = {name}" for name in names)]
    lines.append("    self.__post_init__()" if hasattr(cls, "__post_init__") else "    pass")
    file = f"<dataclass {cls.__qualname__} at {id(cls):#x}>"
    linecache.cache[file] = (0, None, [line + "\n" for line in lines], file)
    code = original.__code__.replace(co_filename=file, co_firstlineno=1)
    return types.FunctionType(code, original.__globals__, "__init__", original.__defaults__, original.__closure__)


class Gatherer:
    schemas = staticmethod(schemas)

    def __init__(self) -> None:
        self.copies = Skeleton(None)
        self.names: dict[type, str] = {}
        self.records: dict[str, type] = {}
        self.texts: dict[str, str] = {}

    def accept(self, subject: Any) -> Any:
        if not isinstance(subject, torch.nn.Module | types.FunctionType):
            hint = " Make an instance of it" if isinstance(subject, type) else ""
            raise Error(f"script takes a torch.nn.Module or a function, not a {type(subject).__name__}.{hint}")
        self.copies.copy_overlapping(subject)
        return subject

    def describe(self, value: Any) -> Entity:
        if name := builtin_names().get(id(value)):
            return Entity(Kind.Builtin, name)
        if isinstance(value, torch.nn.Module):
            return self._module(_prepared(value))
        if isinstance(value, torch.jit.ScriptFunction):
            if original := precompiled.original_of(value):
                return self._decorated(original)
            return Entity(Kind.LoadedFunction, value.qualified_name, precompiled.load(precompiled.caller_of(value)))
        if isinstance(value, Undecorated):
            return self._function(value.function)
        if name := operator_name(value):
            return Entity(Kind.Operator, name)
        if isinstance(value, types.ModuleType):
            return Entity(Kind.Namespace, getattr(value, "__name__", ""))
        if isinstance(value, types.FunctionType | staticmethod | classmethod | property):
            return self._decorated(_prepared(value))
        if typing.get_origin(value) is not None:
            return self._generic(value)
        if isinstance(value, typing.ForwardRef):
            return Entity(Kind.Data, value=value.__forward_arg__)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, tuple) and not hasattr(value, "_fields") and type(value) not in (tuple, torch.Size):
            return Entity(Kind.CustomTuple, type(value).__name__, items=list(tuple.__iter__(value)))
        try:
            return Entity(Kind.Data, "dtype" if isinstance(value, torch.dtype) else "", value=self._data(value))
        except (NotDataError, RecursionError):
            return self._object(value)

    def _data(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            copy = self.copies.copy_of(value)
            if isinstance(value, torch.nn.Parameter):
                copy._freeze_as_loaded(value.requires_grad)
            return copy
        if isinstance(value, enum.Enum) or (isinstance(value, tuple) and hasattr(value, "_fields")):
            self.records[qualified_name(type(value))] = type(value)
            return value if isinstance(value, enum.Enum) else type(value)(*map(self._data, value))
        if isinstance(value, torch.dtype | torch.memory_format | torch.layout | torch.qscheme) and value in NUMBERS:
            return NUMBERS[value]
        if isinstance(value, np.number | np.bool_):
            return value.item()
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise NotDataError
        if value is None or isinstance(value, int | float | complex | str | torch.device):
            return value
        if isinstance(value, list | torch.Size):
            return [self._data(item) for item in value]
        if isinstance(value, tuple):
            return tuple(map(self._data, value))
        if isinstance(value, dict) and all(isinstance(key, int | float | str) for key in value):
            return {key: self._data(item) for key, item in value.items()}
        raise NotDataError

    def _object(self, value: Any) -> Entity:
        """An object of one of the user's classes, or a list, a tuple or a dict that holds some."""
        try:
            parts = self._parts(value)
        except (NotDataError, RecursionError):
            return Entity(Kind.Opaque, getattr(value, "__qualname__", None) or f"a {type(value).__name__}")
        if type(value) in (list, tuple, dict):
            return Entity(Kind.Collection, type(value).__name__, list(parts), items=list(parts.values()))
        return Entity(Kind.Instance, items=[type(value)], members=[Member(*entry) for entry in parts.items()])

    def _parts(self, value: Any) -> dict[Any, Any]:
        """Its items or its attributes, which must be data or else objects of the same sort."""
        package = type(value).__module__.partition(".")[0]
        if type(value) in (list, tuple):
            parts = dict(enumerate(value))
        elif type(value) is dict and all(isinstance(key, int | float | str) for key in value):
            parts = value
        elif package == "torch" or package in sys.stdlib_module_names or isinstance(value, torch.nn.Module | type):
            raise NotDataError
        elif hasattr(value, "__dict__"):
            parts = vars(value)
        else:
            raise NotDataError
        for part in parts.values():
            try:
                self._data(part)
            except NotDataError:
                self._parts(part)
        return parts

    def _module(self, module: torch.nn.Module) -> Entity:
        compiled = precompiled.compiled_form(module)
        if compiled is None:
            cls = Holder if type(module) is torch.nn.Module else type(module)
            return Entity(Kind.Instance, items=[cls], members=self._members_of(module), stand_in=module)
        loaded = precompiled.load(compiled)
        # Its tensors may be tied to others in the model, which an archive of it alone doesn't know.
        for tensors in (compiled.named_parameters, compiled.named_buffers):
            for path, tensor in tensors(remove_duplicate=False):
                _core.set_member(loaded, path, self._data(tensor))
        return Entity(Kind.LoadedModule, type(module).__name__, loaded)

    def _members_of(self, module: Any) -> list[Member]:
        members = [Member(name, value, Role.Parameter) for name, value in module._parameters.items()]
        members += [Member(name, value, Role.Buffer) for name, value in module._buffers.items()]
        for name, value in vars(module).items():
            if isinstance(value, torch.jit.Attribute):
                members.append(Member(name, value.value, annotation=value.type))
            elif isinstance(value, types.MethodType) and value.__self__ is module:
                members.append(Member(name, value.__func__, Role.Method))
            elif name not in _MODULE_INTERNALS:
                members.append(Member(name, value))
        if module._non_persistent_buffers_set:
            members.append(Member("_non_persistent_buffers_set", sorted(module._non_persistent_buffers_set)))
        members += [Member(name, child, Role.Child) for name, child in module._modules.items()]
        members += [Member("", hook, Role.PreHook) for hook in module._forward_pre_hooks.values()]
        return members + [Member("", hook, Role.Hook) for hook in module._forward_hooks.values()]

    def _class(self, cls: type) -> Entity:
        name = qualified_name(cls)
        if cls.__module__.partition(".")[0] in sys.stdlib_module_names or is_native_class(cls):
            return Entity(Kind.Opaque, cls.__name__)
        bases = [
            base
            for base in cls.__mro__
            if base is not torch.nn.Module and base.__module__ not in sys.stdlib_module_names
        ]
        if issubclass(cls, enum.Enum):
            return Entity(Kind.Enum, name, self._data(list(cls)), bases)
        if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return Entity(Kind.NamedTuple, name, list(cls._fields), bases)
        if name in self.names.values():
            name = name.replace("__torch__", f"__torch__.other{len(self.names)}", 1)
        self.names[cls] = name
        if not issubclass(cls, torch.nn.Module):
            return Entity(Kind.Class, name, "__torch_script_interface__" in vars(cls), bases)
        methods = {key: value for base in reversed(bases) for key, value in vars(base).items()}
        exported = [
            key
            for key, value in methods.items()
            if isinstance(value, types.FunctionType) and _marking(value).startswith("export")
        ]
        return Entity(
            Kind.ModuleClass,
            name,
            items=bases,
            members=[Member(key, None) for key in exported if not key.endswith("state__")],
        )

    def _decorated(self, value: Any) -> Entity:
        if isinstance(value, property):
            return Entity(Kind.Property, items=[each for each in (value.fget, value.fset) if each is not None])
        if isinstance(value, staticmethod | classmethod):
            return Entity(
                Kind.StaticMethod if isinstance(value, staticmethod) else Kind.ClassMethod, items=[value.__func__]
            )
        if dispatch := torch._jit_internal.boolean_dispatched.get(value):
            flag = (dispatch["arg_name"], dispatch["index"], dispatch["default"])
            return Entity(Kind.Dispatch, value.__name__, flag, [dispatch["if_true"], dispatch["if_false"]])
        if _marking(value).startswith(("unused", "ignore")):
            return Entity(
                Kind.Unused if _marking(value).startswith("unused") else Kind.Ignored, items=[Undecorated(value)]
            )
        if value.__code__.co_name == "decorate_context":
            factory = inspect.getclosurevars(value).nonlocals.get("ctx_factory")
            if isinstance(getattr(factory, "__self__", None), torch.no_grad):
                return Entity(Kind.WithoutGrad, items=[value.__wrapped__])
        # TorchScript looks through every decorator. One that passes on `**kwargs` couldn't be compiled anyway.
        passes_on = hasattr(value, "__wrapped__") and value.__code__.co_flags & inspect.CO_VARKEYWORDS
        if passes_on and not hasattr(value, "__script_unsupported"):
            return self.describe(value.__wrapped__)
        return self._function(value)

    def _function(self, function: Any) -> Entity:
        owner = function.__qualname__.rpartition(".")[0]
        overloads = torch._jit_internal._overloaded_methods.get(
            f"__torch__.{function.__module__}.{function.__name__}", {}
        ).get(owner, [])
        # Generated code, such as torch.fx's, belongs to no module.
        name = qualified_name(function) if function.__module__ else f"__torch__.{function.__name__}"
        return Entity(Kind.Function, name, items=[] if function in overloads else overloads, stand_in=function)

    def _generic(self, annotation: Any) -> Entity:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is typing.Annotated:
            return Entity(Kind.Generic, "Infer" if INFER in arguments[1:] else "Annotated", items=arguments[:1])
        name = "Union" if origin is types.UnionType else builtin_names().get(id(origin))
        return Entity(Kind.Generic, name, items=arguments) if name else Entity(Kind.Opaque, str(annotation))

    # Each of the next five gives a list of what it has found.

    def member(self, owner: Any, name: str) -> list[Any]:
        if isinstance(owner, enum.EnumMeta) and name in owner.__members__:
            return _found(owner.__members__, name)
        if isinstance(owner, type):
            found = _found(vars(owner), name)
            is_generated = (
                name == "__init__"
                and found
                and dataclasses.is_dataclass(owner)
                and found[0].__code__.co_filename == "<string>"
            )
            return [_constructor_of(owner)] if is_generated else found
        return [getattr(owner, name)] if hasattr(owner, name) else []

    def resolve(self, definition: Any, name: str) -> list[Any]:
        if isinstance(definition, type):
            scope = getattr(sys.modules.get(definition.__module__), "__dict__", {})
        else:
            scope = definition.__globals__
            for variable, cell in zip(definition.__code__.co_freevars, definition.__closure__ or (), strict=True):
                if variable == name:
                    return [cell.cell_contents]
        return _found(scope, name) or _found(vars(builtins), name)

    def annotation(self, definition: Any, name: str) -> list[Any]:
        return _found(inspect.get_annotations(definition), name)

    def default(self, definition: Any, name: str) -> list[Any]:
        if isinstance(definition, type):
            return _found(getattr(definition, "_field_defaults", {}), name)
        names = definition.__code__.co_varnames[: definition.__code__.co_argcount]
        positional = dict(zip(reversed(names), reversed(definition.__defaults__ or ()), strict=False))
        return _found(positional | (definition.__kwdefaults__ or {}), name)

    def class_named(self, _: None, name: str) -> list[Any]:
        return _found(self.records, name)

    def source(self, definition: Any) -> tuple[str, str, int, str]:
        """The text of its file, the file's name, its first line and a label."""
        label = definition.__qualname__.rpartition("<locals>.")[2]
        is_class = isinstance(definition, type)
        functions = (
            [each for each in vars(definition).values() if isinstance(each, types.FunctionType)]
            if is_class
            else [definition]
        )
        codes = [
            each.__code__
            for each in functions
            if each.__module__ == definition.__module__ and not each.__code__.co_filename.startswith("<string")
        ]
        file = codes[0].co_filename if codes else getattr(sys.modules.get(definition.__module__), "__file__", "") or ""
        if file not in self.texts:
            linecache.checkcache(file)
            self.texts[file] = "".join(linecache.getlines(file))
        text = self.texts[file]
        if not is_class:
            return (text, file, codes[0].co_firstlineno, label) if codes else ("", "", 0, label)
        # Of several classes of one name, it is the last that begins before its methods.
        # A pattern that begins with plain text is searched for many times faster than one that begins with `^`.
        starts = (match.start() for match in re.finditer(rf"class {definition.__name__}\b", text))
        lines = [text.count("\n", 0, at) + 1 for at in starts if not text[text.rfind("\n", 0, at) + 1 : at].strip()]
        lines = [line for line in lines if line < codes[0].co_firstlineno][-1:] if codes else lines
        return (text, file, lines[0], label) if len(lines) == 1 else ("", "", 0, label)

    def call(self, function: Any, owner: Any, arguments: list[Any]) -> Any:
        """Run a function that is ignored."""
        result = function(*([] if owner is None else [owner]), *as_torch(arguments))
        return map_leaves(lambda leaf: leaf.detach() if isinstance(leaf, torch.Tensor) else leaf, result)
