"""What the benchmarks share: where things are, how spotter is run and asked, and the rows of the results."""

import json
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOP = Path(__file__).resolve().parent.parent
SPOTTER = os.path.abspath(os.environ.get("SPOTTER", TOP / "build/spotter"))
# The scenarios read it too.
TORCH_PYTHON = os.environ.setdefault("TORCH_PYTHON",
                                     os.environ.get("SPOTTER_ENVS", "/var/tmp/spotter-envs") + "/torch/bin/python")
TRAINING = str(TOP / "bench/training.py")
RESUMABLE = str(TOP / "tests/scenarios/torch_resume/job")
ATTEMPT_BEGUN = r".*attempt has pid (\d+)"
ABOUT_TEN = 12  # the most that ten times the size may cost
STRACE = ["strace", "-f", "--seccomp-bpf", "-e", "trace=none", "-o", "/dev/null"]


@dataclass
class Row:
    """One figure, beside the peer's from the same run. `met` is None where there is no target."""
    work: str
    spotter: str
    peer: str
    ratio: str
    target: str
    met: bool | None


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder to work in, with a fresh history."""
    with tempfile.TemporaryDirectory(prefix="spotter-bench-") as folder:
        os.environ["SPOTTER_STATE_DIR"] = f"{folder}/state"
        yield Path(folder)


def ask(*words: str) -> Any:
    return json.loads(subprocess.check_output([SPOTTER, *words, "--json"]))


def restarting(restarts: int, *job: str) -> list[str]:
    """Runs a job that resumes from ./checkpoints with no backoff. Each attempt first prints ATTEMPT_BEGUN."""
    return [SPOTTER, "run", "--name", "job", "--restarts", str(restarts), "--backoff", "0",
            "--checkpoint", "checkpoints", "--resume", "--resume {checkpoint}", "--",
            "sh", "-c", 'echo "attempt has pid $$" && exec "$@"', "sh", *job]


def expect(lines: Iterable[str], pattern: str) -> re.Match[str]:
    for line in lines:
        if match := re.match(pattern, line):
            return match
    raise RuntimeError(f"the run ended before a line like '{pattern}'")


def read(pid: int, name: str) -> str:
    """Empty for a process that has just ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def family(pid: int) -> list[int]:
    return [pid, *(each for child in read(pid, f"task/{pid}/children").split() for each in family(int(child)))]


def medians(rounds: int, *trials: Callable[[], float]) -> list[float]:
    """The trials take turns, so that whatever else the machine does falls on all alike."""
    results = [[trial() for trial in trials] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results)]


def seconds(value: float) -> str:
    scale, unit = (1, "s") if abs(value) >= 1 else (1e3, "ms") if abs(value) >= 1e-3 else (1e6, "us")
    scaled = value * scale
    return f"{scaled:,.0f} {unit}" if abs(scaled) >= 100 else f"{scaled:.3g} {unit}"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:.1f} MiB"
