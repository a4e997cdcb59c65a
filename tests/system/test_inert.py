"""Whatever bytes a job holds stay inert text, wherever spotter shows them."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import unicodedata
from html.parser import HTMLParser

import pytest

from harness import TIMEOUT, Box, wait_until
from harness.hostile import ALERT, HostileJob, marked
from harness.markdown import Markdown

OWN_STYLES = re.compile(rb"\x1b\[(0|1|2|1;31)m")
STEERING = {"LRE", "RLE", "PDF", "LRO", "RLO", "LRI", "RLI", "FSI", "PDI"}
# The hostile text's start, as it is, in a shell's quotes, or cut short.
SEEN = re.compile(r"<img src|NAME<|SYMBOL<|\\xed\\xa0\\x80")


@pytest.fixture(scope="module")
def job(stage):
    with Box(stage) as box:
        yield HostileJob(box).make_history()


@pytest.fixture(scope="module")
def live(stage):
    with Box(stage) as box:
        job = HostileJob(box)
        box.launch(*job.command("wait"), options=job.options(), **job.how("wait")).expect("waiting")
        wait_until(lambda: (box.query("status") or [{}])[0].get("last_checkpoint"), "the checkpoint in the status")
        yield job


def inert(data):
    """The text, which must be valid UTF-8 that cannot steer a terminal or forge a line."""
    text = data.decode()
    live = {each for each in set(text) - {"\n"}
            if unicodedata.category(each) in ("Cc", "Zl", "Zp") or unicodedata.bidirectional(each) in STEERING}
    assert not live, text
    return text


def one_line_each(data):
    text = inert(data)
    assert not re.search(r"^FORGED", text, re.M), text
    return text


def on_terminal(box, *command, **how):
    env = {"PAGER": "cat", **how.pop("env", {})}
    terminal = box.terminal(*command, columns=140, env=env, **how)
    terminal.finish()
    return OWN_STYLES.sub(b"", terminal.data.replace(b"\r\n", b"\n"))


@pytest.fixture(params=["pipe", "terminal"])
def shown(request):
    """All that a command prints."""
    def through_pipe(box, *command, **how):
        result = box.execute(*command, **how)
        return result.stdout + result.stderr

    return on_terminal if request.param == "terminal" else through_pipe


def filled(job, words):
    places = {"CRASH": job.crash["id"], "EXCEPTION": job.exception["id"], "RUN": job.crash["run"],
              "SAVES": job.checkpoints}
    return [job.box.stage.spotter, *(places.get(word, word) for word in words.split())]


QUERIES = ["list", "show CRASH", "show CRASH --full", "show EXCEPTION", "show EXCEPTION --full", "groups", "runs",
           "runs RUN", "diff", "diff --full", "diff EXCEPTION CRASH", "checkpoints SAVES"]


def test_the_text_reaches_every_place(job):
    """Or the other tests would prove nothing."""
    crash = job.box.spotter("show", job.crash["id"], "--full").out
    for place in ["NAME", "FOLDER", "SCRIPT", "DATA", "LIBRARY", "SYMBOL", "FUNCTION", "LOCAL", "VALUEcrash",
                  "PYTHON_VARIABLE", "TH"]:
        assert place + "<" in crash, place
    assert "OUTPUT" in crash and r"\x00" in crash
    assert "MESSAGE" + ALERT in job.box.query("show", job.exception["id"])["exception"]["message"]
    assert all(place + "<" in job.box.spotter("runs", job.crash["run"], "--full").out for place in ["WHOLE", "TORN"])


@pytest.mark.parametrize("words", QUERIES)
def test_queries(job, shown, words):
    assert job.box.execute(*filled(job, words)).status == 0
    assert SEEN.search(one_line_each(shown(job.box, *filled(job, words))))


def test_the_report_of_a_run(job):
    assert "SYMBOL<" in one_line_each(job.crashed.stderr)
    # The traceback before it is the job's own output, which is passed on unchanged.
    assert "MESSAGE<" in one_line_each(job.raised.stderr[job.raised.stderr.rindex(b"spotter: NAME"):])


def test_the_report_of_a_run_on_a_terminal(box):
    job = HostileJob(box)
    quietly = ["sh", "-c", 'exec "$@" >/dev/null', "sh"]
    options = job.options("--restarts", "1", "--backoff", "1ms", "--set-aside-torn")
    text = one_line_each(on_terminal(box, *quietly, *box.prefix(*options), *job.command("crash"),
                                     **job.how("crash")))
    assert "SYMBOL<" in text and "TORN<" in text


@pytest.mark.parametrize("words", ["status", "dump", "dump --full"])
def test_a_live_run(live, shown, words):
    assert SEEN.search(one_line_each(shown(live.box, live.box.stage.spotter, *words.split())))


def test_a_check_of_the_job(job, shown):
    command = [*job.box.prefix("--check", *job.options("--resume", "--from {checkpoint}")), *job.command("crash")]
    assert "SCRIPT<" in one_line_each(shown(job.box, *command, **job.how("crash")))


@pytest.mark.parametrize("words", ["doctor", "prune --older-than 0s", "list", "export -o copy.db"])
def test_a_state_folder_and_a_damaged_file(box, shown, words):
    state = box.mkdir(marked("STATE"))
    box.write(state / marked("DAMAGED", ".db"), b"not a database" * 100)
    text = one_line_each(shown(box, box.stage.spotter, *words.split(), "--state-dir", state))
    assert SEEN.search(text)


@pytest.mark.parametrize("words", [
    "TEXT", "show TEXT", "list --since TEXT", "list --kind TEXT", "list -n TEXT", "runs TEXT", "diff TEXT", "dump TEXT",
    "detach TEXT 1", "attach TEXT", "checkpoints TEXT", "run TEXT", "run --job TEXT", "run --restarts TEXT true",
    "run --step-pattern [TEXT[[ true", "report TEXT -o page.html", "prune --older-than TEXT", "list --TEXT",
    "run --TEXT true", "status --TEXT", "export -o missing/TEXT", "metrics -o missing/TEXT", "report -o missing/TEXT",
])
def test_error_messages(box, words):
    box.run("false")
    result = box.spotter(*(word.replace("TEXT", marked("TYPED")) for word in words.split()))
    assert result.status != 0 and result.stderr
    one_line_each(result.stdout + result.stderr)


def strict_json(data):
    def refuse(word):
        raise ValueError(word)

    value = json.loads(inert(data), parse_constant=refuse)
    # A lone surrogate would be valid to Python, but not to every parser.
    return json.dumps(value, ensure_ascii=False).encode().decode()


@pytest.mark.parametrize("words", [words for words in QUERIES if "--full" not in words] + ["metrics"])
def test_json(job, shown, words):
    assert ALERT in strict_json(shown(job.box, *filled(job, words), "--json"))


@pytest.mark.parametrize("verb", ["status", "dump"])
def test_json_of_a_live_run(live, verb):
    assert ALERT in strict_json(live.box.spotter(verb, "--json").stdout)


def test_json_keeps_the_characters(job):
    assert "\x1b[2J" in job.crash["name"] and "\u202e" in job.crash["name"] and r"\xff" in job.crash["name"]


@pytest.mark.parametrize("words", ["CRASH", "CRASH --full", "EXCEPTION", "EXCEPTION --full"])
def test_markdown(job, words):
    source = job.box.execute(*filled(job, f"show --markdown {words}")).stdout
    inert(source)
    report = Markdown(source)
    report.assert_inert()
    assert ALERT in "".join(report.texts("code_block")) and "@someone" in "".join(report.texts("code"))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("words", ["CRASH", "EXCEPTION", ""])
def test_html(job, words):
    path = job.box.work / f"page-{words}.html"
    assert job.box.execute(*filled(job, f"report {words}"), "-o", path).status == 0
    page = Page(inert(path.read_bytes().replace(b"\t", b" ")))
    assert ALERT in page.text
    assert not page.tags & {"img", "iframe", "object", "embed", "form", "base"}
    assert not [name for name, value in page.attributes if name.startswith("on") or name == "src" or value == "planted"]
    assert all(value.startswith(("#", "data:")) for name, value in page.attributes if name.endswith("href"))


@pytest.mark.parametrize("source", ["job", "live"])
def test_metrics(request, source):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool")
    figures = request.getfixturevalue(source).box.spotter("metrics").stdout
    assert ALERT in one_line_each(figures)
    checked = subprocess.run(["promtool", "check", "metrics"], input=figures, capture_output=True, timeout=TIMEOUT)
    assert checked.returncode == 0, checked.stderr


def listen(box, path):
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind(str(path))
    listener.settimeout(TIMEOUT)
    box.own(path)
    return listener


def test_the_termination_log_and_the_hook(box):
    job = HostileJob(box)
    log = box.write("termination-log", "")
    job.run("crash", "--on-incident", f"tee {box.work}/told", SPOTTER_TERMINATION_LOG=log)
    assert "SYMBOL<" in one_line_each(log.read_bytes())
    assert ALERT in json.loads((box.work / "told").read_bytes().decode())["name"]


def test_the_journal(box):
    """The socket is the test's own, in a /run of its own. tests/hosts has the real journald."""
    if box.execute("unshare", "-Urm", "true").status != 0:
        pytest.skip("needs user and mount namespaces")
    job = HostileJob(box)
    for folder in ["run", "run/systemd", "run/systemd/journal"]:
        box.mkdir(folder)
    private_run = ["unshare", "-Urm", "sh", "-c", 'mount --bind "$0" /run && exec "$@"', box.work / "run"]
    with listen(box, box.work / "run/systemd/journal/socket") as journal, listen(box, box.work / "notify") as manager:
        run = box.start(*private_run, *box.prefix(*job.options()), *job.command("crash"),
                        **job.how("crash", INVOCATION_ID="0" * 32, NOTIFY_SOCKET=manager.getsockname()))
        entry = one_line_each(journal.recv(1 << 16))
        assert journal.recv(1) == b""
        assert run.wait() == -signal.SIGSEGV
    fields = dict(line.split("=", 1) for line in entry.splitlines())
    assert all(re.fullmatch("MESSAGE|MESSAGE_ID|PRIORITY|SYSLOG_IDENTIFIER|SPOTTER_[A-Z_]+", name) for name in fields)
    assert ALERT in fields["SPOTTER_NAME"] and "SYMBOL<" in fields["SPOTTER_SUMMARY"]


def pasted(box, words):
    """The arguments that a shell makes of the text."""
    result = box.execute("bash", "-c", f"printf '%s\\0' {words}")
    assert result.stderr == b"" and not (box.work / "pwned").exists()
    return [os.fsdecode(word) for word in result.stdout.split(b"\0")[:-1]]


def test_a_checked_command_can_be_pasted(box):
    words = ["echo", marked("WORD"), "it's $(touch pwned)", "a\\nb", "~", "*", ""]
    lines = box.run(*words, options=["--check"]).out.splitlines()
    [command] = [line[line.index("echo "):] for line in lines if "echo " in line and "WORD" in line]
    assert pasted(box, command) == words


def test_the_hint_can_be_pasted(box):
    state = str(box.work / "'$(touch pwned)\n\x1b\udcff")
    report = on_terminal(box, *box.prefix("--state-dir", state), "sh", "-c", "kill -SEGV $$")
    hint = inert(report).rpartition("  More ")[2]
    assert pasted(box, hint)[-2:] == ["--state-dir", state]


def test_a_reported_command_can_be_pasted(box):
    words = ["sh", "-c", "exit 3", "it's `touch pwned`\n\x1b[2J\u202e"]
    box.run(*words)
    [command] = [block for block in Markdown(box.spotter("show", "--markdown").stdout).texts("code_block")
                 if block.startswith("sh ")]
    assert pasted(box, command) == words
