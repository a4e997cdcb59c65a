"""A real job that puts markup, terminal escapes, quotes and stray bytes wherever a job can put text."""

import os
import signal
import struct
import subprocess

from .stage import PYTHON
from .waiting import TIMEOUT

MARKUP = b"<img src=x onerror=alert(1)>'\"><b id=planted>&lt;[l](x)![i](x) @someone #1 *e* |```$(touch pwned);`id`\\"
CONTROLS = (b"\x1b[2J\x1b[5m\x1b]0;t\x07\r\x08\x7f\t\nFORGED=1\n" + "\x9b2J\u202e\u2066\u2028".encode())
STRAY = b"\x9b\xff\xc0\xaf\xed\xa0\x80"
FILE_SAFE = MARKUP + CONTROLS + STRAY
CLOSERS = b"</title></style></script></pre></details></svg> www.example.invalid a@example.invalid :100: $x$ --> ]]>"
THREAD_NAME = b"TH<b>`\x1b[5m\n\xff|'"
ALERT = "<img src=x onerror=alert(1)>"

JOB = r"""
import ctypes, os, sys, time

mode, library, data, text, thread_name = sys.argv[1:]
raw = os.fsencode(text)


def step(held, as_bytes, path):
    file = open(path, "rb")
    os.write(1, b"step 7\n" + raw + b"\nOUTPUT\0" + raw.replace(b"\r", b"") + b"\n" + b"`" * 300 + b"\n~~~\n")
    if mode == "crash":
        loaded.crash()
    if mode == "raise":
        raise ValueError("MESSAGE" + held.replace("\r", "") + "\n" + held)
    if mode == "wait":
        os.write(1, b"waiting " + raw.replace(b"\n", b"").replace(b"\r", b"") + b"\n")
        time.sleep(600)


def work():
    ctypes.CDLL(None).prctl(15, os.fsencode(thread_name))
    step(text + "\0", b"\0" + raw, data)


loaded = ctypes.CDLL(library)
names = {"co_name": "FUNCTION" + text, "co_varnames": ("LOCAL" + text, *step.__code__.co_varnames[1:])}
if mode != "raise":
    step.__code__ = step.__code__.replace(**names, co_qualname=names["co_name"])
work()  # <img src=x onerror=alert(1)> ``` @someone
"""

LIBRARY = "static void inner(void) { *(volatile int *)0 = 1; } void crash(void) { inner(); }"


def marked(place, suffix=""):
    """The hostile text as a file's name, after a word that tells where it was put."""
    return place + os.fsdecode(FILE_SAFE) + suffix


class HostileJob:
    def __init__(self, box):
        self.box = box
        self.name = marked("NAME")
        self.folder = box.mkdir(marked("FOLDER"))
        self.script = box.write(self.folder / marked("SCRIPT", ".py"), JOB)
        # A traceback is read as a terminal shows it, so its files have no controls in their names.
        self.raising_script = box.write(f"SCRIPT{MARKUP.decode()}\u202e.py", JOB)
        self.data = box.write(self.folder / marked("DATA", ".bin"), b"data")
        self.library = self.folder / marked("LIBRARY", ".so")
        self.text = os.fsdecode(FILE_SAFE + CLOSERS)
        self.checkpoints = box.mkdir(self.folder / "saves")
        header = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
        whole = struct.pack("<Q", len(header)) + header + b"x"
        os.utime(box.write(self.checkpoints / marked("WHOLE", ".safetensors"), whole), (1, 1))
        os.utime(box.write(self.checkpoints / marked("TORN", ".safetensors"), whole[:-1]), (2, 2))

        plain = box.folder / "plain.so"
        subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", plain], input=LIBRARY.encode(), check=True,
                       timeout=TIMEOUT)
        symbol = marked("SYMBOL").replace("=", "")
        subprocess.run(["objcopy", "--redefine-sym", f"inner={symbol}", plain], check=True, timeout=TIMEOUT)
        plain.rename(self.library)

    def command(self, mode):
        script = self.raising_script if mode == "raise" else self.script
        return [PYTHON, "-u", script, mode, self.library, self.data, self.text, os.fsdecode(THREAD_NAME)]

    def options(self, *more):
        return ["--name", self.name, "--checkpoint", "saves", "--trace-files", *more]

    def how(self, mode, **variables):
        hostile = {"PYTHON_VALUE": f"VALUE{mode}{self.text}", marked("PYTHON_VARIABLE").replace("=", ""): mode}
        return {"cwd": self.folder, "env": {**hostile, **variables}}

    def run(self, mode, *options, **variables):
        return self.box.run(*self.command(mode), options=self.options(*options), **self.how(mode, **variables))

    def make_history(self):
        """A good run, an exception, and a crash that is restarted once."""
        assert self.run("good").status == 0
        self.raised = self.run("raise")
        self.crashed = self.run("crash", "--restarts", "1", "--backoff", "1ms")
        assert (self.raised.status, self.crashed.status) == (1, -signal.SIGSEGV), self.crashed.err
        newest = {}
        for incident in self.box.incidents():
            newest.setdefault(incident["kind"], incident)
        self.crash, self.exception = newest["crash"], newest["exit"]
        return self
