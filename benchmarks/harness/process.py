"""Running an engine in a process of its own."""

import json
import subprocess
from pathlib import Path
from typing import Any

from harness.cli import BenchmarkError


def run_for_json(name: str, command: list[str | Path], folder: Path | None = None) -> Any:
    """Runs a command that prints one JSON value, and returns that value."""
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        last_words = result.stderr.strip().rpartition("\n")[2] or "no message"
        raise BenchmarkError(f"{name} failed with status {result.returncode}: {last_words}")
    try:
        return json.loads(result.stdout)
    except json.JSONDecodeError as error:
        raise BenchmarkError(f"{name} did not print JSON: {error}") from error
