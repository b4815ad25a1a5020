"""The stand-in for libtorch. The programs in tests/libtorch print what they do with the real one."""

import ctypes
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch

from command import BUILD, PYTHON, ROOT, fails, succeeds

SOURCES = ROOT / "tests/libtorch"
PROGRAMS = ["models", "tensors", "training"]
NUMBER = re.compile(r"(\d+\.\d+)")
PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(user CXX)
find_package(Torch 2.0 REQUIRED)
set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} ${TORCH_CXX_FLAGS}")
add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin "${TORCH_LIBRARIES}")
"""


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 2, bias=False))
        self.gain = 2.0
        self.label = "policy"
        self.register_buffer("calls", torch.zeros(1))
        for parameter in self.parameters():
            parameter.data = torch.arange(1.0, parameter.numel() + 1).cos().view_as(parameter)
        self.body[2].requires_grad_(False)

    def forward(self, x, offset: float = 0.0):
        self.calls += 1
        return self.body(x) * self.gain + offset

    @torch.jit.export
    def describe(self, parts: dict[str, torch.Tensor], sizes: list[int], pair: tuple[torch.Tensor, int]):
        return {"y": parts["x"] * pair[1]}, [pair[0], -pair[0]], len(sizes) > 1, sizes[1]

    @torch.jit.export
    def check(self, count: int):
        if count < 0:
            raise ValueError("negative")
        return count * 0.5, self.label


@pytest.fixture
def folder(tmp_path):
    torch.jit.script(Model()).save(tmp_path / "model.pt", _extra_files={"rate": "48000"})
    torch.save({"w": torch.arange(3)}, tmp_path / "weights.pt")
    return tmp_path


def assert_prints_the_same(printed, name):
    """As the real libtorch did, to the character, but for the rounding of the numbers with a point."""
    expected = (SOURCES / f"{name}.txt").read_text()
    assert NUMBER.sub("#", printed).splitlines() == NUMBER.sub("#", expected).splitlines()
    for ours, theirs in zip(NUMBER.findall(printed), NUMBER.findall(expected), strict=True):
        last_digit = 10.0 ** -len(theirs.partition(".")[2])
        assert float(ours) == pytest.approx(float(theirs), rel=2e-6, abs=1.01 * last_digit)


def build_with_real_libtorch(source, output, *flags):
    """Its headers are those of PyTorch's package, or of the environment around that."""
    package = Path(torch.__file__).parent
    include = next(
        folder for folder in (package / "include", Path(sys.prefix, "include")) if (folder / "ATen").exists()
    )
    headers = f"-I{include}", f"-I{include}/torch/csrc/api/include"
    lib = (package / "lib/libtorch_cpu.so").resolve().parent  # conda-forge's package has only links.
    libraries = f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltorch", "-ltorch_cpu", "-lc10"
    succeeds("-std=c++17", *flags, *headers, source, *libraries, "-o", output, program="c++")


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_prints_what_it_does_with_libtorch(name, folder):
    assert_prints_the_same(succeeds(program=BUILD / "tests/libtorch" / name, cwd=folder), name)


@pytest.mark.full
@pytest.mark.parametrize("name", PROGRAMS)
def test_that_is_what_libtorch_prints(name, folder):
    build_with_real_libtorch(SOURCES / f"{name}.cpp", folder / name)
    assert_prints_the_same(succeeds(program=folder / name, cwd=folder), name)


def test_pytorch_reads_the_weights_of_a_hand_written_module(folder):
    succeeds(program=BUILD / "tests/libtorch/training", cwd=folder)
    state = torch.jit.load(folder / "net.pt").state_dict()
    assert state["body.0.weight"].shape == (2, 1, 3, 3)
    assert state["body.1.running_var"].tolist() == [1, 1]


def test_the_generated_functions_are_those_of_the_table():
    succeeds(ROOT / "scripts/generate_operators.py", "--check", **PYTHON)


def test_our_own_headers_say_first_that_they_need_cpp20():
    headers = {path.relative_to(ROOT / "include") for path in ROOT.glob("include/**/*.h")}
    for header in headers - {Path("rushlight", name) for name in ("c_api.h", "core/accessor.h", "core/array_ref.h")}:
        # The preprocessor alone reaches it, and before any of our declarations.
        said = fails(
            "-std=c++17",
            "-E",
            "-Wfatal-errors",
            f"-I{ROOT}/include",
            "-xc++",
            "-",
            program="c++",
            input=f"#include <{header}>",
        )
        assert "need C++20" in said


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """It is moved after installing, as a tarball's contents are."""
    prefix = tmp_path_factory.mktemp("libtorch")
    succeeds("--install", BUILD, "--prefix", prefix / "first", program="cmake")
    return next((prefix / "first").rename(prefix / "moved").glob("lib*/rushlight/libtorch"))


def build_plugin(folder, stand_in, *options):
    folder.mkdir()
    shutil.copy(SOURCES / "plugin.cpp", folder)
    (folder / "CMakeLists.txt").write_text(PROJECT)
    succeeds("-S", folder, "-B", folder, f"-DCMAKE_PREFIX_PATH={stand_in}", *options, program="cmake")
    succeeds("--build", folder, program="cmake")
    return folder / "libplugin.so"


def run_plugins(model, *plugins):
    """Loads them all, with their symbols visible to each other, and runs each twice. A line is a result, and the
    thread count that the plug-in found."""
    runs = [ctypes.CDLL(plugin, ctypes.RTLD_GLOBAL).run_plugin for plugin in plugins]
    for position, run in [*enumerate(runs)] * 2:
        run.restype, found = ctypes.c_double, ctypes.c_int()
        assert run(b"absent.pt", ctypes.c_int64(3), 1 + position % 2, ctypes.byref(found)) == -1
        print(
            round(run(model.encode(), ctypes.c_int64(3), 1 + position % 2, ctypes.byref(ctypes.c_int())), 1),
            found.value,
        )


def assert_plugins_work(folder, *plugins):
    code = "import sys, test_libtorch; test_libtorch.run_plugins(*sys.argv[1:])"
    printed = succeeds("-c", code, folder / "model.pt", *plugins, program=sys.executable, cwd=ROOT / "tests/python")
    results, threads = zip(*map(str.split, printed.splitlines()), strict=True)
    expected = Model()(torch.ones(256, 3)).sum().item()
    assert list(map(float, results)) == pytest.approx([expected] * 2 * len(plugins), abs=0.11)
    return list(map(int, threads[len(plugins) :]))


def test_it_is_found_by_cmake_and_by_its_folders(stand_in, folder):
    headers = f"-I{stand_in}/include", f"-I{stand_in}/include/torch/csrc/api/include"
    libraries = f"-L{stand_in}/lib", f"-Wl,-rpath,{stand_in}/lib", "-ltorch", "-ltorch_cpu", "-lc10"
    by_hand = folder / "by_hand.so"
    succeeds(
        "-std=c++17", "-shared", "-fPIC", *headers, SOURCES / "plugin.cpp", *libraries, "-o", by_hand, program="c++"
    )
    assert_plugins_work(folder, by_hand, build_plugin(folder / "by_cmake", stand_in))


def test_it_shadows_no_real_libtorch(stand_in):
    assert not [*stand_in.parents[1].glob("libtorch*"), *stand_in.parents[2].glob("include/torch")]
    assert "[librushlight_torch.so.0]" in succeeds("-d", stand_in / "lib/libtorch.so", program="readelf")
    names = succeeds("-D", "--defined-only", "-j", stand_in / "lib/libtorch.so", program="nm").split()
    assert [name for name in names if not re.match(r"_Z(T[ISV])?N[KOR]*4rush", name)] == []


@pytest.mark.full
def test_two_plugins_with_their_own_copies_beside_a_real_libtorch(stand_in, folder):
    first, second = (build_plugin(folder / name, stand_in, "-DTorch_USE_STATIC_LIBS=ON") for name in ("one", "two"))
    real = folder / "real.so"
    build_with_real_libtorch(SOURCES / "plugin.cpp", real, "-shared", "-fPIC")
    shared = build_plugin(folder / "shared", stand_in)
    for plugins in ([first, second, real, shared], [real, shared, first, second]):
        # Each finds the count that it set itself.
        assert assert_plugins_work(folder, *plugins) == [1, 2, 1, 2]
