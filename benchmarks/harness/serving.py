"""The engines as servers: the settings that each tries, and one timed turn at a setting."""

import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.cli import REPOSITORY, BenchmarkError
from harness.engines import KEEP_FREED_MEMORY
from harness.logits import relative_error
from harness.process import run_for_json
from harness.seeded_models import SeededModel
from harness.speed import TOLERANCE

Setting = dict[str, Any]


@dataclass(frozen=True)
class Load:
    model: SeededModel
    precision: str
    requesters: int
    cores: int

    def splits(self) -> list[tuple[int, int]]:
        """Threads for a request, and requests at once, that together fill the cores."""
        divisors = [threads for threads in range(1, self.cores + 1) if self.cores % threads == 0]
        return [(threads, min(self.cores // threads, self.requesters)) for threads in divisors]

    def check(self, engine: str, output: Path) -> None:
        actual, expected = np.load(output), np.load(self.model.expected)
        error = relative_error(actual, expected) if actual.shape == expected.shape else np.inf
        if error > TOLERANCE[self.precision]:
            raise BenchmarkError(f"{engine} has a relative error of {error:.1e} against PyTorch")


class IngotServer:
    name = "Ingot"

    def __init__(self, load: Load, build: Path, flags: list[str]) -> None:
        self._load = load
        self._tools = build / "bin"
        (image,) = load.model.inputs.values()
        self._flags = [f"-model={load.model.onnx(load.precision)}", f"-input={image}", *flags]

    def settings(self) -> list[Setting]:
        cores, requesters = self._load.cores, self._load.requesters
        replicas = min(cores, requesters)
        return [
            {"num-threads": 1, "replicationCount": replicas},
            {"num-threads": cores, "replicationCount": 1},
            {"num-threads": cores, "replicationCount": replicas},
            {
                "num-threads": 1,
                "replicationCount": replicas,
                "maxBatchSize": max(requesters // replicas // 2, 1),
            },
        ]

    def requests_per_second(self, setting: Setting, seconds: float) -> float:
        return float(self._bench(setting, f"-duration={seconds}")["requests_per_second"])

    def check(self, setting: Setting) -> None:
        """The model against PyTorch, and the answers under load against the Interpreter."""
        with tempfile.TemporaryDirectory() as scratch:
            self._run("model-runner", f"-output-dir={scratch}")
            self._load.check(self.name, Path(scratch) / "output_0.npy")
        self._bench(setting, f"-numBatches={2 * self._load.requesters}", "-verify")

    def _bench(self, setting: Setting, *flags: str) -> Any:
        return self._run(
            "resnet-bench",
            "-precision=fp32",  # It converts nothing: the file is quantized already.
            "-dumpDAG=false",
            f"-numRequesters={self._load.requesters}",
            *(f"-{name}={value}" for name, value in setting.items()),
            *flags,
        )

    def _run(self, tool: str, *flags: str) -> Any:
        return run_for_json(self.name, [self._tools / tool, *self._flags, *flags, "-json"])


class PeerServer:
    """Each turn is a process of its own, whose last answer is checked."""

    def __init__(self, name: str, load: Load) -> None:
        self.name = name
        self._load = load

    def settings(self) -> list[Setting]:
        load = self._load
        if self.name == "ONNX Runtime":
            splits = dict.fromkeys([*load.splits(), (1, load.requesters)])
            return [{"threads": threads, "callers": callers} for threads, callers in splits]
        return [
            {"PERFORMANCE_HINT": "THROUGHPUT"},
            *(
                {"INFERENCE_NUM_THREADS": load.cores, "NUM_STREAMS": str(streams)}
                for _, streams in load.splits()
            ),
        ]

    def requests_per_second(self, setting: Setting, seconds: float) -> float:
        load = self._load
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch) / "output.npy"
            job = {
                "peer": self.name,
                "folder": str(load.model.folder),
                "precision": load.precision,
                "requesters": load.requesters,
                "setting": setting,
                "seconds": seconds,
                "output": str(output),
            }
            rate = run_for_json(
                self.name,
                [sys.executable, "-m", "harness.serving_worker", json.dumps(job)],
                cwd=REPOSITORY / "benchmarks",
                env=os.environ | KEEP_FREED_MEMORY,
            )
            load.check(self.name, output)
        return float(rate)
