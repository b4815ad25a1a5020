"""Writes valid inputs for each fuzz target to start from. Usage: seeds.py FOLDER"""

import contextlib
import io
import json
import re
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor, nn

import mobile_files
import opinfo
import rushlight


def as_records(files):
    """The form in which the targets take several files as one input."""
    return b"".join(b"\n@@" + name.encode() + b"\n" + contents for name, contents in files.items())


def written(write):
    with tempfile.TemporaryDirectory() as folder:
        write(path := f"{folder}/file.pt2")
        return Path(path).read_bytes()


def unzipped(write):
    archive = zipfile.ZipFile(io.BytesIO(written(write)))
    needed = [name for name in archive.namelist() if not name.endswith((".debug_pkl", "serialization_id"))]
    return as_records({name.partition("/")[2]: archive.read(name) for name in needed})


class Pair(NamedTuple):
    total: Tensor
    count: int


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.names, self.calls = nn.GRUCell(3, 2), {"a": [1, 2]}, 0
        self.register_buffer("hidden", torch.zeros(2, 2))

    def forward(self, x: Tensor, n: int) -> Pair:
        self.calls += 1
        for i in range(n):
            self.hidden[:] = self.cell(x, self.hidden) * self.names["a"][i % 2]
        return Pair(self.hidden.sum(1) if x.max() > 1 else x[1:, ::2], len("{} calls".format(self.calls)))  # noqa: UP032


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(1))

    def forward(self, x):
        self.seen += 1
        return {"y": torch.cond(x.sum() > 0, torch.sin, torch.cos, (x[:, :2].reshape(x.shape[0] * 2),))}


def small_models():
    block = nn.Conv2d(2, 4, 1), nn.BatchNorm2d(4), nn.ReLU6(), nn.Conv2d(4, 4, 3, 2, 1, groups=4), nn.Conv2d(4, 2, 1)
    yield nn.Sequential(*block, nn.MaxPool2d(2)).eval(), torch.ones(2, 2, 8, 8)
    yield nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.LayerNorm(4)), torch.ones(2, 3)
    yield nn.LSTM(3, 2, bidirectional=True), torch.ones(2, 2, 3)
    yield nn.TransformerEncoderLayer(4, 2, 4).eval(), torch.ones(3, 2, 4)


def with_inputs_inside(archive, inputs):
    """Makes the method draw its own inputs, so that their sizes are numbers in its source too."""

    def draw(x):
        code = {torch.float32: 6, torch.float64: 7, torch.int64: 4, torch.bool: 11, torch.complex64: 9}.get(x.dtype, 6)
        values = f"torch.rand({list(x.shape)})" if x.is_floating_point() else f"torch.randint(0, 2, {list(x.shape)})"
        return f"torch.to({values}, {code})".encode()

    def rewrite(match):
        names = re.findall(rb"(\w+): Tensor", match[2])
        return match[1] + match[3] + b"".join(b"    %s = %s\n" % (name, draw(x)) for name, x in zip(names, inputs))

    return re.sub(rb"(\(self: __torch__.Samples)(.*?)(\) -> [^\n]*\n)", rewrite, archive, count=1, flags=re.DOTALL)


def archives():
    yield unzipped(torch.jit.script(Stateful()).save)
    for model, x in small_models():
        yield unzipped(torch.jit.trace(model, x, check_trace=False).save)
        yield unzipped(torch.jit.trace(torch.ao.quantization.quantize_dynamic(model), x, check_trace=False).save)
    for op in opinfo.opinfos().values():
        dtypes = [dtype for dtype in opinfo.DTYPES if op.supports_dtype(dtype, "cpu")]
        for case in opinfo.cases_of(op, dtypes[0], 4) + opinfo.cases_of(op, dtypes[-1], 1) if dtypes else []:
            with contextlib.suppress(*opinfo.PYTORCH_ERRORS):  # PyTorch can't trace or save every sample.
                yield with_inputs_inside(unzipped(opinfo.module_of([case]).save), case.inputs)


def programs():
    for model, x in [*list(small_models())[:2], (Branching(), torch.ones(2, 3))]:
        program = torch.export.export(model, (x,), dynamic_shapes=[{0: torch.export.Dim.AUTO}])
        yield unzipped(lambda path, program=program: torch.export.save(program, path))


def tensordicts():
    nested = rushlight.TensorDict({"a": np.ones((2, 3), np.float32), "b": {"c": np.arange(2), "d": "text"}}, [2])
    nested["b", "up"] = nested
    for dictionary in (nested, rushlight.lazy_stack([rushlight.TensorDict({"a": np.ones(n)}, []) for n in (1, 2)])):
        yield written(dictionary.consolidate)
        with tempfile.TemporaryDirectory() as folder:
            dictionary.memmap(folder)
            files = [path for path in Path(folder).rglob("*") if path.is_file()]
            yield as_records({str(path.relative_to(folder)): path.read_bytes() for path in files})


def into_bytes(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def mobile_archives():
    ones = torch.ones
    for name, layer, shape in [
        ("linear", mobile_files.LinearOpContext(ones(2, 3), ones(2), 0.0, None), [2, 3]),
        ("conv2d", mobile_files.Conv2dOpContext(ones(4, 1, 3, 3), None, [2, 1], [1, 0], [1, 1], 2, 0, 6), [1, 2, 5, 5]),
        (
            "conv2d_transpose",
            mobile_files.TransposeConv2dOpContext(ones(2, 1, 2, 2), ones(1), [2, 2], [0, 0], [1, 1], [1, 1], 1, -1, 1),
            [1, 2, 3, 3],
        ),
    ]:
        for packed in ("CONSTANTS.c0", mobile_files.prepack_call(name, layer)):
            body = f"return ops.prepacked.{name}_clamp_run(torch.rand({shape}), {packed})"
            yield as_records(mobile_files.records(body, [layer, *layer.state[:2]]))


def sharded_checkpoints():
    index = {"metadata": {"total_size": 16}, "weight_map": {"a": "one", "b": "more/two"}}
    a, b = {"a": torch.ones(2)}, {"b": torch.ones(1, 2)}
    shards = {"one": safetensors.torch.save(a, {"format": "pt"}), "more/two": safetensors.torch.save(b)}
    yield as_records({"model.safetensors.index.json": json.dumps(index).encode(), **shards})
    yield as_records({"model.safetensors": shards["one"]})


def images():
    image, exif = Image.radial_gradient("L").resize((9, 6)).convert("RGB"), Image.Exif()
    exif[0x0112] = 6
    for form in ("png", "jpeg", "webp"):
        yield into_bytes(image.save, form, exif=exif)
    yield into_bytes(image.convert("RGBA").save, "webp", lossless=True)
    yield into_bytes(image.save, "webp", save_all=True, append_images=[image.rotate(90)])


SOURCE = """
import math
from typing import Optional
import torch
import torch.nn.functional as F

LIMIT = 3

def _scaled(x: torch.Tensor, by: Optional[float] = None) -> torch.Tensor:
    return x if by is None else x * math.sqrt(by)

def forward(x: torch.Tensor, n: int, flag: bool):
    rows = [_scaled(row, 2.0) for i, row in enumerate(x) if i < LIMIT]
    table: dict[str, list[int]] = {f"k{n}": [1, 2] * n}
    while n > 0 and not flag or len(rows) < 4:
        rows.append(F.relu(x[0, ::1]) ** 2)
        n -= 1
    for key, (a, b) in zip(table.keys(), [(1, 2.5)]):
        x[..., 1:] += a // 2 + b % 3 + len(key.upper().split("K"))
    return torch.stack(rows).sum(dim=-1), table
"""


def seeds():
    weights = {"a": torch.ones(2, 3).t(), "b": {"c": torch.arange(3)[1:], "d": [1.5, "e", None, (True, 2**40)]}}
    quantized = {"q": torch.quantize_per_channel(torch.ones(2, 2), torch.ones(2), torch.zeros(2), 0, torch.qint8)}
    arrays = np.ones((2, 3), ">f4", order="F"), np.zeros(2, bool), np.array(1j)
    return {
        "zip": [written(lambda path: torch.save(weights, path)), into_bytes(np.savez_compressed, *arrays)],
        "pickle": [
            *(unzipped(lambda path, value=value: torch.save(value, path)) for value in (weights, quantized)),
            unzipped(lambda path: torch.save(nn.Linear(1, 1).state_dict(keep_vars=True), path, pickle_protocol=5)),
            written(lambda path: torch.save(weights, path, _use_new_zipfile_serialization=False)),
        ],
        "script": [SOURCE.encode()],
        "pt2": programs(),
        "mobile": mobile_archives(),
        "safetensors": [safetensors.torch.save({"a": torch.ones(2, 3), "b": torch.ones(1).bool()}, {"format": "pt"})],
        "shards": sharded_checkpoints(),
        "image": images(),
        "npy": [into_bytes(np.save, array) for array in arrays],
        "csv": [
            b'\xef\xbb\xbfTitle\r\n\r\na;b\r\n1,5;"-2e3"\r\n',
            b"x,y\n1.5,nan\nTrue,0\n",
            "sep=\t\n1\t2".encode("utf-16"),
        ],
        "tensordict": tensordicts(),
        "archive": archives(),
    }


def main():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for target, inputs in seeds().items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, contents in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(contents)


if __name__ == "__main__":
    main()
