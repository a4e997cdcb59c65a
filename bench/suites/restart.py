"""From a PyTorch job's death to the next attempt's exec, with no backoff.

bench/training.py saves checkpoints, prints the time and segfaults, again and again. Each attempt begins as a shell
that prints a line, and the gap ends when that arrives. In between, spotter captures, explains, stores and prints the
crash, and verifies the checkpoints. Every crash must be stored, and every attempt must resume.
"""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator

from measure import SPOTTER, TORCH_PYTHON, TRAINING, Row, scratch, seconds

RESTARTS = 3
TIME_IMPORT = "import time; started = time.perf_counter(); import torch; print(time.perf_counter() - started)"
ANNOUNCE = ["sh", "-c", 'echo begun && exec "$@"', "sh"]


def time_restarts(workers: int) -> float:
    command = [SPOTTER, "run", "--restarts", str(RESTARTS), "--backoff", "0", "--checkpoint", "checkpoints",
               "--resume", "--resume {checkpoint}", "--", *ANNOUNCE, TORCH_PYTHON, TRAINING,
               "--workers", str(workers), "--save-every", "2", "--crash-after", "7"]
    gaps, died = [], 0.0
    with scratch() as folder:
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            assert run.stdout
            for line in run.stdout:
                if line.startswith("dying at "):
                    died = float(line.split()[-1])
                elif line == "begun\n" and died:
                    gaps.append(time.monotonic() - died)
        stored, = json.loads(subprocess.check_output([SPOTTER, "runs", "--json"]))
    attempts = stored["attempts"]
    if (len(gaps) != RESTARTS or not all(attempt["incident"] for attempt in attempts)
            or not all(attempt["resumed_from"] for attempt in attempts[1:])):
        raise RuntimeError("an attempt was not restarted, stored or resumed")
    return statistics.median(gaps)


def measure() -> Iterator[Row]:
    for workers, work in ((0, "A segfault to the next exec"), (2, "The same with two DataLoader workers left behind")):
        gap = time_restarts(workers)
        peer = statistics.median(float(subprocess.check_output([TORCH_PYTHON, "-c", TIME_IMPORT])) for _ in range(3))
        yield Row(work, seconds(gap), f"`import torch`: {seconds(peer)}", f"{gap / peer:.3f}x", "under 0.1x",
                  gap < peer / 10)
