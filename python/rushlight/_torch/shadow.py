"""Runs PyTorch code, and repeats each of its operator calls in Rushlight, where the trace hears of them.

A dispatch mode sees the operators. In inference mode they reach it whole, before composites expand. It can't see what
Python asks of a tensor, so a function mode answers that: sizes as SymInts, and the rest with a guard.
"""

import contextlib
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from .. import _core
from .._dtypes import as_dtype
from .._errors import UnsupportedError
from .._trees import is_dataclass, leaves, map_leaves
from .names import NUMBERS
from .sizes import node_of, symbolic
from .skeleton import Skeleton, is_scripted

_SIZE_READS = {"shape", "size", "numel", "nelement"}
_GUARDED_READS = {
    **dict.fromkeys(["dim", "ndim", "ndimension"], "aten::dim"),
    **dict.fromkeys(["dtype", "is_floating_point", "is_complex", "element_size"], "prim::dtype"),
    **dict.fromkeys(["tolist", "numpy", "__array__", "__dlpack__", "data_ptr"], "aten::tolist"),
    **dict.fromkeys(["stride", "is_contiguous"], "aten::stride"),
    "storage_offset": "aten::storage_offset",
}


@contextlib.contextmanager
def _unheard() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        yield


def _hint(leaf: Any) -> Any:
    return node.hint if (node := node_of(leaf)) else leaf


def _map_subscript(function: Callable[[Any], Any], subscript: Any) -> Any:
    """`map_leaves`, for which the parts of a slice are leaves too."""

    def change(leaf: Any) -> Any:
        return slice(*map(function, (leaf.start, leaf.stop, leaf.step))) if isinstance(leaf, slice) else function(leaf)

    return map_leaves(change, subscript)


class Run:
    """One call of the traced function: the proxy in Rushlight of each torch tensor."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton = skeleton
        self.proxies: dict[int, tuple[torch.Tensor, Any]] = {}
        self.originals: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}  # What the run has overwritten.

    def adopt(self, proxy: Any) -> Any:
        if not isinstance(proxy, _core.Tensor):
            return proxy
        with _unheard():
            original = torch.from_dlpack(_core.untraced_copy(proxy))
        self.proxies[id(original)] = (original, proxy)
        return original

    def known(self, original: torch.Tensor) -> Any:
        return (self.proxies.get(id(original)) or self.skeleton.tensors.get(id(original)) or (None, None))[1]

    def proxy(self, value: Any) -> Any:
        """A leaf of an argument, as Rushlight's operators take it."""
        if isinstance(value, torch.Tensor):
            if self.known(value) is None:
                with _unheard():
                    self.proxies[id(value)] = (value, _core.untraced_copy(value.detach()))
            return self.known(value)
        if (node := node_of(value)) is not None:
            return node.symbol
        if isinstance(value, torch.dtype):
            return as_dtype(value)
        if isinstance(value, torch.device):
            return "cpu"
        return NUMBERS.get(value, value) if isinstance(value, torch.memory_format | torch.layout) else value

    def call(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = func._schema.name
        proxy_args, proxy_kwargs = map_leaves(self.proxy, (args, kwargs))
        for argument, value in zip(func._schema.arguments, args, strict=False):
            if (argument.alias_info and argument.alias_info.is_write) or "running" in argument.name:
                self._keep_original(value)
        args, kwargs = map_leaves(_hint, (args, kwargs))
        result = func(*args, **kwargs)
        proxy_result = _core.call_operator(
            "aten::alias" if name == "aten::lift_fresh" else name, *proxy_args, **proxy_kwargs
        )
        if isinstance(result, torch.Tensor) and not func._schema.is_mutable and self.known(result) is not None:
            result = torch.ops.aten.alias(result)  # `to` and its kin may give a new tensor on another call.
        for original, proxy in zip(leaves(result), leaves(proxy_result), strict=False):
            if isinstance(original, torch.Tensor):
                self.proxies[id(original)] = (original, proxy)
        return result

    def get_item(self, x: torch.Tensor, subscript: Any) -> torch.Tensor:
        """PyTorch's brackets leave out a slice that happens to take everything, so Rushlight applies its own."""
        proxy, proxy_subscript = self.proxy(x), self._proxy_subscript(subscript)
        with _unheard():
            result = x[_map_subscript(_hint, subscript)]
        self.proxies[id(result)] = (result, _core.get_item(proxy, proxy_subscript))
        return result

    def set_item(self, x: torch.Tensor, subscript: Any, value: Any) -> None:
        proxies = self.proxy(x), self._proxy_subscript(subscript), self.proxy(value)
        with _unheard():
            self._keep_original(x)
            x[_map_subscript(_hint, subscript)] = _hint(value)
        _core.set_item(*proxies)

    def _proxy_subscript(self, subscript: Any) -> Any:
        def guarded(leaf: Any) -> Any:
            return node.guard() if (node := node_of(leaf)) else self.proxy(leaf)

        def convert(index: Any) -> Any:
            # A sequence becomes a tensor, which can't hold symbols.
            return _map_subscript(guarded if isinstance(index, list | tuple) else self.proxy, index)

        return tuple(map(convert, subscript)) if isinstance(subscript, tuple) else convert(subscript)

    def _keep_original(self, value: Any) -> None:
        if id(value) in self.skeleton.tensors and id(value) not in self.originals:
            self.originals[id(value)] = (value, value.clone())

    def read_size(self, name: str, x: torch.Tensor, dim: int | None = None) -> Any:
        proxy = self.proxy(x)
        if name in ("numel", "nelement"):
            return symbolic("aten::numel", proxy)
        if dim is not None:
            return symbolic("aten::size", proxy, dim)
        return torch.Size([symbolic("aten::size", proxy, d) for d in range(proxy.ndim)])


class _Operators(TorchDispatchMode):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            return (
                func(*args, **(kwargs or {}))
                if func.namespace == "profiler"
                else self.run.call(func, args, kwargs or {})
            )


class _Reads(TorchFunctionMode):
    def __init__(self, run: Run) -> None:
        self.run = run
        self.inside: Any = None

    def __torch_function__(self, func: Any, overloaded: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__self__.__name__ if getattr(func, "__name__", "") == "__get__" else getattr(func, "__name__", "")
        subject = args[0] if args and isinstance(args[0], torch.Tensor) else None
        # The shapes and dtypes of weights can't change.
        if subject is not None and id(subject) in self.run.proxies:
            if name in _SIZE_READS:
                return self.run.read_size(name, *args, **kwargs)
            if name == "__len__":
                _core.call_operator("aten::size", self.run.proxy(subject), 0)
        if subject is not None and name in _GUARDED_READS and self.run.known(subject) is not None:
            if id(subject) in self.run.proxies or _GUARDED_READS[name] == "aten::tolist":
                _core.call_operator(_GUARDED_READS[name], self.run.proxy(subject))
            with _unheard():
                return func(*args, **kwargs)
        if name in ("__getitem__", "__setitem__"):
            return self.run.get_item(*args) if name == "__getitem__" else self.run.set_item(*args)
        if name == "data":
            return torch.ops.aten.detach(subject)
        if name in ("tensor", "as_tensor", "new_tensor"):
            args = map_leaves(self._number, args) if subject is None or name == "new_tensor" else args
        if isinstance(func, types.FunctionType) and name not in ("__repr__", "__hash__", "__len__", "__format__"):
            return self._look_into(func, overloaded, args, kwargs)
        return func(*args, **kwargs)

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

    def _number(self, leaf: Any) -> Any:
        """An item of the data for a new tensor, which PyTorch copies without an operator."""
        if isinstance(leaf, torch.Tensor) and id(leaf) in self.run.proxies and leaf.dim() == 0:
            self.run.proxy(leaf).tolist()
        return node.guard() if (node := node_of(leaf)) else leaf


class Shadow:
    """A PyTorch function or module, as a function of Rushlight's tensors."""

    def __init__(self, subject: Callable[..., Any], example: Any, exporting: bool) -> None:
        self.subject, self.exporting = subject, exporting
        self.skeleton = Skeleton(subject)
        self.classes = {type(each).__name__: type(each) for each in _containers(example) if is_dataclass(each)}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        run = Run(self.skeleton)
        args, kwargs = map_leaves(run.adopt, (args, kwargs))
        args, kwargs = self._with_classes((args, kwargs))
        try:
            with torch.inference_mode(), self._hooks(run), self._flags(), _Reads(run), _Operators(run):
                result = self.subject(*args, **kwargs)
        finally:
            with torch.no_grad():
                for original, before in run.originals.values():
                    original.copy_(before)
        for original, module in self.skeleton.modules.values():
            for name, buffer in () if is_scripted(original) else original.named_buffers(recurse=False):
                if id(buffer) not in self.skeleton.tensors:
                    raise UnsupportedError(f"{type(module).__name__} assigns its buffer {name!r}. Write to it in place")
        return map_leaves(run.proxy, result)

    def _with_classes(self, value: Any) -> Any:
        """Dataclasses have crossed as named tuples."""
        if isinstance(value, dict):
            return {key: self._with_classes(item) for key, item in value.items()}
        if not isinstance(value, list | tuple):
            return value
        items = [self._with_classes(item) for item in value]
        return (
            self.classes.get(type(value).__name__, type(value))(*items)
            if hasattr(value, "_fields")
            else type(value)(items)
        )

    @contextlib.contextmanager
    def _flags(self) -> Iterator[None]:
        """Libraries skip their shortcuts, such as transformers' `mask.all()`, when they are told of an export."""
        before = torch.compiler._is_compiling_flag, torch.compiler._is_exporting_flag
        torch.compiler._is_compiling_flag = torch.compiler._is_exporting_flag = self.exporting
        try:
            yield
        finally:
            torch.compiler._is_compiling_flag, torch.compiler._is_exporting_flag = before

    @contextlib.contextmanager
    def _hooks(self, run: Run) -> Iterator[None]:
        """Reports each call of a module. A scripted one is called in Rushlight, where it keeps its control flow."""
        original_call = torch.nn.Module._call_impl

        def tensors(value: Any) -> list[Any]:
            return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]

        def call(module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
            if not _core.is_tracing():  # Another thread's call.
                return original_call(module, *args, **kwargs)
            with _unheard():
                proxy = self.skeleton.module_for(module)
            if is_scripted(module):
                proxy_args, proxy_kwargs = map_leaves(run.proxy, (args, kwargs))
                return map_leaves(run.adopt, proxy(*proxy_args, **proxy_kwargs))
            inputs = tensors((args, kwargs))
            _core.enter_module(proxy, list(map(run.proxy, inputs)))
            result, before = None, list(map(run.proxy, inputs))
            try:
                result = original_call(module, *args, **kwargs)
                # An argument that is only passed on gets a second name, for the sake of a module that replaces this.
                if isinstance(result, torch.Tensor) and any(run.known(result) is each for each in before):
                    result = torch.ops.aten.alias(result)
                return result
            finally:
                _core.leave_module(list(map(run.proxy, tensors(result))))

        torch.nn.Module._call_impl = call
        try:
            yield
        finally:
            torch.nn.Module._call_impl = original_call


def _containers(value: Any) -> Iterator[Any]:
    yield value
    parts = vars(value) if is_dataclass(value) else value
    for part in parts.values() if isinstance(parts, dict) else parts if isinstance(parts, list | tuple) else ():
        yield from _containers(part)
