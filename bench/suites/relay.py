"""Relaying 1 GiB of output, against the same pipe through `cat`.

The job is `cat` of a file in the page cache, and `wc -c` must receive every byte. The time is the whole command's,
with spotter's start and its stored run.
"""

import subprocess
import time
from collections.abc import Iterator
from functools import partial

from measure import SPOTTER, Row, medians, scratch

ROUNDS = 3
PIECE, PIECES = 2**24, 64


def speed(pipeline: str, *arguments: str) -> float:
    started = time.perf_counter()
    received = int(subprocess.check_output(["sh", "-c", f"{pipeline} | wc -c", SPOTTER, *arguments]))
    if received != PIECE * PIECES:
        raise RuntimeError(f"{received} bytes came out of {pipeline}")
    return received / 2**30 / (time.perf_counter() - started)


def measure() -> Iterator[Row]:
    log = "".join(f"step {step} loss {1 / step:.6f} lr 3e-4\n" for step in range(1, PIECE // 24)).encode()[:PIECE]
    with scratch() as folder:
        piece = folder / "output"
        job = ["cat", *[str(piece)] * PIECES]
        for kind, content in (("in lines that give a step", log), ("with no newline", log.replace(b"\n", b" "))):
            piece.write_bytes(content)
            ours, peer = medians(ROUNDS, partial(speed, '"$0" run "$@"', *job), partial(speed, '"$@" | cat', *job))
            yield Row(f"1 GiB {kind}", f"{ours:.2f} GiB/s", f"`cat`: {peer:.2f} GiB/s", f"{ours / peer:.2f}x",
                      "at least 0.5x", ours >= peer / 2)
