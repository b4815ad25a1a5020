"""What a sentence-transformers model does after its encoder, read from the files that it is published with."""

import inspect
import json
import pathlib
from collections.abc import Callable
from typing import Any

import torch
from transformers.utils import cached_file

from .. import load_weights
from .._errors import UnsupportedError
from .._trees import map_leaves


def _weighted_mean(states: Any, weights: Any, power: float = 1) -> Any:
    total = weights.sum(1).clamp(min=1e-9)
    return (states * weights).sum(1) / (total if power == 1 else total**power)


def _positions(mask: Any) -> Any:
    return torch.arange(1, mask.size(1) + 1)[:, None]


def _last_token(states: Any, mask: Any) -> Any:
    last = (_positions(mask) * (mask != 0)).argmax(1, keepdim=True)
    return (states * mask).gather(1, last.expand(-1, 1, states.size(2))).squeeze(1)


# Each takes [batch, length, width] states and a [batch, length, 1] mask. Older files set the flags, in this order.
_POOLINGS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "cls": ("pooling_mode_cls_token", lambda states, _: states[:, 0]),
    "max": ("pooling_mode_max_tokens", lambda states, mask: states.masked_fill(mask == 0, -torch.inf).amax(1)),
    "mean": ("pooling_mode_mean_tokens", _weighted_mean),
    "mean_sqrt_len_tokens": (
        "pooling_mode_mean_sqrt_len_tokens",
        lambda states, mask: _weighted_mean(states, mask, 0.5),
    ),
    "weightedmean": ("pooling_mode_weightedmean_tokens", lambda x, mask: _weighted_mean(x, mask * _positions(mask))),
    "lasttoken": ("pooling_mode_lasttoken", _last_token),
}


class Pooling(torch.nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        modes = config.get("pooling_mode") or [mode for mode, (flag, _) in _POOLINGS.items() if config.get(flag)]
        self.modes = [modes] if isinstance(modes, str) else modes
        if not self.modes or not set(self.modes) <= _POOLINGS.keys():
            raise UnsupportedError(f"the pooling {self.modes} is unsupported. The modes are {', '.join(_POOLINGS)}")

    def forward(self, states: Any, mask: Any) -> Any:
        mask = torch.ones_like(states[..., :1]) if mask is None else mask.unsqueeze(2).to(states.dtype)
        return torch.cat([_POOLINGS[mode][1](states, mask) for mode in self.modes], 1)


class Dense(torch.nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        activation = config.get("activation_function", "torch.nn.Tanh")
        if not activation.startswith("torch.nn."):
            raise UnsupportedError(f"the activation {activation} of a Dense module is unsupported")
        self.linear = torch.nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
        self.activation_function = getattr(torch.nn, activation.rpartition(".")[2])()

    def forward(self, x: Any) -> Any:
        return self.activation_function(self.linear(x))


class Normalize(torch.nn.Module):
    def forward(self, x: Any) -> Any:
        return torch.nn.functional.normalize(x, dim=1)


class Pipeline:
    """The stages that `modules.json` lists, each a kind and a folder."""

    def __init__(self, name: str, stages: list[tuple[str, str]]) -> None:
        kinds = [kind for kind, _ in stages]
        if kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "Normalize"}:
            raise UnsupportedError(
                f"{name} is a sentence-transformers model of the modules {', '.join(kinds)}. Only a Transformer and "
                "a Pooling, followed by any of Dense and Normalize, can be exported"
            )
        self.name, self.stages, self.encoder_folder = name, stages, stages[0][1]

    @classmethod
    def of(cls, name: str) -> "Pipeline | None":
        listing = _find(name, "", "modules.json")
        entries = json.loads(listing.read_text()) if listing else []
        stages = [(entry["type"].rpartition(".")[2], entry["path"]) for entry in entries]
        return cls(name, stages) if len(stages) > 1 else None

    def attach_to(self, encoder: Any) -> None:
        """Adds `sentence_embedding` to the encoder's results. Its own modules keep their paths."""
        encoder.pooling = Pooling(self._config(self.stages[1][1]))
        later = [Normalize() if kind == "Normalize" else self._dense(folder) for kind, folder in self.stages[2:]]
        encoder.after_pooling = torch.nn.Sequential(*later).to(encoder.dtype)
        encoder.register_forward_hook(_with_embedding, with_kwargs=True)

    def _file(self, folder: str, *names: str) -> pathlib.Path:
        for name in names:
            if found := _find(self.name, folder, name):
                return found
        raise FileNotFoundError(f"{self.name} lacks the file {folder}/{names[0]}, which its modules.json calls for")

    def _config(self, folder: str) -> Any:
        return json.loads(self._file(folder, "config.json").read_text())

    def _dense(self, folder: str) -> Dense:
        dense = Dense(self._config(folder))
        weights = load_weights(self._file(folder, "model.safetensors", "pytorch_model.bin"))
        dense.load_state_dict(map_leaves(torch.from_dlpack, weights))
        return dense


def _find(name: str, folder: str, file: str) -> pathlib.Path | None:
    found = cached_file(name, file, subfolder=folder, _raise_exceptions_for_missing_entries=False)
    return pathlib.Path(found) if found else None


def _with_embedding(encoder: Any, args: Any, kwargs: dict[str, Any], results: Any) -> dict[str, Any]:
    mask = inspect.signature(encoder.forward).bind(*args, **kwargs).arguments.get("attention_mask")
    embedding = encoder.after_pooling(encoder.pooling(results["last_hidden_state"], mask))
    return {**results, "sentence_embedding": embedding}
