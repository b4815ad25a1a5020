"""Writes archives as `optimize_for_mobile` leaves them, since the PyTorch that the tests use may lack XNNPACK."""

import io
import pickle
import textwrap
import zipfile

import torch

PACKAGE = "__torch__.torch.classes.xnnpack"
MODULE = """\
class Mobile(Module):
  __parameters__ = []
  __buffers__ = []
{fields}  def forward(self: __torch__.Mobile, x: Tensor) -> Tensor:
{body}
"""


class OpContext:
    """Pickles as PyTorch's class of the same name does."""

    def __init__(self, *state):
        self.state = state

    def __getstate__(self):
        return self.state


class LinearOpContext(OpContext):
    pass


class Conv2dOpContext(OpContext):
    pass


class TransposeConv2dOpContext(OpContext):
    pass


class Mobile:
    pass


def prepack_call(name, layer):
    """Source that packs a layer while it runs, from the constants 1 and 2."""
    return f"ops.prepacked.{name}_clamp_prepack(CONSTANTS.c1, CONSTANTS.c2, {', '.join(map(repr, layer.state[2:]))})"


def pickled(name, value):
    torch.save(value, file := io.BytesIO(), pickle_protocol=2)
    archive = zipfile.ZipFile(file)
    program = archive.read("archive/data.pkl")
    for cls in (*OpContext.__subclasses__(), Mobile):
        ours, theirs = (
            f"{module}\n{cls.__name__}\n" for module in (__name__, "__torch__" if cls is Mobile else PACKAGE)
        )
        program = program.replace(pickle.GLOBAL + ours.encode(), pickle.GLOBAL + theirs.encode())
    storages = [path for path in archive.namelist() if path.startswith("archive/data/")]
    return {f"{name}.pkl": program} | {path.replace("archive/data", name): archive.read(path) for path in storages}


def records(body, constants=(), **attributes):
    """Those of a module whose `forward(self, x)` has that body."""
    root = Mobile()
    vars(root).update(attributes, mobile_optimized=True)
    types = {name: f"{PACKAGE}.{type(layer).__name__}" for name, layer in attributes.items()}
    fields = "".join(f"  {name} : {kind}\n" for name, kind in (types | {"mobile_optimized": "bool"}).items())
    code = MODULE.format(fields=fields, body=textwrap.indent(body, "    ")).encode()
    return {"version": b"3\n", "code/__torch__.py": code} | pickled("data", root) | pickled("constants", (*constants,))


def archive(body, constants=(), **attributes):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        for name, contents in records(body, constants, **attributes).items():
            zipped.writestr(f"model/{name}", contents)
    return file.getvalue()
