"""Time a whole training step beside eager PyTorch's: forward, loss, backward and SGD, on 2 threads.

The first three losses must be PyTorch's.
"""

import argparse
import pickle
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from compare import US, print_row, race, show_size, show_time
from contestants import Call, Contestant, Inputs, Model
from worker import Case

THREADS = 2


def trainer(library: Any, model: Any, forward: Callable[..., Any]) -> Model:
    """A step gives its loss."""
    optimizer = library.optim.SGD([weight for weight in model.parameters() if weight.requires_grad], lr=1e-4)

    def step(batch: Any, labels: Any) -> Any:
        optimizer.zero_grad()
        loss = library.nn.functional.cross_entropy(forward(batch), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    def prepare(inputs: Inputs) -> Call:
        return partial(step, *map(library.as_tensor, inputs))

    return prepare


def with_rushlight() -> Callable[[Path, int], Model]:
    import rushlight

    def load(folder: Path, threads: int) -> Model:
        rushlight.set_num_threads(threads)
        model = rushlight.load(folder / "model.pt", threads=threads)
        trained = (folder / "trained.txt").read_text().split()
        for name, weight in model.named_parameters():
            weight.requires_grad_(name in trained)
        return trainer(rushlight, model, model)

    return load


def with_pytorch(compiles: bool = False) -> Callable[[Path, int], Model]:
    import torch

    warnings.simplefilter("ignore")

    def load(folder: Path, threads: int) -> Model:
        torch.set_num_threads(threads)
        model = torch.load(folder / "eager.pt", weights_only=False)
        return trainer(torch, model, torch.compile(model) if compiles else model)

    return load


def write_case(name: str, folder: Path) -> None:
    import torch

    from training_models import TASKS

    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    model, batch, labels, is_traced = TASKS[name]()
    torch.save(model, folder / "eager.pt")
    (torch.jit.trace(model, batch, check_trace=False) if is_traced else torch.jit.script(model)).save(
        folder / "model.pt"
    )
    trained = [path for path, weight in model.named_parameters() if weight.requires_grad]
    (folder / "trained.txt").write_text("\n".join(trained))
    inputs: Inputs = [batch.numpy(), labels.numpy()]
    step = trainer(torch, model, model)(inputs)
    (folder / "case.pickle").write_bytes(pickle.dumps(Case([inputs], [[step().numpy()] for _ in range(3)])))


def main() -> None:
    # Imported here because each contestant's process imports this module, and must not get PyTorch with it.
    from training_models import TASKS

    parser = argparse.ArgumentParser("scripts/bench training", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(TASKS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=4, help="default: 4")
    parser.add_argument("--seconds", type=float, default=1.0, help="the length of a turn (default: 1)")
    parser.add_argument("--eager-only", action="store_true", help="leave out torch.compile, which takes minutes")
    options = parser.parse_args()
    if unknown := set(options.models) - set(TASKS):
        parser.error(f"there is no model {', '.join(unknown)}. The models are {', '.join(TASKS)}")

    field: dict[str, list[Contestant]] = {US: [with_rushlight], "PyTorch": [with_pytorch]}
    if not options.eager_only:
        field["torch.compile"] = [partial(with_pytorch, compiles=True)]
    print_row("Model", US, "PyTorch", "torch.compile", "Peak memory", "PyTorch's")
    print_row("---", *["---:"] * 5)
    for name in options.models or TASKS:
        with tempfile.TemporaryDirectory() as folder:
            write_case(name, Path(folder))
            scores = race(Path(folder), THREADS, options.rounds, options.seconds, field, optional=["torch.compile"])
        us = scores[US]
        ratios = [
            f"{scores[peer].call / us.call:.2f}" if peer in scores else "-" for peer in ("PyTorch", "torch.compile")
        ]
        print_row(name, show_time(us.call), *ratios, show_size(us.memory), show_size(scores["PyTorch"].memory))


if __name__ == "__main__":
    main()
