"""Times and weighs crashes and dumps, of jobs that say "ready PID" and, with CRASH set, "crashing at TIME"."""

import os
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from measure import SPOTTER, ask, family, read

SUPERVISED = [SPOTTER, "run", "--"]
# A limit for each process, which hundreds of threads pass.
TOO_MANY_VARIABLES = "Some Python variables are left out: there are too many."


def require(condition: object, failure: str) -> None:
    if not condition:
        raise SystemExit(f"cannot measure: {failure}")


class Job:
    def __init__(self, process: "subprocess.Popen[str]", errors: Path) -> None:
        self.process = process
        self.errors = errors
        self.pid = int(self.hear("ready "))

    def hear(self, prefix: str = "") -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        require(line and line.startswith(prefix), f"the job said {line!r}, and {self.errors.read_text()}")
        return line.removeprefix(prefix)

    def longest_stall(self) -> float:
        """Of a job under ticking.py, since it was last asked."""
        print(file=self.process.stdin, flush=True)
        return float(self.hear())


@contextmanager
def started(command: list[str], crash: bool = False) -> Iterator[Job]:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.NamedTemporaryFile() as errors, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True, process_group=0,
            env={**os.environ, "CRASH": "1" if crash else ""}) as process:
        try:
            yield Job(process, Path(errors.name))
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


def held_by(pid: int, prefix: str) -> int:
    """The PSS and the memfds of the processes from `pid` down whose names begin with `prefix`."""
    total, memfds = 0, {}
    for member in family(pid):
        if not read(member, "comm").startswith(prefix):
            continue
        with suppress(OSError, IndexError):
            total += int(read(member, "smaps_rollup").split("\nPss:")[1].split()[0]) * 1024
            for link in Path(f"/proc/{member}/fd").iterdir():
                if os.readlink(link).startswith("/memfd:"):
                    memfds[link.stat().st_ino] = link.stat().st_size
    return total + sum(memfds.values())


def peak_memory(process: "subprocess.Popen[Any]", prefix: str, beside: int | None = None) -> int:
    """Sampled without rest until the process ends, so never in a run that is timed."""
    peak = 0
    while process.poll() is None:
        peak = max(peak, held_by(process.pid, prefix) + (held_by(beside, prefix) if beside else 0))
    return peak


def python_threads(incident: Any) -> int:
    """How many threads the incident has with both native and Python frames."""
    return sum({frame["kind"] for frame in thread["frames"]} == {"native", "python"}
               for process in [incident, *incident["others"]] for thread in process["threads"])


def check_stored(threads: int) -> Any:
    incident = ask("show")
    require(python_threads(incident) >= threads and set(incident["gaps"]) <= {TOO_MANY_VARIABLES},
            f"spotter stored {python_threads(incident)} of {threads} Python threads; gaps: {incident['gaps']}")
    return incident


def crash(command: list[str], threads: int | None = None, weigh: bool = False) -> float:
    """Seconds from the fault to the command's end, or peak bytes. With `threads`, it runs under spotter."""
    with started([*(SUPERVISED if threads else []), *command], crash=True) as job:
        fault = float(job.hear("crashing at "))
        peak = peak_memory(job.process, "spot") if weigh else 0
        require(job.process.wait() != 0, "the job did not crash")
        seconds = time.time() - fault
        if threads:
            require(check_stored(threads)["id"] in job.errors.read_text(), "spotter printed no report")
    return peak if weigh else seconds


def dump(job: Job, weigh: bool = False) -> float:
    """Seconds that `spotter dump` takes, or peak bytes."""
    began = time.monotonic()
    with subprocess.Popen([SPOTTER, "dump"], stdout=subprocess.DEVNULL) as client:
        peak = peak_memory(client, "spot", beside=job.process.pid) if weigh else 0
    require(client.returncode == 0, "the dump failed")
    return peak if weigh else time.monotonic() - began
