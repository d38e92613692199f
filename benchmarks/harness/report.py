"""Results as Markdown."""

import platform
import re
from pathlib import Path


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(cells)} |")


def describe_processor() -> str:
    """The processor's name, and its features that matter: a virtual machine's name says little."""
    cpuinfo = Path("/proc/cpuinfo").read_text()
    match = re.search(r"^model name\s*: (.+)$", cpuinfo, re.MULTILINE)
    name = match[1] if match else platform.machine()
    wanted = ["avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8", "asimd", "asimddp"]
    features = [feature for feature in wanted if feature in cpuinfo.split()]
    return f"{name} ({', '.join(features)})" if features else name
