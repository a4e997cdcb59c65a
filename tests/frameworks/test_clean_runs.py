"""A job that does not fail cannot tell that spotter is there."""

import pytest

from harness.scenario import SCENARIO_TIMEOUT, scenario_job


@pytest.mark.parametrize("name, variables", [
    ("torch_resume", {}), ("torch_memmap_sigbus", {"FIXED": "1"}),
], ids=["training", "loader-workers"])
def test_pytorch_gives_the_same_output_and_status(box, scenario, name, variables):
    job, needed = scenario_job(box.stage, name)
    bare = box.execute(job, env={**needed, **variables}, timeout=SCENARIO_TIMEOUT)
    assert bare.status == 0 and "step 40" in bare.out
    supervised = scenario(name, **variables)
    assert supervised.result == bare
    assert supervised.box.incidents("--all") == []
