"""The resource rules on a real training job."""


def test_a_trainer_that_kills_itself_is_blamed_on_nothing_else(scenario):
    run = scenario("torch_resume", CRASH_IN_SAVE="60")
    incident = run.box.incident()
    assert incident["resources"]["killed_itself"]
    assert not {"out-of-memory", "external-signal"} & {finding["id"] for finding in incident["findings"]}
    assert "out of memory" not in run.result.err
