"""Hears what PyTorch code does with tensors, and passes it on to a `Run`.

A dispatch mode sees the operators. In inference mode they reach it whole, before composites expand. It can't see what
Python asks of a tensor, nor what PyTorch's bindings settle on their own, so a function mode looks after those.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.hooks import RemovableHandle

from .. import _core
from .._errors import Error, UnsupportedError
from .._trees import leaves, map_leaves
from .autograd import DIFFERENTIATORS, refusal, require_graph
from .callers import caller, is_reporting, package_of, place_of
from .control_flow import plain_form
from .decompositions import decompositions
from .identity_tests import tests_identity_of_result
from .run import Run, map_subscript, unheard
from .sizes import guarded, hint_of, node_of, number_for
from .subclasses import is_wrapper

# What Python may ask of a tensor, and the operator whose answer is then a guard.
_FACTS = {
    **dict.fromkeys(["dim", "ndim", "ndimension"], "aten::dim"),
    **dict.fromkeys(["dtype", "is_floating_point", "is_complex", "is_signed", "type"], "prim::dtype"),
    **dict.fromkeys(["element_size", "itemsize"], "aten::element_size"),
    **dict.fromkeys(["data_ptr", "__dlpack__", "untyped_storage"], "aten::tolist"),
    "nbytes": "prim::nbytes",
}
_LAYOUT = {"shape", "size", "numel", "nelement", "__len__", "stride", "storage_offset", "is_contiguous"}
_ELEMENTS = {"tolist", "numpy", "__array__"}
_FROM_DATA = {"tensor", "as_tensor", "new_tensor", "asarray"}
# Unless these are given a dtype, their bindings put in that of a tensor among the arguments.
_BORROW_DTYPE = {"to", "cpu", "new", *_FROM_DATA}
_UNHEARD_WRITES = {"apply_", "map_", "map2_"}
_CONVERSIONS = {"__float__", "__int__", "__index__", "__bool__", "__complex__"}
_GRAPH_READS = (torch.Tensor.requires_grad.__get__, torch.Tensor.grad_fn.__get__)
_HOOKS = {"register_hook", "register_post_accumulate_grad_hook"}


@functools.cache
def _plain_parameters(name: str) -> set[int | str]:
    """The positions and names at which an operator takes numbers, but whose binding would guard a symbol."""

    def kind(declared: Any) -> str:
        is_wrapper = declared.kind() in ("OptionalType", "ListType")
        return kind(declared.getElementType()) if is_wrapper else str(declared.kind())

    kinds: dict[int | str, set[str]] = {}
    for schema in torch._C._jit_get_schemas_for_operator(f"aten::{name}"):
        for position, argument in enumerate(schema.arguments):
            for key in [argument.name] if argument.kwarg_only else [position, argument.name]:
                kinds.setdefault(key, set()).add(kind(argument.real_type))
    symbolic = {"SymIntType", "NumberType", "TensorType"}
    return {key for key, found in kinds.items() if found & {"IntType", "FloatType"} and not found & symbolic}


@dataclasses.dataclass
class _Binding:
    """A call of one of PyTorch's compiled functions, which is under way."""

    name: str
    withheld: dict[int | str, Any]  # Arguments with symbols, in whose place it was given numbers.
    has_dispatched: bool = False

    def with_symbols(self, schema: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The arguments of its first operator, with the symbols back in. Any that has no place there is guarded."""
        withheld, self.withheld, self.has_dispatched = self.withheld, {}, True
        if not withheld:
            return args, kwargs
        passed: dict[int | str, Any] = dict([*enumerate(args), *kwargs.items()])
        positions = {argument.name: i for i, argument in enumerate(schema.arguments) if not argument.kwarg_only}
        for key, value in withheld.items():
            key = positions.get(key, key)
            found, symbols = passed.get(key), leaves(value)
            symbols = symbols * len(leaves(found)) if len(symbols) == 1 else symbols
            if schema.name == f"aten::{self.name}" and repr(list(map(hint_of, symbols))) == repr(leaves(found)):
                passed[key] = symbols if isinstance(found, list | tuple) else symbols[0]
            else:
                map_leaves(guarded, value)
        return tuple(passed[i] for i in range(len(args))), {key: passed[key] for key in kwargs}


class _Operators(TorchDispatchMode):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        self.binding: _Binding | None = None
        self.is_in_transform = False  # Of `torch.func`, or in autograd, whose operators the code never names.
        self.functions = _Functions(run, self)

    def __torch_dispatch__(self, func: Any, overloaded: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if overloaded and (wrapper := next(filter(is_wrapper, leaves((args, kwargs))), None)) is not None:
            with self.functions, self:
                return wrapper.__torch_dispatch__(func, overloaded, args, kwargs)
        with torch._C.DisableTorchFunction():
            if func.namespace == "profiler":
                return func(*args, **kwargs)
            if self.is_in_transform and func in decompositions():
                self.run.fix_sizes()  # No listener hears it read them.
                with self:
                    return decompositions()[func](*args, **kwargs)
            if self.binding is None:
                return self.run.call(func, args, kwargs)
            args, kwargs = self.binding.with_symbols(func._schema, args, kwargs)
            if func is torch.ops.aten.item.default and self._is_count(args[0]):
                # A symbol is computed where it is used, by when the tensor may have been written to.
                return self.run.number("aten::Int", self.run.call(torch.ops.aten.clone.default, args, {}))
            return self.run.call(func, args, kwargs)

    @staticmethod
    def _is_count(x: torch.Tensor) -> bool:
        return x.dtype in (torch.int32, torch.int64) and x.numel() == 1


class _Functions(TorchFunctionMode):
    def __init__(self, run: Run, operators: _Operators) -> None:
        self.run, self.operators = run, operators
        self.inside: Any = None
        self.last_error: Exception | None = None
        self.lent: list[tuple[Any, Any]] = []  # NumPy arrays over tensors, and what they held.

    def __torch_function__(self, func: Any, overloaded: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if any(hasattr(cls, "__tensor_flatten__") for cls in overloaded) and torch._C._is_torch_function_enabled():
            return NotImplemented  # PyTorch then asks the subclass, whose own calls are heard.
        if func in _GRAPH_READS:
            self._note_graph_read(args[0], sys._getframe(1))
        # The code may act on whether a call raises, or gives its argument back, so what decides that is guarded.
        keeps_identity = tests_identity_of_result(sys._getframe(1)) and self._guard_identity(args)
        outer, self.run.keeps_identity = self.run.keeps_identity, keeps_identity or self.run.keeps_identity
        try:
            return self._call(func, overloaded, args, kwargs)
        except Exception as error:
            if not isinstance(error, Error) and error is not self.last_error:
                self.last_error = error
                self._guard_failure(func, args, kwargs)
            raise
        finally:
            self.run.keeps_identity = outer

    def _note_graph_read(self, x: torch.Tensor, reader: types.FrameType) -> None:
        """No result needs a gradient in inference mode, so code such as `if y.requires_grad:` skips its hook."""
        if package_of(reader) in ("torch", "rushlight") or is_reporting(reader) or id(x) not in self.run.proxies:
            return
        with unheard():
            if x.is_inference() and not x.requires_grad and (x.is_floating_point() or x.is_complex()):
                self.run.gradients.lose(f"what {place_of(reader)} does if a tensor requires a gradient")

    def _guard_identity(self, args: Any) -> bool:
        if not args or id(args[0]) not in self.run.proxies:
            return False
        for fact in ("prim::dtype", "aten::dim", "aten::is_contiguous"):
            self.run.guard(fact, args[0])
        return True

    def _guard_failure(self, func: Any, args: Any, kwargs: dict[str, Any]) -> None:
        """If the call fails on tensors that have no elements too, their types are the cause, and not their values."""
        tensors = []

        def without_elements(leaf: Any) -> Any:
            if not isinstance(leaf, torch.Tensor):
                return guarded(leaf)
            tensors.append(leaf)
            with unheard():
                return torch.empty_strided(leaf.shape, leaf.stride(), dtype=leaf.dtype, device="meta")

        facts = ["prim::dtype", "aten::size", "aten::tolist"]
        args, kwargs = map_subscript(without_elements, (args, kwargs))
        try:
            with unheard():
                func(*args, **kwargs)
        except Exception as error:
            if type(error) is type(self.last_error):
                facts.pop()
        for x, fact in itertools.product(tensors, facts):
            if id(x) in self.run.proxies or (fact == "aten::tolist" and self.run.known(x) is not None):
                self.run.guard(fact, x)

    def _call(self, func: Any, overloaded: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if isinstance(func, torch._ops.HigherOrderOperator):
            with self:
                return plain_form(func.name())(*args, **kwargs)
        own_name = getattr(func, "__name__", "")
        name = func.__self__.__name__ if own_name in ("__get__", "__set__") else own_name
        subject = args[0] if args and isinstance(args[0], torch.Tensor) else None
        if func in DIFFERENTIATORS:
            require_graph(func, args[0])
        if name == "_make_dual":
            raise refusal("in forward mode, as torch.func.jvp, jacfwd and hessian do")
        if func in DIFFERENTIATORS or torch._C._are_functorch_transforms_active():
            return self._call_transformed(func, args, kwargs)
        if name in _HOOKS:
            self.run.gradients.lose(f"the hook that is registered at {place_of(caller())}")
            if not args[0].requires_grad:  # It might, outside inference mode.
                return RemovableHandle(collections.OrderedDict())
        if name == "linear_cross_entropy":  # Its options only save memory, through operators that no file can call.
            kwargs = kwargs | {"options": None}
        if name == "__deepcopy__":
            return torch.ops.aten.clone(subject)
        if name in ("__getitem__", "__setitem__"):
            return self.run.get_item(*args) if name == "__getitem__" else self.run.set_item(*args)
        if subject is not None and self.run.known(subject) is not None:
            if name in _UNHEARD_WRITES or (name, own_name) == ("data", "__set__"):
                raise UnsupportedError(f"a trace can't follow a write through `{name}`. Use an in-place operator")
            if name in _ELEMENTS:
                return self._read_elements(func, *args, **kwargs)
            # The shapes and dtypes of weights can't change.
            if name in _LAYOUT and id(subject) in self.run.proxies:
                return self._read_layout(name, *args, **kwargs)
            if name in _FACTS and (len(args), kwargs) == (1, {}):
                if id(subject) in self.run.proxies or _FACTS[name] == "aten::tolist":
                    self.run.guard(_FACTS[name], subject)
                with unheard():
                    return func(*args)
        if (name, own_name) == ("data", "__get__"):
            return torch.ops.aten.detach(subject)
        if name in _BORROW_DTYPE:
            self._guard_borrowed_dtype(args, kwargs)
        if name in _FROM_DATA and args and (subject is None or name == "new_tensor"):
            return self._from_data(func, args, kwargs, position=int(subject is not None))
        if not isinstance(func, types.FunctionType):
            return self._call_binding(func, name, args, kwargs)
        if name in ("__repr__", "__hash__", "__len__", "__format__"):
            return func(*args, **kwargs)
        return self._look_into(func, overloaded, args, kwargs)

    def _call_transformed(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """The rules for gradients and for `vmap` read sizes in C++, and their tensors are wrappers around ours."""
        self.run.fix_sizes()
        outer, self.operators.is_in_transform = self.operators.is_in_transform, True
        try:
            # oneDNN's LSTM hands its backward operator a workspace that nothing else can read.
            with torch.backends.mkldnn.flags(enabled=False) if func is torch.lstm else contextlib.nullcontext():
                return func(*map_leaves(guarded, args), **map_leaves(guarded, kwargs))
        finally:
            self.operators.is_in_transform = outer

    def _read_layout(self, name: str, x: torch.Tensor, dim: int | None = None, **keywords: Any) -> Any:
        run = self.run
        if name == "is_contiguous":
            return run.guard("aten::is_contiguous", x, **keywords)
        if name == "__len__":
            return run.guard("aten::size", x, 0)
        if name in ("numel", "nelement"):
            return run.number("aten::numel", x)
        if name == "storage_offset":
            return run.number("aten::storage_offset", x, hint=x.storage_offset())

        def read(d: Any) -> Any:
            if name != "stride":
                return run.number("aten::size", x, d)
            # The libraries may lay a result out differently, so each works with its own strides.
            return run.number("aten::stride", x, d, hint=x.stride(hint_of(d)))

        if dim is not None:
            return read(dim)
        return (tuple if name == "stride" else torch.Size)([read(d) for d in range(run.proxy(x).ndim)])

    def _read_elements(self, func: Any, x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        self.run.guard("aten::tolist", x)
        twin = self.run.adopt(self.run.proxy(x))  # Its values are those in the guard.
        with unheard():
            result = func(twin, *args, **kwargs)
        if isinstance(result, np.ndarray) and not result.flags.owndata:
            self.lent.append((result, result.tobytes()))
        return result

    def _guard_borrowed_dtype(self, args: Any, kwargs: dict[str, Any]) -> None:
        given = leaves((args, kwargs))
        if not any(isinstance(each, torch.dtype) for each in given):
            for each in given:
                if isinstance(each, torch.Tensor) and id(each) in self.run.proxies:
                    self.run.guard("prim::dtype", each)

    def _from_data(self, func: Any, args: Any, kwargs: dict[str, Any], position: int) -> Any:
        """PyTorch copies the items of a new tensor without an operator."""
        data = args[position] if position < len(args) else None
        items = leaves(data)
        if any(map(node_of, items)) and {type(hint_of(item)) for item in items} in ({int}, {float}):
            with unheard():
                result = func(*map_leaves(hint_of, args), **kwargs)
            proxy = _core.call_operator("aten::tensor", _as_lists(self.run, data), dtype=self.run.proxy(result.dtype))
            self.run.proxies[id(result)] = (result, proxy)
            return result
        for item in items if isinstance(data, list | tuple) else ():
            if isinstance(item, torch.Tensor) and self.run.known(item) is not None:
                self.run.guard("aten::tolist", item)
        return func(*map_leaves(guarded, args), **kwargs)

    def _call_binding(self, func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        passed: dict[int | str, Any] = dict([*enumerate(args), *kwargs.items()])
        plain = _plain_parameters(name) if name.isidentifier() else set()
        withheld = {key: value for key, value in passed.items() if key in plain and any(map(node_of, leaves(value)))}
        passed |= map_leaves(hint_of, withheld)
        binding = _Binding(name, withheld)
        outer, self.operators.binding = self.operators.binding, binding
        try:
            result = func(*(passed[i] for i in range(len(args))), **{key: passed[key] for key in kwargs})
        finally:
            self.operators.binding = outer
        map_leaves(guarded, binding.withheld)
        # Some bindings see that there is nothing to do and call no operator, though another input would need it.
        if not binding.has_dispatched and name in ("contiguous", "conj"):
            return getattr(torch.ops.aten, name)(*args, **kwargs)
        if not binding.has_dispatched and name in _CONVERSIONS:  # As within `torch.Tensor([x[0]])`.
            self.run.guard("aten::tolist", args[0])
        return number_for(node) if (node := node_of(result)) else result

    def _look_into(self, func: Any, overloaded: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Call a function that is written in Python, and hear its own reads too."""
        if func is self.inside:  # A method of Tensor that calls the compiled one is announced again.
            return func(*args, **kwargs)
        outer, self.inside = self.inside, func
        try:
            with self:
                return redispatch_function(func, overloaded, args, kwargs)
        finally:
            self.inside = outer


def _as_lists(run: Run, data: Any) -> Any:
    return [_as_lists(run, item) for item in data] if isinstance(data, list | tuple) else run.proxy(data)


@contextlib.contextmanager
def listening(run: Run) -> Iterator[None]:
    operators = _Operators(run)
    functions = operators.functions
    with torch.inference_mode(), functions, operators:
        yield
    if any(array.tobytes() != before for array, before in functions.lent):
        raise UnsupportedError("a trace can't follow a write to a tensor through NumPy. Copy the array first")
