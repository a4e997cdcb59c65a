"""Runs commands with a folder as their whole file system. Needs root."""

import shlex
import subprocess

NOBODY = 65534
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class RootFolder:
    """Each command has a mount namespace of its own, so nothing is ever mounted on the host."""

    def __init__(self, box, folder, read_only=()):
        """`read_only` are folders of the host that appear at their own paths."""
        self.box = box
        self.folder = folder
        self.read_only = read_only
        for name in ("/proc", "/dev", "/tmp", *read_only):
            self.path(name).mkdir(parents=True, exist_ok=True)
        self.path("/tmp").chmod(0o1777)

    def path(self, inside):
        """Where the host sees that path."""
        return self.folder / str(inside).lstrip("/")

    def give_away(self, inside):
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", self.path(inside)], check=True)

    def start(self, *command, user=NOBODY, cwd="/", env=None, as_init=False):
        """The command gets PATH and `env`, and no other variable but the mark by which the box finds it."""
        mounts = [["-t", "proc", "proc", self.path("/proc")], ["--rbind", "/dev", self.path("/dev")],
                  *(["--bind", "-o", "ro", folder, self.path(folder)] for folder in self.read_only)]
        script = "".join(shlex.join(["mount", *map(str, mount)]) + " && " for mount in mounts) + 'exec "$@"'
        variables = {"PATH": PATH, "TEST_BOX": self.box.folder, **(env or {})}
        return self.box.start(
            "unshare", "--mount", "--propagation=private", *(["--pid", "--fork", "--kill-child"] if as_init else []),
            "sh", "-c", script, "sh",
            "unshare", f"--root={self.folder}", f"--wd={cwd}", f"--setuid={user}", f"--setgid={user}",
            "/usr/bin/env", "-i", *(f"{name}={value}" for name, value in variables.items()), *command)

    def execute(self, *command, **how):
        return self.start(*command, **how).finish()
