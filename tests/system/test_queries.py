"""list, show, and choosing a verb."""

import json

import pytest


def plant(box, id, **fields):
    """Leaves an incident in the spool, as a supervisor would."""
    for folder in (box.state, box.state / "spool"):
        if not folder.exists():
            box.mkdir(folder)
    record = {"schema_version": 1, "id": id, "kind": "crash", "fatal": True, "name": "train", "host": "node1",
              "time": "2020-03-01T12:00:00.000Z", **fields}
    box.write(box.state / "spool" / f"{id}.incident.json", json.dumps(record))


@pytest.fixture(params=["spooled", "stored"])
def history(box, request):
    plant(box, "aa01", run="f001")
    plant(box, "aa02", run="f002", time="2020-03-02T12:00:00.000Z", name="eval", kind="exit", exit_status=2)
    plant(box, "bb03", run="e003", time="2020-03-03T12:00:00.000Z", host="node2", findings=[{"id": "shm-full"}])
    plant(box, "cc04", run="e003", time="2020-03-04T12:00:00.000Z", caused_by="bb03")
    if request.param == "stored":
        box.run("true")
        assert not list(box.state.glob("spool/*"))
    return box


def test_filters(history):
    for options, expected in {
        "": "bb03 aa02 aa01",
        "--all": "cc04 bb03 aa02 aa01",
        "-n 2": "bb03 aa02",
        "-n 0": "",
        "--name eval": "aa02",
        "--name '%": "",
        "--host node2": "bb03",
        "--kind crash": "bb03 aa01",
        "--cause shm-full --kind crash": "bb03",
        "--run f": "aa02 aa01",
        "--since 2020-03-02T12:00:00Z": "bb03 aa02",
        "--until 2020-03-02T14:00+02:00": "aa01",
        "--since 2020-03-02 --until 2020-03-03": "aa02",
        "--since 2h": "",
        "--until yesterday -n 1": "bb03",
    }.items():
        assert [found["id"] for found in history.incidents(*options.split())] == expected.split(), options


def test_show_chooses_by_prefix_run_or_filter(history):
    choices = {"": "bb03", "cc": "cc04", "AA01": "aa01", "f002": "aa02", "--name eval": "aa02"}
    for arguments, expected in choices.items():
        assert history.query("show", *arguments.split())["id"] == expected, arguments
    for prefix, complaint in {"aa": "incident aa02, incident aa01", "f": "ambiguous", "99": "'99'", "%": "'%'"}.items():
        result = history.spotter("show", prefix, "--json")
        assert (result.status, result.out) == (1, "") and complaint in result.err


def test_bare_spotter_lists_and_state_dir_goes_anywhere(history):
    table = history.spotter("list").out
    assert [line.split()[0] for line in table.splitlines()] == ["ID", "bb03", "aa02", "aa01"]
    named = ["--state-dir", history.state]
    for arguments in (named, [*named, "list"], ["list", *named], [f"--state-dir={history.state}", "list"]):
        assert history.spotter(*arguments, env={"SPOTTER_STATE_DIR": "/nowhere"}).out == table


def test_an_empty_history_says_how_to_begin(box):
    result = box.spotter()
    assert (result.status, result.out) == (0, "") and "spotter run" in result.err
    assert box.spotter("list", "--json").out == "[]\n"
    assert box.spotter("show").status == 1
    assert not box.state.exists()


@pytest.mark.parametrize("arguments, complaint", [
    ("lsit", "did you mean 'list'"),
    ("python train.py", "spotter run python"),
    ("list --kind oops", "'oops'"),
    ("list --since 2020-02-30", "'2020-02-30'"),
    ("list -n -1", "'-1'"),
    ("list --name", "--name needs a value"),
    ("list --full", "--full"),
    ("list extra", "'extra'"),
    ("show a b", "'b'"),
])
def test_wrong_usage(box, arguments, complaint):
    result = box.spotter(*arguments.split())
    assert (result.status, result.out) == (2, "") and complaint in result.err


@pytest.mark.parametrize("arguments", ["--help", "list --help", "groups --help", "show -h", "help run"])
def test_help(box, arguments):
    result = box.spotter(*arguments.split())
    assert result.status == 0 and result.out.startswith("Usage: spotter")


def test_output_that_cannot_be_written_is_a_failure(box):
    result = box.execute("sh", "-c", "spotter list --json > /dev/full")
    assert result.status == 1 and "cannot write" in result.err


@pytest.mark.parametrize("arguments", ["list", "groups", "show", "show --full"])
def test_text_from_the_job_is_inert(box, arguments):
    plant(box, "aa01", name="a\x1b[2J\x9b\n", output=["\x1b]0;title\x07"])
    result = box.spotter(*arguments.split())
    assert "a\\x1b[2J" in result.out and not set(result.out) & set("\x1b\x9b\x07")


@pytest.mark.parametrize("variable, coloured", [("NO_COLOR=", True), ("NO_COLOR=1", False), ("TERM=dumb", False)])
def test_colour_on_a_terminal(box, variable, coloured):
    plant(box, "aa01")
    terminal = box.terminal("env", variable, "spotter", "show")
    terminal.expect("--full")
    assert ("\x1b[" in terminal.text) == coloured
