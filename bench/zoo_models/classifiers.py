"""Image classifiers from torchvision and timm."""

from functools import partial

import timm
import torchvision

from .entry import Entry, noise

IMAGE = noise(1, 3, 224, 224)
MODELS = {
    "ghostnet": Entry(partial(timm.create_model, "ghostnet_100"), IMAGE),
    "resnext50": Entry(torchvision.models.resnext50_32x4d, IMAGE),
    "densenet121": Entry(torchvision.models.densenet121, IMAGE),
    "regnet_y": Entry(torchvision.models.regnet_y_400mf, IMAGE),
    "shufflenet_v2": Entry(torchvision.models.shufflenet_v2_x1_0, IMAGE),
    "mobilevit": Entry(partial(timm.create_model, "mobilevit_xs"), noise(1, 3, 256, 256)),
}
