"""What goes into `run`, and what comes out."""

import gc
import os
import tracemalloc

import ml_dtypes  # noqa: F401  (gives NumPy its bfloat16)
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ingot
import models


@pytest.fixture
def negate(tmp_path):
    return ingot.compile(models.elementwise(tmp_path, "Neg", "float32", ["rows", None]))


def test_version_is_the_projects():
    assert ingot.__version__ == os.environ["INGOT_VERSION"]


@pytest.mark.parametrize("backend", ["CPU", "Interpreter"])
@pytest.mark.parametrize("as_path", [str, lambda path: path])
def test_matches_numpy(dense, backend, as_path):
    dense.check(ingot.compile(as_path(dense.path), input_shapes={"x": (3, 64)}, backend=backend))


@pytest.mark.parametrize("dtype", models.DATA_TYPES)
def test_every_dtype(tmp_path, dtype):
    model = ingot.compile(models.elementwise(tmp_path, "Transpose", dtype, [3, 3]))
    x = np.arange(9).reshape(3, 3).astype(dtype)
    assert_array_equal(model.run({"x": x})["y"], x.T, strict=True)


def test_complex_numbers_in_a_saved_graph(tmp_path):
    path = tmp_path / "turn.ingot"
    path.write_text("""ingot 1
        function turn {
          %x = Input : complex64[2,2]
          %y = Transpose(%x) {permutation=[1,0]}
          output y = %y
        }""")
    model = ingot.compile(path, backend="Interpreter")
    assert model.outputs == (ingot.TensorInfo("y", np.dtype("complex64"), (2, 2)),)
    # NumPy calls it aligned at 4 bytes, and Ingot at 8.
    x = np.arange(9, dtype=np.float32)[1:].view(np.complex64).reshape(2, 2)
    assert_array_equal(model.run({"x": x})["y"], x.T)


@pytest.mark.parametrize("x", [np.float32(2), np.array(2, np.float32), np.array(2, ">f4")])
def test_scalars(tmp_path, x):
    model = ingot.compile(models.elementwise(tmp_path, "Neg", "float32", []))
    assert_array_equal(model.run({"x": x})["y"], np.array(-2, np.float32), strict=True)


def test_empty_arrays(negate):
    assert negate.run({"x": np.zeros((0, 5), np.float32)})["y"].shape == (0, 5)


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda x: x[::-1, ::2],
        lambda x: np.broadcast_to(x[0], x.shape),
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    ],
    ids=["fortran", "strided", "broadcast", "swapped", "read-only", "misaligned"],
)
def test_any_arrangement_in_memory(negate, arrange):
    x = arrange(models.random(4, 6))
    assert_array_equal(negate.run({"x": x})["y"], -x)


def test_copies_only_what_is_not_contiguous(negate):
    def peak_in_arrays(x):
        tracemalloc.start()
        negate.run({"x": x})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return round(peak / x.nbytes)

    x = models.random(512, 512)
    x.flags.writeable = False
    assert (peak_in_arrays(x), peak_in_arrays(x.T)) == (1, 2)


def test_outputs_outlive_later_runs_and_the_model(tmp_path):
    model = ingot.compile(models.elementwise(tmp_path, "Identity", "int32", [4]))
    x = np.ones(4, np.int32)
    first = model.run({"x": x})["y"]
    x += 1
    model.run({"x": x})["y"].fill(7)
    del model
    gc.collect()
    assert_array_equal(first, [1, 1, 1, 1])


@pytest.mark.parametrize("is_bundle", [False, True])
def test_a_wrong_input_is_named(dense, tmp_path, is_bundle):
    if is_bundle:
        ingot.write_bundle(dense.path, tmp_path, input_shapes={"x": (3, 64)}, shared=True)
    model = ingot.load_bundle(tmp_path) if is_bundle else ingot.compile(dense.path)
    x = models.random(3, 64)
    for feed, message in [
        ({}, "'x' is missing"),
        ({"x": x, "extra": x}, "no input .extra"),
        ({"x": x, 1: x}, "1"),
        ({"x": x.astype(np.float64)}, "'x' must be float32, not float64"),
        ({"x": x.view(np.int32)}, "'x' must be float32, not int32"),
        ({"x": x.astype(object)}, "'x' must be float32, not object"),
        ({"x": x[0]}, r"'x' must have the shape .* not \(64,\)"),
        ({"x": x[:, :5]}, r"'x' must have the shape .* not \(3, 5\)"),
        ({"x": x.tolist()}, "'x' must be a NumPy array, not list"),
        ({"x": np.ma.masked_less(x, 0)}, "'x' has a mask"),
        (x, "must be a dict"),
    ]:
        dense.check(model)
        with pytest.raises(ingot.InvalidArgumentError, match=message):
            model.run(feed)


def test_a_kernels_error_is_an_exception(tmp_path):
    path = models.write(
        tmp_path / "lookup.onnx",
        [("ids", "int64", [1])],
        [("Gather", ["table", "ids"], "y")],
        [("y", "float32", [1])],
        [("table", np.float32([5, 6]))],
    )
    model = ingot.compile(path)
    with pytest.raises(ingot.InvalidArgumentError, match="Gather"):
        model.run({"ids": np.int64([2])})
    assert model.run({"ids": np.int64([1])})["y"] == 6


def test_inputs_and_outputs_show_open_dimensions(negate):
    assert negate.inputs == (ingot.TensorInfo("x", np.dtype("float32"), ("rows", None)),)
    assert negate.outputs == (ingot.TensorInfo("y", np.dtype("float32"), ("rows", None)),)
