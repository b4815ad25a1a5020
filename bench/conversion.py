"""Times conversion on long chains of operators and on BERT-base at 128 tokens. Takes the path of convert_bench."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch

import models


def main() -> None:
    warnings.simplefilter("ignore")
    model = models.Bert("google-bert/bert-base-uncased").eval().requires_grad_(False)
    with tempfile.TemporaryDirectory() as folder:
        torch.jit.trace(model, models.tokens(1), check_trace=False).save(Path(folder) / "bert-base.pt")
        subprocess.run([Path(sys.argv[1]).resolve(), "bert-base.pt"], cwd=folder, check=True)


if __name__ == "__main__":
    main()
