"""What `spotter dump` says that each thread of a live job waits for."""

import textwrap
from pathlib import Path

from harness import children, process_state, wait_until

PRELUDE = """
import ctypes, fcntl, os, select, socket, sys, threading, time

def tell(name, value):
    with open(name, "w") as file:
        print(value, file=file)

def in_thread(name, function, *arguments):
    def run():
        tell(name, threading.get_native_id())
        function(*arguments)
    threading.Thread(target=run, daemon=True).start()
"""
READ, WRITE, POLL, WAIT4, FLOCK, FUTEX, CLOCK_NANOSLEEP = 0, 1, 7, 61, 73, 202, 230
EPOLL_WAIT, OPENAT = 232, 257


def launch(box, source):
    return box.launch(*box.python(PRELUDE + textwrap.dedent(source)))


def asleep_in(box, name, number):
    """The tid in that file, once its thread is asleep in that system call."""
    tid = box.read_pid(name)
    wait_until(lambda: Path(f"/proc/{tid}/syscall").read_text().split()[0] == str(number)
               and process_state(tid) in ("S", "D"), f"{name} to wait")
    return tid


def dump(box):
    """The snapshot, and the threads of all its processes by tid."""
    snapshot = box.query("dump")
    return snapshot, {thread["tid"]: thread for part in [snapshot, *snapshot["others"]]
                      for thread in part["threads"]}


def has(wait, **expected):
    assert {name: wait.get(name) for name in expected} == expected, wait
    return True


def test_files_pipes_and_sockets(box):
    launch(box, """
        os.mkfifo("shard.bin")
        in_thread("open", open, "shard.bin")
        empty, full = os.pipe(), os.pipe()
        tell("inode", os.fstat(empty[0]).st_ino)
        in_thread("read", os.read, empty[0], 1)
        in_thread("write", os.write, full[1], bytes(4 << 20))
        server = socket.create_server(("127.0.0.1", 0))
        tell("port", server.getsockname()[1])
        plain, timed = (socket.create_connection(server.getsockname(), limit) for limit in (None, 600))
        in_thread("receive", os.read, plain.fileno(), 1)
        in_thread("timed", timed.recv, 1)
        in_thread("epoll", select.epoll().poll, 600)
        held = open("lock", "w")
        fcntl.flock(held, fcntl.LOCK_EX)
        in_thread("flock", fcntl.flock, open("lock"), fcntl.LOCK_EX)
        tell("main", os.getpid())
        time.sleep(600)
    """)
    calls = {"main": CLOCK_NANOSLEEP, "open": OPENAT, "read": READ, "write": WRITE, "receive": READ,
             "timed": POLL, "epoll": EPOLL_WAIT, "flock": FLOCK}
    tids = {name: asleep_in(box, name, number) for name, number in calls.items()}
    peer = f"127.0.0.1:{box.read_line('port')}"

    for _ in range(2):  # the first pause turns some calls into restart_syscall
        snapshot, threads = dump(box)
        waits = {name: threads[tid]["wait"] for name, tid in tids.items()}
        assert (snapshot["kind"], snapshot["signal"], snapshot["exit_status"]) == ("snapshot", None, None)
        assert snapshot["threads"][0]["tid"] == tids["main"]
        assert all(wait["blocked"] and not wait.get("forked") for wait in waits.values()), waits
        assert has(waits["open"], kind="open", call="openat", fifo=True,
                   summary=f"to open {box.work}/shard.bin (a FIFO)")
        assert has(waits["read"], kind="pipe", inode=box.read_pid("inode"), pipe_full=None, has_timeout=False)
        assert has(waits["write"], kind="pipe", writing=True, pipe_full=True)
        assert has(waits["receive"], kind="socket", peer=peer, has_timeout=False)
        assert has(waits["timed"], kind="poll", peer=peer, has_timeout=True)
        assert has(waits["epoll"], kind="poll", call="epoll_wait", has_timeout=True)
        assert has(waits["flock"], kind="file-lock", summary=f"for a lock on {box.work}/lock")
        assert has(waits["main"], kind="sleep", call="clock_nanosleep", has_timeout=True)


def test_mutex_held_across_a_fork(box):
    launch(box, """
        libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
        libc.pthread_mutex_lock(mutex)
        child = os.fork()
        if child == 0:
            tell("child", os.getpid())
            libc.pthread_mutex_lock(mutex)
        tell("parent", os.getpid())
        os.waitpid(child, 0)
    """)
    parent, child = asleep_in(box, "parent", WAIT4), asleep_in(box, "child", FUTEX)

    _, threads = dump(box)
    assert has(threads[parent]["wait"], kind="child", child=child, forked=None)
    assert has(threads[child]["wait"], kind="futex", owner=parent, forked=True, shared=None, has_timeout=False)


def test_timed_lock_has_no_owner(box):
    launch(box, """
        tell("main", os.getpid())
        threading.Event().wait(600)
    """)
    main = asleep_in(box, "main", FUTEX)

    for _ in range(2):
        assert has(dump(box)[1][main]["wait"], kind="futex", has_timeout=True, owner=None)


def test_uninterruptible_thread_keeps_its_python_frames(box):
    launch(box, """
        def start_reader():
            tell("main", os.getpid())
            os.posix_spawn("/bin/true", ["true"], {},
                           file_actions=[(os.POSIX_SPAWN_OPEN, 0, "gate", os.O_RDONLY, 0)])
        os.mkfifo("gate")
        start_reader()
    """)
    main = box.read_pid("main")
    wait_until(lambda: children(main) and process_state(main) == "D", "the spawn to hold its parent")

    thread = dump(box)[1][main]
    assert has(thread["wait"], uninterruptible=True, blocked=True)
    assert "did not stop" in thread["cut_short"]
    assert "start_reader" in [frame["function"] for frame in thread["frames"]]


def test_a_dump_claims_no_step_that_its_stack_had_not_reached(box):
    process = box.launch(*box.python("""
        import itertools, time
        def train():
            for step in itertools.count(1):
                print("step", step, flush=True)
                time.sleep(0.001)
        train()
    """))
    wait_until(lambda: "step 300" in process.out, "some steps")
    snapshot = box.query("dump")
    [frame] = [frame for frame in snapshot["threads"][0]["frames"] if frame["function"] == "train"]
    assert snapshot["progress"]["step"] <= int(frame["locals"]["step"])
