"""One ONNX file in Ingot and in ONNX Runtime, on the same inputs."""

import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from harness.cli import BenchmarkError
from harness.exports import Export
from harness.logits import relative_error
from harness.process import run_for_json

MAX_ERROR = 1e-4


@dataclass(frozen=True)
class Comparison:
    error: float  # Against ONNX Runtime, in the worst output.
    exact_errors: tuple[float, float] | None  # Ingot's and ONNX Runtime's against float64.
    report: Any  # What model-runner printed.
    ort_ms: float

    @property
    def passed(self) -> bool:
        is_no_worse = self.exact_errors is not None and self.exact_errors[0] <= self.exact_errors[1]
        return self.error <= MAX_ERROR or is_no_worse


def compare(command: list[str | Path], export: Export, threads: int, runs: int) -> Comparison:
    """`command` is model-runner with its flags."""
    report, actual = _run_ingot(
        [*command, f"-num-threads={threads}", f"-iterations={runs}"], export
    )
    ort_ms, expected = _run_ort(export, threads, runs)
    shapes = [[output.shape for output in outputs] for outputs in (actual, expected)]
    if shapes[0] != shapes[1]:
        raise BenchmarkError(f"the outputs' shapes are {shapes[0]}, not {shapes[1]}")
    exact_errors = None
    if export.exact is not None:
        exact = export.exact
        exact_errors = relative_error(actual[0], exact), relative_error(expected[0], exact)
    return Comparison(max(map(relative_error, actual, expected)), exact_errors, report, ort_ms)


def _run_ingot(command: list[str | Path], export: Export) -> tuple[Any, list[Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        flags = [f"-model={export.model}", f"-output-dir={scratch}", "-json"]
        for name, tensor in export.inputs.items():
            np.save(f"{scratch}/{name}.npy", tensor)
            flags.append(f"-input={name}={scratch}/{name}.npy")
        report = run_for_json("model-runner", [*command, *flags])
        count = len(report["outputs"])
        return report, [np.load(f"{scratch}/output_{index}.npy") for index in range(count)]


def _run_ort(export: Export, threads: int, runs: int) -> tuple[float, list[Any]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(export.model, options, ["CPUExecutionProvider"])
    outputs = session.run(None, export.inputs)
    times_ms = []
    for _ in range(runs):
        start = time.perf_counter()
        session.run(None, export.inputs)
        times_ms.append(1000 * (time.perf_counter() - start))
    return statistics.median(times_ms), outputs
