"""Usage: python -m harness.torch_trainer PRECISION THREADS BATCH STEPS FORM

Trains ResNet50 in PyTorch as train-bench does by default, and prints the same keys of JSON.
"""

import json
import resource
import statistics
import sys
import time

import torch
import torchvision

from harness.environment import KEPT_HEAP

WARM_UP_STEPS = 2

# Each with the environment that it needs.
FORMS = {
    "channels last": {},
    "channels first": {},
    "channels last, kept heap": KEPT_HEAP,
    "torch.compile, kept heap": KEPT_HEAP,
}


def main(precision: str, threads: str, batch: str, steps: str, form: str) -> None:
    torch.set_num_threads(int(threads))
    layout = torch.contiguous_format if form == "channels first" else torch.channels_last
    model = torchvision.models.resnet50().to(memory_format=layout)
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.01, fused=True)
    if form.startswith("torch.compile"):
        model = torch.compile(model)
    images = torch.randn(int(batch), 3, 224, 224).to(memory_format=layout)
    labels = torch.randint(1000, (int(batch),))

    rates = []
    for _ in range(WARM_UP_STEPS + int(steps)):
        start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        rates.append(int(batch) / (time.perf_counter() - start))
    result = {
        "images_per_second": statistics.mean(rates[WARM_UP_STEPS:]),
        "peak_rss_bytes": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
