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
