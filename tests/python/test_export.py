"""`rushlight export`, and the example that traces a network written in C++."""

import json

import pytest
import timm
import torch
import transformers

import rushlight
from command import BUILD, export, fails, succeeds
from saving import assert_same, run_saved

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FACTORY = """
import torch

def make():
    return torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Dropout(), torch.nn.Flatten())
"""


def run_on(folder, **inputs):
    rushlight.save_weights(folder / "in.safetensors", inputs)
    succeeds("run", folder / "model.pt", "--input", folder / "in.safetensors", "--output", folder / "out.safetensors")
    return rushlight.load_weights(folder / "out.safetensors")


@pytest.mark.parametrize("place", ["my.nets", "my/nets.py"])
def test_a_factory_with_a_checkpoint(place, tmp_path):
    (tmp_path / "my").mkdir()
    (tmp_path / "my/nets.py").write_text(FACTORY)
    weight, bias, x = torch.randn(4, 3), torch.randn(4), torch.randn(5, 3)
    torch.save({"epoch": 3, "state_dict": {"module.0.weight": weight, "module.0.bias": bias}}, tmp_path / "net.pth")
    export(f"{place}:make --weights net.pth --random 1x3", tmp_path)
    for answer in run_saved(tmp_path / "model.pt", x):
        assert_same(answer, x @ weight.T + bias)


def test_a_mistake_writes_nothing(tmp_path):
    assert "package.module:factory" in export("nets --random 1x3", tmp_path, run=fails)
    assert not (tmp_path / "model.pt").exists()


@pytest.mark.full
def test_timm(tmp_path):
    export("timm:resnet18.a1_in1k --random 1x3x224x224", tmp_path)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    for x in (torch.randn(1, 3, 224, 224), torch.randn(5, 3, 224, 224)):
        assert_same(run_on(tmp_path, x=x)["output"], model(x), 1e-4)
    recipe = json.loads(rushlight.load(tmp_path / "model.pt").extra_files["vision.json"])
    assert (recipe["crop"], recipe["interpolation"], len(recipe["classes"])) == (224, "bicubic", 1000)


@pytest.mark.full
def test_minilm(tmp_path):
    inputs = "--random input_ids=1x16:int64 --random attention_mask=1x16:int64"
    export(f"hf:{MINILM} {inputs} --dynamic 0,1", tmp_path)
    model = transformers.AutoModel.from_pretrained(MINILM)
    for lengths in ([1], [9], [40, 40], [33, 7, 20]):
        mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
        inputs = {"input_ids": torch.randint(1000, 30000, mask.shape), "attention_mask": mask}
        assert_same(dict(sorted(run_on(tmp_path, **inputs).items())), dict(model(**inputs)), 1e-4)


@pytest.mark.parametrize("keys", [["rgb"], ["depth", "rgb"]])
def test_the_multitask_example(tmp_path, keys):
    succeeds(tmp_path / "model.pt", program=BUILD / "bin/multitask")
    batch = {key: torch.randn(2, 3 if key == "rgb" else 1, 9, 12) for key in keys}
    weights = torch.jit.load(tmp_path / "model.pt").state_dict()

    def convolve(name, x):
        return torch.conv2d(x, weights[f"{name}.weight"], weights[f"{name}.bias"], padding="same")

    features = sum(convolve({"rgb": "colour"}.get(key, key), x) for key, x in batch.items()).relu()
    scores = features.mean((2, 3)) @ weights["classify.2.weight"].T + weights["classify.2.bias"]
    image, pixels = {"scores": scores, "chances": scores.softmax(1)}, {"mask": convolve("segment", features)}
    for answer in run_saved(tmp_path / "model.pt", batch):
        assert_same(answer, {"image": image, "pixels": pixels})
