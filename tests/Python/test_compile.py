"""The options of `compile`, its errors, and compiling again for new shapes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ingot
import models


def test_compiles_once_for_each_of_the_recent_shapes(dense, compilations):
    model = ingot.compile(dense.path, input_shapes={"x": (1, 64)}, max_cached_shapes=2)
    counts = [len(compilations)]
    for rows in (1, 2, 1, 3, 1, 2):
        dense.check(model, rows)
        counts.append(len(compilations))
    assert counts == [1, 1, 2, 2, 3, 3, 4]


def test_one_shape_fixes_a_named_dimension_of_all_inputs(tmp_path, compilations):
    a, b, y = ((name, "int32", ["n"]) for name in "aby")
    path = models.write(tmp_path / "sub.onnx", [a, b], [("Sub", ["a", "b"], "y")], [y])
    model = ingot.compile(path, input_shapes={"b": [2]})
    assert len(compilations) == 1
    assert_array_equal(model.run({"b": np.int32([1, 2]), "a": np.int32([5, 5])})["y"], [4, 3])
    assert len(compilations) == 1


def test_values_that_decide_a_shape_are_never_stale(tmp_path, compilations):
    model = ingot.compile(models.reshape(tmp_path))
    shape = np.zeros(2, np.int64)
    for seed, extents in enumerate([(3, 4), (2, 6), (3, 4), (2, 6)]):
        shape[:] = extents
        x = models.random(12, seed=seed)
        assert_array_equal(model.run({"x": x, "shape": shape})["y"], x.reshape(extents))
    assert len(compilations) == 2


def test_an_overwritten_file_is_not_compiled_again(dense):
    model = ingot.compile(dense.path)
    dense.check(model, 1)
    dense.path.write_bytes(b"")
    dense.check(model, 1)
    with pytest.raises(ingot.InvalidFileError, match="overwritten"):
        dense.check(model, 2)


def test_a_deleted_file_still_compiles(dense):
    model = ingot.compile(dense.path)
    dense.path.unlink()
    dense.check(model)


@pytest.mark.parametrize(("precision", "low", "high"), [("fp16", 1e-4, 1e-3), ("bf16", 1e-3, 1e-2)])
def test_half_precision(dense, precision, low, high):
    assert low < dense.error(ingot.compile(dense.path, precision=precision)) < high
    dense.check(ingot.compile(dense.path, precision=precision, keep_precision=["product", "y"]))


def test_cuts_the_graph(dense):
    model = ingot.compile(dense.path, outputs=["product"])
    assert [output.name for output in model.outputs] == ["product"]
    x = models.random(2, 64)
    assert_allclose(model.run({"x": x})["product"], x @ dense.weights, atol=1e-4)


def test_a_built_in_network():
    model = ingot.compile("resnet18")
    assert model.inputs[0].shape == ("N", 3, "H", "W")
    (output,) = model.outputs
    assert output.shape == ("N", 1000)
    assert model.run({"input": models.random(2, 3, 32, 32)})[output.name].shape == (2, 1000)


def test_a_damaged_cache_is_a_logged_warning(dense, tmp_path, caplog, capfd):
    cache = tmp_path / "cache"
    dense.check(ingot.compile(dense.path, cache_dir=cache))
    assert not caplog.records
    for entry in filter(lambda path: path.is_file(), cache.rglob("*")):
        entry.write_bytes(entry.read_bytes()[:-9])
    dense.check(ingot.compile(dense.path, cache_dir=cache))
    assert {(record.name, record.levelname) for record in caplog.records} == {("ingot", "WARNING")}
    assert "this cache entry is not used" in caplog.text
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_shapes": {"z": (1, 64)}}, "no input 'z'"),
        ({"input_shapes": {"x": (1, 63)}}, "'x' must have the shape"),
        ({"input_shapes": {"x": (-1, 64)}}, "no shape for the input 'x'"),
        ({"input_shapes": {"x": (1.5, 64)}}, "no shape for the input 'x'"),
        ({"num_threads": 0}, "num_threads"),
        ({"max_cached_shapes": 0}, "max_cached_shapes"),
        ({"precision": "int8"}, "precision must be one of"),
        ({"keep_precision": "MatMul"}, "keep_precision must be a list"),
        ({"schema": "symmetric"}, "without a profile"),
        ({"backend": "TPU"}, "TPU"),
        ({"cache_dir": "a\0b"}, "cache_dir"),
        ({"input_shapes": {"x": (1, 64)}, "mcpu": "pentium9"}, "pentium9"),
    ],
)
def test_a_wrong_option_is_named(dense, options, message):
    with pytest.raises(ingot.Error, match=message):
        ingot.compile(dense.path, **options)


def test_each_kind_of_error_has_its_class(dense, tmp_path):
    with pytest.raises(ingot.InvalidArgumentError, match="absent"):
        ingot.compile(tmp_path / "absent\udcff.onnx")
    with pytest.raises(ingot.FileAccessError, match="absent"):
        ingot.Profile.load(tmp_path / "absent.yaml")
    with pytest.raises(ingot.UnsupportedError, match="Conjure"):
        ingot.compile(models.elementwise(tmp_path, "Conjure", "float32", [1]))
    with pytest.raises(ingot.OutOfMemoryError):
        ingot.compile(dense.path, input_shapes={"x": (2**40, 64)})
    dense.path.write_bytes(dense.path.read_bytes()[:100])
    with pytest.raises(ingot.InvalidFileError, match=r"dense\.onnx"):
        ingot.compile(dense.path)
