#!/usr/bin/env python3
"""Runs the onnx package's node cases through model-runner, and fails if one is wrong or crashes."""

import argparse
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import cli, environment
from harness.ingot_tools import require_tools

REQUIREMENTS = cli.REPOSITORY / "benchmarks" / "requirements-suite.txt"


def parse_arguments() -> argparse.Namespace:
    parser = cli.Parser(__doc__, packages="suite")
    add = parser.add_argument
    add("-k", type=cli.pattern, default="", metavar="REGEX", help="only the cases that match")
    add("-v", "--verbose", action="store_true", help="print the refused cases too")
    add("--backend", choices=cli.BACKENDS, default="CPU", help="(default: %(default)s)")
    add(
        "--jobs",
        type=cli.positive_integer,
        default=len(os.sched_getaffinity(0)),
        metavar="N",
        help="cases that run at once (default: %(default)s)",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    require_tools(arguments.build, "model-runner")
    environment.enter(arguments.venv, REQUIREMENTS)
    from harness.node_cases import Verdict, find_cases, run_case  # This needs the packages.

    cases = [case for case in find_cases() if arguments.k.search(case.name)]
    if not cases:
        raise cli.BenchmarkError(f"-k: no case matches '{arguments.k.pattern}'")
    command: list[str | Path] = [arguments.build / "bin" / "model-runner"]
    command.append(f"-backend={arguments.backend}")
    if arguments.backend == "CPU":
        command.append(f"-cpu-kernels={arguments.cpu_kernels}")

    totals: Counter[Verdict] = Counter()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = pool.map(lambda case: run_case(command, case), cases)
        for case, (verdict, message) in zip(cases, outcomes, strict=True):
            totals[verdict] += 1
            if verdict is not Verdict.PASS and (
                arguments.verbose or verdict is not Verdict.REFUSED
            ):
                print(f"{verdict.value:<8}{case.name}: {message}", flush=True)

    counts = ", ".join(f"{totals[verdict]} {verdict.value.lower()}" for verdict in Verdict)
    print(f"{len(cases)} cases on {arguments.backend}: {counts}", flush=True)
    if totals[Verdict.WRONG] or totals[Verdict.CRASH]:
        raise cli.BenchmarkError("some cases are wrong or crash")


if __name__ == "__main__":
    cli.run_script(main)
