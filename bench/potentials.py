"""Time force fields beside frozen TorchScript, on one thread. The two take turns, step by step.

The published potentials are called again and again on one frame. MACE and NequIP follow a trajectory, on which the
number of edges keeps changing, and their time includes the planning for each new size.
"""

import argparse
import json
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.proxy_tensor import make_fx

import potential_models as models
import rushlight
from compare import US, print_row, show_time

PUBLISHED = Path("../shared/field_models")
TOLERANCES = {torch.float32: 5e-5, torch.float64: 1e-10}
WARM_UP = 4  # TorchScript optimises during its first calls.

Arguments = tuple[Any, ...]


class Race(NamedTuple):
    name: str
    path: Path
    dtype: torch.dtype
    calls: list[Callable[[], Arguments]]  # Each makes new arguments, since a model may change those that it gets.
    is_trajectory: bool = False
    inductor: Callable[..., Any] | None = None


def published() -> Iterator[Race]:
    def built(spec: dict[str, Any]) -> Any:
        if "dict" in spec:
            return {key: built(item) for key, item in spec["dict"].items()}
        dtype = getattr(torch, spec.get("dtype", "float32"))
        if "values" in spec:
            return torch.tensor(spec["values"], dtype=dtype)
        return torch.randn(spec["shape"], dtype=dtype, generator=torch.Generator().manual_seed(0)) * spec.get(
            "scale", 1
        )

    if not PUBLISHED.is_dir():
        return
    cases = json.loads((PUBLISHED / "cases.json").read_text())
    for name in ("mace_openmm.pt", "nequip_toluene.pth", "schnetpack_aspirin.pt"):
        specs = cases[name]["calls"][0]["args"]
        dtype = torch.float64 if specs[0].get("dtype") == "float64" else torch.float32
        yield Race(name, PUBLISHED / "models" / name, dtype, [lambda specs=specs: tuple(map(built, specs))] * 30)  # type: ignore[misc]


def deep_potential(folder: Path, with_inductor: bool) -> Race:
    torch.manual_seed(0)
    model = models.DeepPotential().double().eval().requires_grad_(False)
    arguments = models.deep_potential_arguments(models.trajectory(192, 1, torch.float64)[0])
    torch.jit.script(model).save(path := folder / "deep.pt")
    compiled = None
    if with_inductor:
        program = torch.export.export(make_fx(model)(*arguments), arguments)
        package = torch._inductor.aoti_compile_and_package(program, package_path=str(folder / "deep.pt2"))
        compiled = torch._inductor.aoti_load_package(package)
    return Race("DeePMD-like, 192 atoms", path, torch.float64, [lambda: arguments] * 30, inductor=compiled)


def trajectories(name: str, folder: Path, sizes: list[int], steps: int) -> Iterator[Race]:
    for dtype in TOLERANCES:
        torch.manual_seed(0)
        torch.set_default_dtype(dtype)
        model, arguments = getattr(models, name)()
        model.save(path := folder / f"{name}.pt")
        for atoms in sizes:
            frames = models.trajectory(atoms, WARM_UP + steps, dtype)
            counts = len({frame.edges.size(1) for frame in frames})
            calls = [lambda frame=frame, arguments=arguments: arguments(frame) for frame in frames]
            yield Race(f"{name}, {atoms} atoms, {counts} edge counts", path, dtype, list(calls), is_trajectory=True)
    torch.set_default_dtype(torch.float32)


def forces_in(result: Any) -> torch.Tensor:
    """Or the energy, for a model that leaves the gradient to its host."""
    return torch.from_dlpack((result["forces"] if isinstance(result, dict) else result).detach())


def run(race: Race) -> float:
    dtype = str(torch.get_default_dtype()).removeprefix("torch.")
    contestants = {
        US: rushlight.load(race.path, threads=1, default_dtype=dtype).eval(),
        "TorchScript": torch.jit.freeze(torch.jit.load(race.path).eval()),
    } | ({"AOTInductor": race.inductor} if race.inductor else {})
    times: dict[str, list[float]] = {name: [] for name in contestants}
    error = 0.0
    for call in race.calls:
        forces = []
        for name, model in contestants.items():
            arguments = call()
            start = time.perf_counter()
            result = model(*arguments)
            times[name].append(time.perf_counter() - start)
            forces.append(forces_in(result))
        error = max(error, float((forces[0] - forces[1]).abs().max() / forces[1].abs().max()))
    if not error <= TOLERANCES[race.dtype]:
        raise SystemExit(f"{race.name}: the forces differ from TorchScript's by {error:.1e} of the largest")

    summary = statistics.mean if race.is_trajectory else statistics.median
    seconds = {name: summary(each[WARM_UP:]) for name, each in times.items()}
    ratios = [
        f"{seconds[peer] / seconds[US]:.2f}" if peer in seconds else "-" for peer in ("TorchScript", "AOTInductor")
    ]
    print_row(race.name, str(race.dtype).removeprefix("torch."), show_time(seconds[US]), *ratios, f"{error:.0e}")
    return seconds["TorchScript"] / seconds[US]


def main() -> None:
    kinds = ["published", "mace", "nequip"]
    parser = argparse.ArgumentParser("scripts/bench potentials", description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(kinds)} (default: all)")
    parser.add_argument("--atoms", type=int, nargs="+", default=[20, 500], metavar="N", help="default: 20 500")
    parser.add_argument("--steps", type=int, default=200, help="default: 200")
    parser.add_argument("--no-inductor", action="store_true", help="leave out AOTInductor, which takes a minute")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(kinds):
        parser.error(f"there is no kind {', '.join(unknown)}. The kinds are {', '.join(kinds)}")
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    print_row("Model", "Dtype", US, "TorchScript", "AOTInductor", "Difference in the forces")
    print_row("---", "---", *["---:"] * 4)
    with tempfile.TemporaryDirectory() as scratch:
        for kind in options.kinds or kinds:
            if kind == "published":
                ratios = [run(race) for race in (*published(), deep_potential(Path(scratch), not options.no_inductor))]
            else:
                ratios = [run(race) for race in trajectories(kind, Path(scratch), options.atoms, options.steps)]
            print_row("Geometric mean", "", "", f"**{statistics.geometric_mean(ratios):.2f}**", "", "")


if __name__ == "__main__":
    main()
