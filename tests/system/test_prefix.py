"""`spotter run` in front of a command changes nothing about how it starts and ends."""

import os
import signal

import pytest

from harness import wait_until


def same_with_and_without(box, *command, launcher=(), **how):
    bare = box.execute(*launcher, *command, **how)
    assert box.execute(*launcher, *box.prefix(), *command, **how) == bare
    return bare


def test_a_good_run_is_silent(box):
    result = box.run("echo", "hello")
    assert (result.status, result.out, result.err) == (0, "hello\n", "")
    assert box.incidents() == []


@pytest.mark.parametrize("status", [1, 2, 42, 125, 127, 139, 255])
def test_exit_status(box, status):
    result = box.run("sh", "-c", f"exit {status}")
    assert (result.status, result.out) == (status, "")
    incident = box.incident()
    assert (incident["kind"], incident["exit_status"], incident["signal"]) == ("exit", status, None)


@pytest.mark.parametrize("name", ["SIGSEGV", "SIGABRT", "SIGKILL", "SIGTERM", "SIGINT", "SIGPIPE", "SIGRTMAX"])
def test_death_by_signal(box, prefix, name):
    number = signal.Signals[name].value
    assert box.execute(*prefix, "sh", "-c", f"kill -{number} $$").status == -number


def test_spotter_leaves_no_core_of_its_own(box):
    job = ["prlimit", "--core=0", box.subject("null_write")]
    process = box.start("sh", "-c", 'ulimit -Sc "$(ulimit -Hc)"; exec "$@"', "sh", *box.prefix(), *job)
    ending = wait_until(lambda: os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG), "the end")
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGSEGV)


@pytest.mark.parametrize("command, status", [
    ("no-such-program", 127), ("./missing", 127), ("./not-executable", 126), ("./folder", 126),
])
def test_a_command_that_cannot_start(box, command, status):
    box.write("not-executable", "#!/bin/sh\n")
    box.mkdir("folder")
    result = box.run(command)
    assert (result.status, result.out) == (status, "")
    assert len(result.err.splitlines()) == 1 and command in result.err


def test_a_script_without_an_interpreter_line(box):
    assert same_with_and_without(box, box.write("script", "echo ran\n", mode=0o755)).out == "ran\n"


@pytest.mark.parametrize("option", ["--no-such-option", "--restarts=many", "--grace=soon", "--leftovers=some",
                                    "--step-pattern=("])
def test_a_bad_option_starts_nothing(box, option):
    result = box.run("echo", "ran", options=[option])
    assert (result.status, result.out) == (125, "")
    assert option.partition("=")[0] in result.err


def test_options_end_at_the_command(box):
    result = box.spotter("run", "--name", "outer", "printf", "[%s]", "--name", "--help", "--", "", "a b", b"\xff")
    assert (result.status, result.stdout) == (0, b"[--name][--help][--][][a b][\xff]")


def test_standard_input_arrives_whole(box):
    data = bytes(range(256)) * 4096
    assert box.run("cat", input=data).stdout == data


def test_unread_input_is_left_for_the_next_command(box, prefix):
    script = 'printf "one\\ntwo\\n" | { "$@" sh -c "read line"; cat; }'
    assert box.execute("sh", "-c", script, "sh", *prefix).out == "two\n"


@pytest.mark.parametrize("redirection", ["", "3</dev/null 7>extra 200>>extra", "<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_the_same_descriptors_are_open(box, prefix, redirection):
    job = ["bash", "-c", 'for fd in {0..254}; do [ -e /proc/$$/fd/$fd ] && open+=" $fd"; done; echo $open >open']
    assert box.execute("bash", "-c", f'exec "$@" {redirection}', "bash", *prefix, *job).status == 0
    expected = {"": "0 1 2", "<&-": "1 2", ">&-": "0 2", "2>&-": "0 1", "<&- >&- 2>&-": ""}
    assert box.read_line("open") == expected.get(redirection, "0 1 2 3 7 200")


def test_closing_an_inherited_pipe_ends_it(box, prefix):
    job = ["sh", "-c", "echo data >&3; exec 3>&-; until [ -e ended ]; do sleep 0.02; done"]
    script = 'mkfifo fifo; (cat fifo; touch ended) & exec "$@" 3>fifo'
    result = box.execute("sh", "-c", script, "sh", *prefix, *job)
    assert (result.status, result.out) == (0, "data\n")


@pytest.mark.parametrize("launcher", [
    ["env"], ["nohup"], ["env", "--ignore-signal=INT,QUIT,PIPE,CHLD,TSTP,TTOU"],
    ["env", "--block-signal=TERM,CHLD,USR1,RTMIN"],
], ids=["plain", "nohup", "ignored", "blocked"])
def test_signal_masks_and_dispositions(box, launcher):
    result = same_with_and_without(box, "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", launcher=launcher)
    assert len(result.out.splitlines()) == 2


def test_limits_umask_priority_and_folder(box):
    launcher = ["sh", "-c", 'umask 027; ulimit -Sn 200; exec nice "$@"', "sh"]
    job = "umask; pwd; nice; cat /proc/self/limits /proc/self/oom_score_adj; grep NoNewPrivs /proc/self/status"
    assert same_with_and_without(box, "sh", "-c", job, launcher=launcher).out.startswith("0027\n")


def test_the_environment_gains_two_variables(box):
    extra = {"HF_TOKEN": "kept-for-the-job", "EMPTY": ""}
    bare = set(box.execute("env", env=extra).out.splitlines())
    supervised = set(box.run("env", env=extra).out.splitlines())
    assert bare <= supervised
    added = dict(line.split("=", 1) for line in supervised - bare)
    assert sorted(added) == ["SPOTTER_ATTEMPT", "SPOTTER_RUN"] and added["SPOTTER_ATTEMPT"] == "1"


def test_the_job_has_no_children_that_it_did_not_start(box, prefix):
    job = box.python("import os; os.wait()")
    assert "ChildProcessError" in box.execute(*prefix, *job).err


@pytest.mark.parametrize("state", ["read-only/state", "file"])
def test_an_unwritable_store_costs_neither_the_run_nor_the_report(box, state):
    box.mkdir("read-only").chmod(0o555)
    box.write("file", "")
    options = ["--state-dir", state]
    good = box.run("echo", "ran", options=options)
    assert (good.status, good.out) == (0, "ran\n")
    crash = box.run(box.subject("null_write"), options=options)
    assert crash.status == -signal.SIGSEGV
    assert "write_to_null" in crash.err and state in crash.err
