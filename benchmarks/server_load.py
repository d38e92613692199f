#!/usr/bin/env python3
"""Measures model-server at its peak, and then under twice that load.

Clients that wait for their answers find the peak. The overload is an open loop: requests arrive at
Poisson times, whatever has become of the earlier ones. The two alternate, so that a change in the
machine's speed meets both. Needs Linux, and model-server on the path; other flags go to the server.
"""

import argparse
import asyncio
import json
import math
import random
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]

FORMATS = {"FP16": "e", "FP32": "f", "FP64": "d"}
SETTLING_SECONDS = 1
LONGEST_FILLING_SECONDS = 120


def request_for(port: int) -> bytes:
    """Seeded floats and zeros of other types, as binary tensors. Open dimensions are 1."""
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/v2/models/model") as response:
        inputs = json.load(response)["inputs"]
    numbers, data = random.Random(0), b""
    for tensor in inputs:
        tensor["shape"] = [abs(extent) for extent in tensor["shape"]]
        count, datatype = math.prod(tensor["shape"]), tensor["datatype"]
        if datatype in FORMATS:
            values = (numbers.gauss() for _ in range(count))
            elements = struct.pack(f"<{count}{FORMATS[datatype]}", *values)
        else:
            elements = bytes(count * int(re.sub(r"\D", "", datatype) or 8) // 8)
        tensor["parameters"] = {"binary_data_size": len(elements)}
        data += elements
    text = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    head = (
        "POST /v2/models/model/infer HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Content-Length: {len(text) + len(data)}\r\n"
        f"Inference-Header-Content-Length: {len(text)}\r\n\r\n"
    )
    return head.encode() + text + data


@dataclass
class Phase:
    """What happens before its start does not count."""

    seconds: float
    start: float = math.inf
    arrivals: int = 0
    latencies: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def end(self) -> float:
        return self.start + self.seconds

    def start_soon(self) -> None:
        self.start = min(self.start, time.monotonic() + SETTLING_SECONDS)

    def record(self, status: int, planned: float) -> None:
        now = time.monotonic()
        self.arrivals += self.start <= planned < self.end
        if self.start <= now < self.end:
            self.latencies[status].append(now - planned)

    def rate(self, status: int) -> float:
        return len(self.latencies[status]) / self.seconds

    def median_ms(self, status: int) -> float:
        return 1e3 * statistics.median(self.latencies[status] or [math.nan])


class Load:
    def __init__(self, port: int, server: int) -> None:
        self._port = port
        self._server = server
        self._request = request_for(port)
        self._idle: list[Connection] = []

    async def ask(self) -> int:
        if not self._idle:
            self._idle.append(await asyncio.open_connection("127.0.0.1", self._port))
        reader, writer = self._idle.pop()
        writer.write(self._request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"Content-Length: (\d+)", head)[0]))
        status = int(head.split()[1])
        if status not in (200, 503):
            sys.exit(f"error: the server answered {status}: {body.decode()}")
        await writer.drain()
        self._idle.append((reader, writer))
        return status

    def _close_connections(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    def resident_mb(self) -> float:
        status = Path(f"/proc/{self._server}/status").read_text()
        return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) * 1024 / 1e6

    async def closed_loop(self, phase: Phase, clients: int) -> None:
        async def client() -> None:
            while (now := time.monotonic()) < phase.end:
                phase.record(await self.ask(), now)

        phase.start_soon()
        await asyncio.gather(*(client() for _ in range(clients)))
        self._close_connections()

    async def open_loop(self, phase: Phase, rate: float) -> list[float]:
        """The phase starts once the queue is full. Returns the memory, second by second."""

        async def arrive(planned: float) -> None:
            status = await self.ask()
            if status == 503:
                phase.start_soon()
            phase.record(status, planned)

        gaps = random.Random(0)
        planned = first = time.monotonic()
        memory: list[float] = []
        async with asyncio.TaskGroup() as group:
            while (planned := planned + gaps.expovariate(rate)) < phase.end:
                await asyncio.sleep(planned - time.monotonic())
                group.create_task(arrive(planned))
                if planned > phase.start + len(memory):
                    memory.append(self.resident_mb())
                if math.isinf(phase.start) and planned > first + LONGEST_FILLING_SECONDS:
                    sys.exit("error: nothing was refused, so this load is no overload")
        self._close_connections()
        return memory


async def measure(load: Load, options: argparse.Namespace) -> None:
    await load.ask()  # It may compile.
    print(
        "| peak/s | offered/s | served/s | of the peak | 503/s | 200, ms | 503, ms | memory, MB |"
    )
    print("|---" * 8 + "|")
    shares = []
    for _ in range(options.rounds):
        peak = Phase(options.seconds)
        await load.closed_loop(peak, options.clients)
        over = Phase(options.seconds)
        memory = await load.open_loop(over, options.factor * peak.rate(200))
        shares.append(over.rate(200) / peak.rate(200))
        print(
            f"| {peak.rate(200):.1f} | {over.arrivals / over.seconds:.1f} "
            f"| {over.rate(200):.1f} | {shares[-1]:.0%} | {over.rate(503):.1f} "
            f"| {over.median_ms(200):.0f} | {over.median_ms(503):.1f} "
            f"| {min(memory):.0f} to {max(memory):.0f} |",
            flush=True,
        )
    print(f"\nUnder {options.factor:g} times the load: {statistics.median(shares):.0%} of the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("--seconds", type=float, default=10, help="of each phase")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clients", type=int, default=8, help="that find the peak")
    parser.add_argument("--factor", type=float, default=2, help="the load, over the peak")
    # argparse would take the server's -http-timeout for -h.
    flags = [word for word in sys.argv[1:] if re.match(r"-[a-z]{2}", word)]
    options = parser.parse_args([word for word in sys.argv[1:] if word not in flags])

    with tempfile.TemporaryDirectory() as repository:
        folder = Path(repository, "model", "1")
        folder.mkdir(parents=True)
        (folder / "model.onnx").symlink_to(options.model.resolve())
        command = ["model-server", f"-model-repository={repository}", "-http-port=0", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                line = server.stdout.readline() if server.stdout else ""
                if not line:
                    sys.exit(1)
                asyncio.run(measure(Load(int(line.rsplit(":")[-1]), server.pid), options))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
