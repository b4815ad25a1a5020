"""Reports the calls of modules to the trace. Scripted code is called in Rushlight, where it keeps its control flow."""

import contextlib
import contextvars
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack
from torch.autograd.function import _SingleLevelFunction
from torch.utils.checkpoint import CheckpointFunction

from .. import _core
from .._errors import UnsupportedError
from .._trees import leaves, map_leaves
from .autograd import has_backward_hooks, refusal
from .modes import TrainingFlag
from .run import Run, unheard
from .sizes import hint_of
from .skeleton import is_scripted

_run: contextvars.ContextVar[Run | None] = contextvars.ContextVar("run", default=None)

# Helpers that the public functions of these modules all call, by whichever name those were imported.
_WAYS_INTO_AUTOGRAD = [
    ("torch.autograd.functional", "_as_tuple"),
    ("torch.autograd.gradcheck", "_gradcheck_helper"),
]


def _call_scripted(run: Run, owner: Any, method: str, args: Any, kwargs: dict[str, Any]) -> Any:
    if torch._C._are_functorch_transforms_active():
        raise UnsupportedError("a trace can't follow a transform of torch.func through scripted or quantized code")
    with unheard():
        module = run.skeleton.module_for(owner)
    proxy_args, proxy_kwargs = map_leaves(run.proxy, (args, kwargs))
    result = (module if method == "__call__" else module[method])(*proxy_args, **proxy_kwargs)
    return map_leaves(run.adopt, map_leaves(run.gradients.cut, result))


def _call_function(run: Run, _: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    # The file of a function lacks its defaults.
    defaults = {
        each.name: each.default_value for each in function.schema.arguments[len(args) :] if each.has_default_value()
    }
    return _call_scripted(run, function, "__call__", args, defaults | kwargs)


def _call_method(run: Run, _: Any, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _call_scripted(run, run.skeleton.owner_of(method), method.name, args, kwargs)


def _outline(leaf: Any) -> str:
    """Tells whether a module is passed the same in both modes. The text of a size itself would guard it."""
    leaf = hint_of(leaf)
    return repr(leaf) if type(leaf) in (bool, int, float, str) else type(leaf).__name__


def _is_only_a_function(run: Run, module: Any) -> bool:
    """Such a module gets no place in the tree, where its callers couldn't reach it."""
    if id(module) in run.modes.newborn:
        return True
    return run.skeleton.is_outsider(module) and not any(True for _ in (*module.parameters(), *module.buffers()))


def _entry_of(module: Any, args: Any, kwargs: dict[str, Any]) -> str:
    """A quantized recurrent layer is compiled with a method for each kind of input, and no `forward`."""
    if isinstance(module, torch.jit.ScriptModule) or not hasattr(module, "forward_tensor"):
        return "__call__"
    return "forward_tensor" if isinstance(args[0] if args else kwargs["input"], torch.Tensor) else "forward_packed"


def _call_module(run: Run, call: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    if is_scripted(module):
        return _call_scripted(run, module, _entry_of(module, args, kwargs), args, kwargs)

    run.attributes.add(module)
    if has_backward_hooks(module):
        run.gradients.lose(f"the backward hooks of a {type(module).__name__}")
    if _is_only_a_function(run, module):
        return call(module, *args, **kwargs)

    def proxies(value: Any) -> list[Any]:
        return [run.proxy(leaf) if isinstance(leaf, torch.Tensor) else _outline(leaf) for leaf in leaves(value)]

    with unheard(), temporarily_clear_interpreter_stack():
        proxy = run.skeleton.module_for(module)
    if torch._C._are_functorch_transforms_active():
        # What is heard is a batch or a derivative, and no call of this module. An empty call gives it its place.
        _core.enter_module(proxy, [])
        _core.leave_module([])
        return call(module, *args, **kwargs)
    inputs, result = proxies((args, kwargs)), None
    _core.enter_module(proxy, inputs)
    try:
        result = call(module, *args, **kwargs)
        # An argument that is only passed on gets a second name, for the sake of a module that replaces this.
        if isinstance(result, torch.Tensor) and any(run.known(result) is each for each in inputs):
            result = torch.ops.aten.alias(result)
        return result
    finally:
        _core.leave_module(proxies(result))


def _convert_module(_: Run, call: Any, module: Any, convert: Any, recurse: bool = True) -> Any:
    """`to`, `float` and their kin. Code often calls them on a module that is as it should be already."""
    if next(module.parameters(recurse), None) is None:
        return call(module, convert, recurse)
    with unheard():
        if any(convert(x) is not x for x in (*module.parameters(recurse), *module.buffers(recurse))):
            raise UnsupportedError(
                f"a trace can't convert the weights of a {type(module).__name__}. Do that beforehand"
            )
    return module


def _reseed(_: Run, call: Any, seed: Any) -> Any:
    _core.call_operator("aten::manual_seed", (int(seed) + 2**63) % 2**64 - 2**63)
    return call(seed)


def _enter_grad_mode(run: Run, call: Any, manager: Any) -> Any:
    is_enabled = getattr(manager, "mode", isinstance(manager, torch.enable_grad))
    # A transform enables gradients for its own derivative. Its result still follows an outer `no_grad`.
    is_for_transform = sys._getframe(2).f_globals.get("__name__", "").startswith("torch._functorch.")
    run.gradients.enter(is_enabled and not (is_for_transform and run.gradients.are_off))
    return call(manager)


def _exit_grad_mode(run: Run, call: Any, manager: Any, *error: Any) -> Any:
    run.gradients.exit()
    return call(manager, *error)


def _differentiate(what: str, _: Run, call: Any, /, *args: Any, **kwargs: Any) -> Any:
    """These take a result without a graph for a constant, and never reach the engine."""
    if torch.is_inference_mode_enabled():
        raise refusal(f"through {what}")
    return call(*args, **kwargs)


def _apply_function(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Goes in the base class of `autograd.Function`, where even an `apply` that was bound earlier ends up."""
    if (run := _run.get()) is not None and _core.is_tracing():
        if cls is CheckpointFunction:  # It computes under `no_grad`, and its rule is the function's own gradient.
            function, _, *arguments = args
            return function(*arguments)
        if any(isinstance(x, torch.Tensor) for x in leaves((args, kwargs))):
            run.gradients.lose(f"the backward of the autograd.Function {cls.__name__}")
    return super(_SingleLevelFunction, cls).apply(*args, **kwargs)


class _Patches:
    """PyTorch has no hook for these calls, so they are patched for as long as any thread is tracing."""

    def __init__(self) -> None:
        self.lock, self.users, self.applied = threading.Lock(), 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            self.users += 1
            if self.users == 1:
                self._patch(torch.nn.Module, "_call_impl", _call_module)
                self._patch(torch.nn.Module, "_apply", _convert_module)
                self._patch(torch.jit.ScriptFunction, "__call__", _call_function)
                self._patch(torch.ScriptMethod, "__call__", _call_method)
                torch.nn.Module.training = TrainingFlag()
                self.applied.callback(delattr, torch.nn.Module, "training")
                for manager in (torch.no_grad, torch.enable_grad, torch.set_grad_enabled):
                    self._patch(manager, "__enter__", _enter_grad_mode)
                    self._patch(manager, "__exit__", _exit_grad_mode)
                _SingleLevelFunction.apply = classmethod(_apply_function)
                self.applied.callback(delattr, _SingleLevelFunction, "apply")
                for module, name in _WAYS_INTO_AUTOGRAD:
                    self._patch(sys.modules[module], name, functools.partial(_differentiate, module))
                self._patch(torch, "manual_seed", _reseed)
                self._patch(torch.random, "manual_seed", _reseed)
                self.applied.enter_context(torch.compiler.set_stance("force_eager"))  # Or Dynamo compiles the tracer.

    def __exit__(self, *_: Any) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.applied.close()

    def _patch(self, owner: Any, name: str, handler: Callable[..., Any]) -> None:
        original = vars(owner)[name]

        def call(*args: Any, **kwargs: Any) -> Any:
            run = _run.get()
            is_heard = run is not None and _core.is_tracing()
            return handler(run, original, *args, **kwargs) if is_heard else original(*args, **kwargs)

        setattr(owner, name, call)
        self.applied.callback(setattr, owner, name, original)


PATCHES = _Patches()


@contextlib.contextmanager
def reporting_calls(run: Run) -> Iterator[None]:
    token = _run.set(run)
    try:
        yield
    finally:
        _run.reset(token)
