"""A run that is killed together with its supervisor is explained at the next start."""

import json
import os
import signal
import time
import uuid
from datetime import datetime, timezone

import pytest

from harness import children, is_alive, wait_until
from test_causes_resources import GROW, enter_cgroup  # noqa: F401

MIB = 1 << 20
STEADY = """
    import os, signal, time
    signal.signal(signal.SIGTERM, lambda *_: print("saving", flush=True))
    print("token", os.environ.get("HF_TOKEN"))
    print("step 41\\nstep 42", flush=True)
    while not os.path.exists("finish"):
        time.sleep(0.02)
"""
TOLD = "was killed together with spotter"


def files(box):
    return list(box.state.glob("vitals/*"))


def samples(box, holds=lambda incident: incident["progress"]["step"] == 42):
    def found():
        return next((path for path in box.state.glob("vitals/*.json")
                     if holds(json.loads(path.read_text())["incident"])), None)
    return wait_until(found, "samples on disk")


def container(box, host="pod-1"):
    if box.execute("unshare", "-Urpfu", "--mount-proc", "true").status != 0:
        pytest.skip("needs user namespaces")
    return ["unshare", "-Urpfu", "--mount-proc", "sh", "-c", 'hostname "$0" && exec "$@"', host]


def start(box, source=STEADY, before=(), **how):
    return box.start(*before, *container(box), *box.prefix("--name", "train"), *box.python(source), **how)


def kill_whole(job):
    """The end of a namespace's PID 1 is the end of all in it."""
    [init] = children(job.pid)
    os.kill(init, signal.SIGKILL)
    job.finish()


def orphan(box, **how):
    job = start(box, **how)
    path = samples(box)
    kill_whole(job)
    return path


def causes(box):
    return {finding["id"]: finding["confidence"] for finding in box.incident()["findings"]}


def test_the_next_start_explains_it_from_another_container(box):
    secret = "hf_" + "aB3dE6gH9" * 4
    assert secret not in orphan(box, env={"HF_TOKEN": secret}).read_text()
    result = box.execute(*container(box, "pod-2"), *box.prefix(), "true")
    incident = box.incident()
    assert result.status == 0
    assert result.err == (f"spotter: an earlier run of train {TOLD}, at or after step 42 (cause unknown); "
                          f"see: spotter show {incident['id']}\n")
    assert (incident["kind"], incident["host"], incident["signal"]) == ("killed", "pod-1", None)
    assert incident["output"][-1] == "step 42" and not incident["progress"]["exact"]
    assert list(causes(box)) == ["killed-with-spotter"]
    [run] = box.query("runs", "--name", "train")
    assert (run["outcome"], run["ended"]) == ("interrupted", incident["time"])
    assert (run["attempts"][0]["incident"], run["attempts"][0]["last_step"]) == (incident["id"], 42)
    assert not files(box)


def test_one_of_many_starters_takes_it_in(box):
    orphan(box)
    starters = [box.launch("true") for _ in range(6)]
    assert sum(TOLD in starter.finish().err for starter in starters) == 1
    assert len(box.incidents()) == 1


def test_a_live_run_is_left_alone_even_if_frozen_and_leaves_nothing(box):
    job = start(box)
    samples(box)
    [init] = children(job.pid)
    [supervisor] = children(init)
    os.kill(supervisor, signal.SIGSTOP)
    assert box.execute(*container(box, "pod-2"), *box.prefix(), "true").err == ""
    os.kill(supervisor, signal.SIGCONT)
    box.write("finish", "")
    assert job.finish().status == 0
    assert not files(box) and not box.incidents()


def test_a_run_whose_stand_in_alone_was_killed_leaves_nothing(box):
    job = box.launch(*box.python(STEADY))
    samples(box)
    [supervisor] = children(job.pid)
    os.kill(job.pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(supervisor), "the supervisor to end")
    assert not files(box)


def test_a_stop_that_ran_out_of_grace(box):
    job = start(box)
    samples(box)
    os.kill(children(job.pid)[0], signal.SIGTERM)
    samples(box, lambda incident: incident["resources"]["outside_signal"])
    kill_whole(job)
    assert "(likely: external-signal)" in box.run("true").err
    assert "told to stop with SIGTERM" in box.incident()["findings"][0]["summary"]


def move_to_another_boot(path, seconds_before_this_one, **changes):
    kept = json.loads(path.read_text())
    then = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - seconds_before_this_one
    kept["incident"]["time"] = datetime.fromtimestamp(then, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.000Z")
    path.write_text(json.dumps({**kept, "boot_id": str(uuid.uuid4()), **changes}))


@pytest.mark.parametrize("host, seconds, expected", [
    ("pod-1", 90, {"reboot": "likely"}),
    ("pod-2", 90, {"reboot": "hint"}),
    ("pod-1", -5, {"killed-with-spotter": "certain"}),  # a pod that moved to a node that was already up
])
def test_a_reboot_is_called_one(box, host, seconds, expected):
    move_to_another_boot(orphan(box), seconds)
    box.execute(*container(box, host), *box.prefix(), "true")
    assert causes(box) == expected


def test_a_free_lock_proves_nothing_where_each_host_has_its_own(box):
    path = orphan(box)
    move_to_another_boot(path, -5, lock_is_shared=False)
    assert box.run("true").err == "" and path.exists()
    os.utime(path, (0, time.time() - 8 * 86400))
    assert TOLD in box.run("true").err


def test_damaged_samples_do_not_disturb_a_start(box):
    path = orphan(box)
    path.write_text(path.read_text()[:100])
    result = box.run("true")
    assert (result.status, result.err, box.incidents()) == (0, "", [])


@pytest.mark.root
def test_memory_that_shot_up_to_the_limit(enter_cgroup, box):  # noqa: F811
    """cgroup v1 cannot kill a group, so the test does that once the kernel finds the group out of memory."""
    control = enter_cgroup[-1].parent.parent / "memory.oom_control"
    control.write_text("1")
    source = "    import os, time\n    while not os.path.exists('go'): time.sleep(0.02)" + GROW.replace("PAUSE", "0.1")
    for _ in range(5):
        job = start(box, source, before=enter_cgroup)
        samples(box, lambda incident: True)
        go = box.write("go", "")
        wait_until(lambda: "under_oom 1" in control.read_text(), "the memory to run out")
        kill_whole(job)
        go.unlink()
        told, incident = box.run("true").err, box.query("show")
        held = incident["resources"]["samples"][-1]["held_memory"]
        # The kernel's memory.stat can be two seconds old, and the samples then show no spurt.
        if held >= incident["progress"]["step"] * 4 * MIB:
            break
    assert "(likely: out-of-memory)" in told
    assert incident["resources"]["memory_limit"] == 128 * MIB and held > 64 * MIB
