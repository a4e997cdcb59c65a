"""`spotter doctor`, with each thing that it tries really broken."""

import contextlib
import json
import sqlite3

import pytest

from test_causes_resources import enter_cgroup  # noqa: F401

AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


class Doctor:
    def __init__(self, box, *prefix, options=()):
        result = box.execute(*prefix, box.stage.spotter, "doctor", "--json", *options)
        assert result.out, result.err
        self.status = result.status
        self.checks = {check["id"]: check for check in json.loads(result.out)}

    def says(self, name, state, *phrases):
        check = self.checks[name]
        text = " ".join([check["summary"], *check["advice"]])
        assert check["state"] == state and all(phrase in text for phrase in phrases), check


def with_mounts(box, script, *prefix, **how):
    """The script runs first, as root of a private mount namespace."""
    unshare = ["unshare", "-m" if box.uid == 0 else "-Urm"]
    if box.execute(*unshare, "true").status != 0:
        pytest.skip("needs a mount namespace")
    return Doctor(box, *unshare, "sh", "-ec", f'{script}\nexec "$@"', "sh", *prefix, **how)


def test_a_sound_host_passes_and_is_left_as_it_was(box):
    before = sorted(box.folder.rglob("*"))
    doctor = Doctor(box)
    assert doctor.status == 0
    for name in ("ptrace", "stacks", "history", "control"):
        doctor.says(name, "ok")
    assert f"{box.state} can be made" in doctor.checks["store"]["summary"]
    assert sorted(box.folder.rglob("*")) == before and box.pids() == []


def test_the_screen_fits_and_begins_with_the_answer(box):
    terminal = box.terminal(box.subject("refuse_ptrace"), box.stage.spotter, "doctor", env={"NO_COLOR": "1"})
    assert terminal.finish() == 1
    lines = terminal.text.splitlines()
    assert lines[0].startswith("spotter: something essential does not work")
    assert len(lines) <= 40 and max(map(len, lines)) <= 80


def test_seccomp_refuses_ptrace(box):
    doctor = with_mounts(box, "mount -t tmpfs none /proc/sys/kernel", box.subject("refuse_ptrace"))
    assert doctor.status == 1 and "stacks" not in doctor.checks
    doctor.says("ptrace", "failed", "not permitted", "seccomp")
    doctor.says("attach", "warning", "seccomp")


def test_seccomp_kills_what_calls_ptrace(box):
    source = box.subject("refuse_ptrace.c").read_text()
    box.write("kill.c", source.replace("SECCOMP_RET_ERRNO | EPERM", "SECCOMP_RET_KILL_PROCESS"))
    assert box.execute("gcc", "kill.c", "-o", "kill").status == 0
    # In a sanitizer build the leak check calls ptrace too, and would wait for its killed thread.
    doctor = Doctor(box, "env", "LSAN_OPTIONS=detect_leaks=0", "./kill")
    doctor.says("ptrace", "failed", "seccomp filter kills")
    assert doctor.status == 1 and "store" in doctor.checks


def test_an_outer_tracer_is_named(box):
    doctor = Doctor(box, *box.prefix())
    assert doctor.status == 1
    doctor.says("ptrace", "failed", "(spot-supervisor) already traces")
    assert box.incident()["kind"] == "exit"


@pytest.mark.root
@pytest.mark.parametrize("scope, name, state, advice", [
    (1, "attach", "warning", "ptrace_scope=0"),
    (2, "ptrace", "failed", "ptrace_scope=1"),
    (3, "ptrace", "failed", "reboot"),
])
def test_the_advice_follows_yamas_scope(box, scope, name, state, advice):
    """The setting is the whole kernel's, so a file stands in for it and seccomp does the refusing."""
    script = f"""
        mount -t tmpfs none /proc/sys/kernel
        mkdir /proc/sys/kernel/yama
        echo {scope} >/proc/sys/kernel/yama/ptrace_scope"""
    with_mounts(box, script, *AS_NOBODY, box.subject("refuse_ptrace")).says(name, state, advice)


@pytest.mark.root
def test_the_proc_of_another_pid_namespace(box):
    doctor = Doctor(box, "unshare", "-pf")
    assert doctor.status == 1
    doctor.says("stacks", "failed", "PID namespace")


def test_a_folder_that_cannot_be_written(box):
    folder = box.mkdir("closed")
    folder.chmod(0o500)
    doctor = Doctor(box, options=["--state-dir", folder / "below"])
    assert doctor.status == 1
    doctor.says("store", "failed", f"cannot write in {folder}: Permission denied")


def test_this_hosts_file_cannot_be_written(box):
    box.run("true")
    [file] = box.state.glob("*.db")
    file.chmod(0o400)
    Doctor(box).says("store", "failed", str(file))


@pytest.mark.parametrize("options, state, phrase", [
    ("ro", "failed", "Read-only"), ("size=4k", "failed", "full"), ("size=8m", "warning", "That is little")])
def test_a_poor_file_system(box, options, state, phrase):
    doctor = with_mounts(box, f"mkdir {box.state}; mount -t tmpfs -o {options} none {box.state}")
    doctor.says("store", state, phrase)
    assert doctor.status == (state == "failed")


def test_files_that_queries_leave_out_are_named(box):
    box.run("false")
    Doctor(box).says("history", "ok", "Every file")
    [file] = box.state.glob("*.db")
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 999")
    (box.state / "junk.db").write_text("no database" * 100)
    Doctor(box).says("history", "warning", "2 files", "junk.db", "newer")


def test_a_waiting_spool_is_counted_and_left(box):
    box.run("true")
    [file] = box.state.glob("*.db")
    file.chmod(0o400)
    box.run("false")
    file.chmod(0o600)
    waiting = sorted((box.state / "spool").iterdir())
    doctor = Doctor(box)
    doctor.says("history", "warning", "2 records wait")
    assert doctor.status == 0 and sorted((box.state / "spool").iterdir()) == waiting


def test_the_memory_limit_of_a_cgroup_above(enter_cgroup, box):  # noqa: F811
    Doctor(box, *enter_cgroup).says("cgroup", "ok", "Version 1, memory limit 128 MiB; OOM kills are counted")


def test_a_bare_container_loses_only_lesser_things(box):
    doctor = with_mounts(box, """
        mount -t tmpfs none /sys/fs/cgroup
        mount -t tmpfs none /dev
        mkdir /dev/shm
        mount -t tmpfs -o size=64m none /dev/shm""")
    assert doctor.status == 0
    doctor.says("cgroup", "warning", "OOM kill")
    doctor.says("kernel-log", "warning", "No such file")
    doctor.says("shm", "warning", "64 MiB", "--shm-size")


@pytest.mark.root
def test_no_list_of_sockets(box):
    script = "mount -t proc -o subset=pid none /proc"
    with_mounts(box, script).says("control", "warning", "/proc/net/unix")


@pytest.mark.root
@pytest.mark.parametrize("group, state, phrase", [
    ("daemon", "warning", "usermod -aG daemon nobody"), ("nogroup", "ok", "can be read")])
def test_the_services_history(box, group, state, phrase):
    script = f"mount -t tmpfs none /var/lib; install -d -m 750 -g {group} /var/lib/spotter/resnet"
    with_mounts(box, script, *AS_NOBODY).says("services", state, phrase)


@pytest.mark.parametrize("lingering, state", [("root", "ok"), ("another", "warning")])
def test_lingering_counts_once_there_is_a_user_job(box, lingering, state):
    script = f"""
        mount -t tmpfs none /run; mount -t tmpfs none /var/lib
        mkdir -p /run/systemd/system /var/lib/systemd/linger ~/.config/spotter
        touch /var/lib/systemd/linger/{lingering}"""
    assert "linger" not in with_mounts(box, script).checks
    with_mounts(box, script + " ~/.config/spotter/resnet.conf").says("linger", state)
