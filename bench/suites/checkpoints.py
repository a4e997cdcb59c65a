"""Ten times the checkpoints: the time and peak memory of finding, verifying and ordering them.

Each is a real torch.save, copied, either as one file or in a folder of four ranks. `spotter checkpoints` must call all
of them complete, and `spotter run` must start its command from the newest.
"""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import ABOUT_TEN, SPOTTER, TORCH_PYTHON, Row, ask, mebibytes, medians, scratch, seconds

ROUNDS = 5
FEW, MANY = 300, 3000
SAVE = "import sys, torch; torch.save(torch.nn.Linear(8, 8).state_dict(), sys.stdout.buffer)"
LAYOUTS = {"files": ["step_{}.pt"], "folders of four ranks": [f"step_{{}}/rank_{rank}.pt" for rank in range(4)]}


def fill(folder: Path, names: list[str], count: int, content: bytes) -> None:
    for path in (folder / name.format(step + 1) for step in range(count) for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    found = ask("checkpoints", str(folder))
    if [checkpoint["state"] for checkpoint in found] != ["complete"] * count:
        raise RuntimeError(f"not all {count} checkpoints were found complete")


def resume(folder: Path, count: int, peaks: dict[int, int]) -> float:
    started = time.perf_counter()
    result = subprocess.run(["time", "-f", "%M", SPOTTER, "run", "--checkpoint", folder, "--resume", "{checkpoint}",
                             "echo"], capture_output=True, text=True, check=True)
    took = time.perf_counter() - started
    if Path(result.stdout.strip()).stem != f"step_{count}":
        raise RuntimeError(f"the run resumed from '{result.stdout.strip()}'")
    peaks[count] = 1024 * int(result.stderr)
    return took


def measure() -> Iterator[Row]:
    content = subprocess.check_output([TORCH_PYTHON, "-c", SAVE])
    for layout, names in LAYOUTS.items():
        peaks: dict[int, int] = {}
        with scratch() as folder:
            places = {count: folder / name for count, name in ((FEW, "few"), (MANY, "many"))}
            for count, place in places.items():
                fill(place, names, count, content)
            few, many = medians(ROUNDS, *(partial(resume, place, count, peaks) for count, place in places.items()))
        for work, show, small, large in ((f"Resuming among {MANY:,} {layout}", seconds, few, many),
                                         ("Its peak memory", mebibytes, peaks[FEW], peaks[MANY])):
            yield Row(work, show(large), f"{FEW}: {show(small)}", f"{large / small:.1f}x", "about 10x at most",
                      large <= ABOUT_TEN * small)
