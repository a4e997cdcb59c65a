"""Queries of a large history against a small one, and of one that is spread over 1,000 hosts' files.

tests/tools/make_history writes them through the store's own code. Times are of the whole command, with a warm cache.
"""

import json
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import SPOTTER, Row, mebibytes, medians, scratch, seconds

FEW, MANY = 1000, 100_000
FEW_HOSTS, MANY_HOSTS = 4, 1000
MAKE_HISTORY = Path(SPOTTER).parent / "tests/tools/make_history"
# With their rounds, and how much slower they may be in the large history.
QUERIES = [("list -n 20", 31, 2), ("show", 31, 2), ("show ID", 31, 2), ("runs -n 20", 31, None),
           ("groups", 3, MANY // FEW)]
SLOW_ROUNDS = 3


class History:
    def __init__(self, folder: Path, incidents: int, hosts: int) -> None:
        self.folder = folder / f"{incidents}-in-{hosts}"
        subprocess.run([MAKE_HISTORY, f"--incidents={incidents}", f"--hosts={hosts}", self.folder], check=True)
        self.early_id = json.loads(subprocess.check_output(self.command("list -n 1 --until 41d --json")))[0]["id"]

    def command(self, query: str) -> list[str]:
        return [SPOTTER, *(self.early_id if word == "ID" else word for word in query.split()),
                f"--state-dir={self.folder}"]

    def time(self, query: str) -> float:
        started = time.perf_counter()
        result = subprocess.run(self.command(query), capture_output=True, check=True)
        took = time.perf_counter() - started
        if result.stderr or not result.stdout:
            raise RuntimeError(f"{query} gave no whole answer: {result.stderr.decode()}")
        return took

    def peak(self, query: str) -> int:
        return 1024 * int(subprocess.run(["time", "-f", "%M", *self.command(query)], capture_output=True,
                                         check=True).stderr)


def measure() -> Iterator[Row]:
    with scratch() as folder:
        small, large = History(folder, FEW, FEW_HOSTS), History(folder, MANY, FEW_HOSTS)
        times = {}
        for query, rounds, most in QUERIES:
            few, times[query] = medians(rounds, partial(small.time, query), partial(large.time, query))
            ratio = times[query] / few
            yield Row(f"`{query}`, {MANY:,} incidents", seconds(times[query]), f"{FEW:,}: {seconds(few)}",
                      f"{ratio:.1f}x", f"{most}x at most" if most else "", ratio <= most if most else None)

        spread = History(folder, MANY, MANY_HOSTS)
        for query, together in times.items():
            [apart] = medians(SLOW_ROUNDS, partial(spread.time, query))
            yield Row(f"`{query}`, the same in {MANY_HOSTS:,} files", seconds(apart),
                      f"{FEW_HOSTS} files: {seconds(together)}", f"{apart / together:.1f}x", "", None)
        apart, together = spread.peak("list -n 20"), large.peak("list -n 20")
        yield Row(f"Peak memory of `list -n 20`, {MANY_HOSTS:,} files", mebibytes(apart),
                  f"{FEW_HOSTS} files: {mebibytes(together)}", f"{apart / together:.1f}x", "", None)
