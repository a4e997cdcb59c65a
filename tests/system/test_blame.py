"""Which death is the incident, which are its consequences, and what fails or restarts an attempt."""

import os
import signal

import pytest

from harness import functions


def run_shell(box, script, *options):
    """$0 is a program that crashes."""
    return box.run("sh", "-c", script, box.subject("null_write"), options=options)


def test_the_deaths_that_follow_a_crash_are_its_consequences(box):
    result = box.run(*box.python("""
        import os, subprocess, sys
        def rank(number, *command):
            return subprocess.Popen(command, env={**os.environ, "RANK": str(number)})
        peer = rank(0, "sleep", "600")
        culprit = rank(1, sys.argv[1])
        culprit.wait()
        peer.terminate()
        peer.wait()
        print(culprit.pid, peer.pid, os.getpid())
        sys.exit(1)
    """), box.subject("null_write"))
    culprit, peer, launcher = map(int, result.out.split())
    incident = box.incident()
    assert (result.status, incident["kind"], incident["fatal"], incident["caused_by"]) == (1, "crash", True, None)
    assert (incident["process"]["pid"], incident["process"]["rank"]) == (culprit, 1)
    assert {death["pid"]: death["rank"] for death in incident["consequences"]} == {peer: 0, launcher: None}


def test_a_peer_that_aborts_afterwards_is_no_second_root(box):
    box.write("abort.sh", "kill -ABRT $$\n")
    run_shell(box, '(until [ -e crashed ]; do sleep 0.02; done; exec sh abort.sh) & "$0"; touch crashed; wait; exit 1')
    root = box.incident()
    assert root["signal"]["name"] == "SIGSEGV"
    assert all(other["caused_by"] == root["id"] for other in box.incidents("--all") if other["id"] != root["id"])


def test_processes_that_crash_alike_are_one_incident(box):
    run_shell(box, '"$0" & "$0" & "$0" & wait; exit 1')
    incident = box.incident()
    assert len({process["process"]["pid"] for process in [incident, *incident["others"]]}) == 3


def test_a_crash_that_the_job_survives_is_not_fatal(box):
    result = run_shell(box, '"$0"; exit 0')
    assert result.status == 0 and "write_to_null" in result.err
    assert box.incident()["fatal"] is False


def test_other_deaths_of_children_do_not_count_in_a_good_run(box):
    result = run_shell(box, "exec 2>/dev/null; /bin/false; sleep 600 & kill $!; sleep 600 & kill -9 $!; wait")
    assert (result.status, result.err) == (0, "")
    assert box.incidents() == []


def test_a_killed_worker_is_the_root_of_a_failure(box):
    result = run_shell(box, "sh -c 'echo $$; kill -KILL $$' || exit 1")
    incident = box.incident()
    assert (result.status, incident["kind"], incident["signal"]["name"]) == (1, "killed", "SIGKILL")
    assert incident["process"]["pid"] == int(result.out)


def test_the_program_that_exited_is_blamed_rather_than_its_shell(box):
    box.python("import os; print(os.getpid()); raise ValueError('bad batch')")
    result = run_shell(box, "/usr/bin/python3 job.py; exit $?")
    incident = box.incident()
    assert (incident["kind"], incident["exit_status"]) == ("exit", 1)
    assert incident["process"]["pid"] == int(result.out)
    assert "ValueError: bad batch" in incident["output"]


def test_an_earlier_failed_probe_is_not_blamed(box):
    result = run_shell(box, "/bin/false; /bin/true; sh -c 'echo $$; exit 7'; exit $?")
    incident = box.incident()
    assert (incident["process"]["pid"], incident["exit_status"]) == (int(result.out), 7)


@pytest.mark.parametrize("ending", ["exit 0", "exec sleep 600"], ids=["exits-0", "lives-on"])
def test_strict_fails_with_the_status_of_the_crash(box, ending):
    assert run_shell(box, f'"$0"; {ending}', "--strict").status == -signal.SIGSEGV
    incident = box.incident()
    assert (incident["fatal"], functions(incident)[0]) == (True, "write_to_null")


def test_strict_minds_only_crashes(box):
    assert run_shell(box, "/bin/false; sleep 600 & kill $!; wait", "--strict").status == 0
    assert box.incidents() == []


def test_restarts_end_at_the_first_success(box):
    result = run_shell(box, 'echo $SPOTTER_ATTEMPT; [ $SPOTTER_ATTEMPT = 2 ] || exec "$0"', "--restarts", "5")
    assert (result.status, result.out) == (0, "1\n2\n")
    incident = box.incident()
    assert (incident["attempt"], incident["fatal"]) == (1, True)


def test_restarts_run_out_with_the_last_status(box):
    result = run_shell(box, "echo $SPOTTER_RUN; exit $((10 + SPOTTER_ATTEMPT))", "--restarts", "2")
    incidents = box.incidents()
    assert result.status == 13
    assert [(each["attempt"], each["exit_status"]) for each in incidents] == [(3, 13), (2, 12), (1, 11)]
    assert result.out.split() == [incidents[0]["run"]] * 3


def test_orphans_are_gone_before_the_restart(box):
    script = """
        if [ $SPOTTER_ATTEMPT = 1 ]; then sleep 600 & echo $! >orphan.pid; exit 1; fi
        ! grep -qs '^State:.[^ZX]' /proc/$(cat orphan.pid)/status
    """
    assert run_shell(box, script, "--restarts", "1").status == 0


def test_a_signal_to_the_job_alone_is_restarted(box):
    script = "[ $SPOTTER_ATTEMPT = 2 ] || { echo $$ >job.pid; exec sleep 600; }"
    process = box.launch("sh", "-c", script, options=["--restarts", "1"])
    os.kill(box.read_pid("job.pid"), signal.SIGTERM)
    assert process.finish().status == 0
    assert box.incident()["kind"] == "killed"


def test_a_crash_after_a_signal_that_the_job_outlived_is_still_an_incident(box):
    script = """trap 'exec "$0"' USR1; echo ready; while :; do sleep 0.02; done"""
    process = box.launch("sh", "-c", script, box.subject("null_write"))
    process.expect("ready\n")
    os.kill(process.pid, signal.SIGUSR1)
    assert process.finish().status == -signal.SIGSEGV
    assert box.incident()["kind"] == "crash"


@pytest.mark.parametrize("options, name", [([], "train"), (["--name", "sweep 7"], "sweep 7")])
def test_the_jobs_name(box, options, name):
    box.run(*box.python("raise SystemExit(1)", name="train.py"), options=options)
    assert box.incident()["name"] == name
