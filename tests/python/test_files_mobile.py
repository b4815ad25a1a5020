"""Files from `optimize_for_mobile`, against the plain layers that their packed ones stand for."""

import io
import zipfile

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

import rushlight
from mobile_files import PACKAGE, Conv2dOpContext, LinearOpContext, TransposeConv2dOpContext, archive, prepack_call
from oracle import as_torch, assert_matches, load


def linear(bias, *bounds):
    w, b = randn(5, 6), randn(5) if bias else None
    return "linear", LinearOpContext(w, b, *bounds), lambda x: F.linear(x, w, b)


def conv2d(bias, *bounds):
    w, b = randn(6, 2, 3, 2), randn(6) if bias else None
    layer = Conv2dOpContext(w, b, [2, 1], [0, 3], [1, 2], 2, *bounds)
    return "conv2d", layer, lambda x: F.conv2d(x, w, b, stride=(2, 1), padding=(0, 3), dilation=(1, 2), groups=2)


def conv2d_transpose(bias, *bounds):
    w, b = randn(4, 3, 3, 2), randn(6) if bias else None
    layer = TransposeConv2dOpContext(w, b, [3, 2], [0, 2], [2, 1], [1, 3], 2, *bounds)
    settings = {"stride": (3, 2), "padding": (0, 2), "output_padding": (2, 1), "dilation": (1, 3), "groups": 2}
    return "conv2d_transpose", layer, lambda x: F.conv_transpose2d(x, w, b, **settings)


@pytest.mark.parametrize("kept", ["as a constant", "as an attribute", "unpacked"])
@pytest.mark.parametrize(("bias", "least", "most"), [(True, None, None), (False, 0.0, None), (True, -1, 2.5)])
@pytest.mark.parametrize("make", [linear, conv2d, conv2d_transpose])
def test_a_layer_runs_and_saves_again(make, bias, least, most, kept):
    name, layer, plain = make(bias, least, most)
    run = f"return ops.prepacked.{name}_clamp_run(x, {{}})".format
    file = {
        "as a constant": lambda: archive(run("CONSTANTS.c0"), [layer]),
        "as an attribute": lambda: archive(run("self.layer"), layer=layer),
        "unpacked": lambda: archive(run(prepack_call(name, layer)), [None, *layer.state[:2]]),
    }[kept]()
    x = randn(2, 4, 7, 6)
    want = plain(x).clamp(-torch.inf if least is None else least, most)
    model = rushlight.load(file, threads=1)
    model.save(again := io.BytesIO())
    for each in (
        model,
        model.clone(),
        model.stream(),
        rushlight.load(file, compile=False),
        rushlight.load(again.getvalue()),
    ):
        assert_matches(each(x), want)
    assert len(model.profile(x).plans) == 1 and not model.missing_operators()

    if kept != "unpacked":
        record = "archive/constants.pkl" if kept == "as a constant" else "archive/data.pkl"
        assert f"{PACKAGE}\n{type(layer).__name__}\n".encode() in zipfile.ZipFile(again).read(record)


def test_the_plan_is_that_of_the_plain_model():
    first, depthwise, last, head = (
        nn.Conv2d(3, 16, 3),
        nn.Conv2d(16, 16, 3, groups=16),
        nn.Conv2d(16, 8, 1),
        nn.Linear(32, 4),
    )
    plain = nn.Sequential(first, nn.ReLU(), depthwise, nn.ReLU6(), last, nn.Flatten(), head, nn.ReLU())
    layers = [
        Conv2dOpContext(conv.weight.data, conv.bias.data, [1, 1], [0, 0], [1, 1], conv.groups, *bounds)
        for conv, bounds in ((first, (0.0, None)), (depthwise, (0.0, 6.0)), (last, (None, None)))
    ]
    body = "".join(f"x = ops.prepacked.conv2d_clamp_run(x, CONSTANTS.c{i})\n" for i in range(3))
    body += "return ops.prepacked.linear_clamp_run(torch.flatten(x, 1), CONSTANTS.c3)"
    file = archive(body, [*layers, LinearOpContext(head.weight.data, head.bias.data, 0.0, None)])
    mobile, x = rushlight.load(file, threads=1), randn(1, 3, 6, 6)
    assert_matches(mobile(x), plain(x))
    ours, theirs = ([step.operation for step in model.profile(x).steps] for model in (mobile, load(plain)))
    assert ours == [operation.replace("relu", "clamp") for operation in theirs]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_result_has_the_layout_of_the_input(layout):
    weight, x = randn(4, 3, 2, 2).to(memory_format=torch.channels_last), randn(1, 3, 5, 5).to(memory_format=layout)
    layer = Conv2dOpContext(weight, None, [1, 1], [0, 0], [1, 1], 1, None, None)
    y = as_torch(rushlight.load(archive("return ops.prepacked.conv2d_clamp_run(x, CONSTANTS.c0)", [layer]))(x))
    assert y.is_contiguous(memory_format=layout)
    assert_matches(y, F.conv2d(x, weight))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (LinearOpContext(torch.ones(2, 3), None), "has 4 parts, but this one has 2"),
        (LinearOpContext(torch.ones(2, 3).double(), None, None, None), "must be float32 with 2 dimensions"),
        (LinearOpContext(torch.ones(2, 3), None, 1, 0), "can't clamp its output from 1 to 0"),
        (LinearOpContext(torch.ones(2, 4), None, None, None), "takes 4"),
        (Conv2dOpContext(torch.ones(1, 1, 1, 1), None, [1], [0], [1], 1, None, None), "LinearOpContext"),
    ],
)
def test_a_damaged_layer_is_refused(layer, message):
    with pytest.raises(rushlight.Error, match=message):
        rushlight.load(archive("return ops.prepacked.linear_clamp_run(x, CONSTANTS.c0)", [layer]))(randn(1, 3))
