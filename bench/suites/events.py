"""What each signal, thread and fork costs a traced job.

bench/events.c times a loop of one kind of event from the inside: alone, under spotter and under strace, which take
turns. It fails if an event goes wrong. The loops run again beside thousands of sleeping threads in the same job.
"""

import subprocess
from collections.abc import Iterator
from functools import partial

from measure import SPOTTER, STRACE, TOP, Row, medians, scratch, seconds

ROUNDS = 5
IDLE_THREADS = 2000
KINDS = {"signal": ("A handled signal", 5000), "thread": ("A thread, started and joined", 1500),
         "fork": ("A fork, waited for", 500), "exec": ("A fork and exec, waited for", 200)}


def time_one(command: list[str]) -> float:
    return float(subprocess.check_output(command))


def compare(work: str, ours: float, peer: float) -> Row:
    return Row(work, seconds(ours), f"strace: {seconds(peer)}", f"{ours / peer:.2f}x", "at most 1x", ours <= peer)


def measure() -> Iterator[Row]:
    with scratch() as folder:
        program = str(folder / "events")
        subprocess.run(["cc", "-O2", "-pthread", "-o", program, TOP / "bench/events.c"], check=True)
        for kind, (work, count) in KINDS.items():
            few, many = ([program, kind, str(count), str(idle)] for idle in (0, IDLE_THREADS))
            commands = [few, *([*tracer, *job] for job in (few, many) for tracer in ([SPOTTER, "run"], STRACE))]
            alone, ours, peer, ours_crowded, peer_crowded = medians(
                ROUNDS, *(partial(time_one, command) for command in commands))
            yield compare(f"{work} ({seconds(alone)} untraced)", ours, peer)
            yield compare(f"The same beside {IDLE_THREADS:,} sleeping threads", ours_crowded, peer_crowded)
