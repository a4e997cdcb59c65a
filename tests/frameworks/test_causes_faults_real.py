"""What the scenarios' faults are put down to, and the wrong answers that must not appear."""

import json


def findings_of(run):
    return {finding["id"]: finding for finding in run.box.incident()["findings"]}


def test_missing_path_names_the_path_and_no_probe(scenario):
    run = scenario("missing_path")
    findings = findings_of(run)
    assert findings["missing-file"]["confidence"] == "likely"
    assert "data/mnist/tfrecords/mnist-r05.rec.000 does not exist" in run.result.err
    assert "null-pointer" in findings
    for probe in ("local_overrides", "last_checkpoint"):
        assert probe not in json.dumps(findings)


def test_abi_mismatch_is_earlier_damage_to_the_heap(scenario):
    findings = findings_of(scenario("abi_mismatch"))
    summary = findings["heap-corruption"]["summary"]
    assert "corrupted earlier" in summary
    assert set(summary.rstrip(".").partition("suspects: ")[2].split(", ")) == {"convext.so", "libdnn.so.6.0"}
    assert "null" not in json.dumps(findings).lower()


def test_a_truncated_memmap_gives_file_and_offset(scenario):
    findings = findings_of(scenario("torch_memmap_sigbus"))
    summary = findings["file-truncated"]["summary"]
    assert summary.startswith("tokens.bin") and "now has 2097152 bytes" in summary
    assert any(f"offset {offset // 10000}" in summary for offset in (2097152, 2162688))
    assert "shared memory" not in json.dumps(findings).lower()


def test_caffe_reads_past_its_record(scenario):
    assert "read past the end" in findings_of(scenario("caffe_lmdb"))["buffer-overrun"]["summary"]


def test_caffe_s_failed_check_is_quoted(scenario):
    assertion = findings_of(scenario("caffe_lmdb", BAD="size"))["assertion"]
    assert assertion["confidence"] == "certain"
    assert "Check failed: height <= datum_height (40 vs. 24)" in assertion["summary"]


def test_tensorflow_copies_past_a_short_record(scenario):
    assert "read past the end" in findings_of(scenario("mpi_tfrecord"))["buffer-overrun"]["summary"]
