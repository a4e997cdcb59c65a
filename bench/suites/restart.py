"""From a PyTorch job's death to the next attempt's exec, with no backoff.

bench/training.py saves checkpoints, prints the time and segfaults, again and again. Each attempt begins as a shell
that prints a line, and the gap ends when that arrives. In between, spotter captures, explains, stores and prints the
crash, and verifies the checkpoints. Every crash must be stored, and every attempt must resume.
"""

import statistics
import subprocess
import time
from collections.abc import Iterator

from measure import ATTEMPT_BEGUN, TORCH_PYTHON, TRAINING, Row, ask, expect, restarting, scratch, seconds

RESTARTS = 3
TIME_IMPORT = "import time; started = time.perf_counter(); import torch; print(time.perf_counter() - started)"


def time_restarts(workers: int) -> float:
    command = restarting(RESTARTS, TORCH_PYTHON, TRAINING, "--workers", str(workers), "--save-every", "2",
                         "--crash-after", "7")
    gaps = []
    with scratch() as folder:
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            assert run.stdout
            for _ in range(RESTARTS):
                died = float(expect(run.stdout, r"dying at (\S+)")[1])
                expect(run.stdout, ATTEMPT_BEGUN)
                gaps.append(time.monotonic() - died)
            run.communicate()
        attempts = ask("runs")[0]["attempts"]
    if not all(each["incident"] for each in attempts) or not all(each["resumed_from"] for each in attempts[1:]):
        raise RuntimeError("an attempt was not stored or resumed")
    return statistics.median(gaps)


def measure() -> Iterator[Row]:
    for workers, work in ((0, "A segfault to the next exec"), (2, "The same with two DataLoader workers left behind")):
        gap = time_restarts(workers)
        peer = statistics.median(float(subprocess.check_output([TORCH_PYTHON, "-c", TIME_IMPORT])) for _ in range(3))
        yield Row(work, seconds(gap), f"`import torch`: {seconds(peer)}", f"{gap / peer:.3f}x", "under 0.1x",
                  gap < peer / 10)
