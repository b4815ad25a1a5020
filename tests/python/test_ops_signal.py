"""Fourier transforms, where OpInfo's samples don't reach."""

import pytest
import torch
from torch import fft, randn

import rushlight
from oracle import assert_matches, matches_torch
from rushlight.ops import call

aten = torch.ops.aten


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_lengths(dtype):
    # A transform that took quadratic time for the prime would be noticed.
    for length in [*range(1, 66), 400, 441, 512, 2 * 509, 100_003]:
        z = randn(5, length, dtype=dtype)
        for name, x in {"fft": z, "ifft": z, "rfft": z.real, "irfft": z[:, : length // 2 + 1]}.items():
            assert_matches(
                call(f"aten::fft_{name}", x, length), getattr(fft, name)(x, length), where=f"{name} {length}"
            )


def test_rows_are_independent():
    x = randn(6, 32)
    x[1, 3] = torch.nan
    x[2] *= 1e20
    others = [0, 3, 4, 5]
    assert_matches(torch.from_dlpack(call("aten::fft_rfft", x))[others], fft.rfft(x[others]))


def test_threads():
    matches_torch(lambda x: fft.irfft2(fft.rfft2(x) * 2), randn(3, 101, 120), threads=3)


@pytest.mark.parametrize("normalization", [0, 1, 2])
def test_decomposed_forms(normalization):
    z = randn(3, 4, 6, dtype=torch.complex64)
    cases = [("c2c", z, False), ("c2c", z, True), ("r2c", z.real, True), ("r2c", z.real, False), ("c2r", z, 11)]
    for name, x, last in cases:
        args = x, [0, 2], normalization, last
        assert_matches(call(f"aten::_fft_{name}", *args), getattr(aten, f"_fft_{name}")(*args), where=name)


@pytest.mark.parametrize("options", [{}, {"win_length": 301, "normalized": True}, {"onesided": False}])
def test_spectrogram_and_back(options):
    def round_trip(x, window):
        spectrogram = torch.stft(x, 400, 160, window=window, return_complex=True, **options)
        return spectrogram, torch.istft(spectrogram, 400, 160, window=window, length=1990, **options)

    matches_torch(round_trip, randn(2, 2000), torch.hann_window(options.get("win_length", 400)), trace=True, plans=1)


def test_stft_forms():
    x, window = randn(2, 100), torch.hann_window(10)
    for options in [{"center": True}, {"center": False, "align_to_window": True}]:
        want = torch.stft(x, 16, 3, 10, window, return_complex=True, **options)
        assert_matches(call("aten::stft", x, 16, 3, 10, window, return_complex=True, **options), want)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("fft_fft", (randn(4), 0), "needs at least 1 point"),
        ("fft_fft", (randn(4), None, -1, "half"), "norm must be .* not 'half'"),
        ("fft_rfft", (randn(4, dtype=torch.complex64),), "the input must be real"),
        ("stft", (randn(10), 16), "n_fft is 16, but the signal has only 10 samples"),
        ("istft", (randn(9, 4, dtype=torch.complex64), 16, 16, 16, torch.hann_window(16)), "leave sample 8 uncovered"),
    ],
)
def test_errors(name, args, message):
    with pytest.raises(rushlight.Error, match=message):
        call(f"aten::{name}", *args)
