"""Small, randomly initialised models from transformers, traced and exported."""

import pytest
import torch
import transformers as hf

import rushlight
from oracle import MODES, assert_matches, matches_torch

TOLERANCE = 1e-4
VOCABULARY = 96
ENCODER = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


def tokens(length):
    return torch.randint(3, VOCABULARY, (2, length))


def padding_mask(length):
    """The second sequence is shorter, by an amount that differs from one example to the next."""
    return (torch.arange(length) < torch.tensor([[length], [torch.randint(length // 2, length, ())]])).long()


def text():
    return {"input_ids": tokens(11), "attention_mask": padding_mask(11)}


def bert():
    return hf.BertForMaskedLM(hf.BertConfig(**ENCODER, **TOKENS)), text


def gpt2():
    return hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=32, n_layer=2, n_head=4, use_cache=False, **TOKENS)), text


def t5():
    config = hf.T5Config(d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=4, use_cache=False, vocab_size=VOCABULARY)
    return hf.T5ForConditionalGeneration(config), lambda: text() | {"decoder_input_ids": tokens(7)}


def llama():
    return hf.LlamaForCausalLM(hf.LlamaConfig(num_key_value_heads=2, use_cache=False, **ENCODER, **TOKENS)), text


def whisper():
    stacks = {
        f"{stack}_{key}": value
        for stack in ("encoder", "decoder")
        for key, value in {"layers": 2, "attention_heads": 4, "ffn_dim": 48}.items()
    }
    config = hf.WhisperConfig(
        d_model=32,
        num_mel_bins=20,
        max_source_positions=30,
        decoder_start_token_id=1,
        use_cache=False,
        **stacks,
        **TOKENS,
    )
    model = hf.WhisperForConditionalGeneration(config)
    return model, lambda: {"input_features": torch.randn(2, 20, 60), "decoder_input_ids": tokens(7)}


def wav2vec2():
    config = hf.Wav2Vec2Config(
        conv_dim=(16, 16, 16),
        conv_kernel=(10, 3, 2),
        conv_stride=(5, 2, 2),
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=4,
        **ENCODER,
        **TOKENS,
    )
    model = hf.Wav2Vec2ForCTC(config)
    return model, lambda: {"input_values": torch.randn(2, 800), "attention_mask": padding_mask(800)}


class Logits(torch.nn.Module):
    """Takes the inputs by position, as a trace must."""

    def __init__(self, model, names):
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs))).logits


def build(architecture):
    """The model, the inputs to capture it with, and other inputs of the same shapes."""
    model, draw = architecture()
    # A new model has zero biases, unit scales and nearly uniform attention, which would hide mistakes in all three.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    example = draw()
    return Logits(model, list(example)).eval(), tuple(example.values()), tuple(draw().values())


def slow(*architectures):
    return [pytest.param(architecture, marks=pytest.mark.full) for architecture in architectures]


@pytest.mark.parametrize("architecture", [bert, *slow(gpt2, t5, llama, whisper, wav2vec2)])
def test_traced(architecture):
    model, example, inputs = build(architecture)
    matches_torch(torch.jit.trace(model, example, check_trace=False), *inputs, tolerance=TOLERANCE, calls=2)


@pytest.mark.full
@pytest.mark.parametrize("decomposed", [False, True], ids=["as_exported", "decomposed"])
@pytest.mark.parametrize("architecture", [bert, gpt2, t5, llama, whisper, wav2vec2])
def test_exported(architecture, decomposed, tmp_path):
    model, example, inputs = build(architecture)
    if decomposed and architecture is gpt2:
        model.model.set_attn_implementation("eager")  # PyTorch fails to decompose the other.
    program = torch.export.export(model, example)
    torch.export.save(program.run_decompositions() if decomposed else program, tmp_path / "model.pt2")
    with torch.no_grad():
        want = model(*inputs)
    for mode in MODES:
        loaded = rushlight.load(tmp_path / "model.pt2", compile=mode == "compiled", threads=1)
        assert_matches(loaded(*inputs), want, TOLERANCE, mode)
