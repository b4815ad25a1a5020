"""Time decoding on one thread: scripted decoders whose cache grows by `cat`, and an exported language model."""

import argparse
import math
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

import rushlight
from compare import print_row, show_size, show_time

DECODERS = [(4, 128, 4), (6, 384, 6)]  # Layers, width and heads.
VOCABULARY, DECODER_TOKENS = 256, 300
LANGUAGE_MODEL, LANGUAGE_TOKENS = "HuggingFaceTB/SmolLM2-135M-Instruct", 64
PROMPT = "Explain how a lighthouse works, and tell its history."
PROMPT_TOKENS = list(range(100, 120))  # Where only the time counts.


class Block(nn.Module):
    def __init__(self, width: int, heads: int, is_spelled_out: bool) -> None:
        super().__init__()
        self.heads, self.is_spelled_out = heads, is_spelled_out
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        batch, count, width = x.shape
        q, k, v = self.project(self.first_norm(x)).view(batch, count, 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind()
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        if self.is_spelled_out:
            attended = torch.softmax(q @ keys.transpose(-2, -1) / math.sqrt(q.size(-1)), -1) @ values
        else:
            attended = F.scaled_dot_product_attention(q, keys, values)
        x = x + self.mix(attended.transpose(1, 2).reshape(batch, count, width))
        return x + self.mlp(self.second_norm(x)), keys, values


class Decoder(nn.Module):
    """Takes one token and the cache so far, and returns the logits of the next token and the longer cache."""

    def __init__(self, layers: int, width: int, heads: int, is_spelled_out: bool) -> None:
        super().__init__()
        self.embed, self.place = nn.Embedding(VOCABULARY, width), nn.Embedding(DECODER_TOKENS, width)
        self.blocks = nn.ModuleList(Block(width, heads, is_spelled_out) for _ in range(layers))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, VOCABULARY)

    def forward(self, token: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        x = self.embed(token) + self.place.weight[cache[0].size(2)]
        longer: list[Tensor] = []
        for i, block in enumerate(self.blocks):
            x, keys, values = block(x, cache[2 * i], cache[2 * i + 1])
            longer += [keys, values]
        return self.head(self.norm(x))[:, -1], longer


def decode(model: Any, empty: list[Tensor]) -> list[int]:
    token, cache, made = torch.zeros(1, 1, dtype=torch.int64), empty, []
    for _ in range(DECODER_TOKENS):
        logits, cache = model(token, cache)
        token = logits.argmax(-1, True)
        made.append(int(token))
    return made


def seconds_for(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def best_in_turns(runs: list[Callable[[], float]], rounds: int) -> list[float]:
    return [min(column) for column in zip(*([run() for run in runs] for _ in range(rounds)), strict=True)]


def time_decoder(layers: int, width: int, heads: int, is_spelled_out: bool, folder: Path, rounds: int) -> None:
    torch.manual_seed(0)
    scripted = torch.jit.script(Decoder(layers, width, heads, is_spelled_out).eval())
    scripted.save(path := folder / "decoder.pt")
    frozen, ours = torch.jit.freeze(scripted), rushlight.load(path, threads=1)
    empty = [torch.zeros(1, heads, 0, width // heads) for _ in range(2 * layers)]
    if decode(ours, empty) != decode(frozen, empty):
        sys.exit("Rushlight made other tokens than TorchScript")

    def cold() -> float:
        fresh = rushlight.load(path, threads=1)
        return seconds_for(lambda: decode(fresh, empty))

    runs = [cold, lambda: seconds_for(lambda: decode(ours, empty)), lambda: seconds_for(lambda: decode(frozen, empty))]
    first, later, theirs = best_in_turns(runs, rounds)
    times = (show_time(seconds / DECODER_TOKENS) for seconds in (first, later, theirs))
    attention = "spelled out" if is_spelled_out else "one operator"
    print_row(f"{layers} layers, {width} wide", attention, *times, f"{theirs / first:.2f}", f"{theirs / later:.2f}")


def readers(size: int) -> list[Callable[[], float]]:
    """Several libraries' ways to read that many bytes once. The fastest of them stands for the memory's bandwidth.

    A plain sum would understate it, since a core fetches more when it reads several long rows side by side.
    """
    width = 16384
    array = np.ones((-(-size // (4 * width)), width), np.float32)
    tensor, column, x = torch.from_numpy(array), array[:, 0].copy(), rushlight.ones(1, 1024)
    layer = rushlight.nn.Linear(1024, array.size // 1024, bias=False).requires_grad_(False)
    ours = rushlight.trace(layer, x, threads=1)
    reads = [tensor.sum, lambda: array @ array[0], lambda: column @ array, lambda: tensor @ tensor[0], lambda: ours(x)]
    return [lambda read=read: seconds_for(read) for read in reads]  # type: ignore[misc]


def exported_language_model(folder: Path) -> Path:
    path = folder / "language_model.pt"
    command = ["export", f"hf:{LANGUAGE_MODEL}", "--dtype", "float32", "-o", str(path)]
    subprocess.run([sys.executable, "-m", "rushlight", *command], check=True, stdout=subprocess.DEVNULL)
    return path


def peak_gained(path: Path) -> int:
    """In bytes, by a new process that loads the model and generates, with the pages of mapped files."""
    program = f"""
import re, rushlight
peak = lambda: int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]) * 1024
before, model = peak(), rushlight.load({str(path)!r}, threads=1)
logits = model.feed(rushlight.tensor([{PROMPT_TOKENS}]))
for _ in range({LANGUAGE_TOKENS}):
    logits = model.feed(logits.argmax(-1, True))
print(peak() - before)"""
    return int(subprocess.check_output([sys.executable, "-c", program]))


def time_schemes(folder: Path, rounds: int) -> None:
    def seconds_per_token(model: Any) -> float:
        model.reset()
        logits, start = model.feed(rushlight.tensor([PROMPT_TOKENS])), time.perf_counter()
        for _ in range(LANGUAGE_TOKENS):
            logits = model.feed(logits.argmax(-1, True))
        return (time.perf_counter() - start) / LANGUAGE_TOKENS

    paths = {"float32": exported_language_model(folder)}
    for scheme in ("float16", "int8", "int4"):
        paths[scheme] = folder / f"{scheme}.pt"
        rushlight.quantize(rushlight.load(paths["float32"]), scheme).save(paths[scheme])
    columns = [
        best_in_turns([partial(seconds_per_token, rushlight.load(p, threads=threads)) for p in paths.values()], rounds)
        for threads in (1, 2)
    ]
    print_row("Scheme", "File", "Memory", "A token on 1 thread", "On 2")
    print_row("---", *["---:"] * 4)
    for (name, path), *times in zip(paths.items(), *columns, strict=True):
        print_row(name, show_size(path.stat().st_size), show_size(peak_gained(path)), *map(show_time, times))


def time_language_model(folder: Path, rounds: int) -> None:
    path = exported_language_model(folder)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    chat = [{"role": "user", "content": PROMPT}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")["input_ids"]
    eager: Any = transformers.AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL, dtype=torch.float32)
    ours = rushlight.load(path, threads=1)
    made: dict[str, list[int]] = {}

    def timed(name: str, feed: Callable[[Any], Any]) -> float:
        """The time for each token after the first, which comes from the prompt."""
        token = feed(prompt).argmax(-1, True)
        made[name], start = [int(token)], time.perf_counter()
        while len(made[name]) < LANGUAGE_TOKENS:
            token = feed(token).argmax(-1, True)
            made[name].append(int(token))
        return (time.perf_counter() - start) / (LANGUAGE_TOKENS - 1)

    def run_ours() -> float:
        ours.reset()
        return timed("ours", ours.feed)

    def run_eager() -> float:
        cache = transformers.DynamicCache()
        return timed("eager", lambda tokens: eager(tokens, cache=cache, logits_to_keep=1).logits[:, -1])

    size = sum(parameter.nbytes for parameter in eager.parameters())  # The embedding is read whole, as the last layer.
    seconds, theirs, *reading = best_in_turns([run_ours, run_eager, *readers(size)], rounds)
    if made["ours"] != made["eager"]:
        sys.exit("Rushlight made other tokens than eager PyTorch")
    print_row("Model", "Weights", "Rushlight", "Eager PyTorch", "Weights read at", "Memory bandwidth", "Share")
    print_row("---", *["---:"] * 6)
    rates = (f"{size / each / 1e9:.1f} GB/s" for each in (seconds, min(reading)))
    name = LANGUAGE_MODEL.rpartition("/")[2]
    print_row(name, show_size(size), show_time(seconds), show_time(theirs), *rates, f"{min(reading) / seconds:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["scripted", "exported", "quantized"], help="only this one")
    parser.add_argument("--rounds", type=int, default=5, help="each time is the best of this many")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as folder:
        if options.part == "quantized":
            time_schemes(Path(folder), options.rounds)
            return
        if options.part != "exported":
            print(f"The time for each of {DECODER_TOKENS} tokens. A first run includes all planning.\n")
            print_row(
                "Decoder", "Attention", "First run", "Later run", "Frozen TorchScript", "Speed-up, first", "Later"
            )
            print_row("---", "---", *["---:"] * 5)
            for sizes in DECODERS:
                for is_spelled_out in (False, True):
                    time_decoder(*sizes, is_spelled_out, Path(folder), options.rounds)
        if options.part != "scripted":
            print(f"\nThe time for each of {LANGUAGE_TOKENS} greedy tokens, which are the same in both.\n")
            time_language_model(Path(folder), options.rounds)


if __name__ == "__main__":
    main()
