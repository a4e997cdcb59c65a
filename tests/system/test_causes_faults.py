"""Findings about memory, instructions and aborts, each really provoked, and the near misses."""

import shutil
import signal
import subprocess

import pytest

IDS = {
    "assertion", "bad-pointer", "buffer-overrun", "cpu-feature", "divide-by-zero", "exit-crash",
    "file-truncated", "heap-corruption", "library-overwritten", "missing-file", "null-pointer", "shm-full",
    "stack-overflow", "uncaught-exception",
}
NON_CANONICAL = "0x3fe107f6e5d4c3b3"


def found(box):
    return {finding["id"]: finding for finding in box.incident()["findings"] if finding["id"] in IDS}


def words(finding):
    return "\n".join([finding["summary"], *finding["evidence"], *finding["advice"]])


def subject(box):
    return box.subject("faults", "-rdynamic", "-fno-builtin")


def provoke(box, *arguments, **how):
    box.run(subject(box), *arguments, **how)
    return found(box)


@pytest.mark.parametrize("way, rule, confidence, text", [
    (["null_read"], "null-pointer", "certain", "null_read (faults) read through a null pointer"),
    (["null_call"], "null-pointer", "certain", "null_call (faults) called a null function pointer"),
    (["probe_then_null"], "null-pointer", "certain", "0x8"),
    (["wild_read", "0x123456789000"], "bad-pointer", "certain", "from 0x123456789000, where nothing is mapped"),
    (["wild_read", NON_CANONICAL], "bad-pointer", "certain", f"read from {NON_CANONICAL}"),
    (["wild_call", NON_CANONICAL], "bad-pointer", "certain", f"jumped to {NON_CANONICAL}"),
    (["constant_write"], "bad-pointer", "certain", "which is read-only"),
    (["misaligned"], "bad-pointer", "certain", "a multiple of 16"),
    (["overrun_read"], "buffer-overrun", "likely", "overrun_read (faults), read past the end"),
    (["overrun_read", "text"], "buffer-overrun", "likely", "ends with: last row."),
    (["overrun_write"], "buffer-overrun", "likely", "overrun_write (faults) wrote past the end"),
    (["recurse"], "stack-overflow", "certain", "recursion through recurse (faults)"),
    (["recurse_in_thread"], "stack-overflow", "certain", "this thread's stack"),
    (["huge_frame"], "stack-overflow", "certain", "huge_frame (faults) needed more"),
    (["smash_heap"], "heap-corruption", "likely", "malloc(): corrupted top size"),
    (["smash_free_list"], "heap-corruption", "likely", "corrupted earlier"),
    (["divide"], "divide-by-zero", "certain", "divide (faults) divided an integer by zero"),
    (["failed_assert"], "assertion", "certain", "Assertion `zero == 3' failed"),
    (["foreign_instruction"], "cpu-feature", "certain", "which this processor does not have"),
    (["read_truncated", "tokens.bin"], "file-truncated", "certain", "12293 was needed, but it now has 4096"),
], ids=lambda value: "-".join(value) if isinstance(value, list) else "")
def test_a_fault_gets_its_own_finding_and_no_other(box, way, rule, confidence, text):
    findings = provoke(box, *way)
    assert set(findings) == {rule}
    assert findings[rule]["confidence"] == confidence
    assert text in words(findings[rule])
    assert findings[rule]["evidence"] and findings[rule]["advice"]
    assert rule == "null-pointer" or "null" not in words(findings[rule]).lower()


@pytest.mark.parametrize("way", [
    ["trap"],
    ["divide_too_large"],
    *(["raised", str(int(number))] for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT)),
    ["abort_long_after", "Check failed: a == b"],
    ["abort_long_after", "terminate called after throwing an instance of 'int'"],
], ids=" ".join)
def test_a_near_miss_gets_none(box, way):
    assert not provoke(box, *way)


def test_an_uncaught_exception_has_its_type_and_message(box):
    box.run(box.subject("throws"))
    findings = found(box)
    assert set(findings) == {"uncaught-exception"}
    assert "std::out_of_range: label 12 of 10" in findings["uncaught-exception"]["summary"]


def test_a_caught_exception_is_not_blamed_for_an_abort(box):
    box.run(box.subject("throws"), "catch")
    assert not found(box)


def test_a_fatal_python_error_is_quoted(box):
    box.run(*box.python("""
        import ctypes, faulthandler
        faulthandler.enable()
        ctypes.pythonapi.Py_FatalError(b"the state is lost")
    """))
    assertion = found(box)["assertion"]
    assert assertion["confidence"] == "certain" and "the state is lost" in assertion["summary"]


def test_an_overflow_names_the_python_function_that_repeats(box):
    box.run(*box.python("""
        import sys
        sys.setrecursionlimit(10**8)
        class Wrapper:
            def __getattr__(self, name):
                return getattr(self.inner, name)
        Wrapper().size
    """))
    findings = found(box)
    assert set(findings) == {"stack-overflow"}
    assert "Wrapper.__getattr__ (job.py:5)" in findings["stack-overflow"]["summary"]


@pytest.fixture
def library(box):
    built = box.subject("answer", "-shared", "-fPIC", output="libanswer.so")
    shutil.copy(built, box.work / "new.so")
    return box.own(shutil.copy(built, box.work / "libanswer.so"))


def test_a_fault_in_a_stripped_collector_names_the_suspect(box, library):
    box.run(*box.python("""
        import ctypes, gc
        victim = [[]]
        ctypes.CDLL("./libanswer.so").scribble(ctypes.c_void_p(id(victim) - 16), ctypes.c_size_t(16))
        gc.collect()
    """))
    assert found(box)["heap-corruption"]["summary"].endswith("suspects: libanswer.so.")


def test_a_fault_in_a_finaliser_that_the_collector_runs_is_its_own(box):
    box.run(*box.python("""
        import ctypes, gc
        class Cycle:
            def __del__(self):
                ctypes.string_at(0)
        cycle = Cycle()
        cycle.itself = cycle
        del cycle
        gc.collect()
    """))
    assert set(found(box)) == {"null-pointer"}


def test_a_library_copied_over_is_named(box, library):
    findings = provoke(box, "call_library_after", "cp -p new.so libanswer.so")
    assert set(findings) == {"library-overwritten"}
    assert findings["library-overwritten"]["summary"].startswith("libanswer.so was overwritten")


def test_another_build_written_in_place_is_named(box, library):
    shutil.copy(box.subject("answer", "-shared", "-fPIC", "-O0", output="libanswer.so"), box.work / "new.so")
    assert "library-overwritten" in provoke(box, "call_library_after", "dd if=new.so of=libanswer.so conv=notrunc")


@pytest.mark.parametrize("change", ["mv new.so libanswer.so", "touch libanswer.so"])
def test_a_library_replaced_or_touched_is_harmless(box, library, change):
    assert set(provoke(box, "call_library_after", change)) == {"null-pointer"}


@pytest.mark.parametrize("options", [[], ["--trace-files"]])
def test_a_missing_file_is_named_with_its_namesake(box, options):
    box.mkdir("data")
    box.write("data/labels.txt", "cat\n")
    missing = provoke(box, "read_unopened", "data/v2", options=options)["missing-file"]
    assert missing["confidence"] == "likely"
    assert missing["summary"].startswith("data/v2/labels.txt does not exist")
    assert "is at data/labels.txt" in missing["advice"][0]


def test_a_traced_probe_is_not_blamed(box):
    assert set(provoke(box, "probe_then_null", options=["--trace-files"])) == {"null-pointer"}


def test_an_output_yet_to_be_written_is_not_blamed_nor_a_secret_kept(box):
    box.run(*box.python("""
        import ctypes, os
        def train(output, password):
            os.path.exists(output)
            ctypes.string_at(0)
        train("runs/model.pt", "hunter" + str(2) + ".abc")
    """))
    assert set(found(box)) == {"null-pointer"}
    fault = box.incident()["fault"]
    assert fault["last_error"] == "ENOENT"
    assert [held["path"] for held in fault["paths"] if "variable" in held] == ["runs/model.pt"]


def test_no_locals_keeps_no_text_from_memory(box):
    provoke(box, "read_unopened", "data", options=["--no-locals"])
    assert box.incident()["fault"]["paths"] == []


def test_a_pointer_into_a_mapped_file_gives_its_offset(box):
    provoke(box, "abort_at_cursor", "data.mdb")
    pointers = box.incident()["fault"]["file_pointers"]
    assert (str(box.work / "data.mdb"), 12345) in [(pointer["path"], pointer["offset"]) for pointer in pointers]


@pytest.mark.root
@pytest.mark.parametrize("way, rule", [("fill_mapping", "shm-full"), ("read_truncated", "file-truncated")])
def test_a_bus_error_in_a_small_tmpfs(box, way, rule):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace")
    box.mkdir("shm")
    script = 'mount -t tmpfs -o size=64k none shm && { cat /dev/zero > shm/rest; exec "$@"; }'
    box.run("unshare", "--mount", "sh", "-c", script, "sh", subject(box), way, "shm/batch")
    findings = found(box)
    assert set(findings) == {rule}
    assert (f"all 64 KiB of {box.work}/shm" in findings[rule]["summary"]) == (rule == "shm-full")


def test_a_crash_in_an_exit_handler_is_told_apart(box):
    assert provoke(box, "fault_at_exit", "done")["exit-crash"]["confidence"] == "certain"


@pytest.mark.parametrize("ending, at_exit", [("pass", True), ("raise ValueError('no data')", False)])
def test_a_crash_in_python_s_clean_up_counts_unless_it_follows_a_traceback(box, ending, at_exit):
    box.run(*box.python(f"""
        import atexit, ctypes
        atexit.register(ctypes.string_at, 0)
        {ending}
    """))
    assert ("exit-crash" in found(box)) == at_exit


def test_a_thread_that_the_exit_waits_for_is_still_at_work(box):
    box.run(*box.python("""
        import ctypes, threading
        def train():
            threading.main_thread().join()
            ctypes.string_at(0)
        threading.Thread(target=train).start()
    """))
    assert set(found(box)) == {"null-pointer"}


def test_a_damaged_object_under_the_interpreter_hints_at_the_heap(box):
    box.run(*box.python("""
        import ctypes
        victim = [1]
        ctypes.c_double.from_address(id(victim) + 8).value = 0.5  # its type
        victim.append(2)
    """))
    found = {finding["id"]: finding["confidence"] for finding in box.incident()["findings"]}
    assert found["heap-corruption"] == "hint" and "null-pointer" not in found
