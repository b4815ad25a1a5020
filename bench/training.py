"""Time a training step of ResNet-18 beside eager PyTorch's: batch 16, 2 threads, SGD, no cached features."""

import pickle
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from compare import print_duel, race
from contestants import Call, Inputs, Model
from worker import Case

BATCH, THREADS, ROUNDS, SECONDS = 16, 2, 4, 2.0


def trainer(library: Any, model: Any, whole: bool) -> Model:
    """The frozen backbone of a head-only step is in eval mode. A step gives its loss."""
    model.train(whole).requires_grad_(whole)
    model.fc.requires_grad_()
    optimizer = library.optim.SGD(model.parameters(), lr=1e-4)

    def step(images: Any, labels: Any) -> Any:
        optimizer.zero_grad()
        loss = library.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    def prepare(inputs: Inputs) -> Call:
        return partial(step, *map(library.as_tensor, inputs))

    return prepare


def with_rushlight(whole: bool) -> Callable[[Path, int], Model]:
    import rushlight

    def load(folder: Path, threads: int) -> Model:
        rushlight.set_num_threads(threads)
        return trainer(rushlight, rushlight.load(folder / "model.pt", threads=threads), whole)

    return load


def with_pytorch(whole: bool) -> Callable[[Path, int], Model]:
    import torch

    def load(folder: Path, threads: int) -> Model:
        torch.set_num_threads(threads)
        return trainer(torch, torch.load(folder / "eager.pt", weights_only=False), whole)

    return load


def write_case(folder: Path, whole: bool) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.resnet18()
    torch.save(model, folder / "eager.pt")
    torch.jit.script(model).save(folder / "model.pt")
    inputs: Inputs = [torch.randn(BATCH, 3, 224, 224).numpy(), np.arange(BATCH)]
    step = trainer(torch, model, whole)(inputs)
    (folder / "case.pickle").write_bytes(pickle.dumps(Case([inputs], [[step().numpy()] for _ in range(2)])))


def main() -> None:
    results = {}
    for name, whole in (("Head only", False), ("Whole model", True)):
        with tempfile.TemporaryDirectory() as folder:
            write_case(Path(folder), whole)
            ours, theirs = partial(with_rushlight, whole), partial(with_pytorch, whole)
            contestants = {"Rushlight": [ours], "PyTorch": [theirs]}
            results[name, THREADS] = race(Path(folder), THREADS, ROUNDS, SECONDS, contestants)
    print_duel(results)


if __name__ == "__main__":
    main()
