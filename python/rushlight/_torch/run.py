"""One call of traced PyTorch code, in which each operator runs in both libraries."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .. import _core
from .._dtypes import as_dtype
from .._errors import UnsupportedError
from .._trees import leaves, map_leaves
from .attributes import Attributes
from .gradients import Gradients
from .modes import Modes
from .names import NUMBERS
from .overlaps import are_overlapping
from .sizes import SymNode, guarded, hint_of, node_of, number_for
from .skeleton import Skeleton, as_state
from .subclasses import is_wrapper

# Operators that a library defines in Python for when it is being exported, and PyTorch's own with the same meaning.
_STAND_INS = {"transformers::grouped_mm_fallback": "aten::_grouped_mm"}
# PyTorch lets a number stand for the first tensor of these. TorchScript does so only for signs, with no options.
_OPERATOR_SIGNS = {"aten::add", "aten::sub", "aten::mul", "aten::div"}
_TRUE_DIVISIONS = {"aten::div", "aten::divide", "aten::true_divide"}
_TAKE_A_NUMBER_FIRST = _OPERATOR_SIGNS | _TRUE_DIVISIONS | {"aten::subtract", "aten::multiply", "aten::floor_divide"}


@contextlib.contextmanager
def unheard() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        yield


def map_subscript(function: Callable[[Any], Any], subscript: Any) -> Any:
    """`map_leaves`, for which the parts of a slice are leaves too."""

    def change(leaf: Any) -> Any:
        return slice(*map(function, (leaf.start, leaf.stop, leaf.step))) if isinstance(leaf, slice) else function(leaf)

    return map_leaves(change, subscript)


def _placement(x: torch.Tensor) -> tuple[Any, ...]:
    return x.data_ptr(), x.dtype, x.shape, x.stride(), x.is_conj(), x.is_neg()


def _bytes_of(storage: Any) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8).set_(storage)


def _lies_in(x: torch.Tensor, address: int) -> bool:
    return bool(x.untyped_storage().data_ptr() == address)


def twin_of(value: Any) -> Any:
    """For one of Rushlight's tensors, a copy in PyTorch with the same strides. Anything else stays as it is."""
    if not isinstance(value, _core.Tensor):
        return value
    with unheard():
        twin = _core.untraced_twin(value)
        if parts := _core.quantized_parts(twin):  # DLPack has no dtype for it.
            return torch._make_per_tensor_quantized_tensor(torch.from_dlpack(parts[0]), *parts[1:])
        return torch.from_dlpack(twin)


def require_strided(x: Any) -> None:
    if isinstance(x, torch.Tensor) and (x.layout != torch.strided or x.is_nested):
        raise UnsupportedError("sparse and nested tensors are unsupported")
    if is_wrapper(x):
        raise UnsupportedError(f"a {type(x).__name__} can be a weight, but no argument or result. Pass plain tensors")


class Run:
    """Knows the proxy in Rushlight of each torch tensor."""

    def __init__(self, skeleton: Skeleton, has_symbols: bool) -> None:
        self.skeleton = skeleton
        self.has_symbols = has_symbols  # Otherwise sizes are plain ints, each under a guard.
        self.gave_symbols = False
        self.modes = Modes(skeleton)
        self.gradients = Gradients()
        self.proxies: dict[int, tuple[torch.Tensor, Any]] = {}
        self.overwritten: list[tuple[torch.Tensor, torch.Tensor]] = []  # Parts of weights, and what they held.
        self.borrowed: dict[int, torch.Tensor] = {}  # By address, what the memory held of constants from NumPy and kin.
        self.fixed: set[int] = set()  # The tensors whose sizes `fix_sizes` has guarded.
        self.attributes = Attributes()  # Those of the modules, from before they ran.
        self.literals: set[int] = set()  # The addresses of the constants that the code has made itself.
        self.outsiders: dict[
            int, list[tuple[torch.Tensor, Any]]
        ] = {}  # By address, other constants, and their proxies.
        self.unconverted: dict[int, torch.Tensor] = {}  # For each result of a `to` that did nothing, its argument.
        self.keeps_identity = False  # The code will ask whether the result of the present call is its argument.

    def adopt(self, proxy: Any) -> Any:
        """A torch tensor for which the proxy stands."""
        original = twin_of(proxy)
        if original is not proxy:
            self.proxies[id(original)] = (original, proxy)
        return original

    def known(self, original: torch.Tensor) -> Any:
        return (self.proxies.get(id(original)) or self.skeleton.tensors.get(id(original)) or (None, None))[1]

    def proxy(self, value: Any) -> Any:
        """A leaf of an argument, as Rushlight's operators take it."""
        if isinstance(value, torch.Tensor):
            if self.known(value) is None:
                with unheard():
                    self.proxies[id(value)] = (value, self._proxy_of_stranger(value))
            elif self.borrowed and self._has_changed_unheard(value):
                raise UnsupportedError("a trace can't follow a write to a tensor through NumPy. Copy the array first")
            return self.known(value)
        if isinstance(value, torch.ScriptObject):
            raise UnsupportedError("a trace can't pass packed weights to an operator outside their layer. Script it")
        if isinstance(value, torch.Generator | torch.UntypedStorage):
            raise UnsupportedError(f"a trace can't pass a torch.{type(value).__name__} to an operator")
        if (node := node_of(value)) is not None:
            return node.operand
        if isinstance(value, torch.dtype):
            return as_dtype(value)
        if isinstance(value, torch.device):
            return "cpu"
        return NUMBERS.get(value, value) if isinstance(value, torch.memory_format | torch.layout) else value

    def _proxy_of_stranger(self, x: torch.Tensor) -> Any:
        """A tensor that no operator gave is a constant, or a new handle to a known one, as `as_subclass` makes."""
        require_strided(x)
        address, storage = x.data_ptr(), x.untyped_storage()
        if self._has_changed_unheard(x):  # An array has been filled again, so its earlier handles are out of date.
            del self.borrowed[storage.data_ptr()]
            stale = storage.data_ptr()
            self.proxies = {key: pair for key, pair in self.proxies.items() if not _lies_in(pair[0], stale)}
        for other, proxy in reversed(self.proxies.values()) if x.numel() > 0 else ():
            if other.data_ptr() == address and _placement(other) == _placement(x):
                return proxy
        if not storage.resizable():
            self.borrowed[storage.data_ptr()] = _bytes_of(storage).clone()
        copy = _core.untraced_copy(x.detach())
        if storage.resizable() and storage.data_ptr() not in self.literals and x.numel() > 0:
            # It was there before the call, so a write to it lasts.
            self.outsiders.setdefault(storage.data_ptr(), []).append((x, as_state(copy)))
            self._require_one_handle_if_written(storage.data_ptr())
        return copy

    def _require_one_handle_if_written(self, address: int) -> None:
        is_written = any(_lies_in(x, address) for x, _ in self.overwritten)
        if is_written and are_overlapping(x for x, _ in self.outsiders[address]):
            raise UnsupportedError(
                "a trace can't follow a write to one of two constants that overlap. Make them buffers"
            )

    def _has_changed_unheard(self, x: torch.Tensor) -> bool:
        with unheard():
            storage = x.untyped_storage()
            before = self.borrowed.get(storage.data_ptr())
            common = 0 if before is None else min(len(before), storage.nbytes())
            return before is not None and not torch.equal(before[:common], _bytes_of(storage)[:common])

    def fix_sizes(self) -> None:
        """Guards the sizes of every tensor so far, for code that reads them where no listener can hear."""
        for key, (_, proxy) in self.proxies.items():
            if key not in self.fixed:
                _core.call_operator("aten::size", proxy)
        self.fixed |= self.proxies.keys()

    def call(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        schema = func._schema
        if schema.name == "aten::lift_fresh":  # It only announces a constant.
            self.literals.add(args[0].untyped_storage().data_ptr())
            return args[0]
        if func is torch.ops.aten.view.dtype:  # A dtype is an int in Rushlight, so only its name sets it apart.
            args, kwargs = args[:1], {"dtype": args[1]}
        proxy_args, proxy_kwargs = map_leaves(self.proxy, (args, kwargs))
        is_cut = self.gradients.are_off and torch.Tag.inplace_view not in func.tags
        if is_cut:
            proxy_args, proxy_kwargs = map_leaves(self.gradients.cut, (proxy_args, proxy_kwargs))
        for position, argument in enumerate(schema.arguments):
            if (argument.alias_info and argument.alias_info.is_write) or "running" in argument.name:
                self._before_write(args[position] if position < len(args) else kwargs.get(argument.name))
        args, kwargs = map_leaves(hint_of, (args, kwargs))
        result = func(*args, **kwargs)
        if schema.name in _TAKE_A_NUMBER_FIRST and isinstance(result, torch.Tensor):
            proxy_args = self._operands(schema.name, proxy_args, args, kwargs)
        proxy_result = _core.call_operator(_STAND_INS.get(schema.name, schema.name), *proxy_args, **proxy_kwargs)
        if type(result) in (bool, int, float, complex):
            return proxy_result  # The code must act on the number that is in the guard, even if they differ.
        if not schema.is_mutable and not self.keeps_identity:
            is_unconverted = schema.name == "aten::to" and result is args[0]
            result = map_leaves(self._with_own_name, result)
            if is_unconverted:
                self.unconverted[id(result)] = self.unconverted.get(id(args[0]), args[0])
        for original, proxy in zip(leaves(result), leaves(proxy_result), strict=False):
            if isinstance(original, torch.Tensor):
                if not (is_cut and schema.is_mutable and self.known(original) is not None):
                    self.proxies[id(original)] = (original, self.gradients.note(proxy) if is_cut else proxy)
                if torch.Tag.nondeterministic_seeded in func.tags and 0 not in original.stride():
                    self._agree_on_draw(original, proxy)
        return result

    def _operands(self, name: str, proxies: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A first number, as in `torch.div(x.size(0), 2)`, becomes a tensor of the dtype that is computed in."""
        first, second = args[:2]
        if isinstance(first, torch.Tensor):
            return proxies
        if isinstance(second, torch.Tensor):
            if name in _OPERATOR_SIGNS and not kwargs:
                return proxies
            self.guard("prim::dtype", second)
        dtype = torch.result_type(first, second)
        is_integral = not (dtype.is_floating_point or dtype.is_complex)
        if is_integral and name in _TRUE_DIVISIONS and kwargs.get("rounding_mode") is None:
            dtype = torch.get_default_dtype()
        count = 2 if "out" in kwargs and not isinstance(second, torch.Tensor) else 1  # Such overloads take no number.
        tensors = [_core.call_operator("aten::scalar_tensor", n, dtype=as_dtype(dtype)) for n in proxies[:count]]
        return (*tensors, *proxies[count:])

    def _with_own_name(self, result: Any) -> Any:
        """`to` and its kin may return their argument now, and a new tensor on another call."""
        is_argument = isinstance(result, torch.Tensor) and self.known(result) is not None
        return torch.ops.aten.alias(result) if is_argument else result

    def _agree_on_draw(self, original: torch.Tensor, proxy: Any) -> None:
        """The libraries draw different numbers, on which a later shape may depend."""
        drawn = twin_of(proxy)
        if not torch.allclose(original, drawn, 0, 0, equal_nan=True):
            original.copy_(drawn)

    def get_item(self, x: torch.Tensor, subscript: Any) -> torch.Tensor:
        """PyTorch's brackets leave out a slice that happens to take everything, so Rushlight applies its own."""
        proxy, proxy_subscript = self.gradients.cut(self.proxy(x)), self._proxy_subscript(subscript)
        with unheard():
            result = self._with_own_name(x[map_subscript(hint_of, subscript)])
        self.proxies[id(result)] = (result, _core.get_item(proxy, proxy_subscript))
        return result

    def set_item(self, x: torch.Tensor, subscript: Any, value: Any) -> None:
        cut = self.gradients.cut
        proxies = cut(self.proxy(x)), self._proxy_subscript(subscript), cut(self.proxy(value))
        with unheard():
            self._before_write(x)
            x[map_subscript(hint_of, subscript)] = hint_of(value)
        _core.set_item(*proxies)

    def _proxy_subscript(self, subscript: Any) -> Any:
        def convert(index: Any) -> Any:
            # A sequence becomes a tensor, which can't hold symbols.
            return map_subscript(self.proxy, map_leaves(guarded, index) if isinstance(index, list | tuple) else index)

        return tuple(map(convert, subscript)) if isinstance(subscript, tuple) else convert(subscript)

    def _before_write(self, written: Any) -> None:
        for x in leaves(written):
            address = x.untyped_storage().data_ptr() if isinstance(x, torch.Tensor) else -1
            self.borrowed.pop(address, None)
            for outsider, proxy in self.outsiders.get(address, ()):
                self.skeleton.keep(outsider, proxy)  # Later paths of the trace share it.
            if address in self.skeleton.storages:
                self.overwritten.append((x.detach(), x.clone()))
            if address in self.outsiders:
                self._require_one_handle_if_written(address)

    def restore_weights(self) -> None:
        with torch.inference_mode():
            for target, before in reversed(self.overwritten):
                target.copy_(before)

    def number(self, name: str, *arguments: Any, hint: int | None = None) -> Any:
        """The int that an operator gives, which the trace computes afresh on each call."""
        symbol = _core.symbol(name, *map(self.proxy, arguments))
        node = SymNode(_core.value_of(symbol, False, "") if hint is None else hint, symbol)
        if not self.has_symbols:
            return node.guard()
        self.gave_symbols = True
        return number_for(node)

    def guard(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        """What an operator tells of its arguments. The trace relies on that."""
        return _core.call_operator(name, *map(self.proxy, arguments), **map_leaves(self.proxy, keywords))
