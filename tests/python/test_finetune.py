"""`rushlight finetune`, reading images, and the examples that do the same in C++."""

import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image, ImageOps
from torch import nn
from torchvision import datasets, transforms

import rushlight
from command import BUILD, COMMAND, export, fails, succeeds

COLOURS = {"blue": (40, 60, 200), "red": (200, 50, 40), "émeraude": (30, 190, 90)}
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
FASHION = Path("/usr/share/datasets/fashion-mnist")


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 16, 3, 2), nn.BatchNorm2d(16), nn.ReLU(), nn.AdaptiveAvgPool2d(1))
        self.fc = nn.Linear(16, 10)

    def forward(self, x):
        return self.fc(self.body(x).flatten(1))


def preprocessed(path, resize=256, crop=224, interpolation="bilinear", mean=MEAN, std=STD, **_):
    steps = transforms.Resize(resize, transforms.InterpolationMode(interpolation)), transforms.CenterCrop(crop)
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    return transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(mean, std)])(image)


def scores_of(model, image):
    return torch.tensor(json.loads(succeeds("run", model, "--input", image, "--json"))["values"])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.jit.script(Classifier().eval()).save("model.pt")
    random = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        Path("data", name).mkdir(parents=True)
        Path("data", name, "notes.txt").write_text("stray")
        for i in range(20):
            pixels = np.uint8(np.clip(random.normal(colour, 20, (40, 50, 3)), 0, 255))
            Image.fromarray(pixels).save(f"data/{name}/{i}.{['png', 'JPG'][i % 2]}")
    return tmp_path


TRAIN = ("finetune", "model.pt", "--data", "data", "--head", "fc", "-o", "out.pt", "--size", 32, "--lr", 0.05)


@pytest.mark.parametrize(
    ("flags", "changed"),
    [((), set()), (("--unfreeze", "body.0"), {"body.0.weight", "body.0.bias"}), (("--lora", 2), None)],
)
def test_it_learns_and_pytorch_opens_the_result(folder, flags, changed):
    report = json.loads(succeeds(*TRAIN, "--epochs", 15, "--json", *flags))
    assert report["classes"] == list(COLOURS) and report["validation_accuracy"] == 1
    assert not Path("out.pt.checkpoint").exists()
    assert succeeds("run", "out.pt", "--input", "data/red/1.JPG").splitlines()[1].endswith(" red")

    files = {"vision.json": ""}
    before, tuned = torch.jit.load("model.pt").state_dict(), torch.jit.load("out.pt", _extra_files=files)
    image = preprocessed("data/red/1.JPG", **json.loads(files["vision.json"]))
    torch.testing.assert_close(scores_of("out.pt", "data/red/1.JPG"), tuned(image[None]), rtol=0, atol=1e-4)
    after = tuned.body.state_dict(prefix="body.")
    if changed is None:
        assert any("lora" in name.lower() and tensor.any() for name, tensor in after.items())
    else:
        assert {name for name in after if not torch.equal(after[name], before[name])} == changed


def test_a_killed_run_resumes_to_the_same_result(folder):
    flags = [*map(str, TRAIN), "--epochs", "60", "--unfreeze", "body", "--threads", "1"]
    succeeds(*flags)
    whole = Path("out.pt").read_bytes()
    Path("out.pt").unlink()
    with subprocess.Popen([COMMAND, *flags], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("epoch 2/"))
        process.kill()
    assert "other data or settings" in fails(*flags, "--seed", 1)
    succeeds(*flags)
    assert Path("out.pt").read_bytes() == whole


def test_a_memmapped_tensordict(folder):
    labels = torch.arange(40) % 2
    images = (labels * 200).view(40, 1, 1, 1).expand(40, 1, 32, 32).byte().contiguous()
    rushlight.TensorDict({"image": images, "label": labels}, [40]).memmap("mapped")
    report = json.loads(succeeds(*TRAIN[:3], "mapped", *TRAIN[4:], "--epochs", 15, "--json"))
    assert report["classes"] == ["0", "1"] and report["validation_accuracy"] == 1


def test_mistakes_are_named(folder):
    assert "'fc'" in fails(*TRAIN[:5], "fcc", *TRAIN[6:])
    assert "matches no parameter" in fails(*TRAIN, "--unfreeze", "neck")
    Path("data/red/4.png").write_bytes(Path("data/red/4.png").read_bytes()[:200])
    assert "red/4.png" in fails(*TRAIN)
    assert not Path("out.pt").exists()


@pytest.mark.parametrize(
    ("mode", "name", "orientation"),
    [
        *((mode, "a.png", 1) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        *((mode, "a.JPEG", 1) for mode in ("L", "CMYK")),
        *(("RGB", "a.jpg", orientation) for orientation in range(1, 9)),
    ],
)
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_images_read_as_in_torchvision(tmp_path, mode, name, orientation, interpolation):
    recipe = {"resize": 24, "crop": 21, "interpolation": interpolation, "mean": MEAN, "std": STD, "classes": []}
    torch.jit.save(torch.jit.script(nn.Identity()), tmp_path / "echo.pt", {"vision.json": json.dumps(recipe)})
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(torch.randint(256, (37, 58, 3)).byte().numpy()).convert(mode).save(tmp_path / name, exif=exif)
    got = scores_of(tmp_path / "echo.pt", tmp_path / name)[0]
    torch.testing.assert_close(got, preprocessed(tmp_path / name, **recipe), rtol=0, atol=1e-5)


def test_the_cpp_examples(folder):
    losses = succeeds("model.pt", "data", "out.pt", program=BUILD / "bin/finetune").splitlines()
    assert float(losses[-1].split()[-1]) < float(losses[0].split()[-1])
    best = torch.jit.load("out.pt")(preprocessed("data/red/0.png")[None]).argmax()
    answer = succeeds("out.pt", "data/red/0.png", program=BUILD / "bin/classify")
    assert answer == f"data/red/0.png: {list(COLOURS)[best]}\n"


def write_fashion(folder, split, count):
    """Fashion-MNIST is by Zalando Research, and comes from Debian's dataset-fashion-mnist."""
    images = np.frombuffer(gzip.open(FASHION / f"{split}-images-idx3-ubyte.gz").read(), np.uint8, offset=16)
    labels = gzip.open(FASHION / f"{split}-labels-idx1-ubyte.gz").read()[8 : 8 + count]
    for i, (image, label) in enumerate(zip(images.reshape(-1, 28, 28), labels)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{label}/{i}.png")


@pytest.mark.full
def test_fashion_mnist_as_well_as_pytorch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_fashion(Path("train"), "train", 2000)
    write_fashion(Path("test"), "t10k", 1000)
    export("timm:resnet18.a1_in1k --random 1x3x224x224", tmp_path)
    succeeds("finetune", "model.pt", "--data", "train", "--head", "fc", "--val", 0, "--size", 112, "-o", "out.pt")
    files = {"vision.json": ""}
    tuned = torch.jit.load("out.pt", _extra_files=files)
    recipe = json.loads(files["vision.json"])
    backbone = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval().requires_grad_(False)

    def features(name):
        paths, labels = zip(*datasets.ImageFolder(name).samples)
        images = torch.stack([preprocessed(path, **recipe) for path in paths])
        return torch.cat([backbone(batch) for batch in images.split(50)]), torch.tensor(labels)

    (x, y), (test_x, test_y), head = features("train"), features("test"), nn.Linear(512, 10)
    optimizer = torch.optim.Adam(head.parameters(), 1e-3)
    for batch in (batch for _ in range(5) for batch in torch.randperm(len(x)).split(32)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(head(x[batch]), y[batch]).backward()
        optimizer.step()
    ours, theirs = ((each(test_x).argmax(1) == test_y).float().mean().item() for each in (tuned.fc, head))
    print(f"Accuracy: Rushlight {ours:.1%}, PyTorch {theirs:.1%}")
    assert theirs > 0.6 and ours >= theirs - 0.02

    Image.open(next(Path("test/3").iterdir())).resize((300, 260)).save("photo.jpg")
    want = tuned(preprocessed("photo.jpg", **recipe)[None])
    torch.testing.assert_close(scores_of("out.pt", "photo.jpg"), want, rtol=0, atol=1e-4 * want.abs().max().item())
