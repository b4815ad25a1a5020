"""The runtimes that are compared. Each runs in a process of its own, which imports no other."""

import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Inputs = list[NDArray[Any] | int]
# One call with fixed inputs, which returns an array-like or a sequence of them.
Call = Callable[[], Any]
# A loaded model, which prepares a call.
Model = Callable[[Inputs], Call]
# Imports a runtime, and gives the function that loads a folder's model for a thread count.
Contestant = Callable[[], Callable[[Path, int], Model]]


def rushlight_runtime(file: str = "model.pt") -> Callable[[Path, int], Model]:
    import rushlight

    def load(folder: Path, threads: int) -> Model:
        model = rushlight.load(folder / file, threads=threads)
        return lambda inputs: partial(model, *inputs)

    return load


def pytorch(optimize: bool = False) -> Callable[[Path, int], Model]:
    import torch

    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)

    def load(folder: Path, threads: int) -> Model:
        torch.set_num_threads(threads)
        model = torch.jit.load(folder / "model.pt")
        if optimize:
            model = torch.jit.optimize_for_inference(model)
        return lambda inputs: partial(model, *(x if isinstance(x, int) else torch.from_numpy(x) for x in inputs))

    return load


def onnx_runtime(file: str = "model.onnx") -> Callable[[Path, int], Model]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()

    def load(folder: Path, threads: int) -> Model:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(folder / file, options, providers=["CPUExecutionProvider"])
        names = [declared.name for declared in session.get_inputs()]
        return lambda inputs: partial(session.run, None, dict(zip(names, inputs, strict=True)))

    return load


def open_vino(file: str = "model.onnx") -> Callable[[Path, int], Model]:
    # Importing OpenVINO reports usage, unless this package can't be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    def load(folder: Path, threads: int) -> Model:
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
        # In latency mode it would otherwise leave out the second thread of a core, and so run on fewer than the others.
        settings["ENABLE_HYPER_THREADING"] = True
        request = openvino.Core().compile_model(folder / file, "CPU", settings).create_infer_request()
        return lambda inputs: lambda: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()

    return load


# Where a runtime can be set up in several ways, the best counts.
CONTESTANTS: dict[str, list[Contestant]] = {
    "Rushlight": [rushlight_runtime],
    "PyTorch": [pytorch, partial(pytorch, optimize=True)],
    "ONNX Runtime": [onnx_runtime],
    "OpenVINO": [open_vino],
}
READERS_OF_ONNX = (onnx_runtime, open_vino)
