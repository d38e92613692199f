"""Compiles neural networks, and runs them on NumPy arrays.

model = ingot.compile("resnet50.onnx", input_shapes={"input": (1, 3, 224, 224)})
outputs = model.run({"input": array})
"""

from . import _native
from ._bundle import load_bundle, write_bundle
from ._calibrate import calibrate
from ._errors import (
    Error,
    FileAccessError,
    InvalidArgumentError,
    InvalidFileError,
    InvalidGraphError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._model import Model, compile
from ._profile import Profile
from ._tensors import TensorInfo

__version__: str = _native.version

__all__ = [
    "Error",
    "FileAccessError",
    "InvalidArgumentError",
    "InvalidFileError",
    "InvalidGraphError",
    "Model",
    "OutOfMemoryError",
    "Profile",
    "TensorInfo",
    "UnsupportedError",
    "calibrate",
    "compile",
    "load_bundle",
    "write_bundle",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
