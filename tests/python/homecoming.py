"""Small, randomly initialised models of several libraries, for the tests of modes and of merged adapters."""

import pytest
import timm
import torch
import torchvision.models as tv
import transformers as hf
from torch import nn

import rushlight as rl
from rushlight._trees import leaves

VOCABULARY = 64
ENCODER = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "use_cache": False}
STACKS = {
    f"{stack}_{key}": value
    for stack in ("encoder", "decoder")
    for key, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 24}.items()
}
DROPS = {"num_classes": 5, "drop_rate": 0.2, "drop_path_rate": 0.3}


def images(side=32):
    return lambda: {"x": torch.randn(4, 3, side, side)}


def text(*more):
    mask = (torch.arange(7) < torch.tensor([[7], [5], [6]])).long()
    return lambda: (
        {name: torch.randint(3, VOCABULARY, (3, 7)) for name in ("input_ids", *more)} | {"attention_mask": mask}
    )


def pixels():
    return {"pixel_values": torch.randn(4, 3, 32, 32)}


def mobilenet_v2():
    return tv.MobileNetV2(5, 0.25, [[1, 16, 1, 1], [2, 24, 2, 2]])


def efficientnet():
    stages = [tv.efficientnet.FusedMBConvConfig(1, 3, 1, 8, 8, 2), tv.efficientnet.MBConvConfig(2, 3, 2, 8, 16, 2)]
    return tv.EfficientNet(stages, 0.2, 0.5, 5, last_channel=16)


def convnext():
    return tv.ConvNeXt(
        [tv.convnext.CNBlockConfig(8, 16, 1), tv.convnext.CNBlockConfig(16, None, 2)], 0.5, num_classes=5
    )


def from_timm(name, **options):
    return lambda: timm.create_model(name, **DROPS, **options)


def from_hf(model, **options):
    return lambda: getattr(hf, model)(getattr(hf, model).config_class(**options))


MODELS = {
    "mobilenet_v2": (mobilenet_v2, images()),
    "efficientnet": (efficientnet, images()),
    "convnext": (convnext, images()),
    "resnet": (lambda: tv.ResNet(tv.resnet.BasicBlock, [1, 1, 1, 1], 5), images(64)),
    "densenet": (lambda: tv.DenseNet(4, (2, 2), 8, drop_rate=0.2, num_classes=5), images()),
    "squeezenet": (lambda: tv.SqueezeNet("1_1", 5), images()),
    "vit": (lambda: tv.VisionTransformer(32, 8, 2, 2, 16, 24, 0.1, 0.1, 5), images()),
    "swin": (lambda: tv.SwinTransformer([4, 4], 8, [2, 1], [2, 2], [4, 4], 2, 0.1, 0.1, 0.3, 5), images()),
    "timm_resnet": (from_timm("test_resnet"), images(64)),
    "timm_efficientnet": (from_timm("test_efficientnet"), images(64)),
    "timm_byobnet": (from_timm("test_byobnet"), images(64)),
    "timm_convnext": (from_timm("test_convnext"), images()),
    "timm_vit": (from_timm("test_vit", img_size=32, depth=2, attn_drop_rate=0.1, proj_drop_rate=0.1), images()),
    "bert": (from_hf("BertForMaskedLM", **ENCODER, **TOKENS), text()),
    "gpt2": (from_hf("GPT2LMHeadModel", n_embd=16, n_layer=2, n_head=2, **TOKENS), text()),
    "llama": (from_hf("LlamaForCausalLM", attention_dropout=0.1, **ENCODER, **TOKENS), text()),
    "distilbert": (
        from_hf("DistilBertForSequenceClassification", dim=16, n_layers=2, n_heads=2, hidden_dim=24, **TOKENS),
        text(),
    ),
    "deberta": (from_hf("DebertaV2Model", **ENCODER, **TOKENS), text()),
    "opt": (from_hf("OPTForCausalLM", ffn_dim=24, word_embed_proj_dim=16, **ENCODER, **TOKENS), text()),
    "t5": (
        from_hf("T5ForConditionalGeneration", d_model=16, d_kv=8, d_ff=24, num_layers=1, num_heads=2, **TOKENS),
        text("decoder_input_ids"),
    ),
    "bart": (
        from_hf("BartForConditionalGeneration", d_model=16, attention_dropout=0.1, **STACKS, **TOKENS),
        text("decoder_input_ids"),
    ),
    "hf_vit": (from_hf("ViTForImageClassification", image_size=32, hidden_dropout_prob=0.1, **ENCODER), pixels),
    "hf_resnet": (
        from_hf("ResNetForImageClassification", embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]),
        pixels,
    ),
}


def sweep(*by_default):
    return [pytest.param(name, marks=() if name in by_default else pytest.mark.full) for name in MODELS]


def build(name):
    """The model in eval mode, and a function that draws its arguments by name."""
    make, draw = MODELS[name]
    model = make()
    with torch.no_grad():  # Zero weights and unit statistics would hide mistakes.
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.running_mean.normal_(0, 0.1), module.running_var.uniform_(0.5, 1.5)
    return model.eval(), draw


def tensors(result):
    return [torch.from_dlpack(x.detach()).clone() for x in leaves(result) if isinstance(x, torch.Tensor | rl.Tensor)]


def torch_state(module):
    return {name: torch.from_dlpack(x).clone() for name, x in module.state_dict().items()}


def assert_close(got, want):
    for a, b in zip(tensors(got), tensors(want), strict=True):
        torch.testing.assert_close(a, b, rtol=0, atol=1e-4 * max(1, float(b.abs().max())))
