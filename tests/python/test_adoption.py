"""Rushlight inside other programs: installed for CMake and C, pickled, and behind `torch.compile`."""

import os
import pickle
import shlex

import numpy as np
import pytest
import torch

import models
import rushlight
from command import BUILD, ROOT, fails, succeeds
from rushlight._torch.backend import compile_graph
from saving import assert_same

MODEL = ROOT / "examples/shapes.pt"
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(user CXX)
find_package(rushlight 0.1 REQUIRED)
add_executable(main {ROOT}/examples/find_shape.cpp)
target_link_libraries(main PRIVATE rushlight::rushlight)
"""


@pytest.fixture
def prefix(tmp_path):
    succeeds("--install", BUILD, "--prefix", tmp_path / "prefix", program="cmake")
    return tmp_path / "prefix"


def test_a_cmake_project_finds_the_installed_library(tmp_path, prefix):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    succeeds("-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", program="cmake", cwd=tmp_path)
    succeeds("--build", "build", program="cmake", cwd=tmp_path)
    drawn, found = succeeds(MODEL, program=tmp_path / "build/main").splitlines()
    assert found == drawn.replace("drew", "found")


def test_a_c_program_builds_with_pkg_config(tmp_path, prefix):
    environment = os.environ | {"PKG_CONFIG_PATH": str(next(prefix.glob("**/pkgconfig")))}
    flags = shlex.split(succeeds("--cflags", "--libs", "rushlight", program="pkg-config", env=environment))
    succeeds("-std=c99", "-Wall", "-Werror", ROOT / "examples/find_shape.c", *flags, program="cc", cwd=tmp_path)
    assert succeeds(MODEL, program=tmp_path / "a.out") == "found a square\n"
    assert "absent.pt" in fails("absent.pt", program=tmp_path / "a.out")


def test_a_module_pickles_with_its_changes():
    model, image = rushlight.load(MODEL, threads=1), np.load(ROOT / "examples/disc.npy")
    model.classify.bias = np.float32([0, 0, 100])
    copy = pickle.loads(pickle.dumps(model))
    assert_same(copy(image), model(image))
    assert copy.threads == 1


@pytest.mark.parametrize("name", ["resnet18", pytest.param("minilm", marks=pytest.mark.full)])
def test_torch_compile(name):
    model = models.build(name)
    compiled = torch.compile(model, backend=compile_graph)
    with torch.no_grad():
        for batch in (2, 3):
            inputs = models.RECIPES[name].inputs(batch)
            assert_same(compiled(*inputs), model(*inputs), 1e-4)
        next(model.parameters()).mul_(0.5)
        assert_same(compiled(*inputs), model(*inputs), 1e-4)


def test_torch_compile_refuses_gradients():
    with pytest.raises(rushlight.UnsupportedError, match="no_grad"):
        torch.compile(torch.nn.Linear(2, 2), backend=compile_graph)(torch.ones(2))
