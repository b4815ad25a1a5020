"""PyTorch, the interpreter and plans agree on random programs: on results, on state and on what aliases what."""

import itertools

import numpy as np
import pytest
import torch

import rushlight
from oracle import MODES, assert_matches, clone, from_source, saved
from random_programs import SHAPE, Program


def whole_numbers(*shape):
    return torch.randint(-4, 5, shape).float()


def argument_sets():
    """Each layout twice, so that its plans are also run on data that they weren't made for."""
    for n in (1, 1, 3):
        yield whole_numbers(*SHAPE), whole_numbers(*SHAPE), n
    for _ in range(2):
        yield whole_numbers(*SHAPE[::-1]).permute(2, 1, 0), whole_numbers(3, 4, 9)[1:, 1:, 1::2], 1
    both = whole_numbers(3, *SHAPE[1:])
    yield both[:2], both[1:], 1
    same = whole_numbers(*SHAPE)
    yield same, same, 1
    yield whole_numbers(*SHAPE), whole_numbers(*SHAPE), 1


def observe(model, arguments):
    a, b, n = clone(arguments)
    with torch.jit.optimized_execution(False):
        tensors = [*model(a, b, n), a, b, model.buffer, model.held]
    arrays = [x.numpy() for x in tensors]
    return [x.copy() for x in arrays], [np.shares_memory(x, y) for x, y in itertools.combinations(arrays, 2)]


def check_program(seed):
    torch.manual_seed(seed)
    source = Program(seed).source
    print(source)
    with saved(from_source(source, buffer=whole_numbers(*SHAPE), held=whole_numbers(*SHAPE))) as path:
        reference = torch.jit.load(path)
        models = {mode: rushlight.load(path, threads=1, compile=mode == "compiled") for mode in MODES}
    for call, arguments in enumerate(argument_sets()):
        want = observe(reference, arguments)
        for mode, model in models.items():
            assert_matches(observe(model, arguments), want, 0, f"{mode} call {call}")


@pytest.mark.parametrize("seed", range(150))
def test_random_program(seed):
    check_program(seed)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(150, 2000))
def test_more_random_programs(seed):
    check_program(seed)
