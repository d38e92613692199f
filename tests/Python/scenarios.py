"""Usage: scenarios.py NAME FOLDER. Each needs a process of its own, which must end cleanly."""

import atexit
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from pathlib import Path

import models


def thread_count():
    return len(os.listdir("/proc/self/task"))


def keep_busy(dense):
    """Starts daemon threads that run and compile for ever. Returns their model."""
    import ingot

    model = ingot.compile(dense.path, num_threads=2, max_cached_shapes=3)
    started = threading.Barrier(4)

    def repeat(work):
        work()
        started.wait()
        while True:
            work()

    rows = itertools.count(100)
    for work in (
        lambda: dense.check(model, 64),
        lambda: dense.check(model, next(rows)),
        lambda: ingot.calibrate(dense.path, [{"x": models.random(2, 64)}]),
    ):
        threading.Thread(target=repeat, args=[work], daemon=True).start()
    started.wait()
    return model


def work_in_child(dense, model):
    import ingot

    signal.alarm(200)
    dense.check(model, 64)
    assert thread_count() >= 2
    dense.check(model, 5)
    dense.check(ingot.compile(dense.path))


def fork_while_busy(dense):
    model = keep_busy(dense)
    for _ in range(4):
        if (child := os.fork()) == 0:
            work_in_child(dense, model)
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
    process = multiprocessing.get_context("fork").Process(target=work_in_child, args=[dense, model])
    process.start()
    process.join()
    assert process.exitcode == 0


def fork_while_calibrating(dense):
    import ingot

    def feeds():
        yield {"x": models.random(3, 64)}
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        yield {"x": models.random(3, 64)}

    profile = ingot.calibrate(dense.path, feeds())
    assert dense.error(ingot.compile(dense.path, profile=profile)) < 3e-2


def exit_while_busy(dense):
    atexit.register(lambda: dense.check(model))  # It runs after any handler of Ingot's.
    model = keep_busy(dense)


def each_model_has_its_threads(dense):
    import ingot

    before = thread_count()
    alone = ingot.compile(dense.path, num_threads=1)
    dense.check(alone, 64)
    assert thread_count() == before
    pair = ingot.compile(dense.path, num_threads=2)
    dense.check(pair, 64)
    threads = set(os.listdir("/proc/self/task"))
    assert len(threads) == before + 1
    for model in (alone, pair):
        dense.check(model, 64)
        assert set(os.listdir("/proc/self/task")) == threads


def process_stays_as_it_was(dense):
    def state():
        status = Path("/proc/self/status").read_text().splitlines()
        return [line for line in status if line.startswith(("SigIgn", "SigCgt", "SigBlk"))]

    threading.Thread().start()  # The C library takes a signal with the first thread.
    before = state()
    import ingot

    dense.check(ingot.compile(dense.path))
    ingot.write_bundle(dense.path, dense.path.parent, input_shapes={"x": (1, 64)}, shared=True)
    assert state() == before


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*multi-threaded, use of fork")
    globals()[sys.argv[1]](models.Dense(Path(sys.argv[2])))
