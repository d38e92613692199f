"""The node cases that come with the onnx package: a folder each, with a model and its tensors."""

import enum
import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

TIMEOUT_SECONDS = 120
TOLERANCES = {"rtol": 1e-3, "atol": 1e-7}
BFLOAT16_RTOL = 2**-6  # Two units in the last place, as ONNX 1.24's runner allows.


class Verdict(enum.Enum):
    PASS = "pass"
    REFUSED = "refused"
    WRONG = "WRONG"
    CRASH = "CRASH"


Outcome = tuple[Verdict, str]


def find_cases() -> list[Path]:
    folder = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
    return sorted(model.parent for model in folder.glob("*/model.onnx"))


def run_case(command: list[str | Path], case: Path) -> Outcome:
    """`command` is model-runner with its flags."""
    for data_set in sorted(case.glob("test_data_set_*")):
        with tempfile.TemporaryDirectory() as scratch:
            verdict, message = _run_data_set(command, data_set, Path(scratch))
        if verdict is not Verdict.PASS:
            return verdict, message.replace(f"{case}/", "")
    return Verdict.PASS, ""


def _run_data_set(command: list[str | Path], data_set: Path, results: Path) -> Outcome:
    flags = [f"-model={data_set.parent / 'model.onnx'}", f"-output-dir={results}", "-json"]
    flags += [f"-input={file}" for file in _numbered(data_set, "input", "pb")]
    try:
        run = subprocess.run(
            [*command, *flags], capture_output=True, errors="replace", timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return Verdict.CRASH, f"no result in {TIMEOUT_SECONDS} s"

    complaint = " ".join(run.stderr.split())
    errors = [line for line in run.stderr.splitlines() if line.startswith("error: ")]
    if run.returncode == 1 and errors and "internal error" not in complaint:
        return Verdict.REFUSED, complaint.removeprefix("error: ")
    if run.returncode != 0:
        return Verdict.CRASH, f"status {run.returncode}: {complaint[:300]}"
    difference = _compare_outputs(data_set, results, json.loads(run.stdout)["outputs"])
    return (Verdict.WRONG, difference) if difference else (Verdict.PASS, "")


def _numbered(folder: Path, stem: str, extension: str) -> list[Path]:
    count = len(list(folder.glob(f"{stem}_*.{extension}")))
    return [folder / f"{stem}_{index}.{extension}" for index in range(count)]


def _load(file: Path) -> Any:
    return onnx.numpy_helper.to_array(onnx.load_tensor(file))


def _expected_output(data_set: Path, index: int) -> Any:
    if re.fullmatch(r"test_qlinearmatmul_\dD_int8_float\d+", data_set.parent.name):
        return _saturated_product(data_set)
    if re.fullmatch(r"test_dft_inverse(_opset19)?", data_set.parent.name):
        return _exact_inverse_dft(data_set)
    return _load(data_set / f"output_{index}.pb")


def _exact_inverse_dft(data_set: Path) -> Any:
    """The stored outputs have rounding errors above the tolerance where the transform is zero."""
    pairs = _load(data_set / "input_0.pb").astype(np.float64)
    signal = np.fft.ifft(pairs[..., 0] + 1j * pairs[..., 1], axis=1)
    return np.stack([signal.real, signal.imag], axis=-1).astype(np.float32)


def _saturated_product(data_set: Path) -> Any:
    """The stored outputs wrap around where the specification saturates."""
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = (
        _load(file).astype(np.float64) for file in _numbered(data_set, "input", "pb")
    )
    steps = np.rint((a - a_zero) @ (b - b_zero) * (a_scale * b_scale / y_scale))
    return np.clip(steps + y_zero, -128, 127).astype(np.int8)


def _compare_outputs(data_set: Path, results: Path, summaries: list[Any]) -> str | None:
    """The first difference from the expected outputs, if there is one."""
    settings = data_set.parent / "data.json"
    tolerances = TOLERANCES | (json.loads(settings.read_text()) if settings.exists() else {})
    ports = onnx.load(data_set.parent / "model.onnx").graph.output
    files = _numbered(results, "output", "npy")
    if len(files) != len(ports):
        return f"{len(files)} outputs, not {len(ports)}"

    for index, port in enumerate(ports):
        if not port.type.HasField("tensor_type"):
            return f"{port.name} must be no plain tensor"
        expected = _expected_output(data_set, index)
        actual = np.load(files[index])
        # The file holds bf16 as float32, so only the summary tells the two apart.
        dtype = "bfloat16" if summaries[index]["type"] == "bf16" else actual.dtype.name
        if (dtype, actual.shape) != (expected.dtype.name, expected.shape):
            wanted = f"{expected.dtype.name}{list(expected.shape)}"
            return f"{port.name} is {dtype}{list(actual.shape)}, not {wanted}"
        rtol = max(tolerances["rtol"], BFLOAT16_RTOL if dtype == "bfloat16" else 0)
        expected = expected.astype(actual.dtype)
        with np.errstate(all="ignore"):
            differs = ~np.isclose(actual, expected, rtol, tolerances["atol"], equal_nan=True)
        if differs.any():
            first = tuple(np.argwhere(differs)[0].tolist())
            return (
                f"{port.name}{list(first)} is {actual[first]}, not {expected[first]}; "
                f"{differs.sum()} of {differs.size} differ"
            )
    return None
