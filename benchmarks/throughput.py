#!/usr/bin/env python3
"""Compares the requests a second that Ingot, ONNX Runtime and OpenVINO serve to many requesters.

Each engine tries its settings for one turn each, and then the engines take turns at their best. It
prints Markdown tables, and fails if an engine does, or gives a wrong answer. All use every core
that this process may run on, so run it on an idle machine.
"""

import argparse
import os
import statistics
import tempfile

from harness import cli, environment, machine, report, seeded_models
from harness.ingot_tools import require_tools


def parse_arguments() -> argparse.Namespace:
    parser = cli.Parser(__doc__)
    add, count = parser.add_argument, cli.positive_integer
    add("--model", choices=["resnet50", "resnext101"], default="resnet50")
    add("--precision", choices=["int8", "fp32"], default="int8")
    add("--requesters", type=count, default=8, metavar="N", help="default: 8")
    add("--rounds", type=count, default=5, metavar="N", help="turns of each engine (default: 5)")
    add("--round-ms", type=count, default=2000, metavar="MS", help="of a turn (default: 2000)")
    return parser.parse_args()


def describe(setting: dict[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in setting.items())


def compare(arguments: argparse.Namespace, cache: str) -> None:
    from harness import serving  # It needs the peers.

    model = seeded_models.load(arguments.model, batch=1)
    cores = len(os.sched_getaffinity(0))
    load = serving.Load(model, arguments.precision, arguments.requesters, cores)
    flags = [f"-cpu-kernels={arguments.cpu_kernels}", f"-cache-dir={cache}"]
    ingot = serving.IngotServer(load, arguments.build, flags)
    peers = [serving.PeerServer(name, load) for name in ("ONNX Runtime", "OpenVINO")]
    engines: list[serving.IngotServer | serving.PeerServer] = [ingot, *peers]
    seconds = arguments.round_ms / 1000

    trials, best = [], {}
    for engine in engines:
        tried = [(engine.requests_per_second(each, seconds), each) for each in engine.settings()]
        best[engine] = max(tried, key=lambda trial: trial[0])[1]
        trials += [[engine.name, describe(setting), f"{rate:.1f}"] for rate, setting in tried]
        cli.log(f"{engine.name} is fastest with {describe(best[engine])}")
    ingot.check(best[ingot])

    rates: dict[object, list[float]] = {engine: [] for engine in engines}
    for number in range(1, arguments.rounds + 1):
        for engine in engines:
            rates[engine].append(engine.requests_per_second(best[engine], seconds))
        figures = ", ".join(f"{engine.name} {rates[engine][-1]:.1f}" for engine in engines)
        cli.log(f"Round {number} of {arguments.rounds}: {figures}")

    print(f"{arguments.model} {arguments.precision}, {load.requesters} requesters, ", end="")
    print(f"{cores} cores of {machine.describe_processor()}\n")
    report.print_table(["engine", "setting tried", "requests/s"], trials)
    print()
    report.print_table(
        ["engine", "setting", "best requests/s", "median", "Ingot's best over this"],
        [
            [
                engine.name,
                describe(best[engine]),
                f"{max(rates[engine]):.1f}",
                f"{statistics.median(rates[engine]):.1f}",
                f"{max(rates[ingot]) / max(rates[engine]):.2f}",
            ]
            for engine in engines
        ],
    )


def main() -> None:
    arguments = parse_arguments()
    require_tools(arguments.build, "model-runner", "resnet-bench")
    environment.enter(arguments.venv)
    with tempfile.TemporaryDirectory() as cache:
        compare(arguments, cache)


if __name__ == "__main__":
    cli.run_script(main)
