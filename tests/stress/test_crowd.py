"""Sixty-four crashes at one moment, and every one of them is in the history."""

import contextlib
import os
import re
import signal
import sqlite3

import pytest

from harness import functions, wait_until

CRASH = ("null_write", "-static")  # No time goes into the C library's debug files.
CROWD = 64
# Each opens the gate, says so, and crashes when the test closes its end.
AT_THE_GATE = 'exec 3<gate; echo >>waiting; read _ <&3; exec "$0"'
# A host of its own, with nothing but its name and boot id to tell it by, as in a folder on the network.
ON_HOST = ('hostname "$0" && mount --bind "boot-$0" /proc/sys/kernel/random/boot_id && '
           '{ [ ! -e /etc/machine-id ] || mount --bind /dev/null /etc/machine-id; } && exec "$@"')


@contextlib.contextmanager
def gate(box):
    """Jobs that are started in this block crash together at its end."""
    path, waiting = box.work / "gate", box.write("waiting", "")
    os.mkfifo(path, 0o644)
    with open(path, "r+b", buffering=0):
        yield ["sh", "-c", AT_THE_GATE, box.subject(*CRASH)]
        wait_until(lambda: waiting.stat().st_size == CROWD, "the crowd to gather")
    path.unlink()


def reported(jobs):
    """The id in each job's report."""
    results = [job.finish() for job in jobs]
    assert [result.status for result in results] == [-signal.SIGSEGV] * len(jobs)
    assert not [result.err for result in results if "not stored" in result.err]
    return [re.search(r"spotter show (\w+)", result.err)[1] for result in results]


def assert_all_there(box, ids):
    listed = box.incidents("--all")
    assert sorted(incident["id"] for incident in listed) == sorted(ids)
    assert box.spotter("list", "--all").out.count("write_to_null") == len(ids)
    assert box.spotter("list").err == ""
    for path in box.state.glob("*.db"):
        with contextlib.closing(sqlite3.connect(path)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_supervisors_crash_into_a_fresh_store_and_then_a_used_one(box, size):
    ids = []
    for _ in range(size(1, 10)):
        with gate(box) as crash:
            jobs = [box.launch(*crash) for _ in range(CROWD)]
        ids += reported(jobs)
        assert_all_there(box, ids)
    assert [run["outcome"] for run in box.query("runs")] == ["failed"] * len(ids)
    box.run("true")
    assert not list(box.state.glob("spool/*"))
    assert_all_there(box, ids)


@pytest.mark.root
def test_ranks_on_eight_hosts_crash_into_a_shared_folder_as_one_failure(box, size):
    hosts = [f"node{number}" for number in range(8)]
    for host in hosts:
        box.write(f"boot-{host}", f"{host}\n")
    ids = []
    for launch in range(size(1, 10)):
        slurm = {"SLURM_JOB_ID": launch + 1, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": CROWD}
        with gate(box) as crash:
            jobs = [box.start("unshare", "--mount", "--uts", "sh", "-c", ON_HOST, hosts[rank % len(hosts)],
                              *box.prefix(), *crash, env={**slurm, "SLURM_PROCID": rank}) for rank in range(CROWD)]
        ids += reported(jobs)
        assert_all_there(box, ids)
        roots = box.incidents()
        assert len(roots) == launch + 1
        root = box.query("show", roots[0]["id"])
        assert sorted(each["rank"] for each in [root["process"], *root["consequences"]]) == list(range(CROWD))
    assert len(list(box.state.glob("*.db"))) == len(hosts)
    assert [run["outcome"] for run in box.query("runs")] == ["failed"] * len(ids)


def test_ranks_crash_under_one_spotter(box, size):
    launcher = f'for rank in $(seq 0 {CROWD - 1}); do RANK=$rank LOCAL_RANK=$rank "$@" & done; wait; exit 1'
    for _ in range(size(1, 10)):
        with gate(box) as crash:
            job = box.launch("sh", "-c", launcher, "launcher", *crash)
        result = job.finish()
        assert result.status == 1 and result.err.count("spotter show") == 1
        root = box.query("show")
        crashes = [root, *root["others"]]
        assert sorted(crash["process"]["rank"] for crash in crashes) == list(range(CROWD))
        assert {functions(crash)[0] for crash in crashes} == {"write_to_null"}
        stored = box.incidents("--all", "--run", root["run"])
        assert sorted(incident["process"]["rank"] for incident in stored) == list(range(CROWD))
        assert [incident["id"] for incident in stored if not incident["caused_by"]] == [root["id"]]
        assert not list(box.state.glob("spool/*"))
