"""Timing engines side by side on a machine whose speed drifts."""

import json
from collections.abc import Sequence

from harness.cli import BenchmarkError, log
from harness.engines import Case, Engine
from harness.logits import relative_error

# Against PyTorch's fp32 logits. Sound int8 arithmetic gives about 0.05 on the seeded models.
TOLERANCE = {"fp32": 1e-4, "int8": 0.1}


def check_outputs(engines: Sequence[Engine], case: Case) -> None:
    expected = json.loads(case.model.expected_logits.read_text())
    for engine in engines:
        error = relative_error(engine.logits(case), expected)
        if error > TOLERANCE[case.precision]:
            raise BenchmarkError(
                f"{engine.name} is wrong on {case}: its relative error against PyTorch is "
                f"{error:.1e}, above {TOLERANCE[case.precision]:.0e}"
            )
        log(f"{case}: {engine.name} has a relative error of {error:.1e}")


def best_medians_ms(engines: Sequence[Engine], case: Case, rounds: int, runs: int) -> list[float]:
    """Each engine's best round. They take turns, so that all meet the same conditions."""
    medians = []
    for number in range(1, rounds + 1):
        medians.append([engine.median_ms(case, runs) for engine in engines])
        times = (f"{e.name} {ms:.1f} ms" for e, ms in zip(engines, medians[-1], strict=True))
        log(f"{case}, round {number} of {rounds}: {', '.join(times)}")
    return [min(of_one_engine) for of_one_engine in zip(*medians, strict=True)]
