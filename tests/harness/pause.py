"""Holds one of spotter's processes at a chosen moment, with subjects/pause_at.c."""

import fcntl
import tempfile
from pathlib import Path


class Pause:
    """Start spotter with `env`. `moment` is a process's name and the number of its call, as "spot-store 7".

    The process goes on at the end of the block.
    """

    def __init__(self, box, moment):
        self.folder = box.own(Path(tempfile.mkdtemp(prefix="pause-", dir=box.folder)))
        self.lock = open(box.write(self.folder / "lock", ""))
        self.env = {
            "LD_PRELOAD": box.subject("pause_at", "-shared", "-fPIC", "-fno-builtin", output="pause_at.so"),
            "PAUSE_FOLDER": self.folder,
            "PAUSE_AT": moment,
            "ASAN_OPTIONS": box.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }

    def __enter__(self):
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        return self

    def __exit__(self, *exception):
        self.lock.close()

    @property
    def reached(self):
        return (self.folder / "paused").exists()

    def calls(self):
        """How many the processes of each name have made."""
        return {path.name: path.stat().st_size for path in sorted(self.folder.glob("spot*"))}
