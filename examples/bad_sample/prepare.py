"""Writes the example's samples, one of them with a damaged header."""

import random
import struct
from pathlib import Path

SAMPLES = 40
DAMAGED = 27

Path("samples").mkdir(exist_ok=True)
for index in range(SAMPLES):
    offset = -(1 << 44) if index == DAMAGED else 8
    Path(f"samples/{index:04}.bin").write_bytes(struct.pack("<q", offset) + random.Random(index).randbytes(16))
