"""A real pseudo-terminal, and an interactive shell with job control on it."""

import contextlib
import fcntl
import os
import re
import select
import shlex
import struct
import termios

from .process import decode
from .waiting import TIMEOUT, wait_until


class Terminal:
    """Runs a command as the leader of a session whose controlling terminal this is."""

    def __init__(self, box, command, rows=24, columns=80, **popen):
        self.master, slave = os.openpty()
        self.data = b""
        self.seen = 0
        self.ended = False
        try:
            os.fchown(slave, box.uid, -1)
            self.resize(rows, columns)
            self.process = box.start(
                "setsid", "--ctty", *command,
                stdin=slave, stdout=slave, stderr=slave, start_new_session=False, **popen)
        finally:
            os.close(slave)

    @property
    def text(self):
        return decode(self.data)

    def close(self):
        """Hangs up."""
        if not self.ended:
            os.close(self.master)
        self.ended = True

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.master)

    def foreground_group(self):
        return os.tcgetpgrp(self.master)

    def send(self, keys):
        os.write(self.master, keys.encode())

    def read_available(self):
        while not self.ended and select.select([self.master], [], [], 0)[0]:
            chunk = b""
            with contextlib.suppress(OSError):  # EIO: the other side has been closed
                chunk = os.read(self.master, 1 << 16)
            if not chunk:
                return False
            self.data += chunk
        return not self.ended

    def describe(self, what):
        return lambda: f"{what}; the terminal shows {self.data[-3000:]!r}"

    def expect(self, pattern, timeout=TIMEOUT):
        """Waits for a regular expression in what came after the previous match, and gives the match."""
        def search():
            self.read_available()
            return re.compile(pattern).search(self.text, self.seen)

        match = wait_until(search, self.describe(repr(pattern)), timeout)
        self.seen = match.end()
        return match

    def finish(self, timeout=TIMEOUT):
        """Reads to the end, and gives the command's status."""
        wait_until(lambda: not self.read_available(), self.describe("the end of the output"), timeout)
        return self.process.wait(timeout)


class Shell(Terminal):
    PROMPT = "shell-prompt> "

    def __init__(self, box, **size):
        super().__init__(box, ["bash", "--norc", "--noprofile", "--noediting", "-i"],
                         env={"PS1": self.PROMPT, "HISTFILE": ""}, **size)
        self.prompt()

    def prompt(self):
        self.expect(self.PROMPT)

    def type(self, *words):
        """Types a command, quoting its words. send() types anything."""
        self.send(shlex.join(map(str, words)) + "\n")

    def status(self):
        """Waits for the prompt, and gives $?."""
        self.prompt()
        self.send("echo status=$?\n")
        status = int(self.expect(r"status=(\d+)\r").group(1))
        self.prompt()
        return status
