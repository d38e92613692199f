#!/usr/bin/env python3
"""Measures what a call from Python adds to a run, against model-runner's call from C++.

The networks negate a few numbers, so that little but the call remains. Needs the package ingot,
and model-runner on the path.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import ingot

CALLS = 20_000
ROUNDS = 5


def negations(count: int) -> str:
    lines = ["ingot 1", "function negations {"]
    for i in range(count):
        lines += [f"%x{i} = Input : f32[1,16]", f"%y{i} = Neg(%x{i})"]
    lines += [f"output y{i} = %y{i}" for i in range(count)]
    return "\n".join([*lines, "}", ""])


def microseconds_from_cpp(path: Path) -> float:
    command = ["model-runner", f"-model={path}", f"-iterations={CALLS}", "-json"]
    return 1e3 * float(json.loads(subprocess.check_output(command))["latency_ms"]["p50"])


def microseconds_from_python(model: ingot.Model) -> float:
    feed = {info.name: np.ones((1, 16), np.float32) for info in model.inputs}
    times = []
    for _ in range(CALLS):
        start = time.perf_counter_ns()
        model.run(feed)
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times) / 1e3


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| inputs and outputs | C++, µs | Python, µs | added, µs |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for count in (1, 3, 8):
            path = Path(folder, f"{count}.ingot")
            path.write_text(negations(count))
            model = ingot.compile(path)
            rounds = [
                (microseconds_from_cpp(path), microseconds_from_python(model))
                for _ in range(ROUNDS)
            ]
            cpp, python = map(min, zip(*rounds, strict=True))
            print(f"| {count} each | {cpp:.1f} | {python:.1f} | {python - cpp:.1f} |")


if __name__ == "__main__":
    main()
