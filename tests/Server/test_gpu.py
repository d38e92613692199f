import subprocess

import numpy as np

import models
from serving import Server, folder, receive, request, write_scale

X = models.random(2, 3)


def test_batches_on_opencl(tmp_path):
    write_scale(tmp_path, "scale", 2)
    flags = ["-backend=OpenCL", "-max-batch-size=4", "-max-batch-wait-us=60000000"]
    inputs = [models.random(2, 3, seed=seed) for seed in range(4)]
    with Server(tmp_path, *flags) as server:
        connections = [server.send(request("scale", {"x": x})) for x in inputs]
        for x, connection in zip(inputs, connections, strict=True):
            (output,) = receive(connection)[1]["outputs"]
            assert np.array_equal(np.float32(output["data"]), 2 * x.ravel())
        assert server.metric("runs_total") == 1


def test_a_gpu_bundle_needs_its_backend(tmp_path):
    model, root = write_scale(tmp_path / "sources", "scale", 3), tmp_path / "models"
    flags = [f"-m={model}", "-backend=OpenCL", f"-emit-bundle={folder(root, 'scale')}"]
    subprocess.run(["model-compiler", *flags], check=True)
    with Server(root, "-backend=OpenCL") as server:
        assert np.array_equal(server.infer("scale", x=X), 3 * X)
    with Server(root) as server:
        (item,) = server.client.get_model_repository_index()
        assert item["state"] == "UNAVAILABLE" and "was compiled for OpenCL" in item["reason"]
