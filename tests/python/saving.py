"""What the tests of saving and tracing share."""

import dataclasses

import numpy as np
import torch

import rushlight


def run_saved(path, *args, **kwargs):
    """What a file gives in PyTorch, and in Rushlight interpreted and compiled."""
    yield torch.jit.load(path)(*args, **kwargs)
    for compile in (False, True):
        yield rushlight.load(path, threads=1, compile=compile)(*args, **kwargs)


def as_array(tensor):
    return np.asarray(tensor.detach() if isinstance(tensor, torch.Tensor) else tensor)


def assert_same(actual, expected, tolerance=1e-5):
    """The same structure, keys, order, field names, dtypes and values."""
    if dataclasses.is_dataclass(expected) and not isinstance(expected, dict):
        actual, expected = getattr(actual, "__dict__", actual), vars(expected)
    if isinstance(expected, dict):
        assert list(actual.keys()) == list(expected.keys())
        assert_same(list(actual.values()), list(expected.values()), tolerance)
    elif isinstance(expected, list | tuple):
        assert isinstance(actual, list if isinstance(expected, list) else tuple) and len(actual) == len(expected)
        assert getattr(actual, "_fields", None) == getattr(expected, "_fields", None)
        for pair in zip(actual, expected):
            assert_same(*pair, tolerance)
    elif hasattr(expected, "shape"):
        np.testing.assert_allclose(as_array(actual), as_array(expected), tolerance, tolerance, strict=True)
    else:
        assert (actual, type(actual)) == (expected, type(expected))
