"""`rushlight.script` against the samples of PyTorch's databases, in every spelling that `torch.jit.script` takes."""

import pytest

import script_sweep


@pytest.mark.parametrize(
    ("database", "full", "least_right", "most_unsupported"),
    [
        pytest.param(script_sweep.OPERATORS, False, 0, 0, id="operators-subset"),
        pytest.param(script_sweep.MODULES, False, 0, 0, id="modules-subset"),
        pytest.param(script_sweep.OPERATORS, True, 0, 0, id="operators-every", marks=pytest.mark.full),
        pytest.param(script_sweep.MODULES, True, 0, 0, id="modules-every", marks=pytest.mark.full),
    ],
)
def test_counts(database, full, least_right, most_unsupported):
    found = {outcome: [] for outcome in script_sweep.OUTCOMES}
    for name in script_sweep.entries(database, full):
        for result in script_sweep.results(name, None if full else 1):
            found[result.outcome].append(result.explanation)
    assert not found["wrong"], "\n".join(found["wrong"][:20])
    assert len(found["unsupported"]) <= most_unsupported, "\n".join(found["unsupported"][:20])
    assert len(found["right"]) >= least_right
