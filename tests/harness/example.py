"""The README's example, examples/bad_sample, run as scripts/demo runs it."""

import json
import shutil
import signal
import subprocess

from .incident import functions


def output_of(result):
    """The standard output of a command that has to succeed."""
    assert result.status == 0, result.out + result.err
    return result.out


def set_up_example(installed, folder):
    """Copies the example from an installed folder of examples, and compiles its library on this host."""
    shutil.copytree(installed / "bad_sample", folder)
    subprocess.run(["cc", "-g", "-O2", "-shared", "-fPIC", "-o", "libdecode.so", "decode.c"], cwd=folder, check=True)


def check_example(execute, python):
    """`execute` runs a command in the example's folder, with the spotter under test on PATH."""
    output_of(execute(python, "prepare.py"))
    result = execute("spotter", "run", python, "train.py")
    assert result.status == -signal.SIGSEGV, result.err
    assert "step 6 loss" in result.out
    for expected in ("SIGSEGV", "mean_brightness", "decode.c:", "train.py:16", "samples/0027.bin"):
        assert expected in result.err

    incident = json.loads(output_of(execute("spotter", "show", "--json")))
    assert {"mean_brightness", "ffi_call", "__libc_start_main"} <= set(functions(incident))
    in_python = [frame["function"] for frame in incident["threads"][0]["frames"] if frame["kind"] == "python"]
    assert (in_python[0], in_python[-2:]) == ("load", ["main", "<module>"])
    assert incident["findings"]
    return incident
