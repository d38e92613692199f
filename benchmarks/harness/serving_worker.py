"""Usage: python -m harness.serving_worker JOB

Keeps a peer busy as the JSON object JOB says, saves its last answer, and prints its requests a
second. Both peers compute without the GIL, and no Python callback runs on their threads.
"""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from harness import peers
from harness.seeded_models import SeededModel

# Sends requests until a time, and waits for them. Returns their number and an answer.
Serve = Callable[[float], tuple[int, Any]]

WARM_UP_SECONDS = 0.3


def _onnx_runtime(model: SeededModel, job: dict[str, Any]) -> Serve:
    """Requesters beyond the callers would only queue for them, so they are left out."""
    run = peers.LOADERS["ONNX Runtime"](model, job["precision"], job["setting"]["threads"])
    callers = job["setting"]["callers"]
    pool = ThreadPoolExecutor(callers)

    def call(end: float) -> tuple[int, Any]:
        count, answer = 1, run()
        while time.perf_counter() < end:
            count, answer = count + 1, run()
        return count, answer

    def serve(end: float) -> tuple[int, Any]:
        counts, answers = zip(*pool.map(call, [end] * callers), strict=True)
        return sum(counts), answers[-1]

    return serve


def _openvino(model: SeededModel, job: dict[str, Any]) -> Serve:
    compiled = peers.compile_with_openvino(model, job["precision"], job["setting"])
    queue = peers.import_openvino().AsyncInferQueue(compiled, job["requesters"])
    for request in queue:
        for name, path in model.inputs.items():
            request.get_tensor(name).data[:] = np.load(path)

    def serve(end: float) -> tuple[int, Any]:
        count = 0
        while count < len(queue) or time.perf_counter() < end:
            queue.start_async()
            count += 1
        queue.wait_all()
        return count, queue[0].get_output_tensor().data

    return serve


def main(job: dict[str, Any]) -> None:
    load = {"ONNX Runtime": _onnx_runtime, "OpenVINO": _openvino}[job["peer"]]
    serve = load(SeededModel(Path(job["folder"])), job)
    serve(time.perf_counter() + WARM_UP_SECONDS)
    start = time.perf_counter()
    count, answer = serve(start + job["seconds"])
    print(count / (time.perf_counter() - start))
    np.save(job["output"], answer)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
