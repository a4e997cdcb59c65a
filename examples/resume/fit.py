"""Fits one weight, and saves it every four steps. Unless it was resumed, it crashes halfway through its second save."""

import argparse
import ctypes
import pickle
from pathlib import Path

STEPS = 10
SAVE_EVERY = 4


def save(step: int, weight: float, crash: bool) -> None:
    data = pickle.dumps((step, weight))
    with open(f"out/step_{step}.pkl", "wb", buffering=0) as file:
        file.write(data[:len(data) // 2])
        if crash:
            ctypes.c_int.from_address(0).value = 1  # stands for a fault that comes and goes
        file.write(data[len(data) // 2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resume", type=Path, metavar="CHECKPOINT")
    resume = parser.parse_args().resume
    done, weight = pickle.loads(resume.read_bytes()) if resume else (0, 0.0)

    Path("out").mkdir(exist_ok=True)
    for step in range(done + 1, STEPS + 1):
        weight -= 0.2 * (weight - 3)
        print(f"step {step} loss {(weight - 3) ** 2:.4f}", flush=True)
        if step % SAVE_EVERY == 0:
            save(step, weight, crash=not resume and step > SAVE_EVERY)


if __name__ == "__main__":
    main()
