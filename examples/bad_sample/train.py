"""Fits one weight to samples that a native library decodes. scripts/demo sets it up and runs it."""

import ctypes
from pathlib import Path

BATCH_SIZE = 4
LEARNING_RATE = 0.8

decoder = ctypes.CDLL("./libdecode.so")
decoder.mean_brightness.argtypes = [ctypes.c_char_p]
decoder.mean_brightness.restype = ctypes.c_double


def load(path: Path) -> float:
    with path.open("rb") as sample:
        return float(decoder.mean_brightness(sample.read()))


def main() -> None:
    paths = sorted(Path("samples").iterdir())
    weight = 0.0
    for step, start in enumerate(range(0, len(paths), BATCH_SIZE), 1):
        batch = [load(path) for path in paths[start:start + BATCH_SIZE]]
        errors = [(weight - 3) * x for x in batch]
        weight -= LEARNING_RATE * sum(2 * error * x for error, x in zip(errors, batch)) / len(batch)
        print(f"step {step} loss {sum(error ** 2 for error in errors) / len(batch):.4f}", flush=True)


if __name__ == "__main__":
    main()
