"""Compare a C++ program and the command with a libtorch program that runs the same MLP, and time a control loop."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from compare import print_row, show_time
from export import exported

OURS = """
#include <rushlight/rushlight.h>
int main(int, char** argv) { return rush::load(argv[1])(rush::ones({1, 48})).tensor().numel() != 12; }
"""
THEIRS = """
#include <torch/script.h>
int main(int, char** argv) { return torch::jit::load(argv[1])({torch::ones({1, 48})}).toTensor().numel() != 12; }
"""
# The best time for a call of a model, through the stand-in and through our own API, in turns.
CALLS = """
#include <rushlight/rushlight.h>
#include <torch/script.h>
int main(int, char** argv) {
  torch::set_num_threads(1);
  const torch::NoGradGuard no_grad;
  const torch::jit::Module module = torch::jit::load(argv[1]);
  const rush::ScriptModule model = rush::load(argv[1], {.threads = 1});
  const torch::Tensor x = torch::ones({1, 48});
  double best[] = {1, 1};
  for (int turn = 0; turn < 2000; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 100; ++i) {
      turn % 2 == 0 ? void(module.forward({x}).toTensor()) : void(model(x.rushlight()).tensor());
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best[turn % 2] = std::min(best[turn % 2], taken.count() / 100);
  }
  std::cout << best[0] << ' ' << best[1];
}
"""
STAND_IN = Path("build/lib/rushlight/libtorch").resolve()
Command = list[str | Path]


def seconds_for(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def print_race(what: str, ours: Command, theirs: Command, rounds: int) -> None:
    turns = [(seconds_for(ours), seconds_for(theirs)) for _ in range(rounds)]
    us, them = map(min, zip(*turns, strict=True))
    print_row(what, show_time(us), show_time(them), f"**{them / us:.1f}x**")


def compiler(source: str, program: Path, headers: Path, libraries: Path, *names: str) -> Command:
    program.with_suffix(".cpp").write_text(source)
    search = [f"-I{headers}", f"-I{headers}/torch/csrc/api/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    return [
        "c++",
        "-std=c++20",
        "-O2",
        program.with_suffix(".cpp"),
        *search,
        *(f"-l{name}" for name in names),
        "-o",
        program,
    ]


def main() -> None:
    model, package = exported("mlp", Path(sys.argv[1])) / "model.pt", Path(torch.__file__).parent
    # conda keeps libtorch beside the other libraries, and pip inside the package.
    home = next(root for root in (Path(sys.prefix), package) if (root / "lib/libtorch_cpu.so").exists())
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, stripped = (Path(folder, name) for name in ("ours", "theirs", "stripped"))
        print_row("What", "Rushlight", "libtorch", "Ratio")
        print_row("---", "---:", "---:", "---:")
        print_race(
            "Compiling and linking",
            compiler(OURS, ours, Path("include"), Path("build").resolve(), "rushlight"),
            compiler(THEIRS, theirs, home / "include", home / "lib", "torch_cpu", "c10"),
            rounds=2,
        )
        print_race("That program, start to exit", [ours, model], [theirs, model], rounds=10)
        print_race("`rushlight run`", ["build/bin/rushlight", "run", model, "--random", "1x48"], [theirs, model], 10)
        print_race(
            "Compiling and linking libtorch's program with the stand-in",
            compiler(THEIRS, ours, STAND_IN / "include", STAND_IN / "lib", "torch_cpu", "c10"),
            compiler(THEIRS, theirs, home / "include", home / "lib", "torch_cpu", "c10"),
            rounds=2,
        )
        subprocess.run(["strip", "build/librushlight.so", "-o", stripped], check=True)
        us, them = stripped.stat().st_size, (home / "lib/libtorch_cpu.so").stat().st_size
        print_row("The shared library", f"{us / 1e6:.1f} MB", f"{them / 1e6:.1f} MB", f"**{them / us:.1f}x**")
        build = compiler(CALLS, ours, STAND_IN / "include", STAND_IN / "lib", "torch", ":librushlight.so.0")
        subprocess.run([*build, "-Iinclude"], check=True)
        stand_in, own = map(float, subprocess.check_output([ours, model]).split())
        print(
            f"\nA call takes {stand_in * 1e6:.2f} us through the stand-in, and {own * 1e6:.2f} us through our own API."
        )
    print(flush=True)
    subprocess.run(["build/bin/control_loop", "examples/policy.pt", "47"], check=True)


if __name__ == "__main__":
    main()
