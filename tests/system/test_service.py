"""The systemd units, what spotter tells a service manager, and what it learns from a scheduler."""

import shutil
import signal
import socket

import pytest

from harness.stage import TESTS
from harness.waiting import TIMEOUT, wait_until


@pytest.fixture
def manager(box):
    """A notification socket, as systemd gives a unit."""
    path = box.folder / "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(path))
        listener.settimeout(TIMEOUT)
        box.own(path)
        yield listener


def expect_notice(manager, wanted):
    wait_until(lambda: any(wanted(line) for line in manager.recv(4096).decode().splitlines()), "a notice")


def test_readiness_status_and_stopping_are_reported(box, manager):
    job = box.launch("sh", "-c", "echo step 104 loss 0.3; exec sleep 600",
                     env={"NOTIFY_SOCKET": manager.getsockname()})
    expect_notice(manager, lambda line: line == "READY=1")
    expect_notice(manager, lambda line: line.startswith("STATUS=") and "attempt 1, step 104" in line)
    job.popen.send_signal(signal.SIGTERM)
    expect_notice(manager, lambda line: line == "STOPPING=1")
    assert job.wait() == -signal.SIGTERM


def test_a_job_that_cannot_start_is_never_ready(box, manager):
    assert box.run("no-such-program", env={"NOTIFY_SOCKET": manager.getsockname()}).status == 127
    manager.sendto(b"end", manager.getsockname())
    assert b"READY=1" not in b"".join(iter(lambda: manager.recv(4096), b"end"))


def test_a_manager_that_is_gone_costs_nothing(box):
    result = box.run("echo", "hello", env={"NOTIFY_SOCKET": box.folder / "gone"})
    assert (result.status, result.out, result.err) == (0, "hello\n", "")


@pytest.mark.parametrize("template", ["spotter@.service.in", "user/spotter@.service.in"])
def test_systemd_accepts_the_unit(box, template):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze: install the package systemd")
    text = (TESTS.parent / "systemd" / template).read_text().replace("@bindir@", str(box.stage.spotter.parent))

    def verify(content):
        unit = box.write("spotter@train.service", content)
        return box.execute("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)

    result = verify(text)
    assert result.status == 0, result.err
    assert verify(text.replace("KillMode", "KilMode")).status != 0


def test_the_rank_and_the_batch_job_are_recorded(box):
    box.run("env", "RANK=3", "sh", "-c", "kill -SEGV $$",
            env={"SLURM_JOB_ID": "88123", "SLURM_STEP_ID": "0", "SLURM_PROCID": "1"})
    incident = box.incident()
    assert incident["process"]["rank"] == 3
    assert incident["scheduler"] == {"kind": "slurm", "job": "88123", "step": "0", "restart": 0}
