#!/usr/bin/env python3
"""Compares Ingot with ONNX Runtime on real ONNX exports, and fails if an answer strays."""

import argparse
import os
from pathlib import Path

from harness import cli, environment, machine, report
from harness.ingot_tools import require_tools

EXPORT_REQUIREMENTS = cli.REPOSITORY / "benchmarks" / "requirements-exports.txt"
HEADER = [
    "model",
    "against ORT",
    "against float64",
    "ORT against float64",
    "compile s",
    "peak MB",
    "Ingot ms",
    "ORT ms",
]


def parse_arguments() -> argparse.Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("-k", type=cli.pattern, default="", metavar="REGEX", help="only the models that match")
    add("--backend", choices=cli.BACKENDS, default="CPU", help="(default: %(default)s)")
    add("--runs", type=cli.positive_integer, default=5, metavar="N", help="timed runs (default: 5)")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    require_tools(arguments.build, "model-runner")
    environment.enter(arguments.venv)
    environment.enter(arguments.venv, EXPORT_REQUIREMENTS)
    from harness import export_check, exports  # These need the peers.

    names = list(filter(arguments.k.search, exports.NAMES))
    if not names:
        raise cli.BenchmarkError(f"-k matches none of {', '.join(exports.NAMES)}")
    command: list[str | Path] = [arguments.build / "bin" / "model-runner"]
    command.append(f"-backend={arguments.backend}")
    if arguments.backend == "CPU":
        command.append(f"-cpu-kernels={arguments.cpu_kernels}")
    threads = len(os.sched_getaffinity(0))

    rows, failures = [], []
    for name in names:
        cli.log(f"Running {name}")
        try:
            result = export_check.compare(command, exports.load(name), threads, arguments.runs)
        except cli.BenchmarkError as error:
            cli.log(f"{name}: {error}")
            failures.append(name)
            continue
        if not result.passed:
            failures.append(name)
        rows.append(
            [
                name,
                f"{result.error:.1e}",
                *([f"{error:.1e}" for error in result.exact_errors or ()] or ["", ""]),
                f"{result.report['compile_ms'] / 1e3:.1f}",
                f"{result.report['peak_rss_bytes'] / 1e6:.0f}",
                f"{result.report['latency_ms']['p50']:.1f}",
                f"{result.ort_ms:.1f}",
            ]
        )
    report.print_table(HEADER, rows)
    print(f"\nProcessor: {machine.describe_processor()}. Threads: {threads}.", flush=True)
    if failures:
        raise cli.BenchmarkError(f"these failed or are too far off: {', '.join(failures)}")


if __name__ == "__main__":
    cli.run_script(main)
