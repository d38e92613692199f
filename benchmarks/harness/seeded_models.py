"""Networks with seeded weights, made once and cached in the formats of every engine."""

import json
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_file

from harness import images, ort_quantizer
from harness.cli import CACHE, log

# Raise the number with any change that alters the files.
MODELS_FOLDER = CACHE / "models-1"
TIMM_NAMES = {"resnet50": "resnet50", "resnext101": "resnext101_32x4d"}

# With branches at full strength a random network amplifies rounding errors from block to block,
# which a trained one does not.
RESIDUAL_DAMPING = 0.15


@dataclass(frozen=True)
class SeededModel:
    """The files of one network, with one input and PyTorch's answer to it."""

    name: str
    folder: Path

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def image(self) -> Path:
        return self.folder / "input.png"

    @property
    def tensor(self) -> Path:
        """The image after normalization."""
        return self.folder / "input.npy"

    @property
    def expected_logits(self) -> Path:
        return self.folder / "logits.json"

    def onnx(self, precision: str) -> Path:
        return self.folder / f"{precision}.onnx"


def load(name: str) -> SeededModel:
    model = SeededModel(name, MODELS_FOLDER / name)
    if not model.folder.exists():
        log(f"Making {name} in {model.folder}")
        MODELS_FOLDER.mkdir(parents=True, exist_ok=True)
        # The folder appears whole or not at all.
        with tempfile.TemporaryDirectory(dir=MODELS_FOLDER) as scratch:
            draft = SeededModel(name, Path(scratch) / name)
            _write(draft)
            draft.folder.rename(model.folder)
    return model


def _write(model: SeededModel) -> None:
    network = _make_network(TIMM_NAMES[model.name])
    image = images.synthetic_crop(seed=0)
    batch = images.to_batch([image])

    model.folder.mkdir()
    image.save(model.image)
    np.save(model.tensor, batch.numpy())
    model.expected_logits.write_text(json.dumps(network(batch)[0].tolist()))
    save_file(network.state_dict(), model.weights)
    # The TorchScript exporter is deprecated, but it needs no further package.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network, (batch,), model.onnx("fp32"), input_names=["input"], dynamo=False
        )
    ort_quantizer.quantize(model.onnx("fp32"), model.onnx("int8"), {"input": batch.numpy()})


def _make_network(timm_name: str) -> torch.nn.Module:
    """A network whose activations stay alive, and near unit size, up to the last layer."""
    torch.manual_seed(0)
    network = timm.create_model(timm_name).requires_grad_(False)
    for name, layer in network.named_modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            strength = RESIDUAL_DAMPING if name.endswith("bn3") else 1.0
            layer.weight.uniform_(0.8, 1.2).mul_(strength)
            layer.bias.normal_(0.0, 0.1).mul_(strength)
            layer.momentum = 1.0  # One batch in training mode then sets the running statistics.
    network.train()(images.to_batch([images.synthetic_crop(seed) for seed in range(1, 5)]))
    return network.eval()
