"""PyTorch's round trip of a complex cube. Prints what fft-bench would."""

import json
import statistics
import sys
import time

import torch


def main(side: str, iterations: str, threads: str) -> None:
    if not torch.backends.mkl.is_available():  # type: ignore[no-untyped-call, unused-ignore]
        sys.exit("this PyTorch has no MKL")
    torch.set_num_threads(int(threads))
    field = torch.view_as_complex(torch.rand(*[int(side)] * 3, 2) * 2 - 1)
    times = []
    for _ in range(1 + int(iterations)):
        result = None  # Its memory is free for the next.
        start = time.perf_counter()
        result = torch.fft.ifftn(torch.fft.fftn(field))
        times.append(1e3 * (time.perf_counter() - start))
    error = torch.view_as_real(result - field).abs().max().item()
    print(json.dumps({"latency_ms": {"p50": statistics.median_low(times[1:])}, "max_error": error}))


if __name__ == "__main__":
    main(*sys.argv[1:])
