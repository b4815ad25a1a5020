"""Time MiniLM on a batch of 16 sentences of 8 to 128 tokens, with `skip_padding`, beside peers that compute it all."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from compare import US, print_columns, print_heading, print_ratios, race, show_time
from contestants import CONTESTANTS, Model
from worker import Case

ROUNDS, SECONDS = 6, 0.04


def write_case(folder: Path) -> Case:
    import torch

    import models
    from export import write_model

    def zero_padding(_: Any, inputs: tuple[torch.Tensor, ...], hidden: torch.Tensor) -> torch.Tensor:
        """All the contestants can then be held to one answer."""
        return hidden * inputs[1][..., None]

    model = models.build("minilm")
    model.register_forward_hook(zero_padding)
    mask = (torch.arange(128) < 8 * (1 + torch.randperm(16))[:, None]).long()
    return write_model(model, (torch.randint(1000, 30000, mask.shape) * mask, mask), folder)


def skipping_padding() -> Callable[[Path, int], Model]:
    import rushlight

    def load(folder: Path, threads: int) -> Model:
        model = rushlight.load(folder / "model.pt", threads=threads, skip_padding=True)
        return lambda inputs: partial(model, *inputs)

    return load


def main(cache: Path) -> None:
    # Imported here because each contestant's process imports this module, and must not get PyTorch with it.
    import models
    from export import cached

    folder = cached("minilm_padded", write_case, [Path(__file__), Path(models.__file__)], cache)
    print_heading(ROUNDS, SECONDS)
    print_columns("Time for a call")
    for threads in (1, 2):
        scores = race(folder, threads, ROUNDS, SECONDS, CONTESTANTS | {US: [skipping_padding]})
        print_ratios("minilm_padded", threads, {who: score.call for who, score in scores.items()}, show_time)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
