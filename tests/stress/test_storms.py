"""Jobs that are hard on a tracer and a relay: they run as they would bare, and their ending is still explained."""

import fcntl
import os
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from harness import TIMEOUT, children, functions, wait_until

KIB = 1024
SLOW = 10 * TIMEOUT


def tell(process, byte):
    process.popen.stdin.write(byte)
    process.popen.stdin.flush()


def own_memory(spotter):
    """The bytes of private memory in the stand-in, the supervisor and the relays."""
    supervisor, = children(spotter.pid)
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in (spotter.pid, supervisor)]
    for pid in children(supervisor):
        try:
            statuses += [text] if "spot-relay" in (text := Path(f"/proc/{pid}/status").read_text()) else []
        except OSError:
            pass  # a short-lived worker
    return sum(int(text.partition("RssAnon:")[2].split()[0]) for text in statuses) * KIB


def assert_flat(box, before, after):
    print(f"private memory: {before // KIB} KiB, then {after // KIB} KiB")
    # A sanitizer keeps what is freed.
    assert box.stage.sanitized or after - before < 512 * KIB


@pytest.fixture
def crowd(box, size):
    """A job of many waiting threads, and their number."""
    count = size(1000, 10_000)
    job = box.launch(box.subject("storms"), "threads", str(count), stdin=subprocess.PIPE)
    job.expect("ready", SLOW)
    return job, count


def waiting(incident):
    return sum("wait_for_ever" in functions(incident, thread) for thread in range(len(incident["threads"])))


def test_many_threads_are_dumped_and_go_on(box, crowd):
    job, count = crowd
    dump = box.query("dump")
    assert (len(dump["threads"]), waiting(dump), dump["gaps"]) == (count, count - 1, [])
    tell(job, b"q")
    assert job.finish(SLOW).status == 0


def test_one_of_many_threads_crashes(box, crowd):
    job, count = crowd
    tell(job, b"c")
    result = job.finish(SLOW)
    incident = box.incident()
    assert result.status == -signal.SIGSEGV and len(result.err.splitlines()) <= 40
    assert functions(incident)[:2] == ["real_fault", "end_the_job"]
    assert (len(incident["threads"]), waiting(incident), incident["gaps"]) == (count, count - 1, [])


def test_many_python_threads_keep_their_frames(box, size):
    count = size(300, 10_000)
    box.run(*box.python(f"""
        import ctypes, threading
        def wait_for_ever():
            forever.acquire()
        forever = threading.Lock()
        forever.acquire()
        threading.stack_size(256 << 10)
        for _ in range({count}):
            threading.Thread(target=wait_for_ever).start()
        ctypes.string_at(8)
    """), timeout=SLOW)
    incident = box.incident()
    seen = [{frame["function"] for frame in thread["frames"] if frame["kind"] == "python"}
            for thread in incident["threads"]]
    assert "string_at" in seen[0] and sum("_bootstrap" in names for names in seen) == count, incident["gaps"]


def weather(box, kind, count, rounds):
    """Runs a storm bare and under spotter, which must answer during each round and not grow after the first."""
    command = [box.subject("storms"), kind, str(count)]
    bare = box.execute(*command, input="." * rounds, timeout=SLOW)
    job = box.launch(*command, stdin=subprocess.PIPE)
    memory = []
    for number in range(1, rounds + 1):
        tell(job, b".")
        if number > 1:
            assert len(box.query("status")) == 1
        job.expect(f"round {number}:", SLOW)
        memory.append(own_memory(job))
    job.popen.stdin.close()
    result = job.finish()
    assert (result.status, result.out) == (bare.status, bare.out)
    assert_flat(box, memory[0], memory[-1])
    return result


def test_fork_storm(box, size):
    result = weather(box, "forks", size(800, 10_000), size(2, 10))
    assert (result.status, result.err, box.incidents()) == (0, "", [])


def test_signal_storm(box, size):
    count = size(1000, 25_000)
    result = weather(box, "signals", count, size(3, 10))
    assert result.out.endswith(f"{4 * count} signals, 0 out of order\n")
    assert (result.status, result.err, box.incidents()) == (0, "", [])


def test_the_real_fault_is_told_from_those_survived(box, size):
    weather(box, "faults", size(5000, 100_000), size(3, 10))
    incident = box.incident()
    assert functions(incident)[:2] == ["real_fault", "faults"]
    assert (incident["signal"]["address"], incident["gaps"]) == ("0x0", [])


def test_signals_sent_to_spotter_arrive_whole_and_in_order(box, size):
    count = size(6000, 50_000)
    job = box.launch(*box.python(f"""
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
        print("ready", flush=True)
        # Python has no field for a signal's value, which lies where a child's status does.
        values = [signal.sigwaitinfo([signal.SIGRTMIN]).si_status for _ in range({count})]
        print(values == list(range({count})))
    """))
    job.expect("ready")
    box.execute(*box.python(f"""
        import ctypes, errno, signal
        send = ctypes.CDLL(None, use_errno=True).sigqueue
        for value in range({count}):
            while send({job.pid}, int(signal.SIGRTMIN), ctypes.c_void_p(value)) != 0:
                assert ctypes.get_errno() == errno.EAGAIN
    """, "sender.py"))
    assert job.finish().out == "ready\nTrue\n"


def test_a_flood_with_no_newline(box, size):
    mebibytes = size(64, 1024)
    command = [box.subject("storms"), "flood", str(mebibytes)]

    def start(*prefix):
        source, sink = os.pipe()
        job = box.start(*prefix, *command, stdin=subprocess.PIPE, stdout=sink)
        digest = box.start("cksum", stdin=source)
        os.close(source)
        os.close(sink)
        wait_until(lambda: "flooded" in job.err, "the flood to end", SLOW)
        return job, digest

    def finish(job, digest):
        job.popen.stdin.close()
        return job.finish().status, digest.finish().out

    bare = finish(*start())
    job, digest = start(*box.prefix())
    memory = own_memory(job)
    assert finish(job, digest) == bare and bare[1].endswith(f" {mebibytes << 20}\n")
    assert box.stage.sanitized or memory < 4096 * KIB
    incident = box.incident()
    assert functions(incident)[0] == "real_fault"
    assert max(map(len, incident["output"])) <= 1003 and len(job.err) < 8 * KIB


def test_a_stalled_reader_holds_up_neither_the_incident_nor_a_byte(box):
    source, sink = os.pipe()
    room = fcntl.fcntl(sink, fcntl.F_GETPIPE_SZ)
    job = box.launch(*box.python("""
        import ctypes, os, threading
        def talk():
            for number in range(10 ** 9):
                os.write(1, b"%15d\\n" % number)
        threading.Thread(target=talk).start()
        os.read(0, 1)
        ctypes.string_at(8)
    """), stdin=subprocess.PIPE, stdout=sink, stderr=sink)
    os.close(sink)
    with open(source, "rb") as reader:
        def waiting_bytes():
            return int.from_bytes(fcntl.ioctl(reader, termios.FIONREAD, bytes(4)), sys.byteorder)

        wait_until(lambda: waiting_bytes() > room / 4, "the output to back up")
        assert len(box.query("status")) == 1
        tell(job, b"c")
        wait_until(lambda: [each for each in box.incidents() if not each["attempt_running"]], "the incident")
        output, _, report = reader.read().decode().partition("spotter: ")
    numbers = [int(line) for line in output.split()]
    assert numbers == list(range(len(numbers))) and box.incident()["id"] in report
    assert job.wait() == -signal.SIGSEGV
