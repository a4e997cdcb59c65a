"""ticking.py SCRIPT: runs it beside a thread that answers each line of input with its longest stall since the last."""

import os
import runpy
import select
import sys
import threading
import time

TICK = 0.001


def tick() -> None:
    longest, last = 0.0, time.monotonic()
    while True:
        asked = select.select([0], [], [], TICK)[0]
        now = time.monotonic()
        longest, last = max(longest, now - last), now
        if asked:
            if not os.read(0, 1):
                os._exit(0)
            print(longest, flush=True)
            longest = 0.0


if __name__ == "__main__":
    threading.Thread(target=tick, daemon=True).start()
    runpy.run_path(sys.argv[1], run_name="__main__")
