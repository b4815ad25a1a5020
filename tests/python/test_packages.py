"""Each way to get Rushlight, tried in an empty folder outside the checkout."""

import os
import re
import shlex
import shutil
import sys
import zipfile

import pytest
from PIL import Image

from command import BUILD, PYTHON, ROOT, fails, succeeds

CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
FOUND = "found a square from (14, 6) to (26, 18)"
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user CXX)
{find}
add_executable(main find_shape.cpp)
target_link_libraries(main PRIVATE rushlight::{library})
"""
READS_AN_IMAGE = """
#include <rushlight/base/error.h>
#include <rushlight/vision/images.h>

#include <cstdio>

int main(int, char** argv) try {
  for (const float value : rush::vision::read_image(argv[1]).to_vector<float>()) std::printf("%g ", value);
} catch (const rush::UnsupportedError& error) {
  std::puts(error.what());
}
"""


@pytest.fixture
def run(tmp_path):
    """Runs a program in a folder that holds only the examples."""
    for example in [*ROOT.glob("examples/find_shape.*"), ROOT / "examples/shapes.pt", ROOT / "examples/disc.npy"]:
        shutil.copy(example, tmp_path)
    return lambda program, *arguments, **more: succeeds(*arguments, program=program, cwd=tmp_path, env=CLEAN | more)


def build_project(run, folder, *options, find="find_package(rushlight 0.1 REQUIRED)", library="rushlight"):
    (folder / "CMakeLists.txt").write_text(PROJECT.format(find=find, library=library))
    run("cmake", "-B", "build", "-G", "Ninja", *options)
    run("cmake", "--build", "build", "--target", "main")
    [program] = folder.glob("build/**/main")
    assert FOUND in run(program, "shapes.pt")
    return run("ldd", program)


@pytest.fixture
def prefix(tmp_path):
    succeeds("--install", BUILD, "--prefix", tmp_path / "prefix", program="cmake")
    return tmp_path / "prefix"


@pytest.mark.parametrize("library", ["rushlight", "static"])
def test_a_cmake_project_finds_the_installed_library(run, tmp_path, prefix, library):
    linked = build_project(run, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", library=library)
    assert ("librushlight.so" in linked) == (library == "rushlight") and "libfmt.so" in linked


def test_a_c_program_builds_with_pkg_config(run, tmp_path, prefix):
    flags = run("pkg-config", "--cflags", "--libs", "rushlight", PKG_CONFIG_PATH=str(next(prefix.glob("**/pkgconfig"))))
    run("cc", "-std=c99", "-Wall", "-Werror", "find_shape.c", *shlex.split(flags))
    assert run("./a.out", "shapes.pt") == "found a square\n"
    assert "absent.pt" in fails("absent.pt", program=tmp_path / "a.out")


@pytest.mark.parametrize("way", ["cmake", "by hand"])
def test_a_program_reads_webp_without_linking_libwebp(run, tmp_path, prefix, way):
    (tmp_path / "find_shape.cpp").write_text(READS_AN_IMAGE)
    if way == "cmake":
        (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(find="find_package(rushlight)", library="vision"))
        run("cmake", "-B", ".", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", ".")
        assert "webp" not in (tmp_path / "build.ninja").read_text().replace(str(tmp_path), "")
    else:
        ours = [next(prefix.glob(f"**/{name}")) for name in ("librushlight_vision.a", "librushlight.a")]
        others = "-lpng", "-ljpeg", "-lfmt", "-lhwy", "-lz", "-pthread"
        run("c++", "-std=c++20", f"-I{prefix}/include", "find_shape.cpp", *ours, *others, "-o", "main")
    for name in ("a.png", "a.webp"):
        Image.new("RGB", (1, 1), (1, 2, 3)).save(tmp_path / name, lossless=True)
        assert run("./main", name) == "1 2 3 "

    (tmp_path / "libwebpdemux.so.2").touch()  # It hides the system's.
    assert run("./main", "a.png", LD_LIBRARY_PATH=".") == "1 2 3 "
    assert run("./main", "a.webp", LD_LIBRARY_PATH=".").startswith("a.webp: it needs the library libwebpdemux.so.2")


def test_the_shared_library_is_small_and_exports_only_its_own(tmp_path):
    succeeds(BUILD / "librushlight.so", "-o", tmp_path / "stripped", program="strip")
    assert (tmp_path / "stripped").stat().st_size <= 10e6
    names = succeeds("-D", "--defined-only", "-j", tmp_path / "stripped", program="nm").split()
    assert "rush_load" in names
    assert [name for name in names if not re.match(r"rush_|_Z(T[ISV])?N[KO]?4rush", name)] == []


def test_the_shared_library_works_beside_libtorch(run):
    program = f"""
import ctypes, torch
library = ctypes.CDLL("{BUILD}/librushlight.so", ctypes.RTLD_GLOBAL)
library.rush_load.restype = ctypes.c_void_p
print(bool(library.rush_load(b"shapes.pt", 1)), len(torch.jit.load("shapes.pt")(torch.ones(1, 1, 32, 32))) > 0)
"""
    assert run(sys.executable, "-c", program) == "True True\n"


def test_a_missing_dependency_is_named(tmp_path):
    hidden = "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_PNG=ON"
    message = fails("-S", ROOT, "-B", tmp_path, *hidden, program="cmake")
    assert "sudo apt-get install libfmt-dev libpng-dev" in message


def test_a_project_that_adds_the_checkout_configures(run, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(find=f"add_subdirectory({ROOT} rush)", library="rushlight"))
    run("cmake", "-B", "build", "-G", "Ninja")
    assert "librushlight.a" in run("ninja", "-C", "build", "-t", "inputs", "main")


@pytest.mark.full
def test_a_project_that_adds_the_checkout_runs(run, tmp_path):
    linked = build_project(run, tmp_path, "-DCMAKE_BUILD_TYPE=Release", find=f"add_subdirectory({ROOT} rush)")
    assert "librushlight" not in linked


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    succeeds(folder, program=ROOT / "scripts/package")
    return folder


def assert_runs_with_numpy_alone(run, *source):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", *source, CXX="c++")
    installed = re.findall(r"(?m)^(.*)==", run("venv/bin/pip", "list", "--format=freeze"))
    assert set(installed) <= {"numpy", "pip", "rushlight", "setuptools"}
    assert FOUND in run("venv/bin/python", "-I", "find_shape.py")
    assert "boxes" in run("venv/bin/rushlight", "run", "shapes.pt", "--input", "disc.npy")


@pytest.mark.full
def test_the_packages(run, tmp_path, packages):
    [wheel], [deb] = packages.glob("*manylinux*.whl"), packages.glob("*.deb")
    names = " ".join(zipfile.ZipFile(wheel).namelist())
    assert all(name in names for name in ("py.typed", "_core.pyi", "libs/libhwy", "libs/libfmt", "libs/libwebpdemux"))
    assert "librushlight_mpi.so" in names and "libs/libmpi" not in names
    assert_runs_with_numpy_alone(run, wheel)

    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", wheel)
    by_name = "import torch; print(torch.compile(lambda x: x + 1, backend='rushlight')(torch.ones(1)))"
    assert run(sys.executable, "-c", by_name, PYTHONPATH="site") == "tensor([2.])\n"

    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    forced = "--force-not-root", "--force-depends", "--force-bad-path"
    run("dpkg", f"--root={root}", "--log=/dev/null", *forced, "-i", deb)
    assert str(root) in build_project(run, tmp_path, f"-DCMAKE_PREFIX_PATH={root}/usr")
    assert "boxes" in run(root / "usr/bin/rushlight", "run", "shapes.pt", "--input", "disc.npy")


@pytest.mark.full
def test_pip_installs_from_git(run):
    # With the flags and the depth of build/, the library's objects come from ccache.
    [strictness] = re.findall(r"RUSHLIGHT_WERROR:BOOL=(\w+)", (BUILD / "CMakeCache.txt").read_text())
    settings = "-Cbuild-dir=build-wheel", f"-Ccmake.define.RUSHLIGHT_WERROR={strictness}"
    assert_runs_with_numpy_alone(run, f"git+file://{ROOT}", *settings)


@pytest.mark.full
def test_ray_scores_a_data_set():
    environment = PYTHON["env"] | {"RAY_USAGE_STATS_ENABLED": "0"}
    printed = succeeds(ROOT / "examples/score_with_ray.py", program=sys.executable, env=environment)
    assert "scored 256 squares; the one at 10 was found at 10" in printed
