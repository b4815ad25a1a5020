"""`rushlight export`: from Python code, or a name on a model hub, to a TorchScript file."""

import argparse
import importlib
import inspect
import json
import os
import sys
import tempfile
from typing import Any

import torch

from . import load, load_weights, trace
from ._errors import Error
from ._trace import other_shape, parameter_names
from ._trees import leaves, map_leaves

TOLERANCE = 1e-4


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


def hugging_face_model(name: str) -> Any:
    import transformers

    config = transformers.AutoConfig.from_pretrained(name)
    config.use_cache = False  # A cache is an object of its own class, and no tensor.
    architecture = getattr(transformers, (config.architectures or ["AutoModel"])[0], transformers.AutoModel)
    return architecture.from_pretrained(name, config=config)


def build(source: str, weights: str | None) -> tuple[Any, dict[str, str]]:
    """The model, and the extra files to store with it."""
    place, _, name = source.partition(":")
    if not name:
        raise Error(f"the model is package.module:factory, file.py:Class, timm:NAME or hf:NAME, not {source!r}")
    files: dict[str, str] = {}
    if place == "timm":
        model, files = timm_model(name, pretrained=weights is None)
    elif place == "hf":
        model = hugging_face_model(name)
    else:
        folder, module = os.path.split(place.removesuffix(".py"))
        sys.path[:0] = [os.path.abspath(folder), os.getcwd()]
        model = getattr(importlib.import_module(module), name)
        model = model if isinstance(model, torch.nn.Module) else model()
    if not isinstance(model, torch.nn.Module):
        raise Error(f"{source} gives a {type(model).__name__}, not a torch.nn.Module")
    if weights is not None:
        model.load_state_dict(map_leaves(torch.from_dlpack, state_dict_in(load_weights(weights))))
    return model.eval(), files


def state_dict_in(checkpoint: Any) -> dict[str, Any]:
    """Training scripts nest it under a key, and DataParallel puts "module." before its names."""
    for key in ("state_dict", "model_state_dict", "model"):
        if isinstance(checkpoint.get(key), dict):
            return state_dict_in(checkpoint[key])
    wrapped = all(name.startswith("module.") for name in checkpoint)
    return {name.removeprefix("module." if wrapped else ""): tensor for name, tensor in checkpoint.items()}


def random_inputs(specs: list[str], model: Any) -> dict[str, Any]:
    """Floats are standard normal, and integers 0 or 1, or all 1 in a mask."""
    unnamed = (name for name in parameter_names(model) if not any(spec.startswith(f"{name}=") for spec in specs))
    inputs: dict[str, Any] = {}
    for spec in specs:
        name, _, rest = spec.rpartition("=")
        shape, _, dtype_name = rest.partition(":")
        dtype = getattr(torch, dtype_name or "float32", None)
        if not isinstance(dtype, torch.dtype) or not all(size.isdigit() for size in shape.split("x")):
            raise Error(f"--random takes sizes and perhaps a dtype, such as 1x128:int64, but got {spec!r}")
        sizes = [int(size) for size in shape.split("x")]
        name = name or next(unnamed, f"input{len(inputs) or ''}")
        drawn = torch.randn(sizes) if dtype.is_floating_point else torch.randint(int("mask" in name), 2, sizes)
        inputs[name] = drawn.to(dtype)
    return inputs


def declared_dimensions(specs: list[str], inputs: dict[str, Any]) -> dict[str, list[int]]:
    dynamic: dict[str, list[int]] = {}
    for spec in specs:
        name, _, dims = spec.rpartition("=")
        numbers = [{"batch": "0", "length": "1"}.get(dim, dim) for dim in dims.split(",")]
        if not all(number.isdigit() for number in numbers):
            raise Error(f"--dynamic takes the numbers of dimensions, such as 0,1 or input_ids=0,1, but got {spec!r}")
        for each in [name] if name else inputs:
            dynamic[each] = dynamic.get(each, []) + [int(number) for number in numbers]
    return dynamic


def smallest_inputs(inputs: dict[str, Any], dynamic: dict[str, list[int]]) -> list[dict[str, Any]]:
    """For each declared dimension, the inputs cut to a size of 1 there, which code often treats apart."""
    return [
        {name: x.narrow(dim, 0, 1) if dim in dynamic.get(name, ()) else x for name, x in inputs.items()}
        for dim in sorted({dim for dims in dynamic.values() for dim in dims})
    ]


def call_arguments(model: Any, inputs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    takes_names = set(inputs) <= set(inspect.signature(model.forward).parameters)
    return ((), inputs) if takes_names else (tuple(inputs.values()), {})


def check(path: str, model: Any, inputs: dict[str, Any]) -> None:
    args, kwargs = call_arguments(model, inputs)
    with torch.no_grad():
        expected = leaves(model(*args, **kwargs))
    for got, want in zip(leaves(load(path)(*args, **kwargs)), expected, strict=True):
        if isinstance(want, torch.Tensor) and want.numel() > 0:
            bound = TOLERANCE * float(want.nan_to_num(0, 0, 0).double().abs().max())
            try:
                torch.testing.assert_close(torch.from_dlpack(got), want, rtol=0, atol=bound, equal_nan=True)
            except AssertionError as error:
                raise Error(f"the trace disagrees with PyTorch, so nothing was written: {error}") from None


def export(options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    model, files = build(options.model, options.weights)
    inputs = random_inputs(options.random, model)
    dynamic = declared_dimensions(options.dynamic, inputs)
    traced = trace(model, *call_arguments(model, inputs), dynamic=dynamic)
    others = map_leaves(torch.from_dlpack, other_shape(inputs, dynamic or dict.fromkeys(inputs, 0)))
    for smallest in smallest_inputs(inputs, dynamic):
        args, kwargs = call_arguments(model, smallest)
        traced(*args, **kwargs)  # If a guard fails, that path is recorded too.
    with tempfile.NamedTemporaryFile(suffix=".pt") as draft:
        traced.save(draft.name)
        check(draft.name, model, inputs)
        try:
            check(draft.name, model, others)
        except Error as error:
            if dynamic or "the trace doesn't hold" not in str(error):
                raise
            print(f"rushlight: the file takes no other batch size. Try --dynamic 0\n{error}", file=sys.stderr)
    traced.save(options.output, files)
    print(f"Saved {options.output}: {traced.forward.signature}")
