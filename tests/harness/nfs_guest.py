"""A guest with the kernel's NFS server, and two clients that each have their own name, boot id, address and mount."""

import shlex
import shutil
from pathlib import Path

from .guest import Guest, boot_packages, output_of, unpacked

NODES = {"node1": 1, "node2": 2}
SERVER_PACKAGES = ["nfs-kernel-server", "libwrap0", "libtirpc3", "libnsl2"]
MODULES = ["veth", "sunrpc", "grace", "lockd", "nfs_acl", "auth_rpcgss", "nfsd", "netfs", "fscache", "nfs",
           "dns_resolver", "nfsv4"]

SERVE = f"""
for module in {" ".join(MODULES)}; do insmod /modules/$module.ko; done
until test -e /dev/nvme0n1; do sleep 0.1; done
mount -t ext4 /dev/nvme0n1 /export
chown nobody /export
/sbin/ip link set lo up
mount -t nfsd nfsd /proc/fs/nfsd
exportfs -o rw,fsid=0,no_subtree_check '*:/export'
rpc.mountd --no-nfs-version 3
echo -3 +4 >/proc/fs/nfsd/versions
echo tcp 2049 >/proc/fs/nfsd/portlist
echo 4 >/proc/fs/nfsd/threads
echo Y >/proc/fs/nfsd/v4_end_grace
"""
CONNECT = """
unshare -n -m -u sh -c 'hostname {node}; echo $$ >/run/{node}; exec sleep 1d' &
until test -s /run/{node}; do sleep 0.1; done
/sbin/ip link add {node} type veth peer name eth0 netns "$(cat /run/{node})"
/sbin/ip address add 10.0.{number}.1/24 dev {node}
/sbin/ip link set {node} up
nsenter -t "$(cat /run/{node})" -n -m -u sh -ec '
    /sbin/ip address add 10.0.{number}.2/24 dev eth0
    /sbin/ip link set eth0 up
    mount -t tmpfs tmpfs /var/tmp
    cat /proc/sys/kernel/random/uuid >/run/{node}.boot
    mount --bind /run/{node}.boot /proc/sys/kernel/random/boot_id
    mount -t nfs4 -o vers=4.2,addr=10.0.{number}.1,clientaddr=10.0.{number}.2 10.0.{number}.1:/ /shared'
"""


class NfsGuest(Guest):
    """/shared is one folder on both nodes, and nobody's home. The guest's network reaches nothing outside it."""

    def __init__(self, image, folder):
        server = unpacked("x86_64", "nfs", lambda options: SERVER_PACKAGES)
        image.library_roots.append(server)
        for name in ("exportfs", "rpc.mountd"):
            image.add_program(server / "usr/sbin" / name, f"/usr/bin/{name}")
        image.add_program(shutil.which("ip"), "/sbin/ip")  # By its bare name, the shell would run busybox's.
        for name in MODULES:
            image.add_file(next(boot_packages("x86_64").glob(f"**/{name}.ko")), f"/modules/{name}.ko")
        for name in ("/export", "/shared", "/var/tmp", "/var/lib/nfs/v4recovery"):
            image.add_folder(name)
        for name in ("/etc/exports", "/var/lib/nfs/etab", "/var/lib/nfs/rmtab"):
            image.write(name, "")
        disk = Path(folder) / "disk"
        output_of("/usr/sbin/mke2fs", "-q", "-t", "ext4", disk, "128M")
        super().__init__(image, folder, disk=disk)

    def serve(self):
        self.output(SERVE)
        for node, number in NODES.items():
            self.output(CONNECT.format(node=node, number=number))


def on(node, script):
    """The command line that runs a script on a node, as nobody, in a local folder."""
    script = f"export HOME=/shared PATH=/usr/bin; cd /var/tmp\n{script}"
    return f'nsenter -t "$(cat /run/{node})" -n -m -u su nobody -c {shlex.quote(script)}'
