#!/usr/bin/env python3
"""Trains a small network on scikit-learn's handwritten digits, and fails below 97% held out."""

import argparse
import tempfile
import time
from pathlib import Path

from harness import cli, environment, machine
from harness.ingot_tools import require_tools
from harness.process import run_for_json

MIN_TOP1 = 0.97
EPOCHS = 20


def parse_arguments() -> argparse.Namespace:
    parser = cli.Parser(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the weights and the data's order")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    require_tools(arguments.build, "train-bench")
    environment.enter(arguments.venv)
    from harness import digits  # It needs the peers.

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        digits.write_images(folder / "train", folder / "held-out")
        digits.write_network(folder / "digits.onnx", arguments.seed)
        cli.log("Training")
        start = time.monotonic()
        result = run_for_json(
            "train-bench",
            [
                arguments.build / "bin" / "train-bench",
                f"--model={folder / 'digits.onnx'}",
                f"--data_dir={folder / 'train'}",
                f"--eval_dir={folder / 'held-out'}",
                f"--train_epochs={EPOCHS}",
                f"--seed={arguments.seed}",
                f"--cpu-kernels={arguments.cpu_kernels}",
                "--eval_steps=0",
                "--augmentation=mild",
                "--optimizer=adam",
                "--lr_schedule=cosine",
                "--json",
            ],
        )
        seconds = time.monotonic() - start

    (evaluation,) = result["evaluations"]
    print(
        f"Top-1 on {evaluation['images']} held-out digits: {evaluation['top1']:.1%}, "
        f"after {EPOCHS} epochs in {seconds:.1f} s.\nProcessor: {machine.describe_processor()}."
    )
    if evaluation["top1"] < MIN_TOP1:
        raise cli.BenchmarkError(f"the network stays below {MIN_TOP1:.0%}")


if __name__ == "__main__":
    cli.run_script(main)
