"""Python frames on Debian's Python, which is stripped, in whatever way it is run."""

import os
import shutil
import subprocess

import pytest

from harness.python import assert_same_stack, outline, python_frames, python_functions, run_shapes
from harness.stage import PYTHON

JOB = """
    import os

    def load(index):
        os.abort()

    epoch = 3
    load(173)
"""


def setting(name):
    code = f"import sysconfig; print(sysconfig.get_config_var('{name}'))"
    return subprocess.check_output([PYTHON, "-c", code], text=True).strip()


def shared_library():
    return f"{setting('LIBDIR')}/{setting('INSTSONAME')}"


def crash(box, *command, **how):
    result = box.run(*command, **how)
    assert box.incidents(), result.err
    return box.incident()


def lines(incident):
    return [(frame["function"], frame["line"], frame.get("source"))
            for frame in python_frames(incident["threads"][0])]


def assert_shows_job(incident):
    assert lines(incident) == [("load", 4, "os.abort()"), ("<module>", 7, "load(173)")]
    assert incident["gaps"] == []


def test_frames_lie_among_native_frames_that_have_no_names(box):
    incident, stacks = run_shapes(box, [PYTHON], "threads")
    threads = {thread["tid"]: thread for thread in incident["threads"]}
    for expected in stacks.values():
        assert_same_stack(threads[expected["tid"]], expected)
    assert outline(threads[stacks["callbacks"]["tid"]], "call_back", "_PyEval_EvalFrameDefault")[:7] == [
        "park", "<lambda>", "inner_callback", "call_back", "outer_callback", "call_back", "callbacks"]


def test_arguments_and_a_scripts_globals_are_shown(box):
    incident = crash(box, *box.python(JOB))
    assert_shows_job(incident)
    assert [frame["locals"] for frame in python_frames(incident["threads"][0])] == [
        {"index": "173"}, {"epoch": "3"}]


def test_no_locals_keeps_the_frames(box):
    incident = crash(box, *box.python(JOB), options=["--no-locals"])
    assert_shows_job(incident)
    assert not any(frame.get("locals") for frame in incident["threads"][0]["frames"])


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_an_embedded_interpreter_is_found(box, linking):
    """The static one exports nothing."""
    libraries = [shared_library()] if linking == "shared" else [
        "-no-pie", f"{setting('LIBPL')}/{setting('LIBRARY')}", "-lm", "-lz", "-lexpat"]
    program = box.subject("python_embedded", f"-I{setting('INCLUDEPY')}", *libraries)
    assert_shows_job(crash(box, program, box.write("job.py", JOB)))


def test_a_crash_after_finalisation_has_no_frames_and_no_gap(box):
    program = box.subject("python_embedded", f"-I{setting('INCLUDEPY')}", shared_library())
    incident = crash(box, program, box.write("job.py", "pass"))
    assert (lines(incident), incident["gaps"]) == ([], [])
    assert incident["process"]["python"]["finalizing"]


def test_a_second_copy_of_the_interpreter_is_passed_over(box):
    assert_shows_job(crash(box, "env", f"LD_PRELOAD={shared_library()}", *box.python(JOB)))


def test_the_interpreter_may_be_deleted(box):
    copy = box.own(shutil.copy(PYTHON, box.work / "trainer"))
    job = box.write("job.py", JOB.replace("import os", "import os; os.unlink('trainer')"))
    assert_shows_job(crash(box, copy, job, env={"PYTHONHOME": "/usr"}))


def test_other_pid_and_mount_namespaces(box):
    if box.execute("unshare", "-Urmpf", "true").status != 0:
        pytest.skip("needs user namespaces")
    box.write("job.py", JOB)
    box.write(box.mkdir("seen") / "job.py", "wrong\n" * 9)
    script = f"mount --bind job.py seen/job.py && {PYTHON} $PWD/seen/job.py; exit"
    incident = crash(box, "unshare", "-Urmpf", "sh", "-c", script)
    assert_shows_job(incident)
    assert incident["process"]["python"]["gil_holder"] == incident["threads"][0]["tid"]


def test_a_subinterpreters_frames_lie_inside_its_callers(box):
    incident, _ = run_shapes(box, [PYTHON], "subinterpreter")
    assert python_functions(incident["threads"][0]) == ["inside", "<module>", "subinterpreter", "<module>"]


def test_an_overflowed_stack_keeps_both_ends(box):
    incident, _ = run_shapes(box, [PYTHON], "overflow")
    frames = python_frames(incident["threads"][0])
    assert (frames[0]["function"], frames[-1]["function"]) == ("forever", "_bootstrap")
    assert len([frame for frame in frames if frame.get("omitted_after")]) == 1


def test_a_file_edited_since_the_start_gives_no_text_even_in_a_later_fork(box):
    job = box.python("""
        import os, time
        time.sleep(0.05)  # the kernel keeps the start of a process to a hundredth of a second
        with open(__file__, "w") as file:
            file.write("wrong\\n" * 9)
        time.sleep(0.05)
        os._exit(os.wait()[1] != 0) if os.fork() else os.abort()
    """)
    incident = crash(box, *job)
    assert lines(incident) == [("<module>", 6, None)]
    assert not python_frames(incident["threads"][0])[0].get("inherited")
    assert incident["gaps"] == [f"{job[1]} changed after the program started, so its text is not shown."]


def test_a_pipe_is_not_read_as_source(box):
    os.mkfifo(box.work / "pipe")
    incident = crash(box, PYTHON, "-c", "import os; exec(compile('os.abort()', 'pipe', 'exec'))")
    assert (lines(incident), incident["gaps"]) == ([("<module>", 1, None)] * 2, [])


def test_a_loop_of_frames_is_shown_once(box):
    job = box.python("""
        import ctypes, os, sys

        def words(address):
            return ctypes.cast(address, ctypes.POINTER(ctypes.c_uint64))

        def inner():
            mine, callers = words(id(sys._getframe(0)))[3], words(id(sys._getframe(1)))[3]
            link = words(mine)[:9].index(callers)
            words(callers)[link] = mine
            os.abort()

        def outer():
            inner()

        outer()
    """)
    incident = crash(box, *job)
    assert python_functions(incident["threads"][0]) == ["inner", "outer"]
    assert any("they form a loop" in gap for gap in incident["gaps"])


def test_an_unknown_version_is_a_gap(box):
    source = box.write("future.c", """
        const unsigned long Py_Version = 0x036300f0;
        char _PyRuntime[4096];
        void Py_GetVersion(void) {}
        void PyInterpreterState_New(void) {}
        int main(void) { __builtin_trap(); }
    """)
    assert box.execute("gcc", source, "-o", "future").status == 0
    incident = crash(box, "./future")
    assert lines(incident) == []
    assert incident["gaps"] == [
        "Could not read the frames of Python 3.99.0: this spotter does not know that version."]


def test_a_program_without_python_says_nothing_of_it(box):
    incident = crash(box, box.subject("null_write"))
    assert (incident["process"].get("python"), incident["gaps"]) == (None, [])
