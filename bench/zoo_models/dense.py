"""Segmentation, detection and image-to-image models."""

from itertools import pairwise
from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from .entry import Entry, Output, noise


class UNet(nn.Module):
    """For images, with batch norm, or for volumes, with instance norm."""

    def __init__(self, rank: int, widths: list[int], classes: int) -> None:
        super().__init__()
        layers: list[Any] = (
            [nn.Conv2d, nn.ConvTranspose2d, nn.MaxPool2d, nn.BatchNorm2d, nn.ReLU]
            if rank == 2
            else [nn.Conv3d, nn.ConvTranspose3d, nn.MaxPool3d, nn.InstanceNorm3d, nn.LeakyReLU]
        )
        conv, transposed, pool, norm, activation = layers

        def block(inputs: int, outputs: int) -> nn.Module:
            halves = ([conv(n, outputs, 3, padding=1), norm(outputs), activation()] for n in (inputs, outputs))
            return nn.Sequential(*(layer for half in halves for layer in half))

        self.down = nn.ModuleList(block(a, b) for a, b in pairwise(widths))
        self.pool = pool(2)
        self.enlarge = nn.ModuleList(transposed(a, b, 2, stride=2) for a, b in pairwise(widths[:0:-1]))
        self.up = nn.ModuleList(block(2 * b, b) for b in widths[-2:0:-1])
        self.head = conv(widths[1], classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(self.pool(skips[-1]) if skips else x))
        x = skips.pop()
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([skips.pop(), enlarge(x)], 1))
        return torch.softmax(self.head(x), 1)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = super().forward(x)
        return x + change


def style_transfer() -> nn.Module:
    """Johnson's network, with reflected borders and instance norm."""

    def conv(inputs: int, outputs: int, taps: int, stride: int = 1) -> list[nn.Module]:
        return [nn.ReflectionPad2d(taps // 2), nn.Conv2d(inputs, outputs, taps, stride)]

    def normed(inputs: int, outputs: int, taps: int, stride: int = 1) -> list[nn.Module]:
        return [*conv(inputs, outputs, taps, stride), nn.InstanceNorm2d(outputs, affine=True), nn.ReLU()]

    encoder = [*normed(3, 32, 9), *normed(32, 64, 3, 2), *normed(64, 128, 3, 2)]
    middle = [Residual(*normed(128, 128, 3), *normed(128, 128, 3)[:-1]) for _ in range(5)]
    decoder = [nn.Upsample(scale_factor=2), *normed(128, 64, 3), nn.Upsample(scale_factor=2), *normed(64, 32, 3)]
    return nn.Sequential(*encoder, *middle, *decoder, *conv(32, 3, 9))


def unit(inputs: int, outputs: int, taps: int = 1, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class CrossStage(nn.Module):
    """Half of the channels go through residual blocks, and the result of every block is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.first, self.last = unit(inputs, outputs), unit((2 + depth) * half, outputs)
        self.blocks = nn.ModuleList(Residual(unit(half, half, 3), unit(half, half, 3)) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        y: Tensor = self.last(torch.cat(parts, 1))
        return y


class Detector(nn.Module):
    """A one-stage detector in the manner of YOLO, up to the boxes and scores of all its anchors."""

    def __init__(self, classes: int = 80, bins: int = 16) -> None:
        super().__init__()
        self.stem = nn.Sequential(unit(3, 16, 3, 2), unit(16, 32, 3, 2), CrossStage(32, 32))
        self.stages = nn.ModuleList(
            nn.Sequential(unit(n, 2 * n, 3, 2), CrossStage(2 * n, 2 * n, 2)) for n in (32, 64, 128)
        )
        self.narrow, self.widen = unit(256, 128), unit(512, 256)
        self.merges = nn.ModuleList(CrossStage(3 * n, n) for n in (128, 64))
        self.heads = nn.ModuleList(
            nn.Sequential(unit(n, 80, 3), unit(80, 80, 3), nn.Conv2d(80, 4 * bins + classes, 1)) for n in (256, 128, 64)
        )
        self.bins = bins

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        pooled = [self.narrow(maps.pop())]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        levels = [self.widen(torch.cat(pooled, 1))]
        for merge in self.merges:
            levels.append(merge(torch.cat([functional.interpolate(levels[-1], scale_factor=2), maps.pop()], 1)))
        anchors = torch.cat([head(level).flatten(2) for head, level in zip(self.heads, levels, strict=True)], 2)
        sides = anchors[:, : 4 * self.bins].reshape(x.size(0), 4, self.bins, -1).softmax(2)
        return (sides * torch.arange(self.bins)[:, None]).sum(2), anchors[:, 4 * self.bins :].sigmoid()


def segmenter(name: str) -> nn.Module:
    return Output(torchvision.models.get_model(name, weights_backbone=None), "out")


MODELS = {
    "lraspp": Entry(lambda: segmenter("lraspp_mobilenet_v3_large"), noise(1, 3, 384, 384)),
    "unet_3d": Entry(lambda: UNet(3, [1, 16, 32, 64], 3), noise(1, 1, 32, 48, 48)),
    "deeplab_v3": Entry(lambda: segmenter("deeplabv3_mobilenet_v3_large"), noise(1, 3, 320, 320)),
    "style_transfer": Entry(style_transfer, noise(1, 3, 160, 160)),
    "detector": Entry(Detector, noise(1, 3, 320, 320)),
    "unet": Entry(lambda: UNet(2, [3, 24, 48, 96, 192], 5), noise(1, 3, 192, 192)),
}
