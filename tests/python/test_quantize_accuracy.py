"""What quantizing costs published models, with their real weights."""

import gzip
import json
import re
from pathlib import Path

import pytest
import torch
import transformers
from torchvision import datasets

import models
import rushlight
from command import export, succeeds
from test_finetune import preprocessed, write_fashion
from test_quantize import loaded

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]


def prose():
    """Ambrose Bierce's The Devil's Dictionary, which is in the public domain, from Debian's dict-devil."""
    return " ".join(gzip.decompress(Path("/usr/share/dictd/devil.dict.dz").read_bytes()).decode()[20000:].split())


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_a_fine_tuned_classifier_loses_at_most_a_point(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_fashion(Path("train"), "train", 2000)
    write_fashion(Path("test"), "t10k", 1000)
    export(f"timm:{name}.a1_in1k --random 1x3x224x224", tmp_path)
    succeeds("finetune", "model.pt", "--data", "train", "--head", "fc", "--val", 0, "--size", 112, "-o", "tuned.pt")
    succeeds("quantize", "tuned.pt", "--calibration", "train", "-o", "small.pt")
    tuned, small = rushlight.load("tuned.pt"), rushlight.load("small.pt")
    recipe = json.loads(small.extra_files["vision.json"])
    paths, labels = zip(*datasets.ImageFolder("test").samples)
    batches = torch.stack([preprocessed(path, **recipe) for path in paths]).split(10)
    guesses = [torch.cat([torch.from_dlpack(model(x)).argmax(1) for x in batches]) for model in (tuned, small)]
    before, after = ((each == torch.tensor(labels)).sum().item() for each in guesses)
    print(
        f"{name}: {before / 10}% in float32, {after / 10}% in int8; {(guesses[0] != guesses[1]).sum()} answers differ"
    )
    assert before > 600 and after >= before - 10


def test_minilm_keeps_its_embeddings():
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    sentences = re.split(r"(?<=[a-z][.!?]) ", prose())[::12][:200]
    assert len(sentences) == 200
    model = loaded(torch.jit.trace(models.build("minilm"), models.tokens(1), check_trace=False))
    quantized, cosines = rushlight.quantize(model, "int8"), []
    for sentence in sentences:
        tokens = tokenizer(sentence, truncation=True, return_tensors="pt")
        both = [torch.from_dlpack(each(tokens.input_ids, tokens.attention_mask)).mean(1) for each in (model, quantized)]
        cosines.append(torch.cosine_similarity(*both).item())
    print(f"The least cosine is {min(cosines):.4f}, and the mean {sum(cosines) / 200:.4f}")
    assert min(cosines) >= 0.995


def test_a_language_model_keeps_its_perplexity():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    chunks = torch.tensor(transformers.AutoTokenizer.from_pretrained(name)(prose()[:40000]).input_ids[:4096]).view(
        -1, 512
    )
    eager = models.Gpt2(name).float().eval()
    model = rushlight.trace(eager, chunks[:1])

    def perplexity(scorer):
        """Over the second half of each chunk, as llama.cpp takes it."""
        scores = (torch.from_dlpack(scorer(chunk[None]))[0, 256:-1] for chunk in chunks)
        losses = [torch.nn.functional.cross_entropy(each, chunk[257:]) for each, chunk in zip(scores, chunks)]
        return torch.stack(losses).mean().exp().item()

    with rushlight.no_grad():
        exact, int8, int4 = map(perplexity, (model, *(rushlight.quantize(model, each) for each in ("int8", "int4"))))
    print(f"The perplexity is {exact:.2f} in float32, {int8:.2f} in int8 and {int4:.2f} in int4")
    assert int8 <= 1.01 * exact and int4 <= 1.5 * exact
