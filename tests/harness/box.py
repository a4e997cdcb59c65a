"""One test's world: a user, an environment, a work folder and a state folder."""

import contextlib
import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import textwrap
from pathlib import Path

from .process import Process, all_pids, is_alive
from .schema import check_incidents
from .stage import PYTHON
from .terminal import Shell, Terminal
from .waiting import TIMEOUT, wait_until

SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|\.[ch]:\d+:\d+: runtime error: ")
REFUGE = re.compile(r"it waits in (/var/tmp/spotter-\d+/[0-9a-f]{16})")
# LeakSanitizer needs ptrace itself.
WITHOUT_LEAK_CHECK = {"LSAN_OPTIONS": "detect_leaks=0"}


class Box:
    def __init__(self, stage, as_root=False):
        self.stage = stage
        self.subject = stage.subject
        self.uid, self.gid = os.geteuid(), os.getegid()
        self.identity = {}
        if self.uid == 0 and not as_root:
            nobody = pwd.getpwnam("nobody")
            self.uid, self.gid = nobody.pw_uid, nobody.pw_gid
            self.identity = {"user": self.uid, "group": self.gid, "extra_groups": []}
        self.folder = self.own(Path(tempfile.mkdtemp(prefix="box-", dir=stage.folder)))
        self.work = self.folder / "work"
        self.mkdir(self.work)
        self.reports = self.mkdir(self.folder / "sanitizer")
        self.state = self.folder / "state"  # left for spotter to make
        self.env = {
            "PATH": f"{stage.spotter.parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.mkdir(self.folder / "home")),
            "TMPDIR": str(self.mkdir(self.folder / "tmp")),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "SPOTTER_STATE_DIR": str(self.state),
            "SPOTTER_PAGER": "",
            "TEST_BOX": str(self.folder),
            "ASAN_OPTIONS": f"log_path={self.reports}/asan",
            "UBSAN_OPTIONS": f"log_path={self.reports}/ubsan:print_stacktrace=1",
        }
        self.started = []
        self.terminals = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        wait_until(lambda: not self.kill_remaining(), "the test's processes to die")
        for terminal in self.terminals:
            terminal.close()
        for process in self.started:
            process.wait()
        reports = [path.read_text(errors="replace") for path in self.reports.iterdir()]
        shown = [process.err for process in self.started] + [terminal.text for terminal in self.terminals]
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, self.folder], check=True, timeout=TIMEOUT)
        for refuge in REFUGE.findall("".join(shown)):
            shutil.rmtree(refuge, ignore_errors=True)
        faults = [text for text in reports + shown if SANITIZER_REPORT.search(text)]
        assert not (self.stage.sanitized and faults), "\n".join(faults)

    # Files

    def own(self, path):
        os.chown(path, self.uid, self.gid)
        return path

    def mkdir(self, name):
        (self.work / name).mkdir()
        return self.own(self.work / name)

    def write(self, name, content, mode=0o644):
        """Makes a file in the work folder. Text is dedented."""
        path = self.work / name
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip().encode()
        path.write_bytes(content)
        path.chmod(mode)
        return self.own(path)

    def python(self, source, name="job.py"):
        """The command that runs this source."""
        return [PYTHON, self.write(name, source)]

    def read_line(self, name):
        """Waits until a job has written a whole line to a file in the work folder."""
        path = self.work / name
        wait_until(lambda: path.exists() and path.read_text().endswith("\n"), f"a line in {name}")
        return path.read_text().strip()

    def read_pid(self, name):
        return int(self.read_line(name))

    # Commands

    def start(self, *command, env=None, input=None, **popen):
        """Starts any command in a session of its own. `env` adds variables; None removes one."""
        environment = {name: str(value) for name, value in {**self.env, **(env or {})}.items()
                       if value is not None}
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                    "cwd": self.work, "start_new_session": True, **self.identity}
        with contextlib.ExitStack() as scope:
            if input is not None:
                defaults["stdin"] = scope.enter_context(tempfile.TemporaryFile())
                defaults["stdin"].write(input.encode() if isinstance(input, str) else input)
                defaults["stdin"].seek(0)
            # Whatever started the tests may have left signals ignored, as `&` and nohup do.
            process = Process(["env", "--default-signal", *command], env=environment, **{**defaults, **popen})
        self.started.append(process)
        return process

    def execute(self, *command, timeout=TIMEOUT, **how):
        """Runs any command to its end."""
        return self.start(*command, **how).finish(timeout)

    def spotter(self, *arguments, **how):
        return self.execute(self.stage.spotter, *arguments, **how)

    def prefix(self, *options):
        return [self.stage.spotter, "run", *options, "--"]

    def run(self, *command, options=(), **how):
        """`spotter run OPTIONS -- COMMAND`, to its end."""
        return self.execute(*self.prefix(*options), *command, **how)

    def launch(self, *command, options=(), **how):
        """The same, without waiting."""
        return self.start(*self.prefix(*options), *command, **how)

    def terminal(self, *command, **how):
        self.terminals.append(Terminal(self, command, **how))
        return self.terminals[-1]

    def shell(self, **size):
        self.terminals.append(Shell(self, **size))
        return self.terminals[-1]

    # History

    def query(self, *arguments):
        """A verb's JSON. Every incident that a test reads is checked against the schema."""
        result = self.spotter(*arguments, "--json")
        assert result.status == 0, result.err
        printed = json.loads(result.stdout.decode())
        if arguments and arguments[0] in ("list", "show", "dump"):
            check_incidents(printed)
        return printed

    def incidents(self, *options):
        """`list --json`: root incidents, newest first."""
        return self.query("list", *options)

    def incident(self):
        """The one root incident, in full."""
        roots = self.incidents()
        assert len(roots) == 1, [(root["kind"], root["signal"], root["process"]) for root in roots]
        return self.query("show", roots[0]["id"])

    # Processes

    def pids(self):
        """Every live process that this test started, however far it has wandered."""
        return [pid for pid in all_pids() if self.holds(pid)]

    def holds(self, pid):
        marker = f"TEST_BOX={self.folder}".encode()
        try:
            return (marker in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
                    or Path(os.readlink(f"/proc/{pid}/cwd")).is_relative_to(self.folder))
        except OSError:
            return False

    def kill_remaining(self):
        direct = [process.pid for process in self.started if process.popen.poll() is None]
        remaining = [pid for pid in {*direct, *self.pids()} if is_alive(pid) and pid != os.getpid()]
        for pid in remaining:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return remaining
