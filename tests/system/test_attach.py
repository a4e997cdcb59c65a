"""spotter attach, and --hold: the two ways in which a process changes hands."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import functions, wait_until

# Threads come and go all the time, and the child crashes once there is a file named go.
BUSY = """
    import ctypes, os, threading, time
    def churn():
        while True:
            thread = threading.Thread(target=time.sleep, args=[0.01])
            thread.start()
            thread.join()
    child = os.fork()
    threading.Thread(target=churn, daemon=True).start()
    if child:
        print(child, flush=True)
        os._exit(1 if os.wait()[1] else 0)
    while not os.path.exists("go"):
        time.sleep(0.01)
    threading.Thread(target=ctypes.string_at, args=[0]).start()
    time.sleep(600)
"""


def status_field(pid, name):
    return re.search(rf"^{name}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE).group(1)


def attached(box):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and scope.read_text().strip() != "0":
        pytest.skip("needs kernel.yama.ptrace_scope=0")
    job = box.start(*box.python(BUSY))
    wait_until(lambda: job.out.endswith("\n"), "the child's pid")
    watcher = box.start(box.stage.spotter, "attach", str(job.pid))
    wait_until(lambda: "watching process" in watcher.err, lambda: f"spotter to attach: {watcher.err}")
    return job, int(job.out), watcher


def test_a_crash_in_a_thread_born_later_is_caught(box):
    job, child, watcher = attached(box)
    box.write("go", "")
    assert (job.finish().status, watcher.finish().status) == (1, 0)
    incident = box.incident()
    assert (incident["kind"], incident["process"]["pid"]) == ("crash", child)
    assert incident["threads"][0]["tid"] != child and any("no output" in gap for gap in incident["gaps"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_job_outlives_spotter(box, number):
    job, child, watcher = attached(box)
    os.kill(watcher.pid, number)
    watcher.finish()
    wait_until(lambda: {status_field(pid, "TracerPid") for pid in (job.pid, child)} == {"0"}, "the job to be let go")
    box.write("go", "")
    assert job.finish().status == 1 and box.incidents() == []


def test_a_refusal_says_why(box):
    run = box.launch("sh", "-c", "echo $$; exec sleep 600")
    wait_until(lambda: run.out.endswith("\n"), "the job's pid")
    result = box.spotter("attach", run.out.strip())
    assert result.status == 1 and "already tracing it" in result.err
    assert box.spotter("attach", "--restarts", "1", run.out.strip()).status == 2


def held(box, *command, hold="10min"):
    process = box.launch(*command, options=["--hold", hold])
    wait_until(lambda: "gdb -p" in process.err, lambda: f"the gdb command: {process.err}")
    return process, int(re.search(r"gdb -p (\d+)", process.err).group(1))


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$0"; exit $?']], ids=["main", "child"])
def test_gdb_reaches_a_held_process_at_its_fault(box, wrapper):
    process, pid = held(box, *wrapper, box.subject("null_write"))
    wait_until(lambda: status_field(pid, "State") == "T", "the process to stop")
    assert "write_to_null" in process.err
    assert re.search(r"#0 .*write_to_null", box.execute("gdb", "-nx", "-batch", "-p", str(pid), "-ex", "bt").out)
    process.popen.terminate()
    process.finish()
    assert functions(box.incident())[0] == "write_to_null"


@pytest.mark.parametrize("plan", ["none", "raise-at-once", "abort"])
def test_when_the_hold_is_over_the_job_ends_as_it_would_have(box, plan):
    expected = box.execute(box.subject("handlers"), plan).status
    process, _ = held(box, box.subject("handlers"), plan, hold="200ms")
    assert process.finish().status == expected
    assert box.incident()["signal"]["code"] == "SEGV_MAPERR"
