"""A crash and a dump of ten times the Python threads, and of ten times the processes, which all crash at once.

Times and memory are taken as in capture.py, but a crash's time is all of it, the kernel's share included.
"""

import sys
from collections.abc import Callable, Iterator

from crashes import SUPERVISED, check_stored, crash, dump, started
from measure import ABOUT_TEN, TOP, Row, mebibytes, medians, scratch, seconds

SIZES = {"threads": ((1, 500), (1, 5000)), "processes": ((10, 1), (100, 1))}
FIGURES: dict[str, Callable[[float], str]] = {
    "A crash": seconds, "A crash's memory": mebibytes, "A dump": seconds, "A dump's memory": mebibytes}
ROUNDS = 3


def figures(processes: int, threads: int) -> list[float]:
    command, total = [sys.executable, str(TOP / "bench/crowd.py"), str(processes), str(threads)], processes * threads
    with scratch():
        crashed = [*medians(ROUNDS, lambda: crash(command, total)), crash(command, total, weigh=True)]
    with scratch(), started([*SUPERVISED, *command]) as job:
        dumped = [*medians(ROUNDS, lambda: dump(job)), dump(job, weigh=True)]
        check_stored(total)
    return crashed + dumped


def measure() -> Iterator[Row]:
    for unit, (few, many) in SIZES.items():
        for (work, show), small, large in zip(FIGURES.items(), figures(*few), figures(*many)):
            yield Row(f"{work}, with {max(many):,} {unit}", show(large), f"{max(few):,}: {show(small)}",
                      f"{large / small:.1f}x", "about 10x", large <= ABOUT_TEN * small)
