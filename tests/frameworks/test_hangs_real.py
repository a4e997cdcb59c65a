"""The rank that stalls is blamed, not the one that gives up on it."""

import pytest

from harness.scenario import run_scenario


@pytest.mark.parametrize("options, collective_timeout, status", [
    pytest.param(["--hang-timeout", "3s", "--start-timeout", "4min"], 1800, 124, id="by-hang-timeout"),
    pytest.param([], 4, 1, id="by-collective-timeout"),
])
def test_stalled_rank_is_named(box, options, collective_timeout, status):
    result = run_scenario(box, "torchrun_rank_hang", options, {"COLLECTIVE_TIMEOUT": collective_timeout}).result
    assert result.status == status, result.err
    incident = box.incident()
    assert (incident["kind"], incident["process"]["rank"]) == ("hang", 1)
    assert "read_batch" in [frame["function"] for frame in incident["threads"][0]["frames"]]
    assert "shards/rank1-012.bin" in box.spotter("show", incident["id"]).out
