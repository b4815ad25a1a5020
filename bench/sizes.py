"""Time calls of an encoder at lengths that it has never seen, beside calls at the same lengths once they are known."""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn

import rushlight
from compare import print_row, show_time
from export import exported
from models import Bert

ROUNDS = 8
CONVERTED = 2  # After the first length, this many more are converted. From then on plans are resized.


def small_encoder(path: Path) -> Path:
    config = transformers.BertConfig(hidden_size=96, num_hidden_layers=4, num_attention_heads=4, intermediate_size=384)
    tokens = torch.ones(1, 20, dtype=torch.int64)
    model = Bert(None)
    model.bert = transformers.BertModel(config)
    torch.jit.trace(model.eval(), (tokens, tokens), check_trace=False).save(path)
    return path


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(100, 96)
        layer = nn.TransformerEncoderLayer(96, 4, 384, batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        encoded: Tensor = self.layers(self.embed(tokens), src_key_padding_mask=mask == 0)
        return encoded


def compare(name: str, path: Path, lengths: range) -> None:
    inputs = [(np.ones((1, length), np.int64), np.ones((1, length), np.int64)) for length in lengths]
    best = np.full((2, len(inputs) - 1), np.inf)
    for _ in range(ROUNDS):
        model = rushlight.load(path, threads=1)
        model(*inputs[-1])  # This packs the weights, and grows the arena.
        for turn, place in np.ndindex(best.shape):
            start = time.perf_counter()
            model(*inputs[place])
            best[turn, place] = min(best[turn, place], time.perf_counter() - start)
    new, known = best[:, CONVERTED:].mean(1)
    ratios = f"{new / known:.2f}", f"{best[0].sum() / best[1].sum():.2f}"
    print_row(name, f"{lengths[0]} to {lengths[-2]}", show_time(new), show_time(known), *ratios)


def main() -> None:
    warnings.simplefilter("ignore")
    print_row("Model", "Tokens", "A new length", "A known one", "Ratio", "With the first two new lengths")
    print_row("---", "---", *["---:"] * 4)
    with tempfile.TemporaryDirectory() as folder:
        compare("BERT, 4 layers, 96 wide", small_encoder(Path(folder, "small.pt")), range(10, 32))
        torch.jit.script(Encoder().eval()).save(scripted := Path(folder, "scripted.pt"))
        compare("TransformerEncoder, the same sizes", scripted, range(10, 32))
    minilm = exported("minilm", Path(sys.argv[1])) / "model.pt"
    compare("MiniLM", minilm, range(10, 32))
    compare("MiniLM", minilm, range(8, 280, 31))


if __name__ == "__main__":
    main()
