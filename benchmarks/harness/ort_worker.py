"""Usage: python -m harness.ort_worker MODEL.onnx INPUT.npy THREADS RUNS

Times ONNX Runtime, and prints the median time and the logits as JSON.
"""

import json
import statistics
import sys
import time

import numpy as np
import onnxruntime

WARM_UP_RUNS = 3


def main(model: str, tensor: str, threads: str, runs: str) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = int(threads)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = {"input": np.load(tensor)}

    times_ms = []
    for _ in range(WARM_UP_RUNS + int(runs)):
        start = time.perf_counter()
        (logits,) = session.run(None, inputs)
        times_ms.append(1000 * (time.perf_counter() - start))
    median_ms = statistics.median(times_ms[WARM_UP_RUNS:])
    print(json.dumps({"median_ms": median_ms, "logits": logits[0].tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
