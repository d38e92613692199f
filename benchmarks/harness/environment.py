"""The virtual environment that holds the pinned peers."""

import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

from harness.cli import REPOSITORY, BenchmarkError, log

REQUIREMENTS = REPOSITORY / "benchmarks" / "requirements.txt"
# By default glibc gives each large tensor's pages back, and they fault again in the next step.
KEPT_HEAP = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


def enter(venv: Path, requirements: Path = REQUIREMENTS) -> None:
    """Restarts the running script inside `venv`, and installs the peers that it lacks."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    python = venv.absolute() / "bin" / "python"
    if Path(sys.prefix).resolve() != venv.resolve():
        if not (python.exists() and (venv / "pyvenv.cfg").exists()):
            _run_module(f"create an environment in {venv}", "venv", venv)
        os.execv(python, [str(python), *sys.argv])

    if not all(_is_installed(pin) for pin in requirements.read_text().split()):
        log(f"Installing the peers into {venv}")
        _run_module(f"install the peers into {venv}", "pip", "install", "-r", requirements)
        importlib.invalidate_caches()


def _is_installed(pin: str) -> bool:
    name, _, version = pin.partition("==")
    try:
        # A local label, as in 2.16.0+cpu, names a build of the same release.
        return importlib.metadata.version(name).partition("+")[0] == version
    except importlib.metadata.PackageNotFoundError:
        return False


def _run_module(purpose: str, *arguments: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", *arguments], stdout=sys.stderr).returncode != 0:
        raise BenchmarkError(f"cannot {purpose}")
