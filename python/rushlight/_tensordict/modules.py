"""What training needs: gradients, state dicts, and the weights of modules."""

import collections
from collections.abc import Mapping
from typing import Any

from .. import _core, autograd
from .._attaching import add_members
from .._core import Module, Tensor, TensorDict
from .._errors import Error
from .applying import dense, map_tensors, tensors_of
from .arguments import attach, path_of, refuse
from .contexts import undone_by


def _locked_alike(result: TensorDict, source: TensorDict) -> TensorDict:
    return result._lock() if source.is_locked else result


@attach
def detach(self: TensorDict) -> TensorDict:
    return self._map_stored(lambda x: x.detach())


@attach
def detach_(self: TensorDict) -> TensorDict:
    self._map_stored(lambda x: x.detach_())
    return self


@attach
def requires_grad_(self: TensorDict, requires_grad: bool = True) -> TensorDict:
    self._map_stored(lambda x: x.requires_grad_(requires_grad))
    return self


def stored_tensors(td: TensorDict) -> list[Tensor]:
    found: list[Tensor] = []
    td._map_stored(found.append)
    return found


def _grad(self: TensorDict) -> TensorDict | None:
    grads = self._map_stored(lambda x: x.grad)._filter_empty()
    return None if grads._is_empty() else _locked_alike(grads, self)


@attach
def zero_grad(self: TensorDict, set_to_none: bool = True) -> TensorDict:
    def clear(x: Tensor) -> None:
        if set_to_none:
            x.grad = None
        elif x.grad is not None:
            x.grad.zero_()

    self._map_stored(clear)
    return self


def weighted_outputs(td: TensorDict, gradient: Any) -> tuple[list[Tensor], list[Tensor] | None]:
    """The tensors that require gradients, and what `gradient` has under their keys."""
    if gradient is not None and not isinstance(gradient, TensorDict):
        raise TypeError(f"the gradient of a TensorDict is a TensorDict, not a {type(gradient).__name__}")
    outputs = map_tensors(td, lambda x: x if x.requires_grad else None)
    pairs: list[Any] = []
    outputs.named_apply(lambda _, *pair: pairs.append(pair), *([] if gradient is None else [gradient]))
    if not pairs:
        raise Error("no tensor of the TensorDict requires gradients")
    return [pair[0] for pair in pairs], None if gradient is None else [pair[1] for pair in pairs]


@attach
def backward(
    self: TensorDict,
    gradient: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """One backward pass from all the tensors that require gradients. `gradient` has a weight under each key."""
    tensors, weights = weighted_outputs(self, gradient)
    leaves = stored_tensors(inputs) if isinstance(inputs, TensorDict) else inputs
    autograd.backward(tensors, weights, retain_graph, create_graph, inputs=leaves)


class _StateDict(collections.OrderedDict[str, Any]):
    _metadata: dict[str, dict[str, Any]]


def _leaves(td: TensorDict) -> dict[str, Any]:
    """The path of each leaf, by its dotted name."""
    return {".".join(path_of(key)): key for key, value in td.items(True) if not isinstance(value, TensorDict)}


@attach
def state_dict(
    self: TensorDict, destination: Any = None, prefix: str = "", keep_vars: bool = False, flatten: bool = True
) -> Any:
    """The leaves under dotted names or, without `flatten`, in nested dicts."""
    source = dense(self if keep_vars else self.detach())
    state = _StateDict() if destination is None else destination
    entries = {name: source[key] for name, key in _leaves(source).items()} if flatten else source.to_dict()
    state.update({prefix + name: value for name, value in entries.items()})
    if destination is None:
        below = {".".join(path_of(key)): value for key, value in source.items(True) if isinstance(value, TensorDict)}
        state._metadata = {
            (prefix + name).removesuffix("."): {"batch_size": td.batch_size, "device": td.device}
            for name, td in {"": source, **below}.items()
        }
    return state


@attach
def load_state_dict(
    self: TensorDict, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False, from_flatten: Any = None
) -> TensorDict:
    """Copy from either form of `state_dict`. With `assign`, take its tensors instead."""
    given = TensorDict(state_dict).exclude("__batch_size", "__device")
    own, theirs = _leaves(self), _leaves(given)
    if strict and own.keys() != theirs.keys():
        missing, unexpected = sorted(own.keys() - theirs.keys()), sorted(theirs.keys() - own.keys())
        raise Error(f"the state dict lacks the keys {missing}, and has the unexpected keys {unexpected}")
    with autograd.no_grad():
        return self.update({own[name]: given[key] for name, key in theirs.items() if name in own}, inplace=not assign)


def from_module(
    module: Module, as_module: bool = False, lock: bool = True, use_state_dict: bool = False, filter_empty: bool = True
) -> TensorDict:
    """The parameters and buffers of a module, nested as its submodules are."""
    refuse(as_module=as_module, filter_empty=None if filter_empty else "False")
    weights = TensorDict(dict(module.state_dict())).unflatten_keys() if use_state_dict else _core.from_module(module)
    return weights._lock() if lock else weights


def _from_module(
    module: Module, as_module: bool = False, lock: bool = False, use_state_dict: bool = False, filter_empty: bool = True
) -> TensorDict:
    return from_module(module, as_module, lock, use_state_dict, filter_empty)


def from_modules(
    *modules: Module,
    as_module: bool = False,
    lock: bool = True,
    use_state_dict: bool = False,
    lazy_stack: bool = False,
    expand_identical: bool = False,
) -> TensorDict:
    """The weights of modules that are built alike, stacked. A dense stack has new parameters."""
    refuse(expand_identical=expand_identical)
    members = [from_module(module, as_module, False, use_state_dict) for module in modules]
    stack = _core.lazy_stack(members, 0)
    if not lazy_stack:
        stack = map_tensors(_core.stack(members, 0), lambda x: x.detach().requires_grad_(x.requires_grad))
    return stack._lock() if lock else stack


def _trained_as_before(td: TensorDict, module: Module) -> TensorDict:
    """A plain tensor that replaces a trained parameter is trained too, through a new leaf over the same memory."""
    trained = {path for path, x in module.named_parameters(remove_duplicate=False) if x.requires_grad}
    leaves: dict[Tensor, Tensor] = {}  # Tied tensors stay tied.

    def each(key: Any, _batch: Any, x: Tensor) -> Tensor:
        is_differentiable = x.dtype.is_floating_point or x.dtype.is_complex
        if x.requires_grad or not is_differentiable or ".".join(path_of(key)) not in trained:
            return x
        return leaves.setdefault(x, x.detach().requires_grad_())

    return td._apply(each, (), None, False, False)


@attach
def to_module(
    self: TensorDict,
    module: Module,
    *,
    inplace: bool | None = None,
    return_swap: bool = True,
    swap_dest: Any = None,
    use_state_dict: bool = False,
    non_blocking: bool = False,
    preserve_module_state: bool = True,
    memo: Any = None,
) -> Any:
    """Make the tensors the module's own, and return those that it had. A `with` block puts those back at its end."""
    refuse(swap_dest=swap_dest, use_state_dict=use_state_dict, memo=memo)
    if inplace:
        own = _core.from_module(module).select(*self.keys(True, True))
        before = own.detach().clone()
        with autograd.no_grad():
            own.update_(self)
    else:
        before = _core.to_module(_trained_as_before(self, module) if preserve_module_state else self, module)
    if not return_swap:
        return None
    return undone_by(before, lambda td, _: td.to_module(module, inplace=inplace, preserve_module_state=False))


_MEMBERS: dict[str, Any] = {
    "from_module": staticmethod(_from_module),
    "from_modules": staticmethod(from_modules),
    "data": property(lambda self: _locked_alike(self.detach(), self)),
    "grad": property(_grad),
    "requires_grad": property(lambda self: any(x.requires_grad for x in tensors_of(self))),
}
add_members(TensorDict, _MEMBERS)
