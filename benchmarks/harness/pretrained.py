"""The pretrained ResNet50 in PyTorch, which is the reference for accuracy."""

from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file

from harness import images
from harness.cli import BenchmarkError
from harness.scores import Predictions

HUB_NAME = "timm/resnet50.a1_in1k"


def download_weights() -> Path:
    try:
        return Path(hf_hub_download(HUB_NAME, "model.safetensors"))
    except Exception as error:  # The client's errors have no common base.
        reason = str(error).strip().partition("\n")[0]
        raise BenchmarkError(f"cannot download {HUB_NAME}: {reason}") from error


class TorchResNet50:
    def __init__(self, weights: Path) -> None:
        self._network = timm.create_model("resnet50").eval().requires_grad_(False)
        self._network.load_state_dict(load_file(weights))

    def logits(self, crop: Image.Image) -> list[float]:
        return list(self._run(crop).tolist())

    def top5(self, photographs: list[Path]) -> Predictions:
        return {
            path: self._run(images.read_crop(path)).topk(5).indices.tolist() for path in photographs
        }

    def _run(self, crop: Image.Image) -> torch.Tensor:
        return self._network(images.to_batch([crop]))[0]
