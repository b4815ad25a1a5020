"""Fourier transforms, with the names of `torch.fft`. Each is the operator whose name has `fft_` in front."""

from ._operators import namespace

__getattr__, __dir__ = namespace(__name__)
