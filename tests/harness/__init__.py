"""Runs the real spotter on real jobs, as a user would.

    def test_crash(box):
        result = box.run(box.subject("fault"), options=["--name", "demo"])
        assert result.status == -signal.SIGSEGV
        assert box.incident()["name"] == "demo"

Run them with `/usr/bin/python3 -m pytest tests/system`. The program under test is $SPOTTER, or else
build/spotter. Started as root, the tests run everything as `nobody`, unless marked `pytest.mark.root`.
"""

from .box import WITHOUT_LEAK_CHECK, Box
from .incident import functions
from .process import Process, Result, children, is_alive, process_name, process_state
from .stage import PYTHON, TESTS, Stage
from .terminal import Shell, Terminal
from .waiting import TIMEOUT, wait_until

__all__ = [
    "Box", "PYTHON", "Process", "Result", "Shell", "Stage", "TESTS", "TIMEOUT", "Terminal", "WITHOUT_LEAK_CHECK",
    "children", "functions", "is_alive", "process_name", "process_state", "wait_until",
]
