"""Writes a model in the form that each contestant reads, with inputs and PyTorch's answer to them."""

import contextlib
import hashlib
import pickle
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

import models
from contestants import Inputs
from worker import Case

CHECKED_CALLS = 3


def write_traced(name: str, folder: Path, batch: int = 1, axes: dict[int, str] | None = None) -> Case:
    return write_model(models.build(name), models.WORKLOADS[name].inputs(batch), folder, axes)


def write_model(
    model: torch.nn.Module, inputs: tuple[torch.Tensor, ...], folder: Path, axes: dict[int, str] | None = None
) -> Case:
    """`axes` are the dimensions of the inputs that may vary."""
    outputs = model(*inputs)
    torch.jit.trace(model, inputs, check_trace=False).save(folder / "model.pt")
    # The tracing exporter gives the peers the same graph that Rushlight gets, with recurrent layers kept whole.
    names = [f"input{i}" for i in range(len(inputs))]
    varying = dict.fromkeys(names, axes) if axes else None
    torch.backends.mha.set_fastpath_enabled(False)  # ONNX has no form of PyTorch's fused attention layer.
    to_onnx = partial(torch.onnx.export, model, inputs, folder / "model.onnx", input_names=names)
    try:
        to_onnx(dynamo=False, opset_version=17, dynamic_axes=varying)
    except torch.onnx.OnnxExporterError:
        # The newer exporter has more operators. If it fails too, the model has no ONNX form.
        with contextlib.suppress(torch.onnx.OnnxExporterError):
            to_onnx(dynamo=True, verbose=False)
    torch.backends.mha.set_fastpath_enabled(True)
    answer = [output.numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]
    return Case([[x.numpy() for x in inputs]], [answer] * CHECKED_CALLS)


def write_random_lengths(folder: Path) -> Case:
    case = write_traced("minilm", folder, axes={1: "length"})
    random = np.random.default_rng(0)
    for length in random.integers(8, 257, 1000):
        case.calls.append([random.integers(1000, 30000, (1, length)), np.ones((1, length), np.int64)])
    return case


def write_silero(folder: Path) -> Case:
    """Both files come from Silero's own package. It isn't installed, because it would bring torchaudio."""
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", str(folder), "silero-vad==6.3"]
    subprocess.run(download, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        (folder / "model.pt").write_bytes(wheel.read("silero_vad/data/silero_vad.jit"))
        (folder / "model.onnx").write_bytes(wheel.read("silero_vad/data/silero_vad_16k_op15.onnx"))
    chunk = np.random.default_rng(0).normal(0, 0.1, (1, 512)).astype(np.float32)
    model = torch.jit.load(folder / "model.pt")
    answers = [[model(torch.from_numpy(chunk), 16000).detach().numpy()] for _ in range(CHECKED_CALLS)]
    # The ONNX model leaves it to its caller to carry the state and the last 64 samples over, and that isn't timed.
    onnx_inputs: Inputs = [np.pad(chunk, ((0, 0), (64, 0))), np.zeros((2, 1, 128), np.float32), np.array(16000)]
    return Case([[chunk, 16000]], answers, onnx_inputs)


WRITERS: dict[str, Callable[[Path], Case]] = {
    **{name: partial(write_traced, name) for name in models.WORKLOADS},
    "silero_vad": write_silero,
    "resnet50_batch16": partial(write_traced, "resnet50", batch=16),
    "minilm_batch16": partial(write_traced, "minilm", batch=16),
    "minilm_lengths": write_random_lengths,
}


def exported(name: str, cache: Path) -> Path:
    return cached(name, WRITERS[name], [Path(models.__file__)], cache)


def exported_from_zoo(name: str, cache: Path) -> Path:
    import zoo_models

    def write(folder: Path) -> Case:
        return write_model(*zoo_models.build(name), folder)

    return cached(name, write, sorted(Path(zoo_models.__file__).parent.glob("*.py")), cache)


def cached(name: str, write: Callable[[Path], Case], code: list[Path], cache: Path) -> Path:
    """A folder that holds model.pt, model.onnx and case.pickle. It is made only if the code that makes it changed."""
    sources = b"".join(path.read_bytes() for path in [*code, Path(__file__)]) + torch.__version__.encode()
    folder = cache / f"{name}-{hashlib.sha256(sources).hexdigest()[:12]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.set_num_threads(1)
            (Path(scratch) / "case.pickle").write_bytes(pickle.dumps(write(Path(scratch))))
            Path(scratch).rename(folder)
    return folder
