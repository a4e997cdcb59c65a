"""Why a job hung, and who is to blame. Each hang is really provoked."""

import pytest

OPTIONS = ["--hang-timeout", "1s", "--start-timeout", "60s"]
RANKS = """
    for rank in 0 1 2 3; do RANK=$rank "$@" & done
    wait
"""
RANK = """
    import os, threading, time

    def read_batch():
        open("batch.bin", "rb")

    def synchronise():
        threading.Event().wait()

    rank = int(os.environ["RANK"])
    open(f"ready{rank}", "w").close()
    while not all(os.path.exists(f"ready{each}") for each in range(4)):
        time.sleep(0.01)
    print("step 1", flush=True)
    if rank == int(os.environ["ODD"]):
        read_batch()
    synchronise()
"""


def hang(box, *command, **how):
    result = box.run(*command, options=OPTIONS, **how)
    assert result.status == 124, result.err
    incident = box.incident()
    assert incident["kind"] == "hang"
    return incident, " ".join(box.spotter("show", incident["id"]).out.split())


def causes(incident):
    return {finding["id"]: finding["confidence"] for finding in incident["findings"]}


def run_ranks(box, odd):
    box.execute("mkfifo", "batch.bin")
    return hang(box, "sh", box.write("launch.sh", RANKS), *box.python(RANK), env={"ODD": odd})


def test_the_rank_that_differs_is_named_with_its_file(box):
    incident, screen = run_ranks(box, odd=1)
    assert causes(incident) == {"rank-mismatch": "likely"}
    assert incident["process"]["rank"] == 1
    for words in ("Rank 1", "read_batch", "batch.bin"):
        assert words in incident["findings"][0]["summary"]
    assert "ranks 0, 2-3 in synchronise" in screen
    assert "rank 1 in read_batch" in box.spotter("list").out


def test_ranks_that_all_wait_alike_are_no_mismatch(box):
    incident, screen = run_ranks(box, odd=-1)
    assert causes(incident) == {}
    assert incident["process"]["rank"] == 0
    assert "ranks 1-3 in synchronise" in screen


@pytest.mark.parametrize("mode, evidence", [("openmp", "OpenMP"), ("inherited", "not in this process")])
def test_fork_deadlock(box, mode, evidence):
    incident, screen = hang(box, box.subject("fork_locks", "-fopenmp"), mode, env={"OMP_WAIT_POLICY": "passive"})
    assert causes(incident) == {"fork-deadlock": "likely"}
    assert incident["process"]["parent"] == incident["others"][0]["process"]["pid"]
    assert evidence in screen


def test_a_lock_that_the_childs_own_thread_holds_is_not_blamed_on_the_fork(box):
    incident, _ = hang(box, box.subject("fork_locks", "-fopenmp"), "own")
    assert causes(incident) == {}


def test_the_stuck_worker_of_a_pool_is_named_and_not_the_idle_ones(box):
    box.execute("mkfifo", "sample.bin")
    incident, screen = hang(box, *box.python("""
        import multiprocessing

        def load(path):
            print("step 1", flush=True)
            open(path, "rb")

        multiprocessing.get_context("fork").Pool(3).apply(load, ["sample.bin"])
    """))
    assert causes(incident) == {}
    assert "is stuck in load (job.py:5)" in screen
    assert "sample.bin" in screen
    assert "idle" in screen


def test_blocked_output(box):
    incident, screen = hang(box, *box.python("""
        import subprocess
        child = subprocess.Popen(["yes"], stdout=subprocess.PIPE)
        print("step 1", flush=True)
        child.wait()
    """))
    assert causes(incident) == {"blocked-output": "certain"}
    assert incident["process"]["command"] == ["yes"]
    assert "standard output" in screen


def test_reading_an_empty_pipe_is_not_blocked_output_and_old_warnings_are_no_cause(box):
    incident, screen = hang(box, *box.python("""
        import os, sys
        print("step 1", flush=True)
        print("OSError: [Errno 28] No space left on device", file=sys.stderr)
        os.read(os.pipe()[0], 1)
    """))
    assert causes(incident) == {}
    assert "No progress for" in screen
