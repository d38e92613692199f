"""Starts the programs in the package ingot. It lies outside, to start them without importing it."""

import os
import signal
import sys
from functools import partial


def _become(tool: str) -> None:
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), "ingot", "bin", tool)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(path, [path, *sys.argv[1:]])


fft_bench = partial(_become, "fft-bench")
image_classifier = partial(_become, "image-classifier")
model_compiler = partial(_become, "model-compiler")
model_profiler = partial(_become, "model-profiler")
model_runner = partial(_become, "model-runner")
model_server = partial(_become, "model-server")
resnet_bench = partial(_become, "resnet-bench")
train_bench = partial(_become, "train-bench")
