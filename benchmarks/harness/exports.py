"""Real networks as ONNX files, made once and cached, each with inputs and the float64 answer."""

import contextlib
import functools
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download

from harness.cli import CACHE, BenchmarkError, log

# Raise the number with any change that alters the files.
EXPORTS_FOLDER = CACHE / "exports-1"
MINILM = "Xenova/all-MiniLM-L6-v2"

Network = tuple[Any, tuple[int, ...]]  # A module, and the shape of its input.


@dataclass(frozen=True)
class Export:
    model: Path
    inputs: dict[str, Any]
    exact: Any = None  # PyTorch's first output in float64, where there is a PyTorch network.


class UNet(torch.nn.Module):  # type: ignore[misc]
    """Every other level goes up by a transposed convolution, and the rest by interpolation."""

    def __init__(self, channels: int = 3, width: int = 16, levels: int = 4) -> None:
        super().__init__()
        self.down = self._convolve(channels, width)
        self.inner = None
        if levels > 0:
            up = torch.nn.ConvTranspose2d(2 * width, 2 * width, 2, stride=2)
            self.inner = torch.nn.Sequential(
                torch.nn.MaxPool2d(2),
                UNet(width, 2 * width, levels - 1),
                up if levels % 2 else torch.nn.Upsample(scale_factor=2, mode="bilinear"),
            )
            self.merge = self._convolve(3 * width, width)

    def forward(self, image: Any) -> Any:
        skip = self.down(image)
        return skip if self.inner is None else self.merge(torch.cat([skip, self.inner(skip)], 1))

    @staticmethod
    def _convolve(channels: int, width: int) -> Any:
        layers = []
        for before in (channels, width):
            convolution = torch.nn.Conv2d(before, width, 3, padding=1, bias=False)
            layers += [convolution, torch.nn.BatchNorm2d(width), torch.nn.ReLU()]
        return torch.nn.Sequential(*layers)


def _classifier(name: str, side: int = 224, **options: bool) -> Network:
    return torchvision.models.get_model(name, **options), (1, 3, side, side)


def _vit() -> Network:
    network, shape = _classifier("vit_b_16")
    network.heads.head.reset_parameters()  # It starts as zeros, which would hide every error.
    return network, shape


def _whisper_encoder() -> Network:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    return WhisperEncoder(WhisperConfig()), (1, 80, 3000)  # The defaults are whisper-tiny's.


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet50": functools.partial(_classifier, "resnet50"),
    "mobilenet_v2": functools.partial(_classifier, "mobilenet_v2"),
    "mobilenet_v3": functools.partial(_classifier, "mobilenet_v3_large"),
    "efficientnet_b0": functools.partial(_classifier, "efficientnet_b0"),
    "inception_v3": functools.partial(_classifier, "inception_v3", 299, init_weights=False),
    "unet": lambda: (UNet(), (1, 3, 128, 128)),
    "vit_base": _vit,
    "whisper_encoder": _whisper_encoder,
}
NAMES = [f"{network}-{exporter}" for network in NETWORKS for exporter in ("torchscript", "dynamo")]
NAMES.append("minilm")


def load(name: str) -> Export:
    if name == "minilm":
        return _minilm()
    folder = EXPORTS_FOLDER / name
    if not folder.exists():
        log(f"Making {folder}")
        EXPORTS_FOLDER.mkdir(parents=True, exist_ok=True)
        # The folder appears whole or not at all.
        with tempfile.TemporaryDirectory(dir=EXPORTS_FOLDER) as scratch:
            _write(name, Path(scratch) / name)
            (Path(scratch) / name).rename(folder)
    inputs = {"input": np.load(folder / "input.npy")}
    return Export(folder / "model.onnx", inputs, np.load(folder / "exact.npy"))


def _write(name: str, folder: Path) -> None:
    network_name, _, exporter = name.partition("-")
    torch.manual_seed(0)
    network, shape = NETWORKS[network_name]()
    network.requires_grad_(False)
    torch.backends.mha.set_fastpath_enabled(False)  # TorchScript cannot export its fused operator.
    _settle_batch_norms(network, shape)
    example = torch.randn(shape)

    folder.mkdir()
    np.save(folder / "input.npy", example.numpy())
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(sys.stderr):
        path = folder / "model.onnx"
        dynamo = exporter == "dynamo"
        torch.onnx.export(
            network, (example,), path, input_names=["input"], dynamo=dynamo, verbose=False
        )
    exact = network.double()(example.double())
    np.save(folder / "exact.npy", (exact if torch.is_tensor(exact) else exact[0]).numpy())


def _settle_batch_norms(network: Any, shape: tuple[int, ...]) -> None:
    """Without true statistics, a seeded network's activations die out or blow up."""
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    network.eval()
    for layer in norms:
        layer.bias.normal_(0.0, 0.1)
        layer.momentum = 1.0  # One batch in training mode then sets the running statistics.
        layer.train()
    if norms:
        network(torch.randn(4, *shape[1:]))
    network.eval()


def _minilm() -> Export:
    try:
        model = Path(hf_hub_download(MINILM, "onnx/model.onnx"))
    except Exception as error:  # The client's errors have no common base.
        reason = str(error).strip().partition("\n")[0]
        raise BenchmarkError(f"cannot download {MINILM}: {reason}") from error
    tokens = np.random.default_rng(0).integers(1000, 30000, (2, 128))
    mask = np.ones_like(tokens)
    mask[1, 40:] = 0  # The second sentence is padded.
    segments = np.zeros_like(tokens)
    return Export(model, {"input_ids": tokens, "attention_mask": mask, "token_type_ids": segments})
