"""Time int8 models beside PyTorch's x86 engine."""

import pickle
import tempfile
import warnings
from pathlib import Path

from compare import print_duel, race
from contestants import Contestant, pytorch, rushlight_runtime
from worker import Case

ROUNDS, SECONDS = 5, 0.4
# Of the output's range. Two engines round differently, and each step of difference spreads. The tests are stricter.
TOLERANCE = 0.2


def write_case(name: str, folder: Path) -> None:
    import torch

    import models

    if name == "minilm":
        model = torch.ao.quantization.quantize_dynamic(models.build(name), {torch.nn.Linear})
    else:
        torch.manual_seed(0)
        model = models.statically_quantized(name)
    inputs = models.WORKLOADS[name].inputs(1)
    torch.jit.trace(model, inputs, check_trace=False).save(folder / "model.pt")
    case = Case([[x.numpy() for x in inputs]], [[model(*inputs).detach().numpy()]] * 3, tolerance=TOLERANCE)
    (folder / "case.pickle").write_bytes(pickle.dumps(case))


def main() -> None:
    warnings.simplefilter("ignore")
    results = {}
    for name in ("resnet18", "mobilenet_v2", "minilm"):
        with tempfile.TemporaryDirectory() as folder:
            write_case(name, Path(folder))
            for threads in (1, 2):
                contestants: dict[str, list[Contestant]] = {"Rushlight": [rushlight_runtime], "PyTorch": [pytorch]}
                results[name, threads] = race(Path(folder), threads, ROUNDS, SECONDS, contestants)
    print_duel(results)


if __name__ == "__main__":
    main()
