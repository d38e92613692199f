"""Steps of ResNet50 in Ingot and in PyTorch, from the same weights and data."""

import copy
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torchvision
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from harness.process import run_for_json

STEPS = 3
LEARNING_RATE = 0.001


@dataclass(frozen=True)
class Outcome:
    losses: list[float]
    state: dict[str, Tensor]


def _train(start: nn.Module, images: Tensor, labels: Tensor, dtype: torch.dtype) -> Outcome:
    model = copy.deepcopy(start).to(dtype)
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE, momentum=0.9)
    losses = []
    for stages, stage_labels in zip(images.to(dtype), labels, strict=True):
        total = 0.0
        for batch, classes in zip(stages, stage_labels, strict=True):
            loss = nn.functional.cross_entropy(model(batch), classes) / len(stages)
            loss.backward()
            total += loss.item()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(total)
    return Outcome(losses, model.state_dict())


def _errors(start: nn.Module, outcome: Outcome, exact: Outcome) -> list[float]:
    def change(state: dict[str, Tensor], is_chosen: Callable[[str], bool]) -> Tensor:
        before = start.state_dict()
        names = [name for name in before if before[name].is_floating_point() and is_chosen(name)]
        return torch.cat([(state[name].double() - before[name]).flatten() for name in names])

    errors = [abs(a / b - 1) for a, b in zip(outcome.losses, exact.losses, strict=True)]
    for is_chosen in (lambda name: "running" not in name, lambda name: "running" in name):
        wanted = change(exact.state, is_chosen)
        errors.append(float((change(outcome.state, is_chosen) - wanted).norm() / wanted.norm()))
    return errors


def relative_errors(
    command: list[str | Path], seed: int, stages: int, batch: int, side: int
) -> dict[str, list[float]]:
    """For each engine, against PyTorch's float64: of each loss, of the change in the parameters,
    and of that in BatchNorm's statistics. `command` is train-steps."""
    torch.manual_seed(seed)
    start = torchvision.models.resnet50()
    # Branches at full strength would amplify any rounding, and that would hide a real error.
    for name, parameter in start.named_parameters():
        if name.endswith("bn3.weight"):
            nn.init.constant_(parameter, 0.25)
    images = torch.randn(STEPS, stages, batch, 3, side, side)
    labels = torch.randint(1000, (STEPS, stages, batch))
    with tempfile.TemporaryDirectory() as folder:
        save_file(start.state_dict(), f"{folder}/start")
        save_file({"images": images, "labels": labels}, f"{folder}/batches")
        files = [f"-weights={folder}/start", f"-batches={folder}/batches", f"-result={folder}/end"]
        flags = ["-model=resnet50", f"-learning-rate={LEARNING_RATE}", *files]
        ingot = Outcome(run_for_json("train-steps", [*command, *flags]), load_file(f"{folder}/end"))
    exact = _train(start, images, labels, torch.float64)
    outcomes = {"PyTorch fp32": _train(start, images, labels, torch.float32), "Ingot": ingot}
    return {name: _errors(start, outcome, exact) for name, outcome in outcomes.items()}
