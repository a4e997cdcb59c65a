"""Waits end on a condition. The timeout only turns a hang into a failure."""

import os
import time

TIMEOUT = int(os.environ.get("SPOTTER_TEST_TIMEOUT", 60))
POLL_INTERVAL = 0.01


def wait_until(condition, what, timeout=TIMEOUT):
    """Returns the first true value of condition(). `what` is text, or a function that gives it."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value:
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(POLL_INTERVAL)
