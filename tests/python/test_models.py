"""Whole models, at their real sizes, against eager PyTorch."""

import functools

import pytest
import torch

import models
import rushlight
from oracle import assert_matches, saved, tensors_in

TOLERANCE = 1e-4
CASES = [
    *((name, how) for name in (*models.VISION, "lstm", "mlp") for how in ("traced", "scripted")),
    ("minilm", "traced"),
]


@functools.lru_cache(maxsize=1)
def reference(name):
    """The model, and its inputs and results at batch 1 and 3."""
    model, draw = models.build(name), models.WORKLOADS[name].inputs
    calls = [(inputs, model(*inputs)) for inputs in (draw(1), draw(3))]

    # A model that ignored its input would hide any error in its early layers.
    first, other = tensors_in(calls[0][1])[0], tensors_in(model(*draw(1)))[0]
    assert (first - other).abs().max() > 100 * TOLERANCE * first.abs().max()
    return model, calls


@pytest.mark.parametrize(("name", "how"), CASES)
def test_model_matches_pytorch(name, how):
    model, calls = reference(name)
    module = torch.jit.script(model) if how == "scripted" else torch.jit.trace(model, calls[0][0], check_trace=False)
    with saved(module) as path:
        for mode, options in {
            "interpreted": {"compile": False, "threads": 1},
            "compiled": {"threads": 1},
            "compiled, on two threads": {"threads": 2},
        }.items():
            loaded = rushlight.load(path, **options)
            for inputs, want in calls:
                assert_matches(loaded(*inputs), want, TOLERANCE, f"{mode}, {list(inputs[0].shape)}")


def test_minilm_ignores_what_its_mask_hides():
    model, [((ids, mask), want), _] = reference("minilm")
    with saved(torch.jit.trace(model, (ids, mask), check_trace=False)) as path:
        loaded = rushlight.load(path, threads=1)
    kept = mask.bool()
    other_padding = torch.from_dlpack(loaded(ids.masked_fill(~kept, 2000), mask))
    assert_matches(other_padding[kept], want[kept], TOLERANCE)

    # The mask is an input, and wasn't fixed by the trace.
    everything = torch.ones_like(mask)
    unmasked = model(ids, everything)
    assert not torch.allclose(unmasked[kept], want[kept], atol=1e-2)
    assert_matches(loaded(input_ids=ids, attention_mask=everything), unmasked, TOLERANCE)
