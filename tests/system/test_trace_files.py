"""--trace-files: each thread's last opens."""

import pytest

TRACE = ["--trace-files"]
LOADER = """
    import ctypes, threading
    def load():
        for number in range(40):
            open(f"sample-{number}", "w").close()
        open("sample-39").close()
        try:
            open("no/such/label")
        except OSError:
            ctypes.string_at(0)
    thread = threading.Thread(target=load)
    thread.start()
    thread.join()
"""


def test_the_failing_threads_last_opens_are_kept_newest_first(box):
    box.run(*box.python(LOADER), options=TRACE)
    incident = box.incident()
    failing, main = incident["threads"]
    assert incident["files_traced"] and len(failing["opens"]) == 16
    assert [(entry["path"], entry["error"], entry["writing"]) for entry in failing["opens"][:3]] == [
        ("no/such/label", "ENOENT", False),
        (str(box.work / "sample-39"), None, False),
        (str(box.work / "sample-39"), None, True),
    ]
    assert not any("sample" in entry["path"] for entry in main["opens"])


def test_it_is_off_by_default(box):
    box.run(*box.python(LOADER))
    incident = box.incident()
    assert not incident["files_traced"] and not any("opens" in thread for thread in incident["threads"])


@pytest.mark.parametrize("options", [[], TRACE], ids=["plain", "traced"])
def test_a_process_that_is_let_go_in_a_wait_keeps_working(box, options):
    job = box.python("""
        import ctypes, os, select
        os.mkfifo("go")
        go = os.open("go", os.O_RDWR)
        poller = select.epoll()
        poller.register(go, select.EPOLLIN)
        child = os.fork()
        if child:
            while "ep_poll" not in (wait := open(f"/proc/{child}/wchan").read()) and "epoll" not in wait:
                pass
        else:
            os.close(1)
            os.close(2)
            ready = ctypes.CDLL(None).epoll_wait(poller.fileno(), ctypes.create_string_buffer(64), 1, -1)
            with open("result", "w") as result:
                print(ready, open("/proc/self/status").read().split("TracerPid:")[1].split()[0], file=result)
    """)
    assert box.run(*job, options=options).status == 0
    (box.work / "go").write_text("go")
    assert box.read_line("result") == "1 0"


def test_interrupted_calls_are_still_repaired(box):
    plain = box.run(box.subject("long_write"), "writev", "pipe")
    traced = box.run(box.subject("long_write"), "writev", "pipe", options=TRACE)
    assert (traced.status, traced.out) == (0, plain.out)
