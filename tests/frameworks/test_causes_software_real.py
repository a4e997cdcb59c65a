"""library-mismatch on real frameworks."""

import pytest

from harness.scenario import run_scenario


def mismatches(incident):
    return [finding for finding in incident["findings"] if finding["id"] == "library-mismatch"]


def test_libdnn_is_suspected_with_no_history(scenario):
    finding, = mismatches(scenario("abi_mismatch").box.incident())
    assert finding["confidence"] == "hint"
    for words in ("libdnn.so.6.0", "LD_LIBRARY_PATH", "convext.so", "RUNPATH"):
        assert words in finding["summary"]


def test_libdnn_is_named_after_one_good_run(box):
    assert run_scenario(box, "abi_mismatch", [], {"FIXED": "1"}).result.status == 0
    assert "libdnn.so.5.0 -> libdnn.so.6.0" in run_scenario(box, "abi_mismatch", [], {}).result.err
    finding, = mismatches(box.incident())
    assert finding["confidence"] == "likely"
    first = box.query("diff")["differences"][0]
    assert (first["after"], first["shadowed_through"]) == ("libdnn.so.6.0", "LD_LIBRARY_PATH")


@pytest.mark.parametrize("name", ["torch_worker_segv", "tf_worker_thread", "caffe_lmdb"])
def test_healthy_installations_are_not_blamed(scenario, name):
    incident = scenario(name).box.incident()
    assert mismatches(incident) == []
    assert any(module["package"] and module["version"] for module in incident["modules"]
               if not module["path"].startswith("/usr/"))
