"""The options of `spotter run`, and job files."""

import re

import pytest

from harness.stage import TESTS


def test_options_after_the_command_are_the_jobs(box):
    result = box.spotter("run", "--name=x", "echo", "--name", "y", "--help", "--")
    assert (result.status, result.out, result.err) == (0, "--name y --help --\n", "")


@pytest.mark.parametrize("options, message", [
    (["--restart", "1"], "did you mean '--restarts'?"),
    (["--grace", "soon"], "--grace needs a duration"),
    (["--step-pattern", r"step \d+"], "needs a group"),
    (["--step-pattern", "("], "parenthesis"),
    (["--job", "absent.conf"], "absent.conf: No such file"),
    (["--job", "."], "Is a directory"),
    (["--job", "/dev/zero"], "NUL bytes"),
])
def test_wrong_usage_starts_nothing(box, options, message):
    result = box.run("touch", "started", options=options)
    assert (result.status, result.out) == (125, "")
    assert message in result.err
    assert not (box.work / "started").exists()


def test_the_manual_has_every_option_of_the_help(box):
    result = box.spotter("run", "--help")
    options = re.findall(r"^  --([a-z-]+)", result.out, re.MULTILINE)
    manual = (TESTS.parent / "man" / "spotter.1").read_text().replace("\\-", "-")
    assert result.status == 0 and "restarts" in options
    assert [option for option in options if f"Fl -{option}" not in manual] == []


def test_the_name_defaults_to_the_scripts(box):
    box.run(*box.python("raise SystemExit(1)", name="finetune.py"))
    assert box.incident()["name"] == "finetune"


def test_a_job_file_gives_the_command_folder_environment_and_name(box):
    folder = box.mkdir("a folder")
    box.write("resnet.conf", f"""
        [job]
        command = sh -c 'echo "$PWD|$GREETING|$0"; exit 3' \\
                  $HOME
        directory = {folder}
        environment = GREETING=good day
    """)
    result = box.spotter("run", "--job", "resnet.conf")
    assert (result.status, result.out) == (3, f"{folder}|good day|$HOME\n")
    assert box.incident()["name"] == "resnet"


def test_the_command_line_overrides_a_job_file(box):
    box.write("job.conf", "[job]\ncommand = sh -c 'echo tried; exit 1'\nrestarts = 5\n")
    assert box.spotter("run", "--restarts", "0", "--job", "job.conf").out == "tried\n"


def test_a_long_command_is_read_whole(box):
    word = "x" * 20000
    box.write("job.conf", f"[job]\ncommand = echo {word}\n")
    assert box.spotter("run", "--job", "job.conf").out == word + "\n"


def test_a_mistake_in_a_job_file_is_located(box):
    box.write("job.conf", "[job]\ncommand = true\nrestarts = many\n")
    result = box.spotter("run", "--job", "job.conf")
    assert result.status == 125
    assert "job.conf:3: restarts needs a whole number, 0 or more, not 'many'" in result.err


def test_a_relative_state_folder_is_where_spotter_was_started(box):
    box.mkdir("elsewhere")
    box.write("job.conf", "[job]\ncommand = false\ndirectory = elsewhere\n")
    box.spotter("run", "--state-dir", "history", "--job", "job.conf")
    assert len(box.incidents("--state-dir", box.work / "history")) == 1
    assert box.incidents() == []


@pytest.mark.parametrize("inner, lines", [(["python", "train.py"], 1), (["spotter", "run", "python"], 0)])
def test_a_remote_launcher_gets_one_line(box, inner, lines):
    result = box.run(box.write("srun", "#!/bin/sh\necho queued\n", mode=0o755), *inner)
    assert (result.status, result.out) == (0, "queued\n")
    assert len(result.err.splitlines()) == result.err.count("put spotter inside") == lines
