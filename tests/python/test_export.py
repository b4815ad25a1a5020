"""`rushlight export`, and the example that traces a network written in C++."""

import json
import sys

import pytest
import timm
import torch
import transformers

import rushlight
from command import BUILD, export, fails, succeeds
from oracle import assert_matches
from rushlight.__main__ import main
from saving import assert_same, run_saved

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FACTORY = """
import torch

def make():
    return torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Dropout(), torch.nn.Flatten())
"""


NETS = """
import torch
from torch import nn
from torch.nn import functional as F

class Pyramid(nn.Module):
    'Takes only multiples of 4.'
    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv2d(3, 4, 4, 4), nn.ConvTranspose2d(4, 3, 4, 4)

    def forward(self, x):
        return x + self.up(self.down(x))

class Padded(nn.Module):
    'Takes a path of its own for a single row, and for an odd width.'
    def forward(self, x):
        x = F.pad(x, (0, 1)) if x.size(1) % 2 == 1 else x
        return x - x.mean(0) if x.size(0) > 1 else x

class Native(nn.Module):
    'Singles out the number of patches that it was trained on.'
    def forward(self, x):
        patches = F.avg_pool2d(x, 4).flatten(1)
        return patches if patches.size(1) == 49 else patches * 2

class Masked(nn.Module):
    def forward(self, image, mask):
        return image * mask[:, None]

class Looped(nn.Module):
    def forward(self, x):
        return sum(x[i] for i in range(x.size(0)))

class Fussy(nn.Module):
    def forward(self, x):
        raise ValueError("not today")

class Fickle(nn.Module):
    def forward(self, x):
        return x + 0.01 * torch.is_inference_mode_enabled()

def mlp():
    torch.manual_seed(1)
    return nn.Sequential(nn.Linear(8, 64), nn.GELU(), nn.LayerNorm(64), nn.Linear(64, 8))
"""


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """Runs the command in this process, which saves importing PyTorch again, and returns the file."""
    (tmp_path / "exported_nets.py").write_text(NETS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["rushlight", "export", *arguments.split(), "-o", "model.pt"])
        main()
        return tmp_path / "model.pt"

    return run


def assert_file_matches(path, model, tolerance=1e-4, **inputs):
    with torch.no_grad():
        expected = model.eval()(**inputs)
        for answer in run_saved(path, **inputs):
            assert_same(answer, dict(expected) if isinstance(expected, dict) else expected, tolerance)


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


@pytest.mark.parametrize(
    ("arguments", "shapes"),
    [
        ("Pyramid --random 1x3x8x8 --dynamic 0,2,3", [{"x": (2, 3, 4, 20)}]),
        ("Padded --random 2x4 --dynamic 0,1", [{"x": shape} for shape in [(1, 7), (1, 6), (5, 1), (5, 10)]]),
        ("Native --random 1x16x16 --dynamic 1,2", [{"x": (1, 28, 28)}, {"x": (1, 8, 12)}]),
        (
            "Masked --random 1x3x4x6 --random 1x4x6 --dynamic image=2,3 --dynamic mask=1,2",
            [{"image": (1, 3, 9, 2), "mask": (1, 9, 2)}],
        ),
    ],
)
def test_dynamic_sizes(exported, arguments, shapes):
    path = exported(f"exported_nets:{arguments}")
    model = getattr(sys.modules["exported_nets"], arguments.split()[0])()
    model.load_state_dict(torch.jit.load(path).state_dict())
    for each in shapes:
        assert_file_matches(path, model, **{name: torch.randn(shape) for name, shape in each.items()})


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_another_dtype(exported, dtype):
    path = exported(f"exported_nets:mlp --random 2x8 --dtype {str(dtype).removeprefix('torch.')}")
    x = torch.randn(3, 8, dtype=dtype)
    assert_matches(rushlight.load(path)(x), sys.modules["exported_nets"].mlp().to(dtype)(x))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("Fussy --random 2", r"ValueError: not today\n  in forward \(.*exported_nets.py:\d+\): raise"),
        ("Absent --random 2", "has no attribute 'Absent'"),
        ("Masked --random 2", "TypeError: .*missing 1 required positional argument: 'mask'"),
        ("mlp --random 99999999999999999999x8", "more elements than any memory holds"),
        ("mlp --random 2x7", "shapes cannot be multiplied"),
        ("mlp --random 2x8 --dynamic 1", "none of the dimensions"),
        ("mlp --random 2x8 --dynamic 2", "dimension 2, which each input lacks"),
        ("mlp --random 2x8 --dynamic y=0", "names 'y', but the inputs are input"),
        ("mlp --random 2x8 --weights absent.pth", "absent.pth"),
        ("Looped --random 2x2 --dynamic 0", r"dimension 0 of x .* a path of its own(.|\n)*exported_nets.py:\d+"),
        ("Fickle --random 2", r"disagrees with PyTorch on x \[2\]"),
    ],
)
def test_a_failure_is_a_message(exported, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=f"^rushlight: .*{message}"):
        exported(f"exported_nets:{arguments}")
    assert not (tmp_path / "model.pt").exists()


SMALL = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
STACKS = {
    f"{stack}_{key}": value
    for stack in ("encoder", "decoder")
    for key, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 24}.items()
}
TEXT = "--random input_ids=1x6:int64 --random attention_mask=1x6:int64"


def tokens(*shape):
    return torch.randint(3, 50, shape)


def text(*lengths):
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    return {"input_ids": tokens(*mask.shape), "attention_mask": mask}


def llama():
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=50, num_key_value_heads=1, **SMALL))
    return model, f"{TEXT} --dynamic 0,1", [text(1), text(9, 4)]


def t5():
    config = transformers.T5Config(d_model=16, d_kv=8, d_ff=24, num_layers=1, num_heads=2, vocab_size=50)
    inputs = [text(9, 4) | {"decoder_input_ids": tokens(2, n)} for n in (1, 9, 12)]
    return transformers.T5ForConditionalGeneration(config), f"{TEXT} --dynamic 0,1", inputs


def whisper():
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1, "vocab_size": 50}
    config = transformers.WhisperConfig(d_model=16, num_mel_bins=8, max_source_positions=10, **STACKS, **ids)
    inputs = [{"input_features": torch.randn(3, 8, 20), "decoder_input_ids": tokens(3, n)} for n in (1, 7)]
    return transformers.WhisperForConditionalGeneration(config), "--random 1x8x20 --dynamic 0", inputs


def dinov2():
    model = transformers.Dinov2Model(transformers.Dinov2Config(image_size=16, patch_size=4, **SMALL))
    inputs = [{"pixel_values": torch.randn(shape)} for shape in [(1, 3, 16, 16), (2, 3, 28, 12), (1, 3, 8, 32)]]
    return model, "--random 1x3x16x16 --dynamic 0,2,3", inputs


def detr():
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], out_features=["stage2"])
    model = transformers.DetrForObjectDetection(
        transformers.DetrConfig(backbone_config=backbone, d_model=16, num_queries=5, **STACKS)
    )
    return model, "--random 1x3x32x32 --dynamic 0,2,3", [{"pixel_values": torch.randn(2, 3, 45, 70)}]


@pytest.mark.parametrize(
    "make", [t5, *(pytest.param(m, marks=pytest.mark.full) for m in (llama, whisper, dinov2, detr))]
)
def test_an_architecture_from_hugging_face(exported, tmp_path, make):
    model, arguments, inputs = make()
    model.save_pretrained(tmp_path / "checkpoint")
    model.config.use_cache = False
    path = exported(f"hf:checkpoint {arguments}")
    for each in inputs:
        assert_file_matches(path, type(model).from_pretrained("checkpoint", config=model.config), **each)


@pytest.mark.full
@pytest.mark.parametrize(("flag", "dtype"), [("", torch.bfloat16), ("--dtype float32", torch.float32)])
def test_a_bfloat16_checkpoint(exported, tmp_path, flag, dtype):
    model, arguments, inputs = llama()
    model.bfloat16().save_pretrained(tmp_path / "checkpoint")
    loaded = rushlight.load(exported(f"hf:checkpoint {arguments} {flag}"))
    model = type(model).from_pretrained("checkpoint", dtype=dtype)
    assert_matches(loaded(**inputs[1])["logits"], model(**inputs[1]).logits)


def pooled_one_by_one(states, length):
    states, weights = states[:length], torch.arange(1.0, length + 1)
    mean, weighted = states.mean(0), weights @ states / weights.sum()
    return torch.cat([states[0], states.amax(0), mean, mean * length**0.5, weighted, states[-1]])


@pytest.mark.parametrize(
    "pooling",
    [
        {"pooling_mode": ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]},
        pytest.param(
            {
                f"pooling_mode_{mode}": True
                for mode in (
                    "lasttoken",
                    "cls_token",
                    "mean_tokens",
                    "max_tokens",
                    "mean_sqrt_len_tokens",
                    "weightedmean_tokens",
                )
            },
            marks=pytest.mark.full,
        ),
    ],
)
def test_a_sentence_transformer(exported, tmp_path, pooling):
    def write(path, contents):
        (tmp_path / "checkpoint" / path).parent.mkdir(exist_ok=True)
        (tmp_path / "checkpoint" / path).write_text(json.dumps(contents))

    def list_modules(*kinds):
        write("modules.json", [{"path": "" if k == "Transformer" else k, "type": f"models.{k}"} for k in kinds])

    model, dense = (
        transformers.BertModel(transformers.BertConfig(vocab_size=50, **SMALL)).eval(),
        torch.nn.Linear(96, 4),
    )
    model.save_pretrained(tmp_path / "checkpoint")
    list_modules("Transformer", "Pooling", "Dense", "Normalize")
    write("Pooling/config.json", pooling)
    write("Dense/config.json", {"in_features": 96, "out_features": 4, "activation_function": "torch.nn.modules.Tanh"})
    rushlight.save_weights(tmp_path / "checkpoint/Dense/model.safetensors", dense.state_dict(prefix="linear."))
    path, inputs = exported(f"hf:checkpoint {TEXT} --dynamic 0,1"), text(9, 1, 4)
    pooled = torch.stack(list(map(pooled_one_by_one, model(**inputs).last_hidden_state, (9, 1, 4))))
    for answer in run_saved(path, **inputs):
        assert_same(answer["sentence_embedding"], torch.nn.functional.normalize(dense(pooled).tanh()), 1e-4)
    list_modules("Transformer", "CNN", "Pooling")
    with pytest.raises(SystemExit, match="of the modules Transformer, CNN, Pooling"):
        exported(f"hf:checkpoint {TEXT}")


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
        expected = dict(model(**inputs))
        total = (expected["last_hidden_state"] * mask[..., None]).sum(1)
        expected["sentence_embedding"] = torch.nn.functional.normalize(total)
        assert_same(dict(sorted(run_on(tmp_path, **inputs).items())), expected, 1e-4)


def images(*shapes):
    return [{"pixel_values": torch.randn(shape)} for shape in shapes]


PUBLISHED = {
    "facebook/detr-resnet-50": (
        "--random 1x3x128x160 --dynamic 0,2,3",
        lambda: images((2, 3, 200, 131), (1, 3, 97, 320)),
    ),
    "facebook/dinov2-small": (
        "--random 1x3x224x224 --dynamic 0,2,3",
        lambda: images((2, 3, 98, 154), (1, 3, 518, 518)),
    ),
    "openai/whisper-tiny": (
        "--random 1x80x3000 --dynamic 0",
        lambda: [{"input_features": torch.randn(b, 80, 3000), "decoder_input_ids": tokens(b, n)} for b, n in ROWS],
    ),
    "google-t5/t5-small": (
        f"{TEXT} --dynamic 0,1",
        lambda: [text(*[19, 4][:b]) | {"decoder_input_ids": tokens(b, n)} for b, n in ROWS],
    ),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (f"{TEXT} --dynamic 0,1 --dtype float32", lambda: [text(1), text(19, 4)]),
}
ROWS = [(1, 1), (2, 11)]


@pytest.mark.full
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model(tmp_path, name):
    arguments, inputs = PUBLISHED[name]
    export(f"hf:{name} {arguments}", tmp_path)
    config = transformers.AutoConfig.from_pretrained(name, use_cache=False)
    model = getattr(transformers, config.architectures[0]).from_pretrained(name, config=config, dtype=torch.float32)
    files = torch.jit.load(tmp_path / "model.pt"), rushlight.load(tmp_path / "model.pt")
    with torch.no_grad(), torch.jit.optimized_execution(False):
        for each in inputs():
            expected = dict(model(**each))
            for file in files:
                assert_matches(file(**each), expected, 1e-4)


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
