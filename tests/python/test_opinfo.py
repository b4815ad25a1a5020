"""Every operator of the table against the samples of PyTorch's OpInfo database. Choose operators with -k."""

import pytest

import opinfo

EXTENTS = [pytest.param(False, id="subset"), pytest.param(True, id="every", marks=pytest.mark.full)]


@pytest.mark.parametrize("name", opinfo.opinfos())
@pytest.mark.parametrize("full", EXTENTS)
def test_none_wrong(name, full):
    results = opinfo.results(name, full)
    wrong = [result.explanation for result in results if result.outcome == "wrong"]
    if wrong:
        pytest.fail("\n".join([f"{len(wrong)} of {len(results)} samples are wrong", *wrong[:10]]), pytrace=False)


@pytest.mark.parametrize("full", EXTENTS)
def test_share_right(full):
    results = [result for name in opinfo.opinfos() for result in opinfo.results(name, full)]
    right = sum(result.outcome == "right" for result in results)
    assert right >= 0.97 * len(results), opinfo.counts_table(results)
