"""Threads, fork and exit."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ingot
import models

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core")


def test_threads_get_their_own_answers_while_networks_are_evicted(dense):
    model = ingot.compile(dense.path, max_cached_shapes=1)

    def work(thread):
        for seed in range(60):
            dense.check(model, 1 + (thread + seed // 20) % 2, 100 * thread + seed)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_threads_that_meet_a_new_shape_compile_it_once(dense, compilations):
    model = ingot.compile(dense.path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: dense.check(model, 7, seed), range(4)))
    assert len(compilations) == 1


def test_runs_overlap_and_read_their_input_in_place(tmp_path):
    """Python keeps a clock in the input's ends, so an output tells when its run was under way."""
    size = 1 << 22
    model = ingot.compile(models.elementwise(tmp_path, "Neg", "int32", [size]), num_threads=1)
    x = np.zeros(size, np.int32)
    done = threading.Event()

    def tick():
        while not done.is_set():
            x[0] = x[-1] = x[0] + 1

    def span(_):
        y = model.run({"x": x})["y"]
        return -y[0], -y[-1]

    def runs_overlap():
        starts, ends = zip(*pool.map(span, range(2)), strict=True)
        return min(ends) > max(starts) + 1

    with ThreadPoolExecutor(3) as pool:
        pool.submit(tick)
        try:
            assert any(runs_overlap() for _ in range(2000))
        finally:
            done.set()


@pytest.mark.parametrize(
    "scenario",
    [
        "fork_while_calibrating",
        "exit_while_busy",
        "process_stays_as_it_was",
        pytest.param("fork_while_busy", marks=needs_two_cores),
        pytest.param("each_model_has_its_threads", marks=needs_two_cores),
    ],
)
def test_scenario(scenario, tmp_path):
    command = [sys.executable, Path(__file__).with_name("scenarios.py"), scenario, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
