"""A guest whose PID 1 is the host's systemd, with journald, and with /etc and /var on a disk that outlives a reboot."""

import json
import shlex
import shutil
import time
from pathlib import Path

import pytest

from .guest import AGENT_PATH, GUEST_TIMEOUT, Guest, output_of
from .waiting import wait_until

SYSTEMD = Path("/lib/systemd")
PROGRAMS = ["systemctl", "journalctl", "systemd-sysusers", "systemd-tmpfiles", "setpriv"]
DAEMONS = ["systemd", "systemd-journald", "systemd-shutdown"]
AT_BOOT = ["systemd-journald.service", "systemd-sysusers.service", "systemd-tmpfiles-setup.service"]
OTHER_UNITS = ["systemd-journald.socket", "systemd-journald-dev-log.socket", "systemd-reboot.service"]
POLL_INTERVAL = 0.3
USER, USER_ID = "researcher", 1000

INIT = """#!/bin/sh -e
mount -t devtmpfs devtmpfs /dev
until test -e /dev/nvme0n1; do sleep 0.1; done
mount -t ext4 /dev/nvme0n1 /var
for folder in etc home; do
    test -d /var/$folder || cp -a /$folder /var/
    mount --bind /var/$folder /$folder
done
chown -R researcher:researcher /home/researcher
exec /lib/systemd/systemd
"""
UNITS = {
    # Debian leaves this to a trigger of dpkg.
    "catalog.service": "[Service]\nType=oneshot\nExecStart=/usr/bin/journalctl --update-catalog\n",
    "agent.service": f"[Service]\nExecStart={AGENT_PATH}\nIgnoreSIGPIPE=no\n",
    # What logind would start for a user who lingers.
    f"user@{USER_ID}.service": f"""[Service]
Slice=user-{USER_ID}.slice
Type=notify
User={USER}
RuntimeDirectory=user/{USER_ID}
Environment=XDG_RUNTIME_DIR=/run/user/{USER_ID}
ExecStart=/lib/systemd/systemd --user
Delegate=yes
KillMode=mixed
TimeoutSec=infinity
""",
}


def add_systemd(image):
    if not all(map(shutil.which, PROGRAMS)):
        pytest.skip("needs systemd and setpriv: install the packages systemd and util-linux")
    for name in PROGRAMS:
        image.add_program(shutil.which(name), f"/usr/bin/{name}")
    for name in DAEMONS:
        image.add_program(SYSTEMD / name)
    for unit in [*(SYSTEMD / "system").glob("*.target"), *(SYSTEMD / "system" / name for name in AT_BOOT + OTHER_UNITS),
                 *Path("/usr/lib/systemd/user").glob("*.target"), Path("/usr/lib/systemd/user/systemd-exit.service")]:
        if not unit.is_symlink():
            image.add_file(unit)
    for name in AT_BOOT:
        image.add_link(SYSTEMD / "system/sysinit.target.wants" / name, f"../{name}")
    for name, text in UNITS.items():
        image.write(SYSTEMD / "system" / name, text)
        image.add_link(SYSTEMD / "system/multi-user.target.wants" / name, f"../{name}")
    image.add_link(SYSTEMD / "system/default.target", "multi-user.target")
    image.write("/etc/machine-id", "0123456789abcdef0123456789abcdef\n")
    image.write("/etc/os-release", "ID=guest\n")
    image.write("/etc/passwd", f"root:x:0:0::/root:/bin/sh\n{USER}:x:{USER_ID}:{USER_ID}::/home/{USER}:/bin/sh\n")
    image.write("/etc/group", f"root:x:0:\n{USER}:x:{USER_ID}:\n")
    image.add_folder(f"/home/{USER}")
    image.write("/init", INIT, 0o755)


def as_user(command, groups=()):
    """The command line that runs this as USER, in these groups too."""
    membership = f"--groups={','.join(groups)}" if groups else "--clear-groups"
    return (f"/usr/bin/setpriv --reuid={USER} --regid={USER} {membership} env HOME=/home/{USER} "
            f"XDG_RUNTIME_DIR=/run/user/{USER_ID} sh -ec {shlex.quote(command)}")


class SystemdGuest(Guest):
    """Boots an image that add_systemd() has filled."""

    def __init__(self, image, folder):
        disk = Path(folder) / "disk"
        output_of("/usr/sbin/mke2fs", "-q", "-t", "ext4", disk, "128M")
        super().__init__(image, folder, disk=disk, kernel_options=["systemd.show_status=0"])

    def await_boot(self):
        self.wait_for("systemctl is-system-running | grep -Ex 'running|degraded'")

    def rest(self):
        """Between two looks, each of which takes the guest's one processor from what is awaited."""
        time.sleep(POLL_INTERVAL)

    def wait_for(self, condition):
        """Returns the output of a shell command, once it succeeds."""
        def attempt():
            result = self.run(condition)
            return result if result.status == 0 else self.rest()

        return wait_until(attempt, lambda: f"{condition}\n{self.run('journalctl -n 40').out}", GUEST_TIMEOUT).out

    def journal(self, matches):
        text = self.output(f"journalctl --sync; journalctl --output=json {matches}")
        return [json.loads(line) for line in text.splitlines()]
