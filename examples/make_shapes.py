"""Trains shapes.pt, which finds a square, a disc or a cross in a 32x32 image, and draws disc.npy. Needs PyTorch."""

import io
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

SIZE = 32
STEPS = 1500


def draw(labels: Tensor, centres: Tensor, radii: Tensor) -> Tensor:
    """One image for each label, with a random amount of noise."""
    pixels = torch.arange(SIZE) + 0.5
    dx, dy = ((pixels - centres[:, axis, None]).abs() / radii for axis in (0, 1))
    dx, dy = dx[:, None, :], dy[:, :, None]
    square = torch.maximum(dx, dy) < 1
    shapes = torch.stack([square, dx**2 + dy**2 < 1, square & (torch.minimum(dx, dy) < 0.3)], dim=1)
    images = shapes[torch.arange(len(labels)), labels, None].float()
    return images + 0.1 * torch.rand(len(labels), 1, 1, 1) * torch.randn_like(images)


class ShapeFinder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.names = ["square", "disc", "cross"]
        layers: list[nn.Module] = []
        for inputs, outputs in [(1, 16), (16, 32), (32, 32)]:
            layers += [nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
        self.features = nn.Sequential(*layers)
        self.classify = nn.Linear(32 * 4 * 4, len(self.names))
        self.locate = nn.Linear(32 * 4 * 4, 4)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        features = self.features(image).flatten(1)
        scores = self.classify(features).softmax(1)
        boxes = (self.locate(features) + 0.5) * image.size(3)
        return {"labels": scores.argmax(1), "scores": scores, "boxes": boxes if self.training else boxes.round()}


def train(model: ShapeFinder) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=STEPS)
    for _ in range(STEPS):
        labels, radii = torch.randint(3, (32,)), 4 + 6 * torch.rand(32, 1)
        centres = radii + (SIZE - 2 * radii) * torch.rand(32, 2)
        out = model(draw(labels, centres, radii))
        box_error = functional.l1_loss(out["boxes"], torch.cat([centres - radii, centres + radii], dim=1))
        optimizer.zero_grad()
        (functional.nll_loss(out["scores"].log(), labels) + box_error / 4).backward()
        optimizer.step()
        schedule.step()


def save(model: nn.Module, path: Path) -> None:
    """Save without the debug records, which hold paths of the machine that ran this."""
    reader = torch._C.PyTorchFileReader(io.BytesIO(torch.jit.script(model).save_to_buffer()))
    writer = torch._C.PyTorchFileWriter(str(path))
    for name in reader.get_all_records():
        if not name.endswith(".debug_pkl") and "serialization_id" not in name:
            record = reader.get_record(name)
            writer.write_record(name, record, len(record))
    writer.write_end_of_file()


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    finder = ShapeFinder()
    train(finder)
    save(finder.eval(), Path(__file__).with_name("shapes.pt"))
    disc = draw(torch.tensor([1]), torch.tensor([[12.0, 20.0]]), torch.tensor([[8.0]]))
    np.save(Path(__file__).with_name("disc.npy"), disc.numpy())
