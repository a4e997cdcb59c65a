"""Native stacks are whole and honestly named, however the code was built and loaded."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import functions

LIBRARY = ["-shared", "-fPIC", "-fno-toplevel-reorder"]
LLD = pytest.mark.skipif(not shutil.which("ld.lld"), reason="needs the package lld")
PLAIN = ["inner", "folded", "plain", "outer", "main"]


def tool(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build_id(path):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))[1]


def crash(box, *command, **how):
    box.run(*command, **how)
    return box.incident()


def frames(incident):
    return incident["threads"][0]["frames"]


def assert_stack(incident, innermost):
    names = functions(incident)
    assert names[:len(innermost)] == innermost
    assert names[-1] == "_start"
    assert incident["threads"][0]["cut_short"] is None
    assert incident["gaps"] == []


def install(box, source, name):
    return box.write(name, Path(source).read_bytes(), 0o755)


@pytest.fixture(params=["installed-libc", "libc-without-symbols"])
def libc(box, request):
    """The second is a copy of libc with another build id, so that no debug file matches it."""
    if request.param == "installed-libc":
        return {}
    path = Path(tool("gcc", "-print-file-name=libc.so.6").strip())
    identity = bytes.fromhex(build_id(path))
    box.write("libc.so.6", path.read_bytes().replace(identity, identity[::-1]), 0o755)
    return {"LD_LIBRARY_PATH": box.work}


@pytest.mark.parametrize("flags", [
    [],
    ["-O2"],
    ["-no-pie"],
    ["-gdwarf-4", "-gz"],
    ["-gdwarf-3"],
    ["-gdwarf64"],
    ["-O2", "-flto"],
    ["-static", "-DSTATIC"],
    ["-fno-asynchronous-unwind-tables"],
    pytest.param(["-fuse-ld=lld"], marks=LLD),
], ids=lambda flags: "".join(flags) or "default")
def test_every_way_of_building(box, flags):
    incident = crash(box, box.subject("stacks", *flags), "plain")
    assert_stack(incident, PLAIN)

    source = box.subject("stacks.c")
    lines = source.read_text().splitlines()
    for frame in frames(incident)[:3]:
        assert frame["file"] == str(source)
        assert f"line: {frame['function']} " in lines[frame["line"] - 1]
        assert frame.get("inlined", False) == (frame["function"] == "folded")


def test_offsets_are_those_of_addr2line(box):
    program = box.subject("stacks")
    frame = frames(crash(box, program, "plain"))[0]
    assert frame["module"] == str(program)
    assert tool("addr2line", "-fe", program, frame["offset"]).split()[0] == "inner"


@pytest.mark.parametrize("stack", [[], ["alternate"]], ids=["same-stack", "alternate-stack"])
def test_a_fault_in_the_handler_of_another_signal(box, libc, stack):
    incident = crash(box, box.subject("stacks"), "in_handler", *stack, env=libc)
    assert_stack(incident, ["inner", "handler"])
    names = functions(incident)
    assert names[names.index("raise"):][:4] == ["raise", "in_handler", "outer", "main"]


def test_a_stack_overflow_keeps_both_ends(box):
    incident = crash(box, "prlimit", "--stack=8388608", box.subject("stacks"), "recurse")
    names = functions(incident)
    assert set(names[:names.index("outer")]) == {"recurse"}
    assert len(names) < 1000 and names[-1] == "_start"
    [omitted] = [frame["omitted_after"] for frame in frames(incident) if "omitted_after" in frame]
    assert omitted > 100_000
    assert [gap for gap in incident["gaps"] if gap.startswith(f"{omitted} frames")]


@pytest.mark.parametrize("shape", [["call_address", "0"], ["call_address", "0x123456"], ["call_data"]],
                         ids=["null", "wild", "heap"])
@pytest.mark.parametrize("flags", [[], ["-static", "-DSTATIC"]], ids=["dynamic", "static"])
def test_a_call_through_a_bad_pointer(box, shape, flags):
    incident = crash(box, box.subject("stacks", *flags), *shape)
    assert_stack(incident, [None, shape[0], "outer", "main"])
    assert frames(incident)[0]["module"] is None
    assert frames(incident)[0]["address"] == incident["signal"]["address"]


def test_the_caller_of_generated_code_is_marked_as_inferred(box):
    incident = crash(box, box.subject("stacks"), "call_generated")
    assert incident["signal"]["name"] == "SIGILL"
    assert functions(incident)[:4] == [None, "call_generated", "outer", "main"]
    assert frames(incident)[1]["guessed"]
    assert "inferred" in incident["gaps"][0]


@pytest.mark.parametrize("value", ["0x0", "0x4141414141414141"])
def test_a_smashed_stack_is_said_to_be_cut_short(box, value):
    incident = crash(box, box.subject("stacks"), "smash", value)
    assert functions(incident) == ["inner", "smash"]
    assert value in incident["threads"][0]["cut_short"]


def test_a_fault_in_the_vdso(box, libc):
    incident = crash(box, box.subject("stacks"), "in_vdso", env=libc)
    assert (frames(incident)[0]["module"], functions(incident)[0]) == ("[vdso]", "clock_getres")
    names = functions(incident)
    assert names[names.index("in_vdso") - 1:][:4] == ["clock_getres", "in_vdso", "outer", "main"]


@pytest.mark.parametrize("function", ["memcpy", "strlen", "fseek"])
def test_libc_functions_have_their_public_names(box, libc, function):
    incident = crash(box, box.subject("stacks"), f"in_{function}", env=libc)
    assert_stack(incident, [function, f"in_{function}", "outer", "main"])
    if libc:
        assert frames(incident)[0]["file"] is None


@pytest.mark.parametrize("shape, tunables", [("in_old_memcpy", None), ("in_memcpy", "glibc.cpu.hwcaps=-ERMS")],
                         ids=["old-version", "other-processor"])
def test_memcpy_is_named_where_it_runs_on_in_another_variant(box, libc, shape, tunables):
    incident = crash(box, box.subject("stacks"), shape, env={**libc, "GLIBC_TUNABLES": tunables})
    assert_stack(incident, ["memcpy", shape])


def test_a_library_with_as_many_symbols_as_a_framework(box):
    """Its table is gone through once the process has been let go. Nothing else here names a private function."""
    filler = box.write("filler.s", "".join(f"filler_{number}: .byte 0\n" for number in range(150_000)))
    library = box.subject("stacks_library", *LIBRARY, "-g0", "-Wl,-z,noexecstack", filler)
    incident = crash(box, box.subject("stacks"), "in_library", library, "true")
    assert_stack(incident, ["library_private", "library_work", "library_entry", "in_library"])


def test_a_stripped_function_does_not_get_its_neighbours_name(box):
    library = box.subject("stacks_library", *LIBRARY, "-s")
    incident = crash(box, box.subject("stacks"), "in_library", library, "true")
    assert_stack(incident, [None, "library_work", "library_entry", "in_library"])
    assert frames(incident)[0]["module"] == str(library)


@pytest.mark.parametrize("change", ["rm lib.so", "mv other.so lib.so"], ids=["deleted", "replaced"])
@pytest.mark.parametrize("flags", [
    [], ["-Wl,--build-id=none", "-Wl,--hash-style=sysv"], pytest.param(["-fuse-ld=lld"], marks=LLD),
], ids=["default", "no-build-id", "lld"])
def test_a_library_that_is_no_longer_on_disk(box, change, flags):
    library = install(box, box.subject("stacks_library", *LIBRARY, *flags), "lib.so")
    install(box, box.subject("stacks_library", *LIBRARY, *flags, "-DEXPORTED=library_fake"), "other.so")
    incident = crash(box, box.subject("stacks"), "in_library", library, change)
    assert_stack(incident, [None, "library_work", "library_entry", "in_library"])
    assert [module["path"] for module in incident["modules"] if module.get("deleted")] == [str(library)]


def test_a_deleted_program_keeps_its_symbols(box):
    program = install(box, box.subject("stacks"), "program")
    incident = crash(box, program, "in_library", box.subject("stacks_library", *LIBRARY), "rm program")
    assert_stack(incident, ["library_private", "library_work", "library_entry", "in_library", "outer"])


def test_a_path_that_means_another_file_in_the_jobs_mount_namespace(box):
    if box.execute("unshare", "-Urm", "true").status != 0:
        pytest.skip("needs unprivileged user namespaces")
    box.mkdir("lib")
    install(box, box.subject("stacks_library", *LIBRARY, "-DEXPORTED=library_fake"), "lib/lib.so")
    script = 'mount -t tmpfs none lib && cp "$1" lib/lib.so && exec "$0" in_library lib/lib.so true'
    incident = crash(box, "unshare", "-Urm", "sh", "-c", script, box.subject("stacks"),
                     box.subject("stacks_library", *LIBRARY))
    assert incident["gaps"].pop().startswith("no packages")
    assert_stack(incident, ["library_private", "library_work", "library_entry", "in_library"])


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build-id", "checksum"])
@pytest.mark.parametrize("stale", [False, True], ids=["matching", "stale"])
def test_a_separate_debug_file(box, flags, stale):
    program = install(box, box.subject("stacks", *flags), "program")
    debug = box.work / "program.debug"
    tool("objcopy", "--only-keep-debug", program, debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    if stale:
        tool("objcopy", "--only-keep-debug", box.subject("stacks", *flags, "-Dinner=wrong"), debug)
    assert functions(crash(box, program, "plain"))[:4] == ([None] * 4 if stale else PLAIN[:4])


def test_cxx_names_are_demangled_whole(box):
    names = functions(crash(box, box.subject("templates", "-O0")))
    assert names[:2] == ["data::Batch<float>::fill(float)", "main::{lambda()#1}::operator()() const"]
    assert [name for name in names if name and name.startswith("std::_Function_handler<void (), main::")]


def test_every_thread_has_its_name_and_a_whole_stack(box, libc):
    incident = crash(box, box.subject("stacks"), "among_threads", env=libc)
    assert_stack(incident, ["inner", "among_threads"])
    assert len(incident["threads"]) == 101
    for index, thread in enumerate(incident["threads"][1:], 1):
        assert (thread["name"], thread["cut_short"]) == ("idler", None)
        assert "idle" in functions(incident, index)


def test_modules_have_their_build_ids(box):
    program = box.subject("stacks")
    modules = {module["path"]: module["build_id"] for module in crash(box, program, "plain")["modules"]}
    assert modules.pop("[vdso]")
    assert {Path(path).name for path in modules} >= {"stacks", "libc.so.6"}
    assert modules == {path: build_id(path) for path in modules}
