"""The models that `rushlight export` can name: in Python code, or on a hub."""

import importlib
import json
import os
import sys
from typing import Any

import torch

from .. import load_weights
from .._errors import Error
from .._trees import map_leaves


def build(source: str, weights: str | None, dtype: torch.dtype | None) -> tuple[Any, dict[str, str]]:
    """The model, and the extra files to store with it."""
    place, _, name = source.partition(":")
    if not name:
        raise Error(f"the model is package.module:factory, file.py:Class, timm:NAME or hf:NAME, not {source!r}")
    files: dict[str, str] = {}
    if place == "hf":
        model = hugging_face_model(name, dtype)
    else:
        model, files = timm_model(name, pretrained=weights is None) if place == "timm" else (own_model(place, name), {})
        model = model if dtype is None else model.to(dtype)
    if weights is not None:
        model.load_state_dict(map_leaves(torch.from_dlpack, state_dict_in(load_weights(weights))))
    return model.eval(), files


def own_model(place: str, name: str) -> Any:
    folder, module = os.path.split(place.removesuffix(".py"))
    sys.path[:0] = [os.path.abspath(folder), os.getcwd()]
    model = getattr(importlib.import_module(module), name)
    model = model if isinstance(model, torch.nn.Module) else model()
    if not isinstance(model, torch.nn.Module):
        raise Error(f"{place}:{name} gives a {type(model).__name__}, not a torch.nn.Module")
    return model


def timm_model(name: str, pretrained: bool) -> tuple[Any, dict[str, str]]:
    import timm

    model = timm.create_model(name, pretrained=pretrained)
    config = timm.data.resolve_model_data_config(model)
    crop = config["input_size"][-1]
    subset = timm.data.infer_imagenet_subset(model)
    info = timm.data.ImageNetInfo(subset) if subset else None
    recipe = {
        "resize": int(crop / config["crop_pct"]),
        "crop": crop,
        **{key: config[key] for key in ("interpolation", "mean", "std")},
        "classes": [info.index_to_description(i) for i in range(info.num_classes())] if info else [],
    }
    return model, {"vision.json": json.dumps(recipe)}


def hugging_face_model(name: str, dtype: torch.dtype | None) -> Any:
    import transformers

    from .sentences import Pipeline

    pipeline = Pipeline.of(name)
    place = {"subfolder": pipeline.encoder_folder if pipeline else ""}
    config = transformers.AutoConfig.from_pretrained(name, **place)
    architecture = (config.architectures or ["AutoModel"])[0]
    if pipeline and not architecture.endswith("EncoderModel"):
        architecture = "AutoModel"  # It pools the hidden states, whichever head the encoder was trained with.
    cls = getattr(transformers, architecture, transformers.AutoModel)
    model = cls.from_pretrained(name, config=config, dtype=dtype or "auto", **place)
    for module in model.modules():
        if hasattr(getattr(module, "config", None), "use_cache"):
            module.config.use_cache = False  # A cache is an object of its own class, and no tensor.
    if pipeline:
        pipeline.attach_to(model)
    return model


def state_dict_in(checkpoint: Any) -> dict[str, Any]:
    """Training scripts nest it under a key, and DataParallel puts "module." before its names."""
    if not isinstance(checkpoint, dict):
        raise Error(f"--weights takes a state dict or a checkpoint, but the file holds a {type(checkpoint).__name__}")
    for key in ("state_dict", "model_state_dict", "model"):
        if isinstance(checkpoint.get(key), dict):
            return state_dict_in(checkpoint[key])
    wrapped = all(name.startswith("module.") for name in checkpoint)
    return {name.removeprefix("module." if wrapped else ""): tensor for name, tensor in checkpoint.items()}
