#!/usr/bin/env python3
"""Measures the training of ResNet50, and prints Markdown tables. Run it on an idle machine.

The sections (default: all): gradients, against PyTorch's float64; speed and memory beside PyTorch;
devices, for two of one core each; auto, against manual settings; and lms, for the memory budget.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from harness import cli, environment, machine, report
from harness.ingot_tools import require_tools
from harness.process import run_for_json

Result = dict[str, Any]
MEBIBYTE = 1 << 20
# ResNet50's weights, their gradients and Adagrad's sums.
FIXED_BYTES = 3 * 4 * 25_557_032


class Bench:
    def __init__(self, arguments: argparse.Namespace, cache: str) -> None:
        self.arguments = arguments
        self.cache = cache

    def ingot(self, *flags: str, launcher: tuple[str, ...] = ()) -> Result:
        command = [
            *launcher,
            self.arguments.build / "bin" / "train-bench",
            "--model=resnet50",
            "--warmup_steps=1",
            f"--train_steps={1 + self.arguments.steps}",
            f"-cpu-kernels={self.arguments.cpu_kernels}",
            f"-cache-dir={self.cache}",
            "-json",
        ]
        result: Result = run_for_json("train-bench", [*command, *flags])
        return result

    def pytorch(self, precision: str, form: str, variables: dict[str, str]) -> Result:
        worker = [sys.executable, "-m", "harness.torch_trainer"]
        settings = [precision, "2", "16", str(self.arguments.steps), form]
        result: Result = run_for_json(
            "PyTorch",
            [*worker, *settings],
            cwd=cli.REPOSITORY / "benchmarks",
            env=os.environ | variables,
        )
        return result

    def alternate(self, runs: dict[str, Callable[[], Result]]) -> dict[str, Result]:
        """Prints each one's best round, beside the first one's, and returns those rounds."""
        rounds: dict[str, list[Result]] = {name: [] for name in runs}
        for _ in range(self.arguments.rounds):
            for name, run in runs.items():
                rounds[name].append(run())
                cli.log(f"{name}: {rounds[name][-1]['images_per_second']:.2f} images/s")
        best = {
            name: max(results, key=lambda result: result["images_per_second"])
            for name, results in rounds.items()
        }
        first = next(iter(best.values()))
        rows = [
            [
                name,
                f"{result['images_per_second']:.2f}",
                f"{result['images_per_second'] / first['images_per_second']:.2f}",
                f"{result['peak_rss_bytes'] / 1e6:.0f}",
                f"{result['peak_rss_bytes'] / first['peak_rss_bytes']:.2f}",
            ]
            for name, result in best.items()
        ]
        report.print_table(["run", "images/s", "over the first", "peak MB", "over the first"], rows)
        return best

    def gradients(self) -> None:
        from harness import training_check  # It needs the peers.

        command = [self.arguments.build / "bin" / "train-steps"]
        rows = []
        for stages, batch in ((1, 8), (4, 2)):
            for seed in range(self.arguments.rounds):
                errors = training_check.relative_errors(command, seed, stages, batch, side=224)
                for name, figures in errors.items():
                    rows.append([f"{stages}x{batch}", str(seed), name])
                    rows[-1] += [f"{error:.1e}" for error in figures]
        header = ["stages x batch", "seed", "engine", "loss 1", "loss 2", "loss 3"]
        report.print_table([*header, "parameters' change", "statistics' change"], rows)

    def speed(self) -> None:
        from harness.torch_trainer import FORMS

        for precision in ["fp32", "bf16"] if machine.has_bf16() else ["fp32"]:
            runs: dict[str, Callable[[], Result]] = {
                f"PyTorch {precision}, {form}": partial(self.pytorch, precision, form, variables)
                for form, variables in FORMS.items()
                if self.arguments.forms.search(form)
            }
            runs[f"Ingot {precision}"] = partial(
                self.ingot, "--batch_size=16", "-num-threads=2", f"--dtype={precision}"
            )
            self.alternate(runs)

    def devices(self) -> None:
        one_core = ("--batch_size=16", "-num-threads=1")

        def independent() -> Result:
            with ThreadPoolExecutor() as pool:
                futures = [pool.submit(self.ingot, *one_core) for _ in range(2)]
            keys = ("images_per_second", "peak_rss_bytes")
            return {key: sum(future.result()[key] for future in futures) for key in keys}

        mpirun = ("mpirun", "-np", "2", *(["--allow-run-as-root"] if os.geteuid() == 0 else []))
        best = self.alternate(
            {
                "two independent runs": independent,
                "two devices": partial(
                    self.ingot, "--batch_size=16", "-num-threads=2", "--device_num=2"
                ),
                "two ranks": partial(self.ingot, *one_core, launcher=mpirun),
            }
        )
        compare_losses("Ranks and devices", best["two ranks"], best["two devices"])
        for optimizer in ("adagrad", "sgd"):
            run = partial(self.ingot, f"--optimizer={optimizer}")
            three = run("--device_num=3", "--batch_size=16")
            compare_losses(f"3x16 and 1x48 with {optimizer}", three, run("--batch_size=48"))

    def auto(self) -> None:
        runs: dict[str, Callable[[], Result]] = {
            "--auto_mode": partial(self.ingot, "--auto_mode", "--global_batch_size=32")
        }
        for devices, batch, stages in ((1, 32, 1), (1, 16, 2), (1, 8, 4), (2, 16, 1), (2, 8, 2)):
            flags = (f"--device_num={devices}", f"--batch_size={batch}", f"--stage_num={stages}")
            runs[" ".join(flags)] = partial(self.ingot, *flags)
        self.alternate(runs)

    def lms(self) -> None:
        plain = partial(self.ingot, "--batch_size=64")
        peak = plain("--train_steps=2")["peak_device_bytes"]
        budget = (FIXED_BYTES + (peak - FIXED_BYTES) // 3) // MEBIBYTE
        best = self.alternate(
            {"plain": plain, "--use_lms": partial(plain, "--use_lms", f"--device_memory={budget}")}
        )
        whole, fitted = best.values()
        saved = peak - fitted["peak_device_bytes"]
        fall = whole["peak_rss_bytes"] - fitted["peak_rss_bytes"]
        print(f"\nOf {peak // MEBIBYTE} MiB, with a budget of {budget}, it used ", end="")
        print(f"{fitted['peak_device_bytes'] // MEBIBYTE}. ", end="")
        print(f"Resident memory fell by {fall / saved:.2f} of what that saved.")
        compare_losses("With and without --use_lms", fitted, whole)

        small = self.ingot("--batch_size=16")
        budget = int(small["peak_device_bytes"] / 2.5) // MEBIBYTE
        paged = self.ingot("--batch_size=16", "--cuda_memory=3", f"--device_memory={budget}")
        compare_losses(f"With and without paging in {budget} MiB", paged, small)
        print(f"That makes {paged['images_per_second']:.2f} images/s ", end="")
        print(f"in {paged['peak_rss_bytes'] / 1e6:.0f} MB.")


def compare_losses(what: str, first: Result, second: Result) -> None:
    pairs = zip(first["losses"], second["losses"], strict=True)
    print(f"\n{what}: the losses differ by", ", ".join(f"{abs(a / b - 1):.1e}" for a, b in pairs))


def main() -> None:
    sections = ["gradients", "speed", "devices", "auto", "lms"]
    parser = cli.Parser(__doc__)
    add, count = parser.add_argument, cli.positive_integer
    add("--sections", nargs="+", choices=sections, default=sections)
    add("--rounds", type=count, default=3, metavar="N", help="turns, or seeds (default: 3)")
    add("--steps", type=count, default=4, metavar="N", help="timed in a turn (default: 4)")
    add("--forms", type=cli.pattern, default="", metavar="REGEX", help="of PyTorch (default: all)")
    arguments = parser.parse_args()
    require_tools(arguments.build, "train-bench", "train-steps")
    environment.enter(arguments.venv)
    print(machine.describe_processor())
    with tempfile.TemporaryDirectory() as cache:
        for section in arguments.sections:
            print(f"\n## {section}\n", flush=True)
            getattr(Bench(arguments, cache), section)()


if __name__ == "__main__":
    cli.run_script(main)
