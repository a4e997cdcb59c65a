"""A started command and its output, and what /proc says about a process."""

import os
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from .waiting import TIMEOUT, wait_until


def decode(data):
    return bytes(data).decode(errors="backslashreplace")


@dataclass
class Result:
    status: int  # minus the signal, for a death by signal
    stdout: bytes
    stderr: bytes

    @property
    def out(self):
        return decode(self.stdout)

    @property
    def err(self):
        return decode(self.stderr)


class Collector:
    """Reads a pipe to its end in the background, so that the writer never blocks."""

    def __init__(self, pipe):
        self.data = bytearray()
        self.ended = threading.Event()
        if pipe:
            threading.Thread(target=self.collect, args=(pipe,), daemon=True).start()
        else:
            self.ended.set()

    def collect(self, pipe):
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                self.data += chunk
        self.ended.set()


class Process:
    def __init__(self, command, **popen):
        self.popen = subprocess.Popen(command, **popen)
        self.pid = self.popen.pid
        self.stdout = Collector(self.popen.stdout)
        self.stderr = Collector(self.popen.stderr)

    @property
    def out(self):
        return decode(self.stdout.data)

    @property
    def err(self):
        return decode(self.stderr.data)

    def describe(self, what):
        return lambda: f"{what}: {self.popen.args}\nstdout: {self.out[-2000:]}\nstderr: {self.err[-4000:]}"

    def expect(self, text, timeout=TIMEOUT):
        """Waits until standard output holds the text."""
        wait_until(lambda: text in self.out or self.stdout.ended.is_set(), self.describe(repr(text)), timeout)
        assert text in self.out, self.describe(f"the output ended without {text!r}")()

    def wait(self, timeout=TIMEOUT):
        """Waits for the process alone, and gives its status. Others may still hold its output."""
        wait_until(lambda: self.popen.poll() is not None, self.describe("the exit"), timeout)
        return self.popen.returncode

    def finish(self, timeout=TIMEOUT):
        """Waits for the process and for the end of its output."""
        status = self.wait(timeout)
        for stream in (self.stdout, self.stderr):
            assert stream.ended.wait(timeout), self.describe("the output was left open")()
        return Result(status, bytes(self.stdout.data), bytes(self.stderr.data))


def all_pids():
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def stat_fields(pid):
    """The fields of /proc/PID/stat from the state on, or None if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split() or None
    except (FileNotFoundError, ProcessLookupError):
        return None


def process_state(pid):
    fields = stat_fields(pid)
    return fields and fields[0]


def process_name(pid):
    """As ps shows it, or None if the process is gone."""
    try:
        return decode(Path(f"/proc/{pid}/comm").read_bytes()).rstrip("\n")
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_alive(pid):
    return process_state(pid) not in (None, "Z", "X")


def children(parent):
    return [pid for pid in all_pids() if (fields := stat_fields(pid)) and int(fields[1]) == parent]
