"""PyTorch's samples of its operators, through our Python functions and methods. See python_calls.py."""

import pytest

import opinfo
import python_calls

# What PyTorch has under the name of an OpInfo, and we don't. Whole modules are named by their prefix.
NOT_OFFERED = {
    *("Tensor.__rdiv__", "Tensor.chalf", "Tensor.hash_tensor", "Tensor.lu", "Tensor.to_sparse", "_segment_reduce"),
    *("hash_tensor", "lu", "pca_lowrank", "svd_lowrank", "masked", "signal", "sparse", "torch"),
}
PARTS = 8


def test_what_is_offered():
    paths = {path for op in opinfo.opinfos().values() for path in python_calls.paths_of(op)}
    absent = {path for path in paths if not python_calls.is_offered(path)}
    assert {path if path.startswith("Tensor.") else path.partition(".")[0] for path in absent} == NOT_OFFERED
    assert len(paths - absent) == 1139


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize(
    "full", [pytest.param(False, id="subset"), pytest.param(True, id="every", marks=pytest.mark.full)]
)
def test_samples(part, full):
    found = [python_calls.results(name, full) for name in list(opinfo.opinfos())[part::PARTS]]
    for direction, least in ("forward", 400), ("backward", 80):
        results = [result for each in found for result in each[direction]]
        assert [result.explanation for result in results if result.outcome != "right"] == []
        assert len(results) >= least
