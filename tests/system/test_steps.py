"""The step reaches the incident from a running job. The forms themselves are in unit/progress_test.c."""

import pytest

BAR = " 50%|#####     | 60/120 [00:01<00:01, 9.50it/s]"


def step_after(box, script, **how):
    box.run("sh", "-c", script + "; kill -SEGV $$", **how)
    return box.incident()["progress"]["step"]


@pytest.mark.parametrize("script, step", [
    ("echo step 11 loss 0.5; echo step 12 loss 0.4; echo saved step_40.pt", 12),
    ("echo Iteration 55, loss = 2.3 >&2", 55),
    (f"printf '\\r%s' '{BAR}' >&2; echo resumed from step 40", 60),
    (f"echo step 7 loss 0.5; printf '\\r%s' '{BAR}' >&2", 7),
    ("echo max_steps=100", None),
])
def test_the_best_evidence_of_either_stream_wins(box, script, step):
    assert step_after(box, script) == step


def test_a_pattern_finds_another_form(box):
    assert step_after(box, "echo 'tick <41>'; echo step 3", options=["--step-pattern", r"<(\d+)>"]) == 41


def test_a_pattern_that_backtracks_without_end_does_not_stall_the_job(box):
    script = f"echo {'a' * 200}1!; echo a3"
    assert step_after(box, script, options=["--step-pattern", r"^(?:a|a)+(\d+)$"]) == 3


def test_the_step_is_read_from_output_that_goes_to_a_file(box):
    with box.write("log", "").open("w") as log:
        assert step_after(box, "echo step 12", stdout=log) == 12


def test_a_restart_does_not_inherit_the_step(box):
    script = '[ "$SPOTTER_ATTEMPT" = 1 ] && echo step 12 loss 0.4; kill -SEGV $$'
    box.run("sh", "-c", script, options=["--restarts", "1"])
    assert {each["attempt"]: each["progress"]["step"] for each in box.incidents()} == {1: 12, 2: None}
