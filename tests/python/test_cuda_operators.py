"""The CUDA back end against PyTorch on the CPU, on samples of PyTorch's OpInfo database. Choose operators with -k."""

import contextlib
import random
import warnings

import pytest
import torch

import gpu
import opinfo
import rushlight
from gpu import has_gpu  # noqa: F401
from opinfo_checks import assert_acceptable
from oracle import clone, saved

DTYPES = (*opinfo.DTYPES, torch.float16, torch.bfloat16, torch.int32, torch.uint8)
# At least one for each way of lowering. None of their samples with elements may leave a step to the CPU.
LOWERED = """
    add clamp div.floor_rounding eq pow where bitwise_not cat flip roll tril gather index_select index_put index_add
    scatter_reduce.amax sum prod any linalg.vector_norm var_mean logsumexp max.reduction_with_dim cumsum log_softmax
    matmul baddbmm nn.functional.linear nn.functional.conv1d nn.functional.conv2d nn.functional.conv_transpose2d
    nn.functional.layer_norm nn.functional.max_pool1d nn.functional.avg_pool2d nn.functional.pad.reflect
    nn.functional.interpolate.bicubic nn.functional.interpolate.nearest nn.functional.pixel_shuffle
    nn.functional.channel_shuffle nn.functional.gelu
""".split()
SUBSET = [*LOWERED, *random.Random(0).sample(sorted(opinfo.opinfos().keys() - {*LOWERED}), 30)]


def check_samples(name, counts):
    """Returns the cases that are right, with the steps that each left to the CPU."""
    op = opinfo.opinfos()[name]
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        cases = [
            case
            for dtype, most in counts.items()
            if op.supports_dtype(dtype, "cpu")
            for case in opinfo.cases_of(op, dtype, most)
        ]
        module, cases = opinfo.compilable(cases)
        with contextlib.ExitStack() as stack:
            try:
                path = stack.enter_context(saved(module))
            except RuntimeError:  # A method calls Python code.
                return []
            on_cpu, on_gpu = rushlight.load(path, threads=1), rushlight.load(path, threads=1, **gpu.OPTIONS)
        # test_opinfo.py answers for what the CPU doesn't get right either.
        return [
            (case, check_sample(case, on_gpu)) for case in cases if case.judge({"compiled": on_cpu}).outcome == "right"
        ]


def check_sample(case, model):
    method, want_inputs = getattr(model, case.method), clone(case.inputs)
    want = case.run(case.arguments, *want_inputs)
    for run in ("launched", "captured", "replayed"):
        inputs = clone(case.inputs)
        try:
            assert_acceptable(case.op, case.sample, opinfo.leaves(method(*inputs)), want, inputs, want_inputs)
        except (rushlight.Error, AssertionError) as error:
            pytest.fail(case.explain("wrong", run, error).explanation, pytrace=False)
    return gpu.steps_on_the_cpu(method.profile(*clone(case.inputs)))


@pytest.mark.parametrize("name", SUBSET)
def test_a_seeded_subset(name):
    supported = [dtype for dtype in DTYPES[1:] if opinfo.opinfos()[name].supports_dtype(dtype, "cpu")]
    others = random.Random(name).sample(supported, min(len(supported), 1))
    checked = check_samples(name, {torch.float32: 4} | dict.fromkeys(others, 1))
    if name in LOWERED:
        left = {case.method: steps for case, steps in checked if all(x.numel() for x in case.tensors)}
        assert left and not any(left.values()), left


@pytest.mark.full
@pytest.mark.parametrize("name", opinfo.opinfos())
def test_every_operator_in_every_dtype(name):
    check_samples(name, dict.fromkeys(DTYPES, 3) | {torch.float32: 12})
