"""Time models with real weights in int8, beside ONNX Runtime and OpenVINO, and give each one's error.

Every runtime quantizes the float32 model with its own tool, from the same inputs. ONNX Runtime tries static and dynamic
quantization, and its faster one counts. An error is relative to float32, over inputs that calibration hasn't seen.
"""

import argparse
import gzip
import logging
import pickle
import statistics
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compare import US, print_heading, print_row, race, show_time
from contestants import Contestant, onnx_runtime, open_vino, rushlight_runtime
from worker import Case

IMAGE_MODELS = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "mobilenet_v2": "mobilenetv2_100.ra_in1k",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
    "vit_small": "vit_small_patch16_224.augreg_in21k_ft_in1k",
}
MODELS = [*IMAGE_MODELS, "minilm"]
TRANSFORMERS = ("vit_small", "minilm")
CALIBRATED, HELD_OUT = 16, 8
Calls = list[list[NDArray[Any]]]


def image_model(name: str) -> tuple[Any, Calls]:
    """The images are Fashion-MNIST's, which is by Zalando Research."""
    import timm
    import torch

    data = gzip.decompress(Path("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    small = np.frombuffer(data, np.uint8, offset=16).reshape(-1, 1, 28, 28)[: CALIBRATED + HELD_OUT]
    images = torch.nn.functional.interpolate(torch.tensor(small / np.float32(255)), size=224, mode="bilinear")
    calls = [[((image - 0.45) / 0.225).repeat(1, 3, 1, 1).numpy()] for image in images]
    return timm.create_model(IMAGE_MODELS[name], pretrained=True).eval().requires_grad_(False), calls


def text_model() -> tuple[Any, Calls]:
    """The text is the project's manual, 128 tokens at a time."""
    import transformers

    import models

    tokenizer: Any = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    words = (Path(__file__).parents[1] / "docs/architecture.md").read_text().split()
    texts = [" ".join(words[128 * i :][:128]) for i in range(CALIBRATED + HELD_OUT)]
    encode = partial(tokenizer, max_length=128, padding="max_length", truncation=True, return_tensors="np")
    return models.build("minilm"), [[each["input_ids"], each["attention_mask"]] for each in map(encode, texts)]


def quantize_for_onnx_runtime(folder: Path, calls: list[dict[str, NDArray[Any]]], is_transformer: bool) -> None:
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        get_next = partial(next, iter(calls), None)

    prepared = folder / "prepared.onnx"
    quantization.quant_pre_process(folder / "model.onnx", prepared, skip_symbolic_shape=True)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(prepared, folder / "static.onnx", Reader(), per_channel=True, activation_type=unsigned)
    if is_transformer:
        products = ["MatMul", "Gemm", "Gather"]
        quantization.quantize_dynamic(prepared, folder / "dynamic.onnx", products, per_channel=True)


def quantize_for_open_vino(folder: Path, calls: list[dict[str, NDArray[Any]]], is_transformer: bool) -> None:
    open_vino()  # It switches the reports of usage off.
    import nncf
    import openvino

    nncf.set_log_level(logging.ERROR)
    kind = nncf.ModelType.TRANSFORMER if is_transformer else None
    model = openvino.Core().read_model(folder / "model.onnx")
    quantized = nncf.quantize(model, nncf.Dataset(calls), subset_size=len(calls), model_type=kind)
    openvino.save_model(quantized, folder / "int8.xml", compress_to_fp16=False)


def write_case(name: str, folder: Path) -> Case:
    """Also writes the calls that were held out, with PyTorch's answers."""
    import torch

    import export

    model, calls = text_model() if name == "minilm" else image_model(name)
    case = export.write_model(model, tuple(map(torch.from_numpy, calls[-1])), folder)
    answers = [model(*map(torch.from_numpy, call)).numpy() for call in calls[CALIBRATED:]]
    (folder / "calls.pickle").write_bytes(pickle.dumps((calls[:CALIBRATED], calls[CALIBRATED:], answers)))
    named = [{f"input{i}": x for i, x in enumerate(call)} for call in calls[:CALIBRATED]]
    quantize_for_onnx_runtime(folder, named, name in TRANSFORMERS)
    quantize_for_open_vino(folder, named, name in TRANSFORMERS)
    return case._replace(answers=[])  # The errors are reported, and not checked.


def field_for(folder: Path) -> dict[str, tuple[str, Contestant]]:
    """Each form of the model, with the name of its runtime."""
    forms = [form for form in ("static", "dynamic") if (folder / f"{form}.onnx").exists()]
    return {
        "int8": (US, partial(rushlight_runtime, "int8.pt")),
        "float32": ("float32", rushlight_runtime),
        **{form: ("ONNX Runtime", partial(onnx_runtime, f"{form}.onnx")) for form in forms},
        "nncf": ("OpenVINO", partial(open_vino, "int8.xml")),
    }


def error_of(contestant: Contestant, folder: Path, calls: Calls, answers: list[NDArray[Any]]) -> float:
    model = contestant()(folder, 1)
    results = (model(list(call))() for call in calls)
    given = [np.array(result[0] if isinstance(result, list | tuple) else result) for result in results]
    return float(np.linalg.norm(np.array(given) - answers) / np.linalg.norm(answers))


def main() -> None:
    # Imported here because each contestant's process imports this module, and must get no other runtime with it.
    import rushlight
    from export import cached

    parser = argparse.ArgumentParser("scripts/bench int8", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=7, help="default: 7")
    parser.add_argument("--seconds", type=float, default=0.3, help="the length of a turn (default: 0.3)")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"there is no model {', '.join(unknown)}. The models are {', '.join(MODELS)}")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    folders = {
        name: cached(f"{name}_int8", partial(write_case, name), [Path(__file__)], options.cache)
        for name in options.models or MODELS
    }

    print_heading(options.rounds, options.seconds)
    runtimes = [US, "ONNX Runtime", "OpenVINO"]
    print_row("Model", "Threads", "Our float32", *(f"{name} | Error" for name in runtimes), "Against the best")
    print_row("---", *["---:"] * 9)
    ratios: dict[int, list[float]] = {threads: [] for threads in options.threads}
    for name, folder in folders.items():
        calibration, held_out, answers = pickle.loads((folder / "calls.pickle").read_bytes())
        rushlight.quantize(rushlight.load(folder / "model.pt"), "int8", calibration).save(folder / "int8.pt")
        field = field_for(folder)
        errors = {form: error_of(contestant, folder, held_out, answers) for form, (_, contestant) in field.items()}
        for threads in options.threads:
            scores = race(folder, threads, options.rounds, options.seconds, {f: [c] for f, (_, c) in field.items()})
            best = [min((scores[f].call, errors[f]) for f in field if field[f][0] == runtime) for runtime in runtimes]
            ratios[threads].append(min(best[1:])[0] / best[0][0])
            cells = (f"{show_time(seconds)} | {error:.1%}" for seconds, error in best)
            print_row(name, threads, show_time(scores["float32"].call), *cells, f"**{ratios[threads][-1]:.2f}**")
    for threads, found in ratios.items():
        print(f"The geometric mean on {threads} thread(s) is {statistics.geometric_mean(found):.2f}.")


if __name__ == "__main__":
    main()
