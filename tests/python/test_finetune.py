"""`rushlight finetune`, reading images, and the examples that do the same in C++."""

import collections
import gzip
import json
import shutil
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
from command import BUILD, COMMAND, export, fails, finished, succeeds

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
            Image.fromarray(pixels).save(f"data/{name}/{i}.{['png', 'JPG', 'png', 'webp'][i % 4]}")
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


def test_merged_adapters_load_into_the_original_class(folder):
    flags = (*TRAIN, "--epochs", 2, "--lora", 2, "--threads", 1)
    succeeds(*flags)
    want = scores_of("out.pt", "data/red/1.JPG")
    succeeds(*flags, "--merge", "--save-weights", "tuned.pth")
    torch.testing.assert_close(scores_of("out.pt", "data/red/1.JPG"), want, rtol=0, atol=1e-4)
    home, files = Classifier().eval(), {"vision.json": ""}
    home.fc = nn.Linear(16, len(COLOURS))
    home.load_state_dict(torch.load("tuned.pth"), strict=True)
    torch.jit.load("out.pt", _extra_files=files)
    image = preprocessed("data/red/1.JPG", **json.loads(files["vision.json"]))
    torch.testing.assert_close(home(image[None]), want, rtol=0, atol=1e-4)
    assert "--lora" in fails(*TRAIN, "--merge", status=2)


def test_a_layer_that_would_not_merge_gets_no_adapter(folder):
    layers = {"plain": nn.Conv2d(3, 4, 3), "grouped": nn.Conv2d(4, 4, 3, groups=2), "pool": nn.AdaptiveAvgPool2d(1)}
    model = nn.Sequential(collections.OrderedDict(**layers, flatten=nn.Flatten(), fc=nn.Linear(4, 2)))
    torch.jit.trace(model, torch.randn(1, 3, 32, 32)).save("model.pt")
    result = finished(*TRAIN, "--epochs", 1, "--lora", 2, "--merge")
    assert result.returncode == 0 and "grouped gets no adapter" in result.stderr
    tuned = torch.jit.load("out.pt")
    assert torch.equal(tuned.grouped.weight, model.grouped.weight)
    assert not torch.equal(tuned.plain.weight, model.plain.weight)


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


@pytest.mark.parametrize("flags", [(), ("--unfreeze", "body")])
@pytest.mark.parametrize("image", ["train/red/4.png", "val/red/3.webp"])
def test_a_damaged_image_is_named_and_leaves_nothing_in_the_way(split, image, flags):
    (path := Path("data", image)).write_bytes(path.read_bytes()[:200])
    assert image in fails(*TRAIN, *flags)
    assert not list(split.glob("out.pt*"))


def test_all_that_is_skipped_is_counted_and_named(folder):
    for name in ("green/0.bmp", "red/.hidden.png", "labels.csv", *(f"blue/{i}.gif" for i in range(8))):
        Path("data", name).parent.mkdir(exist_ok=True)
        Path("data", name).touch()
    Path("data/red/loop").symlink_to("..")
    shutil.copytree("data/red", "elsewhere", ignore=shutil.ignore_patterns("loop", ".*", "*.txt"))
    Path("data/red/more").symlink_to("../../elsewhere")
    result = finished(*TRAIN, "--epochs", 1, "--json")
    report = json.loads(result.stdout)
    assert report["classes"] == list(COLOURS) and report["training_samples"] + report["validation_samples"] == 80
    others = {"green", "green/0.bmp", "red/.hidden.png", "labels.csv", "red/loop"}
    others |= {f"{name}/notes.txt" for name in COLOURS} | {f"blue/{i}.gif" for i in range(8)}
    assert set(report["skipped"]) == {f"data/{name}" for name in others}
    for words in ("Skipped 12 (not named as a PNG", "and 2 more", "holds no image to read):\n  data/green\n"):
        assert words in result.stderr


@pytest.fixture
def split(folder):
    """Its folder for validation lacks the first class, and so would number the others differently."""
    shutil.move("data", "train")
    shutil.copytree("train", "data/val", ignore=shutil.ignore_patterns("blue", "1*"))
    shutil.copytree("train/red", "data/test")
    shutil.move("train", "data")
    return folder


@pytest.mark.parametrize(("train", "val"), [("train", "val"), ("Training_set", "valid2017")])
def test_folders_for_training_and_validation(split, train, val):
    Path("data/train").rename(Path("data", train))
    Path("data/val").rename(Path("data", val))
    report = json.loads(succeeds(*TRAIN, "--epochs", 15, "--json"))
    assert report["classes"] == list(COLOURS) and report["validation_accuracy"] == 1
    assert (report["training_samples"], report["validation_samples"]) == (60, 18) and "data/test" in report["skipped"]
    told = finished(*TRAIN, "--epochs", 1, "--val", 0.5).stderr
    assert "Skipped the 18 images" in told and "30 images to train on and 30" in told


def test_mistakes_in_a_split_are_named(split):
    Path("data/val/red").rename("data/val/rouge")
    assert "'rouge', which has no images to train on" in fails(*TRAIN)
    Path("data/train_extra").mkdir()
    assert "2 of them are named for training" in fails(*TRAIN)
    Path("data/train_extra").rmdir()
    shutil.rmtree("data/train")
    assert "0 of them are named for training" in fails(*TRAIN)
    shutil.copytree("data/test", "data/train")
    assert "data/train must have one folder" in fails(*TRAIN)


def test_the_model_may_go_to_stdout(folder):
    command = [COMMAND, *(str(word).replace("out.pt", "/dev/stdout") for word in TRAIN)]
    piped = subprocess.run(command, capture_output=True, check=True)
    with open("out.pt", "wb") as file:
        subprocess.run(command, stdout=file, check=True)
    assert b"Saved" in piped.stderr and piped.stdout == Path("out.pt").read_bytes()
    assert torch.jit.load("out.pt").fc.weight.shape[0] == len(COLOURS)
    assert "can't both go to stdout" in fails(*command[1:], "--json")


def test_a_class_may_be_called_train(folder):
    Path("data/red").rename("data/train")
    Path("data/blue").rename("data/test tube")
    assert json.loads(succeeds(*TRAIN, "--epochs", 1, "--json"))["classes"] == ["test tube", "train", "émeraude"]


@pytest.mark.parametrize(
    ("mode", "name", "orientation"),
    [
        *((mode, "a.png", 1) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        *((mode, "a.JPEG", 1) for mode in ("L", "CMYK")),
        *((mode, "a.webp", orientation) for mode, orientation in (("RGB", 1), ("RGBA", 6))),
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


@pytest.mark.parametrize("box", [(0, 0, 9, 8), (4, 2, 9, 8)])
def test_an_animation_gives_its_first_frame(tmp_path, box):
    torch.jit.script(nn.Identity()).save(tmp_path / "echo.pt")
    first, second = Image.new("RGBA", (9, 8)), Image.new("RGBA", (9, 8), COLOURS["blue"])
    first.paste(COLOURS["red"], box)  # The file holds only this part.
    first.save(tmp_path / "a.webp", save_all=True, append_images=[second], lossless=True)
    first.save(tmp_path / "a.png")
    assert torch.equal(*(scores_of(tmp_path / "echo.pt", tmp_path / name) for name in ("a.webp", "a.png")))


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
