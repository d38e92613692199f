import subprocess

import numpy as np
import pytest

import ingot
import models

SHAPES = {"x": (3, 64)}


def test_a_shared_bundle_loads_and_runs(dense, tmp_path):
    ingot.write_bundle(dense.path, tmp_path / "out", input_shapes=SHAPES, shared=True)
    model = ingot.load_bundle(tmp_path / "out", num_threads=2)
    assert model.inputs == (ingot.TensorInfo("x", np.dtype("float32"), (3, 64)),)
    dense.check(model)


def test_a_quantized_bundle_among_several(dense, tmp_path):
    profile = ingot.calibrate(dense.path, [{"x": models.random(3, 64)}])
    for name, ranges in [("floats", None), ("bytes", profile)]:
        ingot.write_bundle(
            dense.path, tmp_path, input_shapes=SHAPES, shared=True, name=name, profile=ranges
        )
    dense.check(ingot.load_bundle(tmp_path, name="floats"))
    assert 2e-3 < dense.error(ingot.load_bundle(tmp_path, name="bytes")) < 3e-2


def test_the_files_are_those_of_model_compiler(dense, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    options = {"target": "aarch64-linux-gnu", "mcpu": "cortex-a53", "api": "dynamic"}
    ingot.write_bundle(dense.path, ours, input_shapes=SHAPES, entry_name="infer", **options)
    flags = "-target=aarch64-linux-gnu -mcpu=cortex-a53 -bundle-api=dynamic -main-entry-name=infer"
    model = [f"-m={dense.path}", "-onnx-define-symbol=rows,3", f"-emit-bundle={theirs}"]
    subprocess.run(["model-compiler", *model, *flags.split()], check=True)
    for name in ("dense.o", "dense.h", "dense.weights.bin"):
        assert (ours / name).read_bytes() == (theirs / name).read_bytes()


def test_main_checks_the_bundle(dense, tmp_path):
    ingot.write_bundle(dense.path, tmp_path, inputs={"x": models.random(3, 64)}, main=True)
    subprocess.run("cc main.c dense.o && ./a.out", shell=True, cwd=tmp_path, check=True)


def test_what_is_open_must_be_given(dense, tmp_path):
    with pytest.raises(ingot.InvalidArgumentError, match="input_shapes must fix the input 'x'"):
        ingot.write_bundle(dense.path, tmp_path / "out")
    with pytest.raises(ingot.InvalidArgumentError, match='input "shape" decide a shape'):
        ingot.write_bundle(models.reshape(tmp_path), tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))
