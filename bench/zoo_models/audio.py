"""Effects, front ends, vocoders and speech encoders."""

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from .entry import Entry, Output, noise


class WaveNet(nn.Module):
    """Causal and gated, with as few channels as the models of guitar amplifiers have."""

    def __init__(self, width: int = 12, layers: int = 18) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(1, width, 1), nn.Conv1d(width, 1, 1)
        self.dilated = nn.ModuleList(nn.Conv1d(width, 2 * width, 3, dilation=2 ** (i % 9)) for i in range(layers))
        self.mixers = nn.ModuleList(nn.Conv1d(width, width, 1) for _ in range(layers))

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        skips = torch.zeros_like(x)
        for i, (dilated, mixer) in enumerate(zip(self.dilated, self.mixers, strict=True)):
            signal, gate = dilated(functional.pad(x, (2 * 2 ** (i % 9), 0))).chunk(2, 1)
            gated = torch.tanh(signal) * torch.sigmoid(gate)
            x, skips = x + mixer(gated), skips + gated
        y: Tensor = self.last(skips)
        return y


class MelSpectrogram(nn.Module):
    def __init__(self, size: int = 512, bands: int = 80) -> None:
        super().__init__()
        self.size = size
        self.window = nn.Buffer(torch.hann_window(size))
        self.bank = nn.Buffer(torch.rand(bands, size // 2 + 1))

    def forward(self, x: Tensor) -> Tensor:
        spectrum = torch.stft(x, self.size, 160, window=self.window, return_complex=False)
        return (self.bank @ spectrum.pow(2).sum(-1)).clamp(min=1e-10).log10()


class Separator(nn.Module):
    """Conv-TasNet: it masks a learned encoding once for each of two speakers."""

    def __init__(self, bases: int = 256, width: int = 128) -> None:
        super().__init__()
        self.encoder, self.decoder = nn.Conv1d(1, bases, 16, 8), nn.ConvTranspose1d(bases, 1, 16, 8)
        self.first = nn.Sequential(nn.GroupNorm(1, bases), nn.Conv1d(bases, width, 1))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                *(nn.Conv1d(width, bases, 1), nn.PReLU(), nn.GroupNorm(1, bases)),
                nn.Conv1d(bases, bases, 3, padding=2**i, dilation=2**i, groups=bases),
                *(nn.PReLU(), nn.GroupNorm(1, bases), nn.Conv1d(bases, width, 1)),
            )
            for i in range(8)
        )
        self.masks = nn.Sequential(nn.PReLU(), nn.Conv1d(width, 2 * bases, 1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        encoded = self.encoder(x).relu()
        hidden = self.first(encoded)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        masked = self.masks(hidden).view(x.size(0), 2, encoded.size(1), -1) * encoded[:, None]
        y: Tensor = self.decoder(masked.flatten(0, 1))
        return y


def vocoder() -> nn.Module:
    """The small form of HiFi-GAN."""
    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=128, initializer_range=0.05)
    return transformers.SpeechT5HifiGan(config)


def conformer() -> nn.Module:
    sizes = {"hidden_size": 256, "intermediate_size": 1024, "num_attention_heads": 4, "num_hidden_layers": 4}
    config = transformers.AutoConfig.for_model("wav2vec2-conformer", conv_dim=(128,) * 7, mask_time_prob=0.0, **sizes)
    return Output(transformers.AutoModel.from_config(config), "last_hidden_state")


def whisper_encoder() -> nn.Module:
    """Whisper's tiny encoder, for 10 seconds."""
    whisper = transformers.AutoModel.from_config(transformers.WhisperConfig(max_source_positions=500))
    return Output(whisper.encoder, "last_hidden_state")


MODELS = {
    "wavenet": Entry(WaveNet, noise(1, 1, 8192)),
    "mel_spectrogram": Entry(MelSpectrogram, noise(1, 160000)),
    "conv_tasnet": Entry(Separator, noise(1, 1, 16000)),
    "hifigan": Entry(vocoder, noise(1, 64, 80)),
    "conformer": Entry(conformer, noise(1, 48000)),
    "whisper_encoder": Entry(whisper_encoder, noise(1, 80, 1000)),
}
