"""spotter as a container's PID 1, and outside a container that holds the job."""

import os
import shutil
import signal
import tarfile
from pathlib import Path

import pytest

from harness import PYTHON, children, functions, process_state, wait_until

AS_INIT = ["unshare", "-Urpf", "--mount-proc"]
WAITER = """
    import os, signal, sys, time
    def tell(number, _):
        os.write(1, signal.Signals(number).name.encode() + b"\\n")
    for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH):
        signal.signal(number, tell)
    os.system("sleep 600 & echo $! > orphan")
    print("ready", flush=True)
    while True:
        time.sleep(0.05)
"""


@pytest.fixture(autouse=True)
def namespaces(box):
    if box.execute(*AS_INIT, "true").status != 0:
        pytest.skip("needs user namespaces")


def start_as_init(box, *command):
    job = box.start(*AS_INIT, *box.prefix(), *command)
    job.expect("ready")
    return job, children(job.pid)[0]


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def named(root, name):
    def is_named(pid):
        try:
            return Path(f"/proc/{pid}/comm").read_text() == name + "\n"
        except OSError:
            return False
    return list(filter(is_named, descendants(root)))


def test_init_reaps_orphans_of_the_job_and_of_an_exec(box):
    job, init = start_as_init(box, *box.python(WAITER))
    visit = box.execute("nsenter", "-t", str(init), "-U", "-p", "--preserve-credentials", "sh", "-c",
                        "for i in 1 2 3; do sleep 600 >/dev/null 2>&1 & done")
    assert visit.status == 0, visit.err
    wait_until(lambda: len(named(init, "sleep")) == 4, "four orphans")
    orphans = named(init, "sleep")
    for pid in orphans:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not any(map(process_state, orphans)), "the orphans to be reaped")
    assert job.popen.poll() is None


def test_init_forwards_each_signal_from_outside_once(box):
    job, init = start_as_init(box, *box.python(WAITER))
    for number in (signal.SIGUSR1, signal.SIGWINCH, signal.SIGUSR2):
        os.kill(init, number)
        job.expect(number.name)
    os.kill(init, signal.SIGTERM)
    result = job.finish()
    assert (result.status, result.out.split()) == (143, ["ready", "SIGUSR1", "SIGWINCH", "SIGUSR2"])
    assert [run["outcome"] for run in box.query("runs")] == ["cancelled"]


def test_init_ends_only_once_the_output_and_the_incident_are_out(box):
    result = box.execute(*AS_INIT, *box.prefix(), "sh", "-c", 'setsid sleep 600 & seq 200000; exec "$0"',
                         box.subject("null_write"))
    assert (result.status, len(result.out.split())) == (128 + signal.SIGSEGV, 200000)
    assert "Segmentation fault" in result.err and "main" in functions(box.incident())


def test_init_passes_on_all_output_of_a_good_job_that_leaves_a_daemon(box):
    result = box.execute(*AS_INIT, *box.prefix(), "sh", "-c", "setsid sleep 600 & seq 200000")
    assert (result.status, len(result.out.split()), result.err) == (0, 200000, "")


@pytest.mark.parametrize("setup", ["mount -t tmpfs none /proc", "true"], ids=["none", "foreign"])
def test_without_a_proc_of_its_own_nothing_is_read_from_strangers(box, setup):
    result = box.execute("unshare", "-Urpfm", "sh", "-c", f'{setup} && exec "$@"', "sh", *box.prefix(),
                         box.subject("null_write"), env={"ASAN_OPTIONS": "detect_leaks=0"})
    incident = box.incident()
    assert result.status == 128 + signal.SIGSEGV and "/proc" in result.err
    assert (incident["kind"], incident["signal"]["name"]) == ("crash", "SIGSEGV")
    assert incident["process"]["command"] == [str(box.subject("null_write"))]
    assert not incident["modules"] and incident["process"]["executable"] is None


def bwrap(*options):
    if not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    return ["bwrap", "--ro-bind", "/", "/", "--unshare-user", "--unshare-pid", "--proc", "/proc", "--dev", "/dev",
            *options]


@pytest.mark.parametrize("home, fate", [(None, "this incident was not stored"), ("/", "it waits in /dev/shm/")])
def test_a_read_only_root_and_a_user_without_a_name(box, home, fate):
    result = box.execute(*bwrap("--as-pid-1", "--uid", "54321"), *box.prefix(), box.subject("null_write"),
                         env={"HOME": home, "SPOTTER_STATE_DIR": None})
    assert result.status == 128 + signal.SIGSEGV
    assert "null_write.c" in result.err and fate in result.err


# The termination log


def logged(box, *command, options=()):
    log = box.write("log", "")
    box.run(*command, options=options, env={"SPOTTER_TERMINATION_LOG": log, "API_TOKEN": "s3cr3t-Value-991"})
    return log.read_text()


def test_the_termination_log_is_found_where_kubernetes_mounts_it(box):
    log = box.write("log", "")
    box.execute(*bwrap("--as-pid-1", "--bind", box.folder, box.folder, "--bind", log, "/dev/termination-log"),
                *box.prefix("--name", "train"), box.subject("null_write"))
    lines = log.read_text().splitlines()
    assert lines[0] == "spotter: train failed (SIGSEGV)" and lines[1].startswith("Segmentation fault in ")
    assert f"More: spotter show {box.incident()['id']}" in lines


def test_the_termination_log_is_short_plain_and_redacted(box):
    text = logged(box, *box.python("""
        import os
        print(("\\x1b[31m" + "é\\x07" * 3000 + "\\n") * 20, flush=True)
        raise ValueError(os.environ["API_TOKEN"] + " é" * 5000)
    """))
    assert "ValueError: [redacted] é" in text and "s3cr3t" not in text
    assert len(text.encode()) <= 4096 and text.replace("\n", "").isprintable()


def test_the_termination_log_is_left_alone(box):
    assert logged(box, "true") == ""
    assert logged(box, "sh", "-c", "echo mine > log; exit 1") == "mine\n"
    box.run("false", env={"SPOTTER_TERMINATION_LOG": box.work / "absent"})
    assert not (box.work / "absent").exists()


def test_the_termination_log_says_why_nothing_started(box):
    assert "Could not start no-such-program: No such file" in logged(box, "no-such-program")
    assert "--restarts" in logged(box, "true", options=["--restarts", "many"])


# A job in a container, and spotter outside it

READER = """
    import ctypes, os, sys, time
    class Samples:
        def __getitem__(self, index):
            shard = open(sys.argv[1], "rb", buffering=0)
            shard.seek(2048)
            ctypes.CDLL(os.path.dirname(__file__) + "/libfault.so").main()  # inside
    print("ready", flush=True)
    while len(sys.argv) > 2 and not os.path.exists(sys.argv[2]):
        time.sleep(0.02)
    Samples()[0]
"""


def furnish(box, folder, side):
    """Files of equal names and sizes on both sides, which differ in what a report would quote."""
    box.mkdir(folder)
    box.write(f"{folder}/job.py", READER.replace("inside", side))
    with tarfile.open(box.work / folder / "shard.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        for number in range(8):
            archive.addfile(tarfile.TarInfo(f"{side}{number}"))
    (box.work / folder / "current.tar").symlink_to(box.work / "app" / "shard.tar")
    library = box.subject("null_write" if side == "inside" else "answer", "-shared", "-fPIC")
    shutil.copy(library, box.work / folder / "libfault.so")
    return box.work / folder


def in_chroot(box, image, app):
    script = """jail=$PWD/jail; mkdir "$jail" && mount --rbind / "$jail" && mount --bind "$0" "$jail$1" &&
                shift && exec /usr/sbin/chroot "$jail" "$@" """
    return ["unshare", "-Urm", "sh", "-c", script, image, app]


def in_namespaces(box, image, app):
    return [*AS_INIT, "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', image, app]


def in_bubblewrap(box, image, app):
    return bwrap("--ro-bind", image, app)


def assert_read_from_inside(box):
    incident = box.incident()
    frames = incident["threads"][0]["frames"]
    assert frames[0]["file"].endswith("null_write.c") and frames[0]["line"] > 0
    assert [frame for frame in frames if frame["function"] == "__getitem__"][0]["source"].endswith("# inside")
    assert incident["data"]["candidates"][0]["key"] == "inside3", incident["data"]
    assert incident["files"][0]["record"] == 3


@pytest.mark.parametrize("enter", [in_namespaces, in_chroot, in_bubblewrap])
def test_code_and_data_are_read_from_inside(box, enter):
    image, app = furnish(box, "image", "inside"), furnish(box, "app", "beyond")
    box.run(*enter(box, image, app), PYTHON, app / "job.py", app / "current.tar")
    assert_read_from_inside(box)


def test_a_file_that_a_mount_has_covered_is_not_read(box):
    image = furnish(box, "image", "inside")
    furnish(box, "app", "beyond")
    cover = "shard.seek(2048); os.system('mount --bind app/shard.tar image/shard.tar')"
    box.run("unshare", "-Urm", *box.python(READER.replace("shard.seek(2048)", cover), "image/job.py"),
            image / "shard.tar")
    data = box.incident()["data"]
    assert data["candidates"][0]["key"] is None and "another file has its name" in data["notes"][0]


@pytest.mark.root
def test_attaching_to_a_job_in_a_container(box):
    image, app = furnish(box, "image", "inside"), furnish(box, "app", "beyond")
    job = box.start(*in_namespaces(box, image, app), PYTHON, app / "job.py", app / "current.tar", box.work / "go")
    job.expect("ready")
    watcher = box.start(box.stage.spotter, "attach", str(named(job.pid, "python3")[0]))
    wait_until(lambda: "watching" in watcher.err, watcher.describe("the attachment"))
    box.write("go", "")
    watcher.finish()
    assert_read_from_inside(box)


@pytest.mark.parametrize("body", ["ctypes.string_at(0)", "os.abort()",
                                  "threading.Thread(target=ctypes.string_at, args=[0]).start(); time.sleep(600)"])
def test_a_job_that_is_pid_1_dies_of_its_fault(box, prefix, body):
    """While it is traced, the kernel drops the signal and lets it fault again."""
    result = box.execute(*prefix, *AS_INIT, *box.python("import ctypes, os, threading, time; " + body))
    assert result.status in (-signal.SIGSEGV, -signal.SIGTRAP)
    if prefix:
        assert any(frame["kind"] == "python" for frame in box.incident()["threads"][0]["frames"])


def test_a_full_disk_is_the_containers_own(box):
    out = box.mkdir("out")
    source = "import time; time.sleep(0.4); open('out/a', 'wb').write(bytes(1 << 22))"  # long enough to be read
    box.run(*bwrap("--size", "1048576", "--tmpfs", out), *box.python(source))
    disks = box.incident()["resources"]["disks"]
    assert [disk["free"] for disk in disks if disk["mount"] == str(out)] == [0]
