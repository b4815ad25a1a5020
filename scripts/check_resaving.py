"""Save each TorchScript file of a corpus again, and replay its recorded calls in Rushlight and in PyTorch.

Usage: check_resaving.py CORPUS_FOLDER
"""

import json
import runpy
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

import rushlight


class InPytorch:
    """A model that is called with arrays, as the corpus's checker calls Rushlight's."""

    def __init__(self, path: str) -> None:
        self.model = torch.jit.load(path, map_location="cpu")

    def __getattr__(self, name: str) -> Any:
        def call(*args: Any) -> Any:
            result = getattr(self.model, name)(*tree_map_only(np.ndarray, torch.from_numpy, args))
            return tree_map_only(torch.Tensor, torch.Tensor.detach, result)

        return call


def main(corpus: Path) -> None:
    warnings.simplefilter("ignore")
    replay = runpy.run_path(str(corpus / "check.py"))["replay"]

    def replay_in_pytorch(path: Path, case: Any) -> None:
        with mock.patch("rushlight.load", InPytorch):
            replay(path, case)

    for name, case in json.loads((corpus / "cases.json").read_text()).items():
        try:
            replay_in_pytorch(corpus / "models" / name, case)
        except (RuntimeError, AssertionError):
            print(f"{name}: left out, because torch.jit doesn't run the original")
            continue
        with tempfile.NamedTemporaryFile() as copy:
            rushlight.load(corpus / "models" / name).save(copy.name)
            replay(Path(copy.name), case)
            replay_in_pytorch(Path(copy.name), case)
        print(f"{name}: the same in both")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
