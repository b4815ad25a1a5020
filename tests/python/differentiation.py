"""Compares the gradients of one function with PyTorch's."""

import torch

import rushlight
from oracle import as_torch, assert_matches, clone, load, needs_tracing, traced


def gradients(library, function, inputs, wanted):
    """Of a weighted sum of the results. An input that none of them is tied to has None."""
    inputs = [library.as_tensor(x).requires_grad_(flag) for x, flag in zip(clone(inputs), wanted)]
    results = function(*(x.clone() if x.requires_grad and x.is_contiguous() else x for x in inputs))
    generator = torch.Generator().manual_seed(0)
    roots = []
    for result in flattened(results):
        dtype = as_torch(result.detach()).dtype
        weights = torch.randn(tuple(result.shape), generator=generator, dtype=dtype if dtype.is_complex else None)
        if result.requires_grad:
            roots.append((result, library.as_tensor(weights.to(dtype))))
    if library is torch and roots:
        # In one pass, since it drops the gradient of a group norm's mean or scale unless the other has one too.
        torch.autograd.backward(*zip(*roots))
    else:
        for result, weights in roots:
            result.backward(weights, retain_graph=True)
    return [None if x.grad is None else as_torch(x.grad) for x in inputs if x.requires_grad]


def flattened(results):
    if isinstance(results, list | tuple):
        return [leaf for item in results for leaf in flattened(item)]
    return [] if results is None else [results]


def assert_same_gradients(function, *inputs, tolerance=None):
    """Of each floating or complex input. The function is scripted or traced as in `matches_torch`."""
    wanted = [x.is_floating_point() or x.is_complex() for x in inputs]
    model = load(traced(function, inputs, {})[0] if needs_tracing(function) else function)
    assert_matches(gradients(rushlight, model, inputs, wanted), gradients(torch, function, inputs, wanted), tolerance)
