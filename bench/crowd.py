"""crowd.py PROCESSES THREADS: a job of parked Python threads, which speaks as tests/scenarios/many_threads does."""

import ctypes
import os
import sys
import threading
import time

STACK_BYTES = 256 * 1024


def park(threads: int) -> None:
    threading.stack_size(STACK_BYTES)
    for _ in range(threads - 1):
        threading.Thread(target=threading.Event().wait, daemon=True).start()


def main(processes: int, threads: int) -> None:
    parked, all_parked = os.pipe()
    crash, order_crash = os.pipe()
    for _ in range(processes):
        if os.fork() == 0:
            os.close(order_crash)
            park(threads)
            os.close(all_parked)
            os.read(crash, 1)
            ctypes.string_at(0)
    os.close(all_parked)
    os.read(parked, 1)
    print("ready", os.getpid(), flush=True)
    if not os.environ.get("CRASH"):
        time.sleep(600)
    # spotter's survey of the software is no part of a crash.
    time.sleep(2)
    print("crashing at", time.time(), flush=True)
    os.close(order_crash)
    for _ in range(processes):
        os.wait()
    os._exit(1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
