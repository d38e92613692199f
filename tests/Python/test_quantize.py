import subprocess

import numpy as np
import pytest

import ingot
import models


def feeds():
    return ({"x": models.random(rows, 64, seed=seed)} for seed, rows in enumerate([3, 40, 40]))


def test_a_profile_quantizes_to_int8(dense, tmp_path):
    profile = ingot.calibrate(dense.path, feeds())
    error = dense.error(ingot.compile(dense.path, profile=profile))
    assert 2e-3 < error < 3e-2

    path = tmp_path / "profile.yaml"
    profile.save(path)
    for stored in (path, ingot.Profile.load(path)):
        assert dense.error(ingot.compile(dense.path, profile=stored)) == error
    coarse = ingot.compile(dense.path, profile=profile, schema="symmetric_with_power2_scale")
    assert error < dense.error(coarse) < 1e-1


def test_the_file_is_the_one_that_model_profiler_writes(dense, tmp_path):
    samples = tmp_path / "samples"
    samples.mkdir()
    for index, feed in enumerate(feeds()):
        np.save(samples / f"{index}.npy", feed["x"])
    ours, theirs = tmp_path / "ours.yaml", tmp_path / "theirs.yaml"
    flags = [f"-m={dense.path}", f"-dump-profile={theirs}", f"-input-dataset=x,npy,dir,{samples}"]
    subprocess.run(["model-profiler", *flags], check=True)
    ingot.calibrate(dense.path, feeds()).save(ours)
    assert ours.read_text() == theirs.read_text()


def test_a_wrong_feed_is_named(dense):
    good = next(feeds())
    for wrong, message in [
        ([], "empty"),
        (good, "not one dict"),
        ([good, {}], "feed 1: the input 'x' is missing"),
        ([good, {"x": good["x"] * np.nan}], "feed 1: .*NaN"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            ingot.calibrate(dense.path, wrong)
