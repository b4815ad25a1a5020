"""What all optimizers share: the groups of parameters with their settings, and the state."""

import collections
import copy
import itertools
import operator
from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Module, Tensor
from .._creation import tensor
from .._errors import BadValueError
from .._operators import with_keywords

Group = dict[str, Any]
State = dict[Tensor, dict[str, Any]]


class _Follower:
    """Keeps a group's list equal to a module's parameters, until someone else edits the list."""

    def __init__(self, group: Group, module: Module) -> None:
        self.group, self.module = group, module
        self.listed: list[Tensor] | None = list(group["params"])

    def update(self) -> None:
        current = self.group["params"]
        if self.listed is None or _core.are_parameters_of(self.module, current):
            return
        if type(current) is list and len(current) == len(self.listed) and all(map(operator.is_, current, self.listed)):
            current[:] = self.listed = list(self.module.parameters())
        else:
            self.listed = None


class Optimizer:
    """Takes a module, its parameters, or dicts with either under "params". It follows a module's replacements.

    A subclass gives `step`, and keeps what it needs for a parameter in `state[parameter]`.
    """

    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes tensors or dicts in a list, and not one tensor")
        self.defaults = defaults
        self.state: State = collections.defaultdict(dict)
        self._groups: list[Group] = []
        self._followers: list[_Follower] = []
        given = params if isinstance(params, Module | list) else list(params)
        for group in given if isinstance(given, list) and given and isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    @property
    def param_groups(self) -> list[Group]:
        for follower in self._followers:
            follower.update()
        return self._groups

    @param_groups.setter
    def param_groups(self, groups: list[Group]) -> None:
        if groups is not self._groups:
            self._groups, self._followers = groups, []

    @with_keywords(group="param_group")
    def add_param_group(self, param_group: Group) -> None:
        source = param_group["params"]
        source = source.parameters() if isinstance(source, Module) else source
        if isinstance(source, set):
            raise TypeError("the parameters must come in a fixed order, which a set lacks")
        given = [source] if isinstance(source, Tensor) else list(source)
        group = param_group | {"params": [each[1] if isinstance(each, tuple) else each for each in given]}
        if given and isinstance(given[0], tuple):
            group["param_names"] = [name for name, _ in given]
        group |= {name: value for name, value in self.defaults.items() if name not in group}
        self._check(group)
        if (module := getattr(source, "module", None)) is not None and _core.are_parameters_of(module, group["params"]):
            self._followers.append(_Follower(group, module))
        self._groups.append(group)

    def _check(self, group: Group) -> None:
        for parameter in group["params"]:
            if not isinstance(parameter, Tensor):
                raise TypeError(f"only Rushlight's tensors can be optimised, and not a {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise BadValueError("a tensor that was computed from others can't be optimised")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        raise NotImplementedError

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            if set_to_none:
                _core.drop_gradients(group["params"])
                continue
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.grad = parameter.grad.detach().zero_()

    def _own_parameters(self) -> list[list[Tensor]]:
        """A parameter that several groups hold belongs to the first."""
        owners: dict[int, tuple[int, Tensor]] = {}
        for number, group in enumerate(self.param_groups):
            for parameter in group["params"]:
                owners.setdefault(id(parameter), (number, parameter))
        return [[x for owner, x in owners.values() if owner == number] for number in range(len(self._groups))]

    def _state_of(self, parameter: Tensor) -> dict[str, Any]:
        return self.state.get(parameter, {})

    def _replace_state(self, state: State) -> None:
        self.state = collections.defaultdict(dict, state)

    def state_dict(self) -> dict[str, Any]:
        """The state in PyTorch's layout, for `save_weights`. The tensors aren't copied."""
        lists, numbers = self._own_parameters(), itertools.count()
        settings = ({name: value for name, value in group.items() if name != "params"} for group in self._groups)
        records = [each | {"params": [next(numbers) for _ in own]} for each, own in zip(settings, lists, strict=True)]
        states = enumerate(map(self._state_of, itertools.chain(*lists)))
        return {"state": {number: dict(state) for number, state in states if state}, "param_groups": records}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Raises, and changes nothing, unless the groups hold as many parameters. Settings that it lacks are kept."""
        lists, records = self._own_parameters(), state_dict["param_groups"]
        if (saved := [len(record["params"]) for record in records]) != (sizes := list(map(len, lists))):
            raise BadValueError(f"the saved groups have {saved} parameters, but the optimizer's have {sizes}")
        numbers = itertools.chain(*(record["params"] for record in records))
        state = {
            parameter: {name: self._loaded(name, x, parameter) for name, x in state_dict["state"][number].items()}
            for number, parameter in zip(numbers, itertools.chain(*lists), strict=True)
            if number in state_dict["state"]
        }
        self._check_saved(records)
        self._replace_state(state)
        for group, record in zip(self._groups, records, strict=True):
            group.update(copy.deepcopy(record), params=group["params"])

    def _check_saved(self, records: list[Group]) -> None:
        """Raise if they are those of another kind of optimizer."""

    def _loaded(self, name: str, value: Any, parameter: Tensor) -> Any:
        if not hasattr(value, "__dlpack__"):
            return copy.deepcopy(value)
        own = tensor(value)
        return own.to(parameter.device, parameter.dtype) if name != "step" and own.is_floating_point() else own

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self._groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])
