#!/usr/bin/python3
"""Runs spotter beside its peers, and prints the tables of docs/performance.md. It fails only if it cannot measure."""

import argparse
import importlib
import os
import time
from dataclasses import astuple
from pathlib import Path

SUITES = sorted(path.stem for path in Path(__file__).with_name("suites").glob("[a-z]*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; the default is all")
    chosen = parser.parse_args().suites or SUITES
    if unknown := set(chosen) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}; there are: {', '.join(SUITES)}")

    for name in chosen:
        started, load = time.monotonic(), os.getloadavg()[0]
        print(f"\n## {name}\n\n| Work | spotter | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|")
        for row in importlib.import_module(f"suites.{name}").measure():
            verdict = {True: "yes", False: "**no**", None: ""}[row.met]
            print("|", " | ".join([*astuple(row)[:-1], verdict]), "|", flush=True)
        print(f"\n{time.monotonic() - started:.0f} s, from a load average of {load:.1f}")


if __name__ == "__main__":
    main()
