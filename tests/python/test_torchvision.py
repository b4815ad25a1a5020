"""A model from each of torchvision's families, with random weights and small images, against PyTorch."""

import functools

import pytest
import torch
import torchvision
from torch import nn

import models
import rushlight
from oracle import MODES, assert_matches, run, saved

TOLERANCE = 1e-4

# The smallest of each family. The batch norms of these are enough to keep their signal alive.
NORMALISED = [
    "densenet121",
    "efficientnet_b0",
    "efficientnet_v2_s",
    "mnasnet0_5",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "regnet_x_400mf",
    "regnet_y_400mf",
    "resnet18",
    "resnext50_32x4d",
    "shufflenet_v2_x0_5",
    "wide_resnet50_2",
]
# These need their weights rescaled, or options.
RESCALED = {
    "alexnet": {},
    "convnext_tiny": {},
    "googlenet": {"init_weights": False, "transform_input": True},
    "inception_v3": {"init_weights": False, "transform_input": True},
    "maxvit_t": {},
    "squeezenet1_1": {},
    "swin_t": {},
    "swin_v2_t": {},
    "vgg11": {},
    "vit_b_32": {"image_size": 96},
}
IMAGE_SIZES = {"maxvit_t": 224}

PROPOSALS = {"min_size": 96, "max_size": 160, "rpn_post_nms_top_n_test": 20, "box_detections_per_img": 8}
DETECTORS = {
    "fasterrcnn_mobilenet_v3_large_fpn": PROPOSALS,
    "maskrcnn_resnet50_fpn": PROPOSALS,
    "ssdlite320_mobilenet_v3_large": {"detections_per_img": 8},
}


def cases(names, quick):
    return [pytest.param(name, marks=() if name == quick else pytest.mark.full) for name in sorted(names)]


def rescaled(name, example, **options):
    """A model whose every product gives values of about unit size for `example`.

    As initialised, some of these have a head of zeros, or blocks scaled down to nothing, which would hide errors.
    """
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, **options).eval().requires_grad_(False)
    for key, parameter in model.named_parameters():
        if key.endswith("bias"):
            parameter.uniform_(-0.2, 0.2)
        elif parameter.min() == parameter.max():
            parameter.uniform_(0.3, 0.7) if parameter.squeeze().dim() <= 1 else parameter.normal_()

    done = set()

    def rescale(layer, inputs, output):
        if layer not in done:
            done.add(layer)
            bias, layer.bias = layer.bias, None
            layer.weight /= layer.forward(*inputs).square().mean().sqrt()
            layer.bias = bias
        return layer.forward(*inputs)

    products = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear)]
    hooks = [layer.register_forward_hook(rescale) for layer in products]
    model(example)
    for hook in hooks:
        hook.remove()
    return model


def assert_depends_on_input(first, second):
    assert (first - second).abs().max() > 100 * TOLERANCE * first.abs().max()


def assert_file_gives(path, argument, want):
    for mode in MODES:
        loaded = rushlight.load(path, compile=mode == "compiled", threads=1)
        assert_matches(loaded(argument), want, TOLERANCE, mode)


def check_scripted(model, argument):
    """Scripted, some models return more than they do eagerly, so the script is the reference. Returns its result."""
    script = torch.jit.script(model)
    want, _ = run(script, None, (argument,), {})
    with saved(script) as path:
        assert_file_gives(path, argument, want)
    return want


@functools.lru_cache(maxsize=1)
def classifier(name):
    """The model, a batch of images and their scores."""
    torch.manual_seed(0)
    size = IMAGE_SIZES.get(name, 96)
    example, images = torch.randn(2, 2, 3, size, size)
    if name in RESCALED:
        model = rescaled(name, example, **RESCALED[name])
    else:
        model = models.vision_model(name).eval().requires_grad_(False)
    scores = model(images)
    assert_depends_on_input(*scores)
    return model, images, scores


@pytest.mark.filterwarnings("ignore:Scripted .* always returns")
@pytest.mark.parametrize("how", ["traced", "scripted", "exported"])
@pytest.mark.parametrize("name", cases([*NORMALISED, *RESCALED], quick="shufflenet_v2_x0_5"))
def test_classification(name, how, tmp_path):
    model, images, scores = classifier(name)
    if how == "scripted":
        check_scripted(model, images)
    elif how == "traced":
        with saved(torch.jit.trace(model, images, check_trace=False)) as path:
            assert_file_gives(path, images, scores)
    else:
        torch.export.save(torch.export.export(model, (images,)), tmp_path / "model.pt2")
        assert_file_gives(tmp_path / "model.pt2", images, scores)


@pytest.mark.filterwarnings("ignore:.* always returns a .Losses, Detections. tuple")
@pytest.mark.parametrize("name", cases(DETECTORS, quick="fasterrcnn_mobilenet_v3_large_fpn"))
def test_detection(name):
    images = [torch.rand(3, 80, 120), torch.rand(3, 110, 90)]
    model = rescaled(name, images, weights_backbone=None, num_classes=4, **DETECTORS[name])
    _, detections = check_scripted(model, images)
    assert [len(found["boxes"]) for found in detections] == [8, 8]
    assert_depends_on_input(*(found["scores"] for found in detections))


def test_segmentation():
    example, images = torch.randn(2, 2, 3, 65, 97)
    model = rescaled("deeplabv3_mobilenet_v3_large", example, weights_backbone=None, aux_loss=True)
    assert_depends_on_input(*check_scripted(model, images)["out"])
