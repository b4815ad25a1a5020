"""Tiny, randomly initialised models from transformers that generate text."""

import torch
import transformers as hf

VOCABULARY = 61
TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
PLAIN = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
WIDE = PLAIN | {"intermediate_size": 48}
GROUPED = WIDE | {"num_key_value_heads": 2, "head_dim": 8}
WINDOWS = {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
STACKS = {"d_model": 32, "decoder_start_token_id": 1} | {
    f"{stack}_{key}": value
    for stack in ("encoder", "decoder")
    for key, value in {"layers": 2, "attention_heads": 4, "ffn_dim": 48}.items()
}
T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 1}
LATENT = {"kv_lora_rank": 8, "q_lora_rank": 8, "qk_rope_head_dim": 4, "qk_nope_head_dim": 8, "v_head_dim": 6}

# A name is a model type, and perhaps a variant of it.
CAUSAL = {
    "llama": GROUPED,
    "llama eager": GROUPED | {"attn_implementation": "eager"},
    "gpt2": PLAIN,
    "qwen2": GROUPED | WINDOWS | {"use_sliding_window": True},
    "qwen3": GROUPED,
    "gemma": GROUPED | {"num_key_value_heads": 1},
    "gemma2": GROUPED | WINDOWS,
    "gemma3_text": GROUPED | WINDOWS,
    "mistral": GROUPED | {"sliding_window": 4},
    "mixtral": GROUPED | {"num_local_experts": 4},
    "phi": WIDE,
    "phi3": WIDE,
    "gpt_neox": WIDE,
    "gpt_neo": PLAIN | {"attention_types": [[["global", "local"], 1]], "window_size": 4},
    "gptj": PLAIN | {"rotary_dim": 4},
    "gpt_bigcode": PLAIN,
    "opt": PLAIN | {"ffn_dim": 48, "word_embed_proj_dim": 32},
    "bloom": PLAIN,
    "falcon": PLAIN,
    "falcon alibi": PLAIN | {"alibi": True, "multi_query": False},
    "mpt": PLAIN,
    "olmo2": GROUPED,
    "granite": GROUPED,
    "stablelm": GROUPED,
    "starcoder2": GROUPED | {"sliding_window": 4},
    "cohere": GROUPED,
    "xglm": PLAIN | {"ffn_dim": 48},
    "deepseek_v3": WIDE | LATENT | {"num_key_value_heads": 4},
}
ENCODER_DECODER = {
    "t5": T5,
    "mt5": T5,
    "bart": STACKS,
    "mbart": STACKS,
    "marian": STACKS,
    "pegasus": STACKS,
    "m2m_100": STACKS,
    "whisper": STACKS | {"num_mel_bins": 8, "max_source_positions": 10, "begin_suppress_tokens": None},
}


def language_model(name, **changes):
    kind = name.split()[0]
    config = hf.AutoConfig.for_model(kind, **TOKENS | (CAUSAL | ENCODER_DECODER).get(name, {}) | changes)
    auto = hf.AutoModelForSeq2SeqLM if name in ENCODER_DECODER else hf.AutoModelForCausalLM
    model = (hf.AutoModelForSpeechSeq2Seq if kind == "whisper" else auto).from_config(config).eval()
    # A new model has zero biases, unit scales and nearly uniform attention, which would hide mistakes in all three.
    for parameter in model.requires_grad_(False).parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    return model


def tokens(*shape):
    return torch.randint(3, VOCABULARY, shape)
