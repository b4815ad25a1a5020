"""Scores a data set on two Ray workers, each of which gets the model once, as a pickle."""

from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

import rushlight


class Scorer:
    def __init__(self, model: rushlight.Module) -> None:
        self.model = model

    def __call__(self, batch: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {"left": batch["left"], "box": np.asarray(self.model(batch["image"])["boxes"])}


def square_at(left: int) -> dict[str, Any]:
    image = np.zeros((1, 32, 32), np.float32)
    image[:, 6:18, left : left + 12] = 1
    return {"left": left, "image": image}


ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
model = rushlight.load(Path(__file__).with_name("shapes.pt"), threads=1)  # Ray gives each worker one core.
squares = ray.data.from_items([square_at(2 + i % 16) for i in range(256)], override_num_blocks=8)
scored = squares.map_batches(
    Scorer, fn_constructor_args=[model], batch_size=32, compute=ray.data.ActorPoolStrategy(size=2), num_cpus=0.5
).take_all()
found = {row["left"]: row["box"][0] for row in scored}
print(f"scored {len(scored)} squares; the one at 10 was found at {found[10]:.0f}")
