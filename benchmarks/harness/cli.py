"""Flags, progress and errors, the same in every script."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

REPOSITORY = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot"


class BenchmarkError(Exception):
    """A failure that one line explains."""


class Parser(argparse.ArgumentParser):
    """A parser that starts with the shared flags."""

    def __init__(self, description: str) -> None:
        super().__init__(description=description)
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
            default=os.environ.get("INGOT_PEERS_VENV") or CACHE / "peers",
            metavar="DIR",
            help="where the peers are installed (default: $INGOT_PEERS_VENV, now %(default)s)",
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


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_script(main: Callable[[], None]) -> None:
    try:
        main()
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted")
