"""The engines whose speed is compared. Every call runs in a fresh process."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from harness.cli import REPOSITORY
from harness.ingot_tools import IngotNetwork
from harness.process import run_for_json
from harness.seeded_models import SeededModel


@dataclass(frozen=True)
class Case:
    model: SeededModel
    precision: str
    threads: int

    def __str__(self) -> str:
        return f"{self.model.name} {self.precision} with {self.threads} thread(s)"


class Engine(Protocol):
    name: str

    def logits(self, case: Case) -> list[float]: ...

    def median_ms(self, case: Case, runs: int) -> float: ...


class Ingot:
    name = "Ingot"

    def __init__(self, build: Path, cpu_kernels: str) -> None:
        self._build = build
        self._cpu_kernels = cpu_kernels

    def logits(self, case: Case) -> list[float]:
        network, image = self._network(case), case.model.image
        threads = f"-num-threads={case.threads}"
        if case.precision == "fp32":
            return network.logits(image, threads)
        with tempfile.TemporaryDirectory() as scratch:
            profile = Path(scratch) / "profile.yaml"
            network.logits(image, threads, f"-dump-profile={profile}")
            return network.logits(image, threads, f"-load-profile={profile}")

    def median_ms(self, case: Case, runs: int) -> float:
        return self._network(case).median_ms(
            f"-input={case.model.image}",
            f"-precision={case.precision}",
            f"-numThreads={case.threads}",
            f"-numBatches={runs}",
        )

    def _network(self, case: Case) -> IngotNetwork:
        return IngotNetwork(self._build, self._cpu_kernels, case.model.name, case.model.weights)


class OnnxRuntime:
    name = "ONNX Runtime"

    def logits(self, case: Case) -> list[float]:
        return list(self._run(case, runs=1)["logits"])

    def median_ms(self, case: Case, runs: int) -> float:
        return float(self._run(case, runs)["median_ms"])

    def _run(self, case: Case, runs: int) -> Any:
        worker = [sys.executable, "-m", "harness.ort_worker"]
        files = [case.model.onnx(case.precision), case.model.tensor]
        command: list[str | Path] = [*worker, *files, str(case.threads), str(runs)]
        return run_for_json(self.name, command, folder=REPOSITORY / "benchmarks")
