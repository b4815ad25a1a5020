"""The kernels' own tests, compiled for Arm and run under an emulator."""

import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from command import BUILD, ROOT, succeeds

GOOGLETEST = Path("/usr/src/googletest/googletest")
COMPILER = "aarch64-linux-gnu-g++"
# Highway's library for Arm can't be installed beside that for x86. This stands in for its test of the processor.
TARGETS = """
#include <hwy/targets.h>
#include <cstdlib>
namespace hwy {
static int64_t only = 0;
int64_t SupportedTargets() { return only != 0 ? only : HWY_TARGETS; }
void SetSupportedTargetsForTest(int64_t targets) { only = targets; GetChosenTarget().Update(SupportedTargets()); }
ChosenTarget& GetChosenTarget() { static ChosenTarget chosen; return chosen; }
void Abort(const char*, int, const char*, ...) { std::abort(); }
}
static_assert((HWY_TARGETS & HWY_NEON) != 0);
"""
# Likewise for zlib, which only the checksum needs.
CRC = """
#include <zlib.h>
uLong crc32_z(uLong crc, const Bytef* bytes, z_size_t size) {
  crc ^= 0xffffffff;
  for (z_size_t i = 0; i < 8 * size; ++i) crc = (crc >> 1) ^ ((crc ^ (bytes[i / 8] >> i % 8)) & 1 ? 0xedb88320 : 0);
  return crc ^ 0xffffffff;
}
"""


@pytest.mark.full
def test_the_kernels_on_neon(tmp_path):
    if platform.machine() == "aarch64":
        assert "PASSED" in succeeds(program=BUILD / "tests/kernels_test")
        return
    (tmp_path / "stand_ins.cpp").write_text(TARGETS + CRC)
    for name in ("hwy", "fmt", "zlib.h", "zconf.h"):
        (tmp_path / name).symlink_to(f"/usr/include/{name}")
    folders = [ROOT / "src", ROOT / "include", ROOT / "tests/cpp", tmp_path, GOOGLETEST, GOOGLETEST / "include"]
    flags = ["-std=c++20", "-DFMT_HEADER_ONLY", "-march=armv8-a+crypto", *(f"-I{folder}" for folder in folders)]
    needed = ("context", "cores", "error", "fork", "parallel", "team", "thread_pool", "waiting", "watchdog")
    base = [ROOT / f"src/base/{name}.cpp" for name in needed]
    tests = [*ROOT.glob("tests/cpp/kernels/*.cpp"), GOOGLETEST / "src/gtest-all.cc", GOOGLETEST / "src/gtest_main.cc"]

    def compiled(source):
        level = "-O0" if source in tests else "-O2"
        succeeds(*flags, level, "-c", source, "-o", tmp_path / f"{source.stem}.o", program=COMPILER)
        return tmp_path / f"{source.stem}.o"

    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(compiled, [*ROOT.glob("src/kernels/*.cpp"), *base, *tests, tmp_path / "stand_ins.cpp"]))
    succeeds(*objects, "-pthread", "-o", tmp_path / "kernels_test", program=COMPILER)
    assert "PASSED" in succeeds("-L", "/usr/aarch64-linux-gnu", tmp_path / "kernels_test", program="qemu-aarch64")
