"""Files that PyTorch traced or scripted, against all of its OpInfo database. Choose operators with -k."""

import pytest

import opinfo

EXTENTS = [pytest.param(False, id="subset"), pytest.param(True, id="every", marks=pytest.mark.full)]


@pytest.mark.parametrize("name", opinfo.opinfos())
@pytest.mark.parametrize("route", opinfo.SUBSETS)
@pytest.mark.parametrize("full", EXTENTS)
def test_samples(route, name, full):
    results = opinfo.results(route, name, full)
    wrong = [result.explanation for result in results if result.outcome == "wrong"]
    if wrong:
        pytest.fail("\n".join([f"{len(wrong)} of {len(results)} samples are wrong", *wrong[:10]]), pytrace=False)

    pinned = opinfo.pinned().get((route, name), dict.fromkeys(opinfo.SHORTFALLS, 0))
    unsupported = [result.explanation for result in results if result.outcome == "unsupported"]
    for kind, count in opinfo.shortfalls(results).items():
        assert count <= pinned[kind], "\n".join([f"more samples are {kind} than are pinned", *unsupported[:3]])
