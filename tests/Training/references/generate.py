"""Writes pytorch.safetensors, with three float64 steps of a small network for each optimizer, and
that network as ONNX files."""

import copy
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

FOLDER = Path(__file__).parent
STEPS = 3
LEARNING_RATE = 0.05


def network(dropout: float) -> nn.Module:
    layers = OrderedDict(
        conv1=nn.Conv2d(3, 4, 3, padding=1, bias=False),
        bn1=nn.BatchNorm2d(4),
        relu1=nn.ReLU(),
        pool=nn.MaxPool2d(3, 2, 1),
        conv2=nn.Conv2d(4, 4, 3, stride=2, padding=1, bias=False),
        bn2=nn.BatchNorm2d(4),
        relu2=nn.ReLU6(),
        mean=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        dropout=nn.Dropout(dropout),
        fc=nn.Linear(4, 5),
    )
    return nn.Sequential(layers)


def state_of(model: nn.Module, prefix: str) -> dict[str, torch.Tensor]:
    return {
        f"{prefix}/{name}": tensor.float().clone()
        for name, tensor in model.state_dict().items()
        if tensor.is_floating_point()
    }


torch.manual_seed(0)
start = network(0)
tensors = state_of(start, "start")
batches = [(torch.randn(4, 3, 9, 9) + 0.5, torch.randint(5, (4,))) for _ in range(2 * STEPS)]
for number, (images, labels) in enumerate(batches):
    tensors |= {f"images{number}": images, f"labels{number}": labels}


def train(name: str, make_optimizer: Callable[..., torch.optim.Optimizer], stages: int = 1) -> None:
    model = copy.deepcopy(start).double()
    optimizer = make_optimizer(model.parameters(), lr=LEARNING_RATE)
    losses = []
    for step in range(STEPS):
        optimizer.zero_grad()
        for x, y in batches[step * stages : (step + 1) * stages]:
            loss = nn.functional.cross_entropy(model(x.double()), y)
            (loss / stages).backward()
            losses.append(loss.item())
        optimizer.step()
    tensors.update(state_of(model, name), **{f"{name}/losses": torch.tensor(losses)})


train("adagrad", torch.optim.Adagrad)
train("sgd", partial(torch.optim.SGD, momentum=0.9, weight_decay=0.01))
train("plain_sgd", torch.optim.SGD)
train("adam", partial(torch.optim.Adam, weight_decay=0.01))
train("stages", partial(torch.optim.SGD, momentum=0.9, weight_decay=0.01), stages=2)
save_file(tensors, FOLDER / "pytorch.safetensors")

for file, model, mode in [
    ("eval.onnx", start, torch.onnx.TrainingMode.EVAL),
    ("training.onnx", network(0.25), torch.onnx.TrainingMode.TRAINING),
]:
    torch.onnx.export(
        model,
        (batches[0][0],),
        FOLDER / file,
        input_names=["images"],
        training=mode,
        do_constant_folding=False,
        dynamo=False,
    )
