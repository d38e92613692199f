"""Ground truth, and how well predictions meet it. Shares are exact, as they are held to bounds."""

import csv
from fractions import Fraction
from pathlib import Path

from harness.cli import BenchmarkError

Classes = dict[Path, int]
Predictions = dict[Path, list[int]]  # Likeliest first.


def read_ground_truth(table: Path, folder: Path) -> Classes:
    """Reads lines of `file,class`, after an optional header, whose files lie in `folder`."""
    lines = table.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    classes = {}
    for number, row in enumerate(csv.reader(lines), start=1):
        has_class = len(row) == 2 and row[1].strip().isdecimal()
        if not row or (number == 1 and not has_class):
            continue
        if not has_class:
            raise BenchmarkError(f"{table}:{number}: expected a file, a comma and a class number")
        image = folder / row[0]
        if not image.is_file():
            raise BenchmarkError(f"{table}:{number}: {image} does not exist")
        classes[image.resolve()] = int(row[1])
    if not classes:
        raise BenchmarkError(f"{table} names no images")
    return classes


def share_in_top(k: int, predictions: Predictions, classes: Classes) -> Fraction:
    """The share of images whose class is among the first `k` predicted."""
    if missing := classes.keys() - predictions.keys():
        raise BenchmarkError(f"{min(missing)} was not classified")
    hits = sum(label in predictions[image][:k] for image, label in classes.items())
    return Fraction(hits, len(classes))


def percent(share: Fraction) -> str:
    return f"{float(share):.2%}"
