"""The runtimes that are compared. Each runs in a process of its own, which imports no other."""

import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

# One call with fixed inputs, which returns an array-like or a sequence of them.
Call = Callable[[], Any]
Inputs = list[NDArray[Any]]


def load_rushlight(folder: Path, inputs: Inputs, threads: int) -> Call:
    import rushlight

    return partial(rushlight.load(folder / "model.pt", threads=threads), *inputs)


def load_pytorch(folder: Path, inputs: Inputs, threads: int, optimize: bool = False) -> Call:
    import torch

    warnings.simplefilter("ignore")
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    model = torch.jit.load(folder / "model.pt")
    return partial(torch.jit.optimize_for_inference(model) if optimize else model, *map(torch.from_numpy, inputs))


def load_onnxruntime(folder: Path, inputs: Inputs, threads: int) -> Call:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    feed = {declared.name: array for declared, array in zip(session.get_inputs(), inputs, strict=True)}
    return partial(session.run, None, feed)


def load_openvino(folder: Path, inputs: Inputs, threads: int) -> Call:
    # Importing OpenVINO reports usage, unless this package can't be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    # In latency mode it would otherwise leave out the second thread of a core, and so run on fewer than the others.
    settings["ENABLE_HYPER_THREADING"] = True
    request = openvino.Core().compile_model(folder / "model.onnx", "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


# Where a runtime can be set up in several ways, the fastest counts.
CONTESTANTS: dict[str, list[Callable[[Path, Inputs, int], Call]]] = {
    "Rushlight": [load_rushlight],
    "PyTorch": [load_pytorch, partial(load_pytorch, optimize=True)],
    "ONNX Runtime": [load_onnxruntime],
    "OpenVINO": [load_openvino],
}
