"""What the tests of the CUDA back end run on: the stand-ins in tests/cuda, or a real GPU if RUSHLIGHT_TEST_GPU is set.

As a program, it runs a script in which `rushlight.load` puts every model on that GPU: gpu.py SCRIPT [ARGUMENT...]
"""

import ctypes
import functools
import os
import runpy
import sys

import pytest

import rushlight
from command import BUILD

IS_REAL = bool(os.environ.get("RUSHLIGHT_TEST_GPU"))
STAND_INS = BUILD / "tests/cuda_stand_ins/libcuda.so.1"
# The stand-ins' binaries are for the host, so they must never reach the user's cache.
ENVIRONMENT = {} if IS_REAL else {"RUSHLIGHT_CUDA_CACHE": str(STAND_INS.with_name("kernels"))}
# What a new process needs in order to find the same GPU.
CHILD_ENVIRONMENT = ENVIRONMENT | ({} if IS_REAL else {"LD_PRELOAD": str(STAND_INS)})
# Full float32, so that the tolerances are those of the CPU.
OPTIONS = {"device": "cuda", "tf32": False}


@functools.cache
def driver():
    """Loading the stand-ins first puts them in the place of NVIDIA's libraries."""
    os.environ.update(ENVIRONMENT)
    library = ctypes.CDLL("libcuda.so.1" if IS_REAL else str(STAND_INS), ctypes.RTLD_GLOBAL)
    rushlight.synchronize("cuda")
    return library


@pytest.fixture(autouse=True)
def has_gpu():
    if not IS_REAL and not STAND_INS.exists():
        pytest.skip("the CUDA plug-in wasn't built, for want of the toolkit")
    driver()


def steps_on_the_cpu(profile):
    """Those that the GPU left to the CPU, and the copies that brought values back for it."""
    return [step.operation for step in profile.steps if step.operation.endswith("the cpu")]


if __name__ == "__main__":
    driver()
    rushlight.load = functools.partial(rushlight.load, **OPTIONS)
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
