"""Check that each C++ file includes, and links to, only what its place in the tree allows.

Usage, from the root of a built checkout: check_layers.py
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Folders of src. A layer may use itself and those before it.
LAYERS = [
    "base",
    "kernels",
    "core",
    "formats",
    "ops",
    "program/module",
    "program/ir",
    "program/source",
    "program/interpreter",
    "compiler",
    "backends",
    "engine",
    "tensordict",
    "nn",
    "distributed",
    "frontend",
    "quantize",
    "draw",
    "vision",
    "c_api",
]
# The public headers that don't lie in a folder of their layer's name.
PUBLIC_LAYERS = {
    "io": "formats",
    "autograd": "ops",
    "module": "program/module",
    "jit/devices.h": "engine",
    "jit/report.h": "engine",
    "jit/script_module.h": "engine",
    "jit": "frontend",
    "script": "frontend",
}
# The one cycle that is admitted. A view must know the gradients of its source, so `core` calls these in `ops/autograd`.
ADMITTED_LINKS = {
    "rush::autograd::follow",
    "rush::Tensor::is_leaf",
    "rush::Tensor::requires_grad",
    "rush::Tensor::requires_grad_",
}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def layer_of(path: str) -> str | None:
    """The layer of a file or of an included name, if it lies in one."""
    name = path.removeprefix("src/").removeprefix("include/")
    layers = dict(zip(LAYERS, LAYERS, strict=True))
    if name.startswith("rushlight/"):
        name, layers = name.removeprefix("rushlight/"), PUBLIC_LAYERS | layers
    return next((layer for place, layer in layers.items() if re.match(rf"{place}(/|\.h$|$)", name)), None)


def objection(file: str, included: str) -> str | None:
    """Why `file` may not include `included`, if it may not."""
    is_public = included.startswith("rushlight/")
    is_standard = re.fullmatch(r"\w+|std\w+\.h", included) is not None
    own, other = layer_of(file), layer_of(included)
    if ".." in included:
        return "a path must start from an include folder"
    if file.startswith("include/") and not (is_public or is_standard):
        return "a public header may include only public headers and the standard library"
    if not file.startswith(("src/", "include/")):
        return "only the public headers may be used here" if other and not is_public else None
    if own is None:
        return None if file.count("/") == 2 and file.startswith("include/") else "its folder is not a listed layer"
    if is_public and other is None:
        return "it spans the layers"
    if other and not is_standard and LAYERS.index(other) > LAYERS.index(own):
        return f"{other} comes after {own}"
    return None


def include_violations(root: Path) -> Iterator[str]:
    for folder in ("src", "include", "cli", "python", "examples"):
        for path in sorted([*root.glob(f"{folder}/**/*.h"), *root.glob(f"{folder}/**/*.cpp")]):
            file = path.relative_to(root).as_posix()
            for number, line in enumerate(path.read_text().splitlines(), 1):
                if (match := INCLUDE.match(line)) and (why := objection(file, match[1])):
                    yield f"{file}:{number}: can't include {match[1]}: {why}"


def library_objects(root: Path) -> Iterator[tuple[str, Path]]:
    """Each object file of the library, after its layer. A batch is one file that includes sources of one folder."""
    for entry in json.loads((root / "build/compile_commands.json").read_text()):
        output = re.search(r" -o (CMakeFiles/rushlight\.dir/\S+)", entry["command"])
        source = Path(entry["file"])
        if output is None:
            continue
        if source.suffix == ".cxx":
            source = Path(INCLUDE.findall(source.read_text())[0])
        if layer := layer_of(source.relative_to(root).as_posix()):
            yield layer, root / "build" / output[1]


def link_violations(root: Path) -> Iterator[str]:
    """A header of an early layer can declare what a later one defines, which only the object files show."""
    defined: dict[str, str] = {}
    used: set[tuple[str, str]] = set()
    for layer, file in library_objects(root):
        listing = subprocess.check_output(["nm", "--demangle", "--extern-only", file], text=True)
        for kind, symbol in re.findall(r"^\w*\s+([TDBRU]) (.*)", listing, re.MULTILINE):
            if kind == "U":
                used.add((layer, symbol))
            else:
                defined[symbol] = layer
    if not defined:
        yield "build/ holds no objects of the library"
    for layer, symbol in sorted(used):
        other = defined.get(symbol, layer)
        if LAYERS.index(other) > LAYERS.index(layer) and symbol.partition("(")[0] not in ADMITTED_LINKS:
            yield f"{layer} can't link to {symbol}: {other} comes after it"
    for symbol in sorted(defined.keys() - {symbol for _, symbol in used}):
        if symbol.startswith("rush::ops::define_"):
            yield f"{symbol} is never called. Add its family to src/ops/families.inc"


if __name__ == "__main__":
    sys.exit("\n".join([*include_violations(Path.cwd()), *link_violations(Path.cwd())]) or 0)
