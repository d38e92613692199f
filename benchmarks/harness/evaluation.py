"""Running PyTorch and Ingot on the same photographs."""

import tempfile
from pathlib import Path

from harness import images
from harness.cli import log
from harness.ingot_tools import IngotNetwork
from harness.logits import relative_error
from harness.pretrained import TorchResNet50
from harness.scores import Predictions


def worst_logit_error(
    ingot: IngotNetwork, reference: TorchResNet50, photographs: list[Path]
) -> float:
    """Both get the same tensors, as PNG crops, so that decoding and resizing play no part."""
    errors = []
    with tempfile.TemporaryDirectory() as scratch:
        png = Path(scratch) / "crop.png"
        for crop in map(images.read_crop, photographs):
            crop.info.clear()  # A colour profile would invite a decoder to change the pixels.
            crop.save(png)
            errors.append(relative_error(ingot.logits(png), reference.logits(crop)))
    return max(errors)


def classify_at_each_precision(
    ingot: IngotNetwork, calibrate: Path, evaluate: Path
) -> dict[str, Predictions]:
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch) / "profile.yaml"
        log("Calibrating Ingot")
        ingot.top5(calibrate, f"-dump-profile={profile}")

        precision_flags = {
            "fp32": [],
            "fp16": ["-convert-to-fp16"],
            "bf16": ["-convert-to-fp16", "-fp16-format=bfloat16"],
            "int8": [f"-load-profile={profile}"],
        }
        predictions = {}
        for precision, flags in precision_flags.items():
            log(f"Classifying with Ingot in {precision}")
            predictions[precision] = ingot.top5(evaluate, *flags)
        return predictions
