"""Trains a small U-Net to find discs in noise. To run it on Rushlight, change only the three imports of torch."""

import itertools
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

SIDE, WIDTHS, BATCH, EPOCHS = 18, (4, 8, 16), 4, 4


def discs(count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Images, and the masks of their discs."""
    random = np.random.default_rng(seed)
    (x, y), radius = random.uniform(4, SIDE - 4, (2, count, 1, 1, 1)), random.uniform(2, 5, (count, 1, 1, 1))
    masks = (np.arange(SIDE) - x) ** 2 + (np.arange(SIDE)[:, None] - y) ** 2 < radius**2
    return torch.from_numpy(masks + random.normal(0, 0.5, masks.shape)).float(), torch.from_numpy(masks).float()


class DoubleConv(nn.Sequential):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, 3, padding="same", padding_mode="reflect", bias=False),
            nn.BatchNorm2d(outputs),
            nn.SiLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            nn.GroupNorm(2, outputs),
            nn.ELU(),
        )


class Up(nn.Module):
    def __init__(self, inputs: int, outputs: int, learnt: bool) -> None:
        super().__init__()
        if learnt:
            self.up = nn.ConvTranspose2d(inputs, outputs, 2, stride=2)
        else:
            self.up = nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(inputs, outputs, 1))
        self.convolve = DoubleConv(2 * outputs, outputs)

    def forward(self, x: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        x = self.up(x)
        x = F.pad(x, [0, skip.size(3) - x.size(3), 0, skip.size(2) - x.size(2)])
        return self.convolve(torch.cat([skip, x], dim=1))


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(WIDTHS))
        self.first = DoubleConv(1, WIDTHS[0])
        self.downs = nn.ModuleList([nn.Sequential(nn.MaxPool2d(2), DoubleConv(*pair)) for pair in pairs])
        self.ups = nn.ModuleList([Up(wide, narrow, learnt=narrow > WIDTHS[0]) for narrow, wide in pairs])
        self.last = nn.Conv2d(WIDTHS[0], 1, 1)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out")

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        levels = [self.first(images)]
        for down in self.downs:
            levels.append(down(levels[-1]))
        x = levels.pop()
        for up in self.ups[::-1]:
            x = up(x, levels.pop())
        return self.last(x)


def dice_loss(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    shares = torch.sigmoid(logits)
    overlap, total = (shares * masks).sum(dim=(1, 2, 3)), (shares + masks).sum(dim=(1, 2, 3))
    return 1 - (2 * overlap / total.clamp(min=1)).mean()


def train(model: Any) -> list[float]:
    """The loss of each batch, and after each epoch that of the images which are held out."""
    (images, masks), held_out = discs(4 * BATCH, seed=0), discs(BATCH, seed=1)
    criterion = nn.BCEWithLogitsLoss(pos_weight=torch.tensor([2.0]))
    optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-3, eps=1e-4, momentum=0.5, weight_decay=1e-5)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=0, threshold=0.5)
    losses = []
    for _ in range(EPOCHS):
        model.train()
        for batch, wanted in zip(images.split(BATCH), masks.split(BATCH), strict=True):
            logits = model(batch)
            loss = criterion(logits, wanted) + dice_loss(logits, wanted)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        model.eval()
        with torch.no_grad():
            losses.append(criterion(model(held_out[0]), held_out[1]).item())
        scheduler.step(losses[-1])
    return losses


if __name__ == "__main__":
    print(*(f"{loss:.3f}" for loss in train(Model())))
