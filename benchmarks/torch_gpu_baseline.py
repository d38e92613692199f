"""Times torchvision's ResNet50 in PyTorch on a GPU, as an independent check of cudnn-baseline.

It runs in fp16 and channels-last, with the batch norms folded, each convolution fused by cuDNN and
tuned, and the whole as a CUDA graph. The time is the GPU's alone, from an f32 input on the device.
Prints one line of JSON for each batch size.
"""

import argparse
import json
import statistics
import sys
from itertools import pairwise

import torch
import torchvision
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_batch_norms(model: nn.Module) -> None:
    """In a ResNet, each batch norm follows its convolution among their parent's children."""
    for parent in list(model.modules()):
        for (name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())


def conv_relu(conv: nn.Conv2d, x: Tensor, residual: Tensor | None = None) -> Tensor:
    rest = (conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups)
    if residual is None:
        return torch.cudnn_convolution_relu(x, conv.weight, *rest)
    return torch.cudnn_convolution_add_relu(x, conv.weight, residual, 1, *rest)


def build_model() -> torchvision.models.ResNet:
    torch.manual_seed(1)
    model = torchvision.models.resnet50().eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bn3.weight"):  # Keeps untrained activations from growing with depth.
            parameter.fill_(0.25)
    fold_batch_norms(model)
    for stage in (model.layer1, model.layer2, model.layer3, model.layer4):
        # A shortcut's bias would be a kernel of its own.
        shortcut = stage[0].downsample[0]
        stage[0].conv3.bias += shortcut.bias
        shortcut.bias = None
    return model.to("cuda", torch.float16, memory_format=torch.channels_last)


def run_fused(model: torchvision.models.ResNet, images: Tensor) -> Tensor:
    x = images.to(torch.float16, memory_format=torch.channels_last)
    x = model.maxpool(conv_relu(model.conv1, x))
    for stage in (model.layer1, model.layer2, model.layer3, model.layer4):
        for block in stage:
            residual = x if block.downsample is None else block.downsample(x)
            x = conv_relu(block.conv3, conv_relu(block.conv2, conv_relu(block.conv1, x)), residual)
    logits: Tensor = model.fc(x.mean((2, 3)))
    return logits


def time_graph(graph: torch.cuda.CUDAGraph, replays: int = 10) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(replays):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / replays


def measure(model: torchvision.models.ResNet, batch_size: int) -> float:
    images = torch.randn(batch_size, 3, 224, 224, device="cuda")
    torch.backends.cudnn.benchmark = True
    run_fused(model, images)  # Tunes, which a capture cannot.
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = run_fused(model, images)
    milliseconds = statistics.median(time_graph(graph) for _ in range(11))

    torch.backends.cudnn.benchmark = False
    expected = model(images[:1].half()).float()
    error = float((logits[:1].float() - expected).norm() / expected.norm())
    if not error < 0.02:
        sys.exit(f"error: the fused network differs from torchvision's by {error:.3g}")
    return milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 256])
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no CUDA device")
    torch.set_grad_enabled(False)
    model = build_model()
    for batch_size in arguments.batch_sizes:
        milliseconds = measure(model, batch_size)
        result = {
            "batch_size": batch_size,
            "gpu_ms": milliseconds,
            "gpu_images_per_second": 1e3 * batch_size / milliseconds,
            "gpu": torch.cuda.get_device_name(),
            "torch": torch.__version__,
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
