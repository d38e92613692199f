"""DFT, STFT and the mel scale, against NumPy, PyTorch and ONNX's reference."""

import numpy as np
import torch
from core import model
from onnx.reference import ReferenceEvaluator
from sequence import one_node

RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def numbers(parts):
    return parts.astype(np.float64) @ [1, 1j][: parts.shape[-1]]


def pairs(z, dtype=np.float32):
    return np.stack([z.real, z.imag], -1).astype(dtype)


def dft_cases():
    real, both = noise(2, 7, 6, 1), noise(2, 7, 6, 2)
    x, z = numbers(real), numbers(both)
    fft = np.fft

    def case(name, opset, operands, expected, **attributes):
        is_real = np.isrealobj(expected)
        parts = expected[..., None].astype(np.float32) if is_real else pairs(expected)
        return one_node(name, "DFT", opset, operands, [parts], **attributes)

    yield case("dft_of_opset_17", 17, [real], fft.fft(x, axis=1))
    yield case("dft_of_opset_20", 20, [both], fft.fft(z, axis=2))
    yield case("dft_cut_to_its_length", 17, [both, 5], fft.fft(z, 5, 2), axis=-2)
    yield case("dft_padded_to_a_prime", 20, [real, 37, 1], fft.rfft(x, 37, 1), onesided=1)
    yield case("dft_of_the_batch", 20, [both, None, -4], fft.ifft(z, axis=0), inverse=1)
    yield case("inverse_dft_of_reals", 17, [real, 12], fft.ifft(x, 12, 1), inverse=1)
    yield case("real_inverse_dft", 20, [both], fft.irfft(z), inverse=1, onesided=1)
    for length in [5, 15]:
        expected = fft.irfft(z, length, 1)
        yield case(f"real_inverse_of_{length}", 17, [both, length], expected, inverse=1, onesided=1)
    half = real.astype(np.float16)
    yield one_node("dft_in_f16", "DFT", 20, [half], [pairs(fft.fft(numbers(half)), np.float16)])


def stft(parts, step, window, onesided=True):
    signal = torch.tensor(numbers(parts))
    weights = torch.tensor(window, dtype=torch.float64)
    spectra = torch.stft(
        signal, len(window), step, None, weights, False, onesided=onesided, return_complex=True
    )
    return [pairs(spectra.mT.numpy())]


def stft_cases():
    real, both, window = noise(2, 31, 1), noise(2, 31, 2), noise(10)
    for step in [1, 4, 5, 10, 13, 1000]:
        expected = stft(real, step, window)
        yield one_node(f"stft_in_steps_of_{step}", "STFT", 17, [real, step, window], expected)
    expected = stft(both, 3, np.ones(7), onesided=False)
    yield one_node("stft_of_complex", "STFT", 17, [both, 3, None, 7], expected, onesided=0)
    operands = [real[..., 0], [6], window, [10]]
    yield one_node("stft_as_pytorch_exports_it", "STFT", 17, operands, stft(real, 6, window))


def mel_cases():
    for name, bands, length in [("wide", 5, 101), ("narrow", 20, 16)]:
        graph = model(
            17,
            f"g () => (y) <int64 bands = {{{bands}}}, int64 length = {{{length}}},"
            " int64 rate = {16000}, float low = {125}, float high = {8000}>"
            " { y = MelWeightMatrix (bands, length, rate, low, high) }",
        )
        yield f"mel_bands_that_are_{name}", graph, {}, ReferenceEvaluator(graph).run(None, {})


def cases():
    yield from dft_cases()
    yield from stft_cases()
    yield from mel_cases()
