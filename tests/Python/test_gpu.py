import pytest

import ingot


def test_a_model_runs_on_opencl(dense):
    dense.check(ingot.compile(dense.path, backend="OpenCL"))


def test_a_gpu_bundle_chooses_its_backend(dense, tmp_path):
    ingot.write_bundle(dense.path, tmp_path, input_shapes={"x": (3, 64)}, backend="OpenCL")
    assert (tmp_path / "dense.kernels.bin").exists()
    dense.check(ingot.load_bundle(tmp_path))
    with pytest.raises(ingot.InvalidArgumentError, match="there is no OpenCL device 99"):
        ingot.load_bundle(tmp_path, device_id=99)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"device_id": 99}, "there is no OpenCL device 99"),
        ({"device_id": -1}, "not a device's number"),
        ({"allow_tf32": True}, "for the CUDA backend"),
        ({"mcpu": "x86-64"}, "for the CPU backend"),
    ],
)
def test_wrong_options(dense, options, text):
    with pytest.raises(ingot.InvalidArgumentError, match=text):
        ingot.compile(dense.path, backend="OpenCL", **options)
