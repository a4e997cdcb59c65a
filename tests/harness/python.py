"""Python frames in an incident, and the subject that says what they should be."""

import json
from pathlib import Path


def calls_library(box):
    return box.subject("python_calls", "-shared", "-fPIC", "-fno-omit-frame-pointer", output="libcalls.so")


def run_shapes(box, command, ending, **how):
    """Runs subjects/python_shapes.py. Gives the incident, and each shape's stack as the interpreter saw it."""
    result = box.run(*command, box.subject("python_shapes.py"), calls_library(box), ending, **how)
    assert box.incidents(), result.err
    return box.incident(), json.loads(result.stdout or "{}")


def python_frames(thread):
    return [frame for frame in thread["frames"] if frame["kind"] == "python"]


def python_functions(thread):
    return [frame["function"] for frame in python_frames(thread)]


def outline(thread, *native):
    """The names of the Python frames and of the given native ones, innermost first."""
    return [frame["function"] for frame in thread["frames"]
            if frame["kind"] == "python" or frame["function"] in native]


def assert_same_stack(thread, expected):
    """Frames left out of a deep stack have to be counted exactly."""
    remaining = list(expected["frames"])
    for frame in python_frames(thread):
        name, file, line, qualified = remaining.pop(0)
        assert (frame["function"], frame["file"], frame["line"]) == (name, file, line)
        assert frame.get("qualified_name") == (qualified if qualified != name else None)
        if Path(file).name == "python_shapes.py":
            assert frame["source"] == Path(file).read_text().splitlines()[line - 1].strip()
        del remaining[:frame.get("omitted_after") or 0]
    assert remaining == []
