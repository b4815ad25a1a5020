"""Check that each C++ file includes only what its place in the tree allows."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A layer may include itself and those before it.
LAYERS = [
    "base",
    "kernels",
    "core",
    "io",
    "ops",
    "autograd",
    "module",
    "ir",
    "script",
    "interpret",
    "convert",
    "passes",
    "runtime",
    "tensordict",
    "nn",
    "archive",
    "jit",
    "draw",
    "vision",
    "c_api",
]
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def layer_of(path: str) -> str | None:
    """The layer of a file or of an included name, if it lies in one."""
    folder = (
        path.removeprefix("src/").removeprefix("include/").removeprefix("rushlight/").split("/")[0].removesuffix(".h")
    )
    return folder if folder in LAYERS else None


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


def violations(root: Path) -> Iterator[str]:
    for folder in ("src", "include", "cli", "python", "examples"):
        for path in sorted([*root.glob(f"{folder}/**/*.h"), *root.glob(f"{folder}/**/*.cpp")]):
            file = path.relative_to(root).as_posix()
            for number, line in enumerate(path.read_text().splitlines(), 1):
                if (match := INCLUDE.match(line)) and (why := objection(file, match[1])):
                    yield f"{file}:{number}: can't include {match[1]}: {why}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path.cwd())) or 0)
