"""An export is one whole file, which another state folder simply reads."""

import contextlib
import shutil
import sqlite3
import stat

import pytest

from harness.history import FAIL, databases, everything, make_history, sql


def test_an_export_reads_as_the_history_did_and_counts_once(box):
    make_history(box, incidents=60, hosts=3)
    box.run(box.subject("null_write"))
    before = everything(box)
    copy = box.mkdir("elsewhere") / "copy.db"
    result = box.query("export", "-o", copy)
    assert (result["incidents"], result["runs"]) == tuple(map(len, before))
    assert list(copy.parent.iterdir()) == [copy] and stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert everything(box, "--state-dir", copy.parent) == before
    assert box.query("show", "--state-dir", copy.parent) == box.query("show")
    assert all(sql(copy, f"SELECT 1 FROM {view}") for view in ["runs", "attempts", "incidents", "frames"])
    box.own(shutil.copy(copy, box.state))
    assert everything(box) == before


@pytest.mark.parametrize("filters", [["--kind", "crash"], ["--cause", "out-of-memory"], ["-n", "25"]])
def test_filters_bring_consequences_runs_and_software(box, filters):
    make_history(box, incidents=200)
    roots = {incident["id"] for incident in box.incidents(*filters)}
    related = [incident for incident in everything(box)[0] if roots & {incident["id"], incident["caused_by"]}]
    assert len(related) > len(roots)
    box.query("export", "-o", "part.db", *filters)
    part = box.work / "part.db"
    assert set(sql(part, "SELECT id FROM incidents")) == {(incident["id"],) for incident in related}
    runs = {(incident["run"],) for incident in related}
    assert set(sql(part, "SELECT id FROM runs")) == set(sql(part, "SELECT run FROM run_software")) == runs


def test_a_job_brings_its_good_runs_and_no_trace_of_other_jobs(box):
    for name, command in [("mine", ["true"]), ("mine", FAIL), ("confidential", FAIL)]:
        box.run(*command, options=["--name", name])
    assert "1 incident and 2 runs" in box.spotter("export", "-o", "part.db", "--name", "mine").out
    assert b"confidential" not in (box.work / "part.db").read_bytes()


def test_it_takes_the_spool_and_the_latest_copies_while_a_writer_works(box):
    box.run(*FAIL)
    [path] = databases(box)
    for name in ["a.db", "z.db"]:
        sql(box.own(shutil.copy(path, box.state / name)), "UPDATE stored_incidents SET revision = 0, name = 'old'")
    path.chmod(0o400)
    assert "kept aside" in box.run("sh", "-c", "exit 4").err
    path.chmod(0o600)
    with contextlib.closing(sqlite3.connect(path)) as writer:
        writer.execute("DELETE FROM stored_incidents")
        box.query("export", "-o", "all.db")
    assert sql(box.work / "all.db", "SELECT name, exit_status FROM incidents ORDER BY 2") == [("sh", 3), ("sh", 4)]


def test_nothing_is_replaced_silently_and_a_history_never(box):
    box.run(*FAIL)
    [path] = databases(box)
    renamed = box.own(shutil.copy(path, box.state / "renamed.db"))
    existing = box.write("out.db", "precious")
    result = box.spotter("export", "-o", existing)
    assert result.status == 1 and "--force" in result.err and existing.read_text() == "precious"
    assert box.query("export", "-o", existing, "--force")["incidents"] == 1
    for history in (path, renamed):
        for verb in (["export", "--force"], ["metrics"]):
            result = box.spotter(*verb, "-o", history)
            assert result.status == 1 and "history" in result.err
    assert renamed.read_bytes() == path.read_bytes()
    assert box.spotter("export").status == 2


def test_a_failure_leaves_no_file(box):
    make_history(box, incidents=100)
    result = box.execute("sh", "-c", "trap '' XFSZ; ulimit -f 400; exec spotter export -o out.db")
    assert result.status == 1 and "cannot write out.db" in result.err
    assert not list(box.work.iterdir())


def test_a_copy_that_lacks_a_file_says_so(box):
    box.run(*FAIL)
    box.write(box.state / "bad.db", "rubbish " * 100)
    result = box.spotter("export", "-o", "out.db")
    assert result.status == 1 and "bad.db" in result.err and "1 incident " in result.out
