#!/usr/bin/python3
"""Kills a PyTorch job under spotter at seeded random moments, and checks that it ends with the right weights."""

import argparse
import collections
import contextlib
import ctypes
import os
import random
import select
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import ATTEMPT_BEGUN, RESUMABLE, ask, expect, restarting, seconds

SAVE_EVERY = 10
STEP_SECONDS = 0.01
MOST_STEPS_BEFORE_A_KILL = 20
SAVE_SECONDS = 0.001
SAVE_TIMEOUT = 60
IN_MODIFY, IN_CREATE = 0x2, 0x100
FINAL_WEIGHTS = r"final weights sha256 (\w+)"


@dataclass
class Kill:
    moment: str
    seconds_to_restart: float


@contextlib.contextmanager
def save_begun(folder: Path) -> Iterator[None]:
    """Waits for a write in the folder. The watch is closed afterwards, since that takes longer than a save."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open(libc.inotify_init(), "rb") as events:
        if libc.inotify_add_watch(events.fileno(), bytes(folder), IN_CREATE | IN_MODIFY) < 0:
            raise RuntimeError(f"cannot watch {folder}: {os.strerror(ctypes.get_errno())}")
        if not select.select([events], [], [], SAVE_TIMEOUT)[0]:
            raise RuntimeError(f"no save began within {SAVE_TIMEOUT} s")
        yield


class Chaos:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.count: int = arguments.kills
        self.random = random.Random(arguments.seed)
        self.folder = folder
        steps = (self.count + 1) * (MOST_STEPS_BEFORE_A_KILL + SAVE_EVERY)  # more than the kills can use up
        self.job = [RESUMABLE, "--steps", str(steps), "--save-every", str(SAVE_EVERY)]
        self.start_up_seconds = 0.0
        self.kills: list[Kill] = []

    def run_uninterrupted(self) -> str:
        started = time.monotonic()
        with subprocess.Popen([*self.job, "--out", "reference"], cwd=self.folder, stdout=subprocess.PIPE,
                              text=True) as job:
            assert job.stdout
            expect(job.stdout, "step ")
            self.start_up_seconds = time.monotonic() - started
            return expect(job.stdout, FINAL_WEIGHTS)[1]

    def kill(self, pid: int, moment: str, lines: Iterator[str]) -> float:
        """Waits for such a moment in the attempt, kills it, and gives the time."""
        with contextlib.ExitStack() as scope:
            process = os.pidfd_open(pid)
            scope.callback(os.close, process)
            if moment == "start-up":
                time.sleep(self.random.uniform(0, self.start_up_seconds / 2))
            else:
                for _ in range(self.random.randint(1, MOST_STEPS_BEFORE_A_KILL)):
                    expect(lines, "step ")
                if moment == "save":
                    scope.enter_context(save_begun(self.folder / "checkpoints"))
                time.sleep(self.random.uniform(0, SAVE_SECONDS if moment == "save" else STEP_SECONDS))
            signal.pidfd_send_signal(process, signal.SIGKILL)
            killed = time.monotonic()
        return killed

    def kill_repeatedly(self, lines: Iterator[str]) -> None:
        pid = int(expect(lines, ATTEMPT_BEGUN)[1])
        for number in range(1, self.count + 1):
            moment = self.random.choice(["start-up", "step", "save"])
            killed = self.kill(pid, moment, lines)
            pid = int(expect(lines, ATTEMPT_BEGUN)[1])
            self.kills.append(Kill(moment, time.monotonic() - killed))
            print(f"kill {number:3} in {moment:8}  next attempt after {seconds(self.kills[-1].seconds_to_restart)}",
                  flush=True)

    def run_interrupted(self) -> str:
        (self.folder / "checkpoints").mkdir()
        with (open(self.folder / "spotter.log", "w") as log,
              subprocess.Popen(restarting(self.count, *self.job), cwd=self.folder,
                               env={**os.environ, "STEP_SECONDS": str(STEP_SECONDS)},
                               stdout=subprocess.PIPE, stderr=log, text=True) as spotter):
            assert spotter.stdout
            try:
                self.kill_repeatedly(spotter.stdout)
                weights = expect(spotter.stdout, FINAL_WEIGHTS)[1]
            except BaseException:
                spotter.terminate()
                raise
        if spotter.returncode != 0:
            raise RuntimeError(f"spotter ended with status {spotter.returncode}")
        return weights

    def check_history(self) -> None:
        run, = ask("runs")
        attempts = run["attempts"]
        landed = sum(attempt["signal"] == "SIGKILL" for attempt in attempts)
        past_torn = sum(any(each["state"] == "torn" for each in attempt["skipped"]) for attempt in attempts)
        print(f"{landed} of {len(attempts)} attempts died of SIGKILL; {past_torn} restarts skipped a torn checkpoint")
        if (landed, len(attempts)) != (self.count, self.count + 1):
            raise RuntimeError(f"expected {self.count} kills and one good attempt")

    def run(self) -> None:
        expected = self.run_uninterrupted()
        found = self.run_interrupted()
        moments = collections.Counter(kill.moment for kill in self.kills)
        delays = [kill.seconds_to_restart for kill in self.kills]
        print("kills:", ", ".join(f"{count} in {moment}" for moment, count in sorted(moments.items())))
        print(f"from a kill to the next attempt: median {seconds(statistics.median(delays))}, "
              f"most {seconds(max(delays))}")
        print(f"the job's own start-up: {seconds(self.start_up_seconds)}")
        self.check_history()
        if found != expected:
            raise RuntimeError(f"the final weights are {found}, but {expected} without interruption")
        print(f"the final weights are those of an uninterrupted run: {found}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.kills < 1:
        parser.error("--kills must be at least 1")
    folder = Path(tempfile.mkdtemp(prefix="spotter-chaos-"))
    os.environ["SPOTTER_STATE_DIR"] = str(folder / "state")
    try:
        Chaos(arguments, folder).run()
    except (RuntimeError, OSError, subprocess.CalledProcessError) as failure:
        sys.exit(f"chaos: {failure}; the run's files are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
