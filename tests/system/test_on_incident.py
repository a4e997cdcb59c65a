"""spotter run --on-incident"""

import json
import re
import signal

import pytest

from harness import is_alive, wait_until

FAIL = ["sh", "-c", "exit 3"]
WAIT_FOR_GO = "until [ -e go ]; do sleep 0.05; done"


def hook(box, script):
    return ["--on-incident", str(box.write("hook", f"#!/bin/sh\n{script}\n", 0o755))]


def complaints(result):
    return [line for line in result.err.splitlines() if line.startswith("spotter: the --on-incident")]


def received(box):
    return [json.loads(line) for line in (box.work / "got").read_text().splitlines()]


def test_it_gets_the_stored_incident_once(box):
    result = box.run(*box.python("import ctypes; ctypes.string_at(0)"), options=hook(box, "cat >> got; echo chatter"),
                     env={"HF_TOKEN": "hunter2hunter2"})
    assert result.status == -signal.SIGSEGV
    assert received(box) == [box.incident()]
    assert "hunter2" not in (box.work / "got").read_text()
    assert not complaints(result) and "chatter" not in result.out + result.err


def test_a_good_run_does_not_call_it(box):
    assert box.run("true", options=hook(box, "cat >> got")).status == 0
    assert not (box.work / "got").exists()


def test_it_runs_when_nothing_can_be_stored(box):
    options = ["--state-dir", box.write("file", "") / "state", *hook(box, "cat >> got")]
    assert box.run(*FAIL, options=options).status == 3
    assert [incident["exit_status"] for incident in received(box)] == [3]


def test_it_is_apart_from_the_job(box):
    probe = box.python("""
        import os
        status = dict(line.split(":", 1) for line in open("/proc/self/status").read().splitlines())
        descriptors = [fd for fd in range(64) if os.path.exists(f"/proc/self/fd/{fd}")]
        facts = [descriptors, os.getsid(0) == os.getpid(), int(status["TracerPid"]), int(status["SigBlk"], 16)]
        print(facts, file=open("facts", "w"), flush=True)
    """)
    command = box.prefix("--restarts", "1", "--backoff", "0", "--on-incident", " ".join(map(str, probe)))
    box.execute("sh", "-c", 'exec "$@" 7</dev/zero', "sh", *command, "sh", "-c", '[ "$SPOTTER_ATTEMPT" = 2 ]')
    assert box.read_line("facts") == "[[0, 1, 2], True, 0, 0]"


@pytest.mark.parametrize("script, words", [
    ("echo first; printf 'no \\033[2Jroute\\n\\n' >&2; exit 7", r"exited 7: no \S+2Jroute"),
    ("kill -USR1 $$", "died of SIGUSR1"),
    ("exec yes flood", "was killed after 1 s: f"),
])
def test_a_bad_command_costs_one_line(box, script, words):
    limit = "1s" if "flood" in script else None
    result = box.run(*FAIL, options=hook(box, script), env={"SPOTTER_ON_INCIDENT_TIMEOUT": limit})
    [line] = complaints(result)
    assert result.status == 3 and re.search(words, line) and "\033" not in line


def test_a_missing_command(box):
    result = box.run(*FAIL, options=["--on-incident", "no-such-pager now"])
    [line] = complaints(result)
    assert result.status == 3 and "cannot run no-such-pager: No such file" in line


def test_the_deadline_holds_for_the_whole_group_after_spotter_has_gone(box):
    spotter = box.launch(*FAIL, options=hook(box, "sleep 600 & echo $! > child; wait"),
                         env={"SPOTTER_ON_INCIDENT_TIMEOUT": "2s"})
    child = box.read_pid("child")
    spotter.popen.kill()
    spotter.finish()
    wait_until(lambda: not is_alive(child), "the command's child to be killed")


def test_a_crash_loop_neither_waits_for_it_nor_piles_it_up(box):
    options = ["--restarts", "5", "--backoff", "0", *hook(box, f"{WAIT_FOR_GO}; cat >> got")]
    result = box.run("sh", "-c", 'echo "step ${SPOTTER_ATTEMPT}00"; exit "$SPOTTER_ATTEMPT"', options=options)
    assert result.status == 6
    busy, running = complaints(result)
    assert "too busy for 1 incident" in busy and "left to finish" in running

    box.write("go", "")
    wait_until(lambda: not box.pids(), "the commands to finish")
    assert sorted(incident["attempt"] for incident in received(box)) == [1, 2, 3, 4, 6]
