"""What spotter costs a healthy PyTorch job.

bench/training.py trains with two DataLoader workers, prints each step into a pipe and saves checkpoints. After a
warm-up, /proc gives the CPU time of the job and of all spotter's processes, with the workers that have ended, and
their memory. The kernel counts ended workers in ticks of 10 ms.

SPOTTER_STEADY_SECONDS sets how long to measure, and SPOTTER_STEADY_OPTIONS gives the job options.
"""

import os
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from measure import SPOTTER, TORCH_PYTHON, TRAINING, Row, expect, family, mebibytes, read, scratch, seconds

WARM_UP = 15
DURATION = float(os.environ.get("SPOTTER_STEADY_SECONDS", 60))
LOOKS = 20
TICK = 1 / os.sysconf("SC_CLK_TCK")
RESIDENT_MAX = 10 * 2**20
GROWTH_MAX = 2**16


def ticks(pid: int, first: int, end: int) -> float:
    return TICK * sum(map(int, read(pid, "stat").rpartition(")")[2].split()[first:end]))


def job_time(pids: Iterable[int]) -> float:
    return sum(ticks(pid, 11, 15) for pid in pids)


def spotter_time(pids: Iterable[int]) -> float:
    """Each has one thread, whose time is known to the nanosecond."""
    return sum(int(read(pid, "schedstat").split()[0]) / 1e9 + ticks(pid, 13, 15) for pid in pids)


def memory(pids: Iterable[int]) -> tuple[int, int]:
    """All that is resident, and the part that no file backs. A page that these processes share counts once."""
    file_pages: set[tuple[str, int]] = set()
    own = 0
    for pid in pids:
        fields = dict(line.split()[:2] for line in read(pid, "smaps_rollup").splitlines())
        own += 1024 * (int(fields["Pss_Anon:"]) + int(fields["Pss_Shmem:"]))
        file_pages.update(resident_file_pages(pid))
    return own + len(file_pages) * os.sysconf("SC_PAGESIZE"), own


def resident_file_pages(pid: int) -> Iterator[tuple[str, int]]:
    """Each counts in full, even if every other program on the machine uses it too."""
    size = os.sysconf("SC_PAGESIZE")
    present_and_of_a_file = 1 << 63 | 1 << 61
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for span, permissions, offset, _, inode, *_ in map(str.split, read(pid, "maps").splitlines()):
            if inode == "0" or permissions.endswith("s"):
                continue
            first, end = (int(address, 16) // size for address in span.split("-"))
            entries = memoryview(os.pread(pagemap.fileno(), 8 * (end - first), 8 * first)).cast("Q")
            for page, entry in enumerate(entries, int(offset, 16) // size):
                if entry & present_and_of_a_file == present_and_of_a_file:
                    yield inode, page


def measure() -> Iterator[Row]:
    command = [SPOTTER, "run", "--checkpoint", "checkpoints", "--", TORCH_PYTHON, TRAINING,
               *os.environ.get("SPOTTER_STEADY_OPTIONS", "").split()]
    lines: list[str] = []
    with (scratch() as folder,
          subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                           text=True) as spotter):
        assert spotter.stdout
        try:
            expect(spotter.stdout, "step ")
            threading.Thread(target=lines.extend, args=[spotter.stdout], daemon=True).start()
            time.sleep(WARM_UP)
            names = {read(pid, "comm").strip(): pid for pid in reversed(family(spotter.pid))}
            ours = [spotter.pid, names["spot-supervisor"], names["spot-relay"]]
            trainer = names[Path(TORCH_PYTHON).name[:15]]

            start, job_start, steps_start = spotter_time(ours), job_time(family(trainer)), len(lines)
            looks = []
            for _ in range(LOOKS):
                time.sleep(DURATION / LOOKS)
                looks.append(memory(ours))
            spent, job = spotter_time(ours) - start, job_time(family(trainer)) - job_start
            steps = len(lines) - steps_start
            if spotter.poll() is not None or steps == 0:
                raise RuntimeError("the job did not keep training")
        finally:
            spotter.terminate()
            spotter.wait()

    resident = max(total for total, _ in looks)
    early, late = (max(own for _, own in half) for half in (looks[:LOOKS // 2], looks[LOOKS // 2:]))
    yield Row(f"CPU time in {seconds(DURATION)} of training, {steps:,} steps", seconds(spent),
              f"the job: {seconds(job)}", f"{spent / job:.3%}", "at most 0.1%", spent <= job / 1000)
    yield Row("CPU time before that, with the survey of the software", seconds(start), "", "", "", None)
    yield Row("Most resident memory", mebibytes(resident), "", "", f"at most {mebibytes(RESIDENT_MAX)}",
              resident <= RESIDENT_MAX)
    yield Row("Its part that no file backs, in the second half", f"{late // 1024} KiB",
              f"the first half: {early // 1024} KiB", f"{late / early:.2f}x", "flat", late <= early + GROWTH_MAX)
