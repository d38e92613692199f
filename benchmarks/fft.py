#!/usr/bin/env python3
"""Measures fft-bench, and prints Markdown tables. Run it on an idle machine.

The sections (default: all): speed, beside PyTorch and FFTW-MPI on two cores; accuracy, against
float64; memory, of each rank; scaling, over ranks; and large, for many ranks and long messages.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import cli, environment, machine, report
from harness.ingot_tools import require_tools
from harness.process import run_for_json

Result = dict[str, Any]
CORES = 2
REQUIREMENTS = cli.REPOSITORY / "benchmarks" / "requirements-fft.txt"
PENCILS = "nx:b1,ny:b2,tny:b1,tnz:b2"


def mpirun(ranks: int) -> list[str]:
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    return ["mpirun", "-np", str(ranks), "--oversubscribe", *as_root]


def latency(result: Result) -> float:
    return float(result["latency_ms"]["p50"])


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: str) -> None:
        self.arguments = arguments
        self.folder = folder

    def ingot(self, *flags: str, ranks: int = 0) -> Result:
        launcher, threads = (mpirun(ranks), 1) if ranks else ([], CORES)
        tool = self.arguments.build / "bin" / "fft-bench"
        shared = [f"-num-threads={threads}", f"-cache-dir={self.folder}", "-json"]
        result: Result = run_for_json("fft-bench", [*launcher, tool, *shared, *flags])
        return result

    def pytorch(self, side: int, variables: dict[str, str]) -> Result:
        worker = [sys.executable, "-m", "harness.torch_fft"]
        result: Result = run_for_json(
            "PyTorch",
            [*worker, str(side), str(self.arguments.iterations), str(CORES)],
            cwd=cli.REPOSITORY / "benchmarks",
            env=os.environ | variables,
        )
        return result

    def fftw(self, side: int, form: str) -> Result:
        peer = self.arguments.build / "bin" / "fftw-peer"
        settings = [str(side), str(self.arguments.iterations), form, f"{self.folder}/wisdom"]
        result: Result = run_for_json("FFTW", [*mpirun(CORES), peer, *settings])
        return result

    def alternate(self, runs: dict[str, Callable[[], Result]]) -> dict[str, Result]:
        """Returns the median round of each."""
        rounds: dict[str, list[Result]] = {name: [] for name in runs}
        for _ in range(self.arguments.rounds):
            for name, run in runs.items():
                rounds[name].append(result := run())
                cli.log(f"{name}: {latency(result):.1f} ms")
                if not result["max_error"] < 1e-5:
                    raise cli.BenchmarkError(f"{name} is wrong by {result['max_error']}")
        middles = {name: statistics.median_low(map(latency, rounds[name])) for name in runs}
        return {
            name: next(result for result in results if latency(result) == middles[name])
            for name, results in rounds.items()
        }

    def timed(self, side: int, *flags: str, ranks: int = 0) -> Callable[[], Result]:
        iterations = f"--iterations={self.arguments.iterations}"
        cube = f"--cube_size={side}"
        return partial(self.ingot, cube, "--complex_field", iterations, *flags, ranks=ranks)

    def speed(self) -> None:
        require_tools(self.arguments.build, "fftw-peer")
        rows = []
        for side in self.arguments.cubes:
            results = self.alternate(
                {
                    "Ingot, threads": self.timed(side),
                    "PyTorch": partial(self.pytorch, side, {}),
                    "PyTorch, kept heap": partial(self.pytorch, side, environment.KEPT_HEAP),
                    "Ingot, ranks": self.timed(side, ranks=CORES),
                    "FFTW-MPI in place": partial(self.fftw, side, "in-place"),
                    "FFTW-MPI out of place": partial(self.fftw, side, "out-of-place"),
                }
            )
            times = [latency(result) for result in results.values()]
            ratios = [min(times[ours + 1 : ours + 3]) / times[ours] for ours in (0, 3)]
            rows.append([str(side), *(f"{time:.1f}" for time in times)])
            rows[-1] += [f"{ratio:.2f}" for ratio in ratios]
        report.print_table(["cube", *results, "ratio, threads", "ratio, ranks"], rows)

    def accuracy(self) -> None:
        meshes = {
            "one device": ("b1:1", "nx:b1,tny:b1"),
            "slabs": ("b1:3", "nx:b1,tny:b1"),
            "slabs of nz": ("b1:2", "nz:b1,tnx:b1"),
            "pencils": ("b1:3,b2:2", PENCILS),
            "batch": ("b1:2", "batch:b1"),
        }
        rows = []
        for volume in ("256,256,256", "240,240,240", "135,75,189", "127,131,257", "10,1009,4099"):
            row = [volume.replace(",", "x")]
            for name, (shape, layout) in meshes.items():
                flags = [f"--volume={volume}", f"--mesh_shape={shape}", f"--layout={layout}"]
                flags += ["--batch_size=2"] if name == "batch" else []
                result = self.ingot(*flags, "--complex_field", "--verify", "--iterations=1")
                row.append(f"{result['spectrum_error']:.1e}, {result['max_error']:.1e}")
            rows.append(row)
        report.print_table(["spectrum, round trip", *meshes], rows)

    def memory(self) -> None:
        rows = []
        for side, ranks, shape in (
            (256, 1, "b1:1"),
            (256, 2, "b1:2"),
            (256, 4, "b1:2,b2:2"),
            (256, 6, "b1:3,b2:2"),
            (512, 2, "b1:2"),
            (512, 8, "b1:8"),
        ):
            fresh = f"{self.folder}/{side}-{ranks}"  # The compiler's memory counts too.
            bench = Bench(self.arguments, fresh)
            run = partial(bench.ingot, f"--mesh_shape={shape}", "--iterations=2", ranks=ranks)
            idle = run("--cube_size=8")["peak_rss_bytes"]
            rows.append([str(side), shape, f"{idle / 1e6:.0f}"])
            for flags in ([], ["--complex_field"]):
                peak = run(f"--cube_size={side}", *flags)["peak_rss_bytes"]
                rows[-1].append(f"{(peak - idle) / (8 * side**3 / ranks):.2f}")
        report.print_table(["cube", "mesh", "idle MB", "shares, real", "shares, complex"], rows)

    def scaling(self) -> None:
        runs = {f"{ranks} ranks": self.timed(256, ranks=ranks) for ranks in (1, 2, 4, 8)}
        runs["2 ranks, no overlap"] = self.timed(256, "--exchange_chunks=1", ranks=2)
        runs["2 devices in a process"] = self.timed(256, "--mesh_shape=b1:2")
        runs["4 ranks, pencils"] = self.timed(256, "--mesh_shape=b1:2,b2:2", ranks=4)
        rows = [
            [
                name,
                f"{latency(result):.1f}",
                f"{result['arithmetic_ms']:.1f}",
                f"{result['exchange_ms']:.1f}",
                f"{result['bytes_exchanged'] / 1e6:.0f}",
            ]
            for name, result in self.alternate(runs).items()
        ]
        report.print_table(["cube 256", "ms", "arithmetic", "exchange", "MB moved"], rows)

    def large(self) -> None:
        rows = []
        for ranks, flags in (
            (32, "--cube_size=512 --batch_size=2 --mesh_shape=b1:32"),
            (6, "--cube_size=512 --batch_size=2 --mesh_shape=b1:3,b2:2"),
            # Each rank sends the other one message of more than 2^31 bytes.
            (2, "--volume=1040,1024,1024 --mesh_shape=b1:2 --exchange_chunks=1"),
        ):
            plan = self.ingot(*flags.split(), "--plan-only")
            result = self.ingot(*flags.split(), "--iterations=2", ranks=ranks)
            rows.append([f"`{flags}`", f"{latency(result):.0f}", f"{result['max_error']:.1e}"])
            rows[-1] += [f"{each['bytes_exchanged']:,}" for each in (result, plan)]
            rows[-1].append(f"{result['peak_rss_bytes'] / 1e6:.0f}")
        report.print_table(["flags", "ms", "error", "bytes moved", "planned", "peak MB"], rows)


def main() -> None:
    sections = ["speed", "accuracy", "memory", "scaling", "large"]
    parser = cli.Parser(__doc__, "fft")
    add, count = parser.add_argument, cli.positive_integer
    add("--sections", nargs="+", choices=sections, default=sections)
    add("--cubes", nargs="+", type=count, default=[128, 240, 256, 512], metavar="N", help="to time")
    add("--rounds", type=count, default=3, metavar="N", help="turns (default: 3)")
    add("--iterations", type=count, default=7, metavar="N", help="timed in a turn (default: 7)")
    arguments = parser.parse_args()
    require_tools(arguments.build, "fft-bench")
    if "speed" in arguments.sections:
        environment.enter(arguments.venv, REQUIREMENTS)
    print(machine.describe_processor())
    with tempfile.TemporaryDirectory() as folder:
        for section in arguments.sections:
            print(f"\n## {section}\n", flush=True)
            getattr(Bench(arguments, folder), section)()


if __name__ == "__main__":
    cli.run_script(main)
