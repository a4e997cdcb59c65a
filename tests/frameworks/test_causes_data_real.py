"""The data behind real crashes."""

import pytest


@pytest.mark.parametrize("name, variables, finding, words", [
    ("caffe_lmdb", {}, "odd-record", ["key 00000250_img0250.ppm", "3x3000x4000"]),
    ("caffe_lmdb", {"BAD": "size"}, "odd-record", ["key 00000250_img0250.ppm", "3x24x32"]),
    ("mpi_tfrecord", {}, "odd-record", ["record 19 of tfrecords/train-002-of-004.tfrecord", "234004-234799"]),
    ("torch_worker_segv", {}, "data-pipeline", ["images/00173.rle", "sample 173"]),
    ("torchrun_rank_crash", {}, "data-pipeline", ["shards/rank1.bin", "just before byte 768"]),
])
def test_the_data_is_named(scenario, name, variables, finding, words):
    incident = scenario(name, **variables).box.incident()
    found, = [each for each in incident["findings"] if each["id"] == finding]
    assert found["confidence"] == "likely"
    assert [word for word in words if word not in found["summary"]] == []
    assert not any("train-003" in each["summary"] for each in incident["findings"])


def data_finding(run):
    found, = [each for each in run.box.incident()["findings"] if each["id"] == "data-pipeline"]
    return found


def test_one_of_many_open_shards_is_singled_out_by_tracing_files(scenario):
    assert "shapes/train-00057.tfrecord" in data_finding(scenario("tf_worker_thread", "--trace-files"))["summary"]


def test_without_that_no_shard_is_blamed_and_tracing_is_advised(scenario):
    found = data_finding(scenario("tf_worker_thread"))
    assert ".tfrecord" not in found["summary"] and any("--trace-files" in advice for advice in found["advice"])
