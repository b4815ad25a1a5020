"""Writes a model in the form that each contestant reads, with inputs and PyTorch's answer to them."""

import hashlib
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch

import models


def exported(name: str, cache: Path) -> Path:
    """A folder that holds model.pt, model.onnx, inputs.npz and outputs.npz. It is made only if the recipe changed."""
    recipe = Path(models.__file__).read_bytes() + Path(__file__).read_bytes() + torch.__version__.encode()
    folder = cache / f"{name}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            write(name, Path(scratch))
            Path(scratch).rename(folder)
    return folder


def write(name: str, folder: Path) -> None:
    torch.set_num_threads(1)
    model, inputs = models.build(name), models.RECIPES[name].inputs(1)
    outputs = model(*inputs)
    np.savez(folder / "inputs.npz", *inputs)
    np.savez(folder / "outputs.npz", *(outputs if isinstance(outputs, tuple) else [outputs]))
    torch.jit.trace(model, inputs, check_trace=False).save(folder / "model.pt")
    # The tracing exporter gives the peers the same graph that Rushlight gets, with recurrent layers kept whole.
    torch.onnx.export(model, inputs, folder / "model.onnx", dynamo=False, opset_version=17)
