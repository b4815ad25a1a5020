"""PyTorch's samples through `rushlight.script`, `rushlight.trace`, `.pt2` files and `torch.compile`.

The counts of right samples are pinned, so that they can only rise. test_opinfo.py has the routes through `.pt` files.
"""

import itertools

import pytest
import torch

import captured
import script_sweep
import trace_sweep

# These need sparse tensors, complex32 or uint64, for some samples or for all.
UNSUPPORTED = {"sparse.sampled_addmm", "sparse.mm.reduce", "to_sparse", "chalf", "complex", "view_as_complex"}
UNSUPPORTED |= {"hash_tensor"}
# In a captured graph, these call operators that PyTorch defines in Python.
NOT_CAPTURED = UNSUPPORTED | {
    f"nn.functional.linear_cross_entropy.{variant}" for variant in ("chunked", "chunked_none")
}
NOT_CAPTURED |= {"nn.LinearCrossEntropyLoss"}


def check(results, least_right, unsupported=UNSUPPORTED):
    """`results` pairs each sample's entry with its result."""
    faults = [
        f"{name}, {result.outcome}: {result.explanation}"
        for name, result in results
        if result.outcome not in ("right", "left out") and (result.outcome != "unsupported" or name not in unsupported)
    ]
    assert not faults, "\n".join(faults[:20])
    right = sum(result.outcome == "right" for _, result in results)
    assert right >= least_right


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("database", "full", "least_right"),
    [
        ("OPERATORS", False, 981),
        ("MODULES", False, 104),
        slow("OPERATORS", True, 47453),
        slow("MODULES", True, 1788),
    ],
)
def test_script(database, full, least_right):
    names = script_sweep.entries(getattr(script_sweep, database), full)
    results = [(name, each) for name in names for each in script_sweep.results(name, None if full else 1)]
    check(results, least_right)


@pytest.mark.parametrize(("full", "least_right"), [(False, 1271), slow(True, 25702)])
def test_trace(full, least_right):
    """Short of a full run, each entry gives one sample in float32, and one in another dtype."""
    results = []
    for name, dtype in zip(trace_sweep.ENTRIES, itertools.cycle(trace_sweep.OTHER_DTYPES)):
        found = trace_sweep.results(name) if full else trace_sweep.results(name, 1, (torch.float32, dtype))
        results += [(name, each) for each in found]
    check(results, least_right, UNSUPPORTED | {"item"})  # A trace can't give a complex number.
    assert all(result.is_planned for _, result in results if result.outcome == "right")


@pytest.mark.parametrize(
    ("route", "full", "least_right"),
    [
        ("exported", False, 251),
        ("decomposed", False, 262),
        ("compiled", False, 251),
        slow("exported", True, 4494),
        slow("decomposed", True, 4491),
        slow("compiled", True, 4455),
    ],
)
def test_captured(route, full, least_right):
    """Short of a full run, each route takes one sample from its own third of the entries."""
    names = list(captured.INFOS)
    share = names if full else names[list(captured.ROUTES).index(route) :: len(captured.ROUTES)]
    check(
        [(each.name, each) for each in captured.sweep(route, share, most=8 if full else 1)], least_right, NOT_CAPTURED
    )


@pytest.mark.parametrize(
    ("route", "least_right"), [slow("exported", 1892), slow("decomposed", 1891), slow("compiled", 1880)]
)
def test_captured_in_other_dtypes(route, least_right):
    dtypes = (torch.float16, torch.bfloat16, torch.int32, torch.complex64)
    check(
        [(each.name, each) for each in captured.sweep(route, captured.INFOS, dtypes, most=1)], least_right, NOT_CAPTURED
    )
