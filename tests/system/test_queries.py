"""What the queries share: filters, times, IDs, tables, the pager, and choosing a verb."""

import datetime
import json
import re

import pytest

from harness import process_name, process_state, wait_until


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
        # Not a run, whose random ID could begin with a prefix that a test asks for.
        assert box.spotter("prune", "--max-size", "1G").status == 0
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
    ("ps", "did you mean 'status'"),
    ("3fa9c2", "spotter show 3fa9c2\n"),
    ("python train.py --lr 0.1 a;b", "spotter run python train.py --lr 0.1 'a;b'\n"),
    ("--state-dir s train.py -x", "spotter run --state-dir s python train.py -x\n"),
    ("mpirun -n 2 a", "spotter run mpirun -n 2 a\n"),
    ("--verison", "did you mean '--version'?"),
    ("--restarts 3 python train.py", "spotter run --restarts 3 python train.py\n"),
    ("--name x show", "a verb goes before its options"),
    ("--json show", "a verb goes before its options"),
    ("--sinse 2h", "did you mean '--since'?"),
    ("runs --singal=11", "'--singal'; did you mean '--signal'?"),
    ("list -name x", "did you mean '--name'?"),
    ("list --no", "did you mean '--no-legend' or '--no-pager'?"),
    ("list --json=yes", "--json takes no value"),
    ("status --ful", "did you mean '--full'?"),
    ("checkpoints x --jsno", "did you mean '--json'?"),
    ("prune --dryrun", "did you mean '--dry-run'?"),
    ("doctor --jason", "did you mean '--json'?"),
    ("list --signal SEGFAULTY", "'SEGFAULTY'"),
    ("list --signal 0", "'0'"),
    ("list --signal 139", "--signal 11?"),
    ("list --since 01/02/2026", "write 2026-01-02 or 2026-02-01\n"),
    ("list --since 25.12.2026", "write 2026-12-25\n"),
    ("list --since 26-03-02", "'26-03-02'"),
    ("list --since 3", "write 3h or 3d\n"),
    ("list --since 25:00", "'25:00'"),
    ("list --since 2h ago", "in quotes"),
    ("list --since today --until yesterday", "later than"),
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


def stack(*modules):
    return [{"tid": 1, "frames": [{"kind": "native", "function": "f", "module": module} for module in modules]}]


@pytest.fixture
def varied(box):
    """Two incidents, each with a run, that differ in all that a filter can ask for."""
    plant(box, "aa01", run="f001", signal={"name": "SIGSEGV"}, fingerprint="c41d0b7e",
          scheduler={"kind": "slurm", "job": "88123", "array_task": "88120_3"},
          threads=stack(*["/lib/libc.so.6"] * 20, "/opt/lib/librle-1a2b.so.3"),
          findings=[{"id": "null-pointer", "summary": "It read through nothing."}],
          process={"pid": 1, "command": ["python", "train.py"]}, files=[{"path": "/data/caf\u00e9.rec"}],
          output=['said "100%_done"'])
    plant(box, "bb02", run="f002", kind="exit", time="2020-03-02T12:00:00.000Z", fingerprint="d52e1c8f",
          scheduler={"kind": "slurm", "job": "881"}, threads=stack("/lib/libcuda.so.1") + stack("/lib/libidle.so"),
          exception={"type": "ValueError", "message": "bad shape"}, environment={"PATH": "/elsewhere"})
    for id, job in {"f001": {"job": "88123", "array_task": "88120_3"}, "f002": {"job": "881"}}.items():
        run = {"id": id, "name": "train", "host": "node1", "started": f"2020-03-0{id[-1]}T11:00:00.000Z",
               "outcome": "failed", "scheduler": {"kind": "slurm", **job}}
        box.write(box.state / "spool" / f"{id}.run.json", json.dumps(run))
    return box


def test_filters_select_incidents_and_their_runs(varied):
    for option, values in {
        "--signal": {"SEGV": "1", "sigsegv": "1", "11": "1", "abrt": ""},
        "--kind": {"crash": "1", "exit": "2"},
        "--cause": {"null-pointer": "1"},
        "--fingerprint": {"C41D": "1", "d52e1c8f": "2", "41d": ""},
        "--job": {"88123": "1", "88120": "1", "88120_3": "1", "881": "2", "8812": ""},
        "--module": {"libc": "1", "libc.so.6": "1", "rle": "1", "lib/librle-1a2b.so.3": "1", "/lib/libc.so.6": "1",
                     "cuda": "2", "libidle": "", "ib/libc.so.6": ""},
        "--grep": {"segmentation fault": "1", "through nothing": "1", "librle": "1", "python train": "1",
                   "caf\u00e9": "1", '"100%_done"': "1", "valueerror: bad": "2", "ValueError": "2",
                   "VALUEERROR": "", "b.d": "", "elsewhere": "", "fingerprint": "", "/lib/libc": "21"},
    }.items():
        for value, expected in values.items():
            for verb in ("list", "runs"):
                found = "".join(record["id"][-1] for record in varied.query(verb, option, value))
                assert found == expected, (verb, option, value)


def test_every_query_heeds_the_filters(varied):
    older = ["--module", "rle", "--signal", "segv"]
    assert [found["id"] for found in varied.query("list", "-n", "1", *older)] == ["aa01"]
    assert [found["id"] for found in varied.query("runs", "-n", "1", *older)] == ["f001"]
    assert varied.query("show", *older)["id"] == "aa01"
    assert [group["fingerprint"] for group in varied.query("groups", *older)] == ["c41d0b7e"]
    assert "run f001" in varied.spotter("diff", *older).err
    copy = varied.query("export", "-o", "copy.db", *older)
    assert (copy["incidents"], copy["runs"]) == (1, 1)
    assert set(re.findall(r'kind="(\w+)"', varied.spotter("metrics", *older).out)) == {"crash"}


def test_a_filter_does_not_make_a_root_of_a_consequence(box):
    launch = {"launcher": "srun", "key": "slurm/7.0", "size": 2}
    plant(box, "aa01", launch={**launch, "rank": 0}, signal={"name": "SIGSEGV"})
    plant(box, "bb02", launch={**launch, "rank": 1}, host="node2", kind="killed", signal={"name": "SIGTERM"},
          time="2020-03-01T12:00:01.000Z", output=["goodbye"], threads=stack("/lib/libgloo.so"))
    for options in (["--signal", "TERM"], ["--grep", "goodbye"], ["--module", "gloo"]):
        assert box.incidents(*options) == []
        assert "add --all" in box.spotter("list", *options).err
        assert [found["caused_by"] for found in box.incidents("--all", *options)] == ["aa01"]


def test_a_mistyped_value_is_not_good_news(varied):
    for option, typed, meant in [("--name", "trian", "train"), ("--host", "node", "node1"),
                                 ("--cause", "nullpointer", "null-pointer")]:
        assert f"did you mean '{meant}'?" in varied.spotter("list", option, typed).err
    assert "did you mean" not in varied.spotter("list", "--name", "train", "--kind", "hang").err


@pytest.mark.parametrize("verb", ["show", "runs", "diff"])
def test_ids_are_resolved_alike(varied, verb):
    for typed, words in {"f": "the ID 'f' is ambiguous: it begins run f002, run f001\n",
                         "99": "has the ID '99'\n", "c41d": "--fingerprint c41d\n",
                         "train": "--name train\n"}.items():
        result = varied.spotter(verb, typed)
        assert result.status == 1 and result.err.endswith(words)


def test_status_takes_the_filters(box):
    box.launch("sh", "-c", "sh -c 'kill -SEGV $$'; sleep 600", options=["--name", "hurt"])
    wait_until(box.incidents, "the child's crash")
    box.launch("sleep", "600", options=["--name", "well"], env={"SLURM_JOB_ID": "77"})
    wait_until(lambda: len(box.query("status")) == 2, "two live runs")
    for options, expected in {"-n 1": "well", "--job 77": "well", "--job 7": "", "--signal 11": "hurt",
                              "--since 1h": "well hurt", "--until 1h": "", "--host elsewhere": "",
                              f"--run {box.incidents()[0]['run'][:8]}": "hurt"}.items():
        assert [run["name"] for run in box.query("status", *options.split())] == expected.split(), options


@pytest.mark.parametrize("arguments", ["list --name x", "show", "show ab", "groups", "runs", "diff", "status",
                                       "report -o page.html", "metrics", "export -o copy.db"])
def test_every_verb_says_how_to_begin(box, arguments):
    terminal = box.terminal("spotter", *arguments.split())
    terminal.finish()
    assert terminal.text.count("spotter run python train.py") == 1


def test_advice_on_beginning_is_only_for_an_empty_history(box):
    box.run("true")
    result = box.spotter("list")
    assert "no incidents" in result.err and "spotter run" not in result.err


@pytest.mark.parametrize("columns", [12, 40, 60, 80, 200])
def test_tables_fit_the_terminal_and_are_whole_in_a_pipe(box, columns):
    name = "long-" * 50
    box.run("false", options=["--name", name])
    box.launch("sleep", "600", options=["--name", name])
    wait_until(lambda: box.query("status"), "a live run")
    box.write(f"{name}.pt", b"PK\x03\x04")
    for arguments in (["list", "--all"], ["runs"], ["groups", "--no-legend"], ["status"], ["checkpoints", "."]):
        terminal = box.terminal("env", "NO_COLOR=1", "spotter", *arguments, columns=columns)
        assert terminal.finish() == 0
        assert 0 < max(map(len, terminal.text.splitlines())) <= columns, terminal.text
        assert name in box.spotter(*arguments).out, arguments


def test_no_legend_leaves_only_the_rows(varied):
    for verb, ids in {"list": ["bb02", "aa01"], "runs": ["f002", "f001"]}.items():
        assert [line.split()[0] for line in varied.spotter(verb, "--no-legend").out.splitlines()] == ids
        nothing = varied.spotter(verb, "--no-legend", "--name", "other")
        assert (nothing.status, nothing.out, nothing.err) == (0, "", "")


@pytest.fixture
def long_history(box):
    for number in range(40):
        plant(box, f"aa{number:02}")
    return box


@pytest.mark.parametrize("arguments, variables, paged", [
    ("list", {}, True),
    ("list --json", {}, True),
    ("list", {"SPOTTER_PAGER": None, "PAGER": "sed s/^/paged:/"}, True),
    ("list -n 3", {}, False),
    ("list -n all --no-pager", {}, False),
    ("--no-pager list -n all", {}, False),
    ("list -n all", {"SPOTTER_PAGER": "", "PAGER": "sed s/^/paged:/"}, False),
    ("list -n all", {"TERM": "dumb"}, False),
    ("list", {"SPOTTER_PAGER": "no-such-pager"}, False),
    ("list -n all", {"SPOTTER_PAGER": None, "PATH": "/usr/sbin"}, False),
])
def test_long_output_is_paged(long_history, arguments, variables, paged):
    variables = {"SPOTTER_PAGER": "sed s/^/paged:/", **variables}
    path = variables.pop("PATH", long_history.env["PATH"])
    terminal = long_history.terminal("env", f"PATH={path}", long_history.stage.spotter, *arguments.split(),
                                     env=variables)
    assert terminal.finish() == 0
    assert ("paged:" in terminal.text) == paged
    assert len(re.findall(r"aa\d\d", terminal.text)) == (3 if "3" in arguments else 40)


def test_a_pipe_is_never_paged(long_history):
    assert "paged:" not in long_history.spotter("list", env={"SPOTTER_PAGER": "sed s/^/paged:/"}).out


def test_less_may_be_interrupted_and_quit_early(long_history):
    shell = long_history.shell()
    shell.type("env", "-u", "SPOTTER_PAGER", "spotter", "list")
    shell.expect(r"(?s)aa39.*\n:")
    less, = (pid for pid in long_history.pids() if process_name(pid) == "less")
    # Before less waits for a key, Ctrl-C only rings its bell and costs it the next one.
    wait_until(lambda: process_state(less) == "S", "less to wait for a key")
    shell.send("\x03")
    shell.expect(":")
    shell.send("q")
    assert shell.status() == 0 and "aa00" not in shell.text


def test_times_as_people_type_them(box):
    """Each is checked against incidents on both sides of what it should mean."""
    # A zone where it is about noon, so that the day cannot change under the test.
    hours_east = 12 - datetime.datetime.now(datetime.UTC).hour
    zone = datetime.timezone(datetime.timedelta(hours=hours_east))
    now = datetime.datetime.now(zone)
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    hour, day = datetime.timedelta(hours=1), datetime.timedelta(days=1)
    fixed = datetime.datetime(2024, 3, 2, tzinfo=zone)
    utc = fixed.replace(hour=3, minute=14, tzinfo=datetime.UTC)
    meanings = {
        "now": now, "Today": today, "yesterday": today - day, "yesterday 14:30": today - day + 14.5 * hour,
        "2h": now - 2 * hour, "-2h": now - 2 * hour, "2h ago": now - 2 * hour, "2 hours ago": now - 2 * hour,
        "an hour ago": now - hour, "1w": now - 7 * day, "1d 12h": now - 36 * hour, "last week": now - 7 * day,
        "4 years ago": now.replace(year=now.year - 4), "monday": today - now.weekday() * day,
        now.strftime("%a 9am"): today + 9 * hour, now.strftime("last %A"): today - 7 * day,
        "9:30": today + 9.5 * hour, "2:30 pm": today + 14.5 * hour, (now - 3 * day).strftime("%d %b"): today - 3 * day,
        "2024-03-02": fixed, "2024/3/2": fixed, "2 Mar 2024": fixed, "March 2, 2024 06:00": fixed + 6 * hour,
        "2024-03-02T03:14:00.000Z": utc, "2024-03-02 03:14 UTC": utc, "2024-03-01T22:14-05:00": utc,
        f"@{utc.timestamp():.0f}": utc,
    }
    ids = {moment: f"{number:02}" for number, moment in enumerate(set(meanings.values()))}
    for moment, id in ids.items():
        for side, minutes in {"a": -10, "b": 10}.items():
            time = (moment + datetime.timedelta(minutes=minutes)).astimezone(datetime.UTC)
            plant(box, id + side, name=id, time=time.strftime("%Y-%m-%dT%H:%M:%S.000Z"))
    for typed, moment in meanings.items():
        result = box.spotter("list", "--no-legend", "--name", ids[moment], "--since", typed,
                             env={"TZ": f"XXX{-hours_east}"})
        assert [line.split()[0] for line in result.out.splitlines()] == [ids[moment] + "b"], (typed, result.err)
