#!/usr/bin/env python3
"""Compares Ingot's speed with ONNX Runtime's at batch 1, and prints a Markdown table.

Run it on an idle machine: a thread pool that has to share its cores can be three times slower.
"""

import argparse
import importlib.metadata
import itertools

from harness import cli, environment, report
from harness.ingot_tools import require_tools

MODELS = ["resnet50", "resnext101"]
PRECISIONS = ["fp32", "int8"]


def parse_arguments() -> argparse.Namespace:
    parser = cli.Parser(__doc__)
    count = cli.positive_integer
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--threads", nargs="+", type=count, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=count, default=5, help="turns of each engine (default: 5)")
    parser.add_argument("--runs", type=count, default=20, help="timed runs a turn (default: 20)")
    return parser.parse_args()


def compare(arguments: argparse.Namespace) -> None:
    # These need the peers.
    from harness import seeded_models, speed
    from harness.engines import Case, Engine, Ingot, OnnxRuntime

    engines: list[Engine] = [Ingot(arguments.build, arguments.cpu_kernels), OnnxRuntime()]
    models = map(seeded_models.load, arguments.models)
    settings = itertools.product(models, arguments.precisions, arguments.threads)
    cases = list(itertools.starmap(Case, settings))
    for case in cases:
        speed.check_outputs(engines, case)

    rows = []
    for case in cases:
        ingot_ms, peer_ms = speed.best_medians_ms(engines, case, arguments.rounds, arguments.runs)
        figures = [f"{ingot_ms:.1f}", f"{peer_ms:.1f}", f"{peer_ms / ingot_ms:.2f}"]
        rows.append([case.model.name, case.precision, str(case.threads), *figures])

    header = ["model", "precision", "threads", "Ingot, ms", "ONNX Runtime, ms", "ratio"]
    report.print_table(header, rows)
    print(
        f"\nProcessor: {report.describe_processor()}.\n"
        f"Ingot with `-cpu-kernels={arguments.cpu_kernels}`; "
        f"ONNX Runtime {importlib.metadata.version('onnxruntime')}.\n"
        f"Batch 1; the best of {arguments.rounds} medians of {arguments.runs} runs. "
        "A ratio above 1 means that Ingot is faster."
    )


def main() -> None:
    arguments = parse_arguments()
    require_tools(arguments.build, "resnet-bench", "image-classifier")
    environment.enter(arguments.venv)
    compare(arguments)


if __name__ == "__main__":
    cli.run_script(main)
