"""Running an engine in a process of its own."""

import json
import subprocess
from pathlib import Path
from typing import Any

from harness.cli import BenchmarkError


def describe_failure(name: str, status: int, messages: str) -> str:
    last_words = messages.strip().rpartition("\n")[2] or "no message"
    return f"{name} failed with status {status}: {last_words}"


def run_for_json(name: str, command: list[str | Path], **options: Any) -> Any:
    """Runs a command that prints one JSON value, and returns that value."""
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    if result.returncode != 0:
        raise BenchmarkError(describe_failure(name, result.returncode, result.stderr))
    try:
        return json.loads(result.stdout)
    except json.JSONDecodeError as error:
        raise BenchmarkError(f"{name} did not print JSON: {error}") from error
