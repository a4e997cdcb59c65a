"""What the suites of `make bench` share: where things are, and the rows of the results."""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
SPOTTER = os.environ.get("SPOTTER", str(TOP / "build/spotter"))
TORCH_PYTHON = os.environ.get("TORCH_PYTHON",
                              os.environ.get("SPOTTER_ENVS", "/var/tmp/spotter-envs") + "/torch/bin/python")
TRAINING = str(TOP / "bench/training.py")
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


def medians(rounds: int, *trials: Callable[[], float]) -> list[float]:
    """The trials take turns, so that whatever else the machine does falls on all alike."""
    results = [[trial() for trial in trials] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results)]


def seconds(value: float) -> str:
    scale, unit = (1, "s") if abs(value) >= 1 else (1e3, "ms") if abs(value) >= 1e-3 else (1e6, "us")
    return f"{value * scale:.3g} {unit}"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:.1f} MiB"
