"""A real Slurm of two nodes, in namespaces of its own. Nothing of it is seen outside, or outlives it."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from .waiting import TIMEOUT, wait_until

NODES = ["node1", "node2"]
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
HOSTS = "127.0.0.1 localhost\n10.77.0.100 head\n10.77.0.1 node1\n10.77.0.2 node2\n"

CONFIGURATION = """
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=/run/munge.socket,cred_expire=5
StateSaveLocation=/run/controller
SlurmdSpoolDir=/run/spool-%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
NodeName=node[1-2] CPUs=4
PartitionName=normal Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""

# This is PID 1, so the kernel ends all the rest when its input closes.
START = """
set -e
mount -t tmpfs tmpfs /run
mount --bind hosts /etc/hosts
hostname head
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.100/24 dev switch
ip link set switch up
head -c 128 /dev/urandom > /run/munge.key
chmod 600 /run/munge.key
munged --key-file /run/munge.key --socket /run/munge.socket --pid-file /run/munged.pid \
    --seed-file /run/munged.seed --log-file /run/munged.log
mkdir /run/controller
slurmctld
for n in 1 2; do
    ip netns add node$n
    ip link add port$n type veth peer name eth0 netns node$n
    ip link set port$n master switch up
    ip -n node$n address add 10.77.0.$n/24 dev eth0
    ip -n node$n link set eth0 up
    ip -n node$n link set lo up
    nsenter --net=/run/netns/node$n unshare --uts sh -c "hostname node$n && slurmd"
done
echo started
read -r end
"""


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def __enter__(self):
        self.folder.mkdir()
        (self.folder / "slurm.conf").write_text(CONFIGURATION.format(folder=self.folder))
        (self.folder / "hosts").write_text(HOSTS)
        with contextlib.ExitStack() as undo:
            undo.callback(shutil.rmtree, self.folder)
            with open(self.folder / "start.log", "wb") as log:
                self.holder = subprocess.Popen(
                    ["unshare", "--net", "--uts", "--mount", "--pid", "--mount-proc", "--kill-child",
                     "bash", "-c", START],
                    cwd=self.folder, env={"PATH": PATH, **self.env}, stdin=subprocess.PIPE, stdout=log, stderr=log)
            undo.callback(self.holder.communicate, timeout=TIMEOUT)
            wait_until(lambda: self.holder.poll() is not None or "started\n" in self.logs(), self.logs)
            assert self.holder.poll() is None, self.logs()
            self.init = Path(f"/proc/{self.holder.pid}/task/{self.holder.pid}/children").read_text().strip()
            self.wait_until_idle()
            self.undo = undo.pop_all()
        return self

    def __exit__(self, *exception):
        self.undo.close()

    def logs(self):
        return "".join(f"== {path.name}\n{path.read_text()[-3000:]}" for path in self.folder.glob("*.log"))

    def enter(self, folder, uid=0, gid=0):
        """The words that run a command on the head node."""
        return ["nsenter", "--target", self.init, "--net", "--uts", "--mount", "--pid", f"--wdns={folder}",
                f"--setuid={uid}", f"--setgid={gid}"]

    def admin(self, *command):
        """Runs a command as root, and gives its output."""
        done = subprocess.run([*self.enter(self.folder), *command], env={**os.environ, **self.env}, text=True,
                              capture_output=True, timeout=TIMEOUT)
        assert done.returncode == 0, done.stderr + self.logs()
        return done.stdout.strip()

    def wait_until_idle(self):
        wait_until(lambda: self.admin("sinfo", "-hN", "-p", "normal", "-o", "%t").split() == ["idle"] * len(NODES),
                   self.logs)
