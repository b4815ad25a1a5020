"""The groups and their settings, which are Python's own dicts. The updates and their state are in C++."""

from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Module, Tensor
from .._errors import Error


class Optimizer:
    """Takes a module, its parameters, or dicts with either under "params". It follows a module's replacements."""

    def __init__(self, core: _core.Optimizer, params: Any, defaults: dict[str, Any]) -> None:
        self._core, self.defaults = core, defaults
        self.param_groups: list[dict[str, Any]] = []
        self._modules: dict[int, Module] = {}
        given = params if isinstance(params, Module | list) else list(params)
        for group in given if isinstance(given, list) and given and isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, group: dict[str, Any]) -> None:
        source = group["params"]
        source = source.parameters() if isinstance(source, Module) else source
        tensors = [source] if isinstance(source, Tensor) else list(source)
        module = getattr(source, "module", None)
        own = self.defaults | group | {"params": tensors}
        self._core.check([self._for_core(own)])
        if module is not None and _core.are_parameters_of(module, tensors):
            self._modules[len(self.param_groups)] = module
        self.param_groups.append(own)

    def _for_core(self, group: dict[str, Any]) -> tuple[list[Tensor], dict[str, Any]]:
        return group["params"], {name: group[name] for name in (*self.defaults, "initial_lr") if name in group}

    def _follow_modules(self) -> None:
        for number, module in self._modules.items():
            if not _core.are_parameters_of(module, self.param_groups[number]["params"]):
                self.param_groups[number]["params"] = list(module.parameters())

    def _groups(self) -> list[tuple[list[Tensor], dict[str, Any]]]:
        self._follow_modules()
        return list(map(self._for_core, self.param_groups))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        self._core.step(self._groups())
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        self._follow_modules()
        for group in self.param_groups:
            if set_to_none:
                _core.drop_gradients(group["params"])
                continue
            for tensor in group["params"]:
                if tensor.grad is not None:
                    tensor.grad = tensor.grad.detach().zero_()

    def state_dict(self) -> dict[str, Any]:
        """The state in PyTorch's layout, for `save_weights`."""
        return self._core.state_dict(self._groups())

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._core.load_state_dict(self._groups(), state_dict)
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            group.update({name: saved[name] for name in (*self.defaults, "initial_lr") if name in saved})


class SGD(Optimizer):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise Error("Nesterov's method needs momentum, and no dampening")
        settings = {"momentum": momentum, "dampening": dampening, "weight_decay": weight_decay, "nesterov": nesterov}
        super().__init__(_core.sgd(), params, {"lr": lr, **settings})


class Adam(Optimizer):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        decoupled_weight_decay: bool = False,
    ) -> None:
        if not all(0 <= beta < 1 for beta in betas):
            raise Error(f"the betas must be from 0 up to 1, but are {betas}")
        settings = {"betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad}
        super().__init__(_core.adam(), params, {"lr": lr, **settings, "decoupled_weight_decay": decoupled_weight_decay})


class AdamW(Adam):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, decoupled_weight_decay=True)
