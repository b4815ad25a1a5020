"""The optimizers whose steps are taken in C++, in one pass over all parameters. So `foreach` and `fused` do nothing."""

import collections
from collections.abc import Callable
from typing import Any, ClassVar

from .. import _core
from .._core import Tensor
from .._creation import tensor
from .._errors import BadValueError, UnsupportedError
from ..autograd import enable_grad
from ._optimizer import Group, Optimizer, State


class _Fused(Optimizer):
    """The state stays in C++ until someone looks at `state`. From then on it is handed back and forth at each step."""

    _make_core: ClassVar[Callable[[], _core.Optimizer]]
    _settings: ClassVar[tuple[str, ...]]  # Those that the step reads, besides the three that all have.

    def __init__(self, params: Any, **defaults: Any) -> None:
        self._core = type(self)._make_core()
        super().__init__(params, defaults)
        self._shown: State | None = None

    @property
    def state(self) -> State:
        if self._shown is None:
            self._shown = collections.defaultdict(dict)
            self._show_state(self._shown)
        return self._shown

    @state.setter
    def state(self, state: State) -> None:
        self._shown = state

    def _show_state(self, shown: State) -> None:
        for group in self._groups:
            for parameter in group["params"]:
                if entries := self._core.state(parameter):
                    shown.setdefault(parameter, {}).update(entries)

    def _state_of(self, parameter: Tensor) -> dict[str, Any]:
        return self._core.state(parameter) if self._shown is None else self._shown.get(parameter, {})

    def _replace_state(self, state: State) -> None:
        self._core = type(self)._make_core()
        for parameter, entries in state.items():
            self._core.set_state(parameter, _tensors_in(entries))
        if self._shown is not None:
            self._shown = collections.defaultdict(dict, state)

    def _loaded(self, name: str, value: Any, parameter: Tensor) -> Any:
        """The state of a parameter of 16 bits has 32."""
        if value is None:
            return None
        own = tensor(value, "float64" if parameter.dtype == "float64" and name != "step" else "float32")
        if name != "step" and own.shape != parameter.shape:
            raise BadValueError(f"a saved {name!r} is {list(own.shape)}, but its parameter is {list(parameter.shape)}")
        return own

    def _check_saved(self, records: list[Group]) -> None:
        for name in (self._settings[0] for record in records if self._settings[0] not in record):
            raise BadValueError(f"the saved state has no {name!r}, so it isn't that of {type(self).__name__}")

    def _check(self, group: Group) -> None:
        for name in (name for name in ("capturable", "differentiable") if group.get(name)):
            raise UnsupportedError(f"{name}=True is unsupported")
        for name, value in self._for_core(group)[1].items():
            if name == "betas" and not all(0 <= beta < 1 for beta in value):
                raise BadValueError(f"the betas must be from 0 up to 1, but are {value}")
            if name != "betas" and not value >= 0:
                raise BadValueError(f"the setting {name!r} can't be {value}")
        super()._check(group)

    def _for_core(self, group: Group) -> tuple[list[Tensor], dict[str, Any]]:
        settings = {name: group[name] for name in ("weight_decay", "maximize", *self._settings)}
        return group["params"], settings | {"lr": float(group["lr"])}

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        groups = list(map(self._for_core, self.param_groups))
        if self._shown is not None:
            for parameter in (parameter for parameters, _ in groups for parameter in parameters):
                self._core.set_state(parameter, _tensors_in(self._shown.get(parameter, {})))
        self._core.step(groups)
        if self._shown is not None:
            self._show_state(self._shown)
        return loss

    def __getstate__(self) -> dict[str, Any]:
        state = {x: self._state_of(x) for group in self.param_groups for x in group["params"]}
        return vars(self) | {"_core": list(state.items()), "_shown": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._replace_state(dict(state["_core"]))


def _tensors_in(entries: dict[str, Any]) -> dict[str, Tensor]:
    """A count of steps may be a number."""
    counted = (
        entries | {"step": tensor(float(entries["step"]))} if isinstance(entries.get("step"), int | float) else entries
    )
    return {name: value for name, value in counted.items() if isinstance(value, Tensor)}


class SGD(_Fused):
    _make_core, _settings = _core.sgd, ("nesterov", "momentum", "dampening")

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise BadValueError("Nesterov's method needs momentum, and no dampening")
        settings = {"momentum": momentum, "dampening": dampening, "weight_decay": weight_decay, "nesterov": nesterov}
        super().__init__(
            params, lr=lr, **settings, maximize=maximize, foreach=foreach, differentiable=differentiable, fused=fused
        )


class Adam(_Fused):
    _make_core, _settings = _core.adam, ("betas", "eps", "amsgrad", "decoupled_weight_decay")

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        settings = {"betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad, "maximize": maximize}
        manner = {"foreach": foreach, "capturable": capturable, "differentiable": differentiable, "fused": fused}
        super().__init__(params, lr=lr, **settings, **manner, decoupled_weight_decay=decoupled_weight_decay)


class AdamW(Adam):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        manner: Any = {"foreach": foreach, "capturable": capturable, "differentiable": differentiable, "fused": fused}
        settings = (lr, betas, eps, weight_decay, amsgrad)
        super().__init__(params, *settings, maximize=maximize, **manner, decoupled_weight_decay=True)


class RMSprop(_Fused):
    _make_core, _settings = _core.rmsprop, ("alpha", "eps", "momentum", "centered")

    def __init__(
        self,
        params: Any,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        settings = {"momentum": momentum, "alpha": alpha, "eps": eps, "centered": centered}
        manner = {"capturable": capturable, "foreach": foreach, "maximize": maximize, "differentiable": differentiable}
        super().__init__(params, lr=lr, **settings, weight_decay=weight_decay, **manner)


class Adagrad(_Fused):
    _make_core, _settings = _core.adagrad, ("lr_decay", "eps", "initial_accumulator_value")

    def __init__(
        self,
        params: Any,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        settings = {"lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay}
        manner = {"foreach": foreach, "maximize": maximize, "differentiable": differentiable, "fused": fused}
        super().__init__(params, lr=lr, **settings, initial_accumulator_value=initial_accumulator_value, **manner)
