"""Flags, progress and errors, the same in every script."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

REPOSITORY = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot"
BACKENDS = ["CPU", "Interpreter", "OpenCL", "CUDA"]


class BenchmarkError(Exception):
    """A failure that one line explains."""


class Parser(argparse.ArgumentParser):
    """A parser that starts with the shared flags."""

    def __init__(self, description: str, packages: str = "peers") -> None:
        """Scripts whose pins differ have different `packages`, and so different environments."""
        super().__init__(description=description)
        variable = f"INGOT_{packages.upper()}_VENV"
        self.add_argument(
            "--build",
            type=Path,
            default=REPOSITORY / "build",
            metavar="DIR",
            help="Ingot's build folder (default: %(default)s)",
        )
        self.add_argument(
            "--venv",
            type=Path,
            default=os.environ.get(variable) or CACHE / packages,
            metavar="DIR",
            help=f"where the packages are installed (default: ${variable}, now %(default)s)",
        )
        self.add_argument(
            "--cpu-kernels",
            choices=["auto", "generated", "onednn", "xsmm"],
            default="generated",
            help="the kernels that Ingot runs (default: %(default)s)",
        )

    def error(self, message: str) -> NoReturn:
        raise BenchmarkError(message)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive integer")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from error


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_script(main: Callable[[], None]) -> None:
    try:
        main()
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted")
