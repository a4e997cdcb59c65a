#!/usr/bin/python3
"""Dumps a running PyTorch job many times, and checks that it ends with the weights of an undisturbed run.

Needs py-spy beside TORCH_PYTHON.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import RESUMABLE, SPOTTER, TORCH_PYTHON, ask, read, scratch

AT_ONCE = 3


def footprint(pid: int) -> str:
    status = dict(line.split(":", 1) for line in read(pid, "status").splitlines())
    return f"{status['RssAnon'].strip()}, {len(os.listdir(f'/proc/{pid}/fd'))} descriptors"


def py_spy_attaches(pid: int) -> bool:
    py_spy = Path(TORCH_PYTHON).with_name("py-spy")
    result = subprocess.run([str(py_spy), "dump", "--pid", str(pid)], capture_output=True)
    # It prints the command even when it cannot attach, so look for a frame.
    return result.returncode == 0 and b"train.py:" in result.stdout


def dump(_: int) -> float | None:
    """How long it took, or None if it did not show the job's own frames."""
    started = time.monotonic()
    result = subprocess.run([SPOTTER, "dump", "--json"], stdout=subprocess.PIPE)
    frames = json.loads(result.stdout)["threads"][0]["frames"] if result.returncode == 0 else []
    return time.monotonic() - started if any("train.py" in str(frame.get("file")) for frame in frames) else None


def disturb(job: "subprocess.Popen[bytes]", count: int) -> bool:
    while job.poll() is None and not any(run["step"] for run in ask("status")):
        time.sleep(0.5)
    (run,) = ask("status")
    main = run["processes"][0]
    times = []
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for number, seconds in enumerate(pool.map(dump, range(count)), 1):
            if seconds is None:
                print(f"dump {number} failed; if the job ended first, raise --step-seconds")
                pool.shutdown(cancel_futures=True)
                return False
            times.append(seconds)
            if number == 10 or number % 100 == 0:
                print(f"{number} dumps: median {statistics.median(times):.3f} s, longest {max(times):.3f} s; "
                      f"supervisor {footprint(main['parent'])}", flush=True)
    before = py_spy_attaches(main["pid"])
    subprocess.run([SPOTTER, "detach", run["id"], str(main["pid"])], check=True)
    after = py_spy_attaches(main["pid"])
    print(f"py-spy attaches before detach: {before}, after: {after}", flush=True)
    return after and not before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dumps", type=int, default=1000)
    parser.add_argument("--step-seconds", default="3", help="the job's 120 steps must outlast the dumps")
    options = parser.parse_args()
    with scratch() as plain, scratch() as folder:
        with subprocess.Popen([SPOTTER, "run", RESUMABLE], cwd=folder, stdout=subprocess.PIPE,
                              env={**os.environ, "STEP_SECONDS": options.step_seconds}) as job:
            expected = subprocess.check_output([RESUMABLE], cwd=plain).split()[-1].decode()
            disturbed = disturb(job, options.dumps)
            found = job.communicate()[0].split()[-1].decode()
    print(f"undisturbed {expected}\ndumped      {found}")
    return 0 if disturbed and job.returncode == 0 and found == expected else 1


if __name__ == "__main__":
    sys.exit(main())
