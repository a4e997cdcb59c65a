"""An incident names the original fault, and the facts of the process that had it."""

import os
import signal

import pytest

from harness import PYTHON, functions


def handled(box, plan):
    result = box.run(box.subject("handlers"), plan)
    return result, box.incident()


def files_by_name(incident):
    return [(os.path.basename(file["path"]), file) for file in incident["files"]]


@pytest.mark.parametrize("plan, status", [
    ("none", -signal.SIGSEGV),
    ("raise-at-once", -signal.SIGSEGV),
    ("raise-on-return", -signal.SIGSEGV),
    ("return", -signal.SIGSEGV),
    ("kill", -signal.SIGSEGV),
    ("second-fault", -signal.SIGSEGV),
    ("abort", -signal.SIGABRT),
    ("opaque", -signal.SIGABRT),
    ("repair", -signal.SIGABRT),
    ("sigkill", -signal.SIGKILL),
    ("exit", 71),
])
def test_the_original_fault_is_found_whatever_its_handler_does(box, plan, status):
    result, incident = handled(box, plan)
    assert result.status == status
    assert incident["kind"] == "crash"
    assert incident["signal"] == {"name": "SIGSEGV", "code": "SEGV_MAPERR", "address": "0x10", "sender": None}
    assert incident["exit_status"] == (status if status > 0 else None)

    thread = incident["threads"][0]
    assert thread["name"] == "loader" and thread["tid"] != incident["process"]["pid"]
    assert functions(incident)[0] == "touch" and "loader" in functions(incident)
    assert thread["registers"]["rdi"] == "0x10"
    assert thread["registers"]["rip"] == thread["frames"][0]["address"]
    assert incident["gaps"] == []


def test_the_fault_is_found_wherever_the_kill_catches_its_thread(box):
    for _ in range(40):
        box.run(box.subject("handlers"), "kill-and-return")
    assert [incident["signal"]["code"] for incident in box.incidents("-n", "all")] == ["SEGV_MAPERR"] * 40


def test_an_overflow_that_leaves_no_room_for_the_handler_keeps_its_address(box):
    _, incident = handled(box, "no-room")
    assert incident["signal"]["code"] in ("SEGV_ACCERR", "SEGV_MAPERR")
    stack_pointer = int(incident["threads"][0]["registers"]["rsp"], 16)
    assert abs(int(incident["signal"]["address"], 16) - stack_pointer) < 4096


def test_a_fault_that_is_survived_is_no_incident(box):
    assert box.run(box.subject("handlers"), "survive").status == 0
    assert box.incidents("--all") == []


def test_a_survived_fault_is_not_blamed_for_a_later_exit(box):
    _, incident = handled(box, "survive-exit")
    assert (incident["kind"], incident["signal"], incident["exit_status"]) == ("exit", None, 3)
    assert "survive_then_exit" in functions(incident)


def test_a_survived_fault_is_not_blamed_for_a_later_abort(box):
    _, incident = handled(box, "survive-abort")
    assert (incident["kind"], incident["signal"]["name"]) == ("crash", "SIGABRT")
    assert {"abort", "survive_then_abort"} <= set(functions(incident))


def test_a_raise_after_the_handler_was_left_points_to_the_earlier_fault(box):
    _, incident = handled(box, "survive-raise")
    assert (incident["kind"], incident["signal"]["code"]) == ("crash", "SI_TKILL")
    assert incident["signal"]["address"] is None
    assert "survive_then_raise" in functions(incident)
    [gap] = incident["gaps"]
    assert "siglongjmp" in gap and "0x10" in gap


@pytest.mark.parametrize("statement, name, code", [
    ("ctypes.memset(16, 0, 1)", "SIGSEGV", "SEGV_MAPERR"),
    ("os.abort()", "SIGABRT", "SI_TKILL"),
])
def test_through_faulthandler(box, statement, name, code):
    result = box.run(PYTHON, "-X", "faulthandler", "-c", f"import ctypes, os; {statement}")
    assert "Fatal Python error" in result.err
    incident = box.incident()
    assert (incident["kind"], incident["signal"]["name"], incident["signal"]["code"]) == ("crash", name, code)
    assert functions(incident).count("raise") == (name == "SIGABRT")


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT, signal.SIGTERM], ids=lambda n: n.name)
def test_a_signal_from_another_process_is_no_crash(box, number):
    job = box.launch(PYTHON, "-X", "faulthandler", "-c",
                     "import os, time; print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(600)")
    os.kill(box.read_pid("pid"), number)
    assert job.finish().status == -number
    incident = box.incident()
    assert (incident["kind"], incident["signal"]["name"]) == ("killed", number.name)
    assert incident["signal"]["sender"]["pid"] == os.getpid()


def test_sigkill_blames_no_thread(box):
    job = box.launch(*box.python("""
        import os, threading
        threading.Thread(target=threading.Event().wait).start()
        print(os.getpid(), file=open("pid", "w"), flush=True)
    """))
    pid = box.read_pid("pid")
    os.kill(pid, signal.SIGKILL)
    job.finish()
    incident = box.incident()
    assert (incident["kind"], incident["signal"]["name"], incident["gaps"]) == ("killed", "SIGKILL", [])
    assert incident["threads"][0]["tid"] == pid
    assert [thread.get("registers") for thread in incident["threads"]] == [None, None]


def test_the_process_is_described(box):
    folder, program = box.mkdir("a folder"), box.subject("null_write")
    box.run("prlimit", "--nofile=123", program, "two words", "é", cwd=folder, env={"OMP_NUM_THREADS": "3"})
    incident = box.incident()
    process = incident["process"]
    assert process["command"] == [str(program), "two words", "é"]
    assert (process["executable"], process["directory"]) == (str(program), str(folder))
    assert process["limits"]["nofile"] == "123"
    assert incident["environment"]["OMP_NUM_THREADS"] == "3"


@pytest.mark.parametrize("options, setting, unbuffered", [
    ([], None, False), ([], "", False), ([], "1", True), (["-u"], None, True), (["-Bu"], None, True),
    (["-X", "utf8", "-u"], None, True), (["-Xutf8"], None, False),
])
def test_whether_python_buffered_its_output(box, options, setting, unbuffered):
    box.run(PYTHON, *options, "-c", "import os; os.abort()", "-u", env={"PYTHONUNBUFFERED": setting})
    assert box.incident()["process"]["unbuffered"] == unbuffered


def test_pythons_setting_says_nothing_about_other_programs(box):
    box.run(box.subject("null_write"), "-u", env={"PYTHONUNBUFFERED": "1"})
    assert not box.incident()["process"]["unbuffered"]


def test_open_files_have_their_positions_and_sizes(box):
    box.write("shard\n1", bytes(1000))
    box.write("gone", bytes(7))
    box.run(*box.python("""
        import os, socket
        os.read(os.open("shard\\n1", os.O_RDONLY), 300)
        os.write(os.open("log", os.O_WRONLY | os.O_CREAT), b"12345")
        others = os.open("gone", os.O_RDONLY), os.open(".", os.O_RDONLY), os.pipe(), socket.socketpair()
        os.unlink("gone")
        os.abort()
    """))
    found = {name: (file["offset"], file["size"], file["writing"], file.get("deleted", False))
             for name, file in files_by_name(box.incident())}
    assert found == {"shard\n1": (300, 1000, False, False), "log": (5, 5, True, False),
                     "gone": (0, 7, False, True)}


def test_a_fault_in_a_mapped_file_gives_the_offset_in_that_file(box):
    box.write("tokens", bytes(65536))
    box.write("other", bytes(4096))
    box.run(*box.python("""
        import mmap, os
        other, tokens = open("other", "rb"), open("tokens", "rb")
        kept = mmap.mmap(other.fileno(), 0, prot=mmap.PROT_READ)
        view = mmap.mmap(tokens.fileno(), 32768, prot=mmap.PROT_READ, offset=8192)
        os.truncate("tokens", 16384)
        view[20000]
    """))
    incident = box.incident()
    assert incident["signal"]["code"] == "BUS_ADRERR"
    mapped = [(name, file["offset"], file["size"], file["mapped_size"], file.get("holds_fault", False))
              for name, file in files_by_name(incident) if "mapped_at" in file]
    assert mapped == [("tokens", 28192, 16384, 32768, True), ("other", None, 4096, 4096, False)]
    assert incident["files"][0]["holds_fault"]


def test_a_process_that_forbids_reading_is_not_said_to_run_in_no_code(box):
    box.run(PYTHON, "-c", "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); ctypes.string_at(0)")
    incident = box.incident()
    assert incident["signal"]["name"] == "SIGSEGV"
    assert incident["threads"][0]["cut_short"] == "the memory map could not be read"
