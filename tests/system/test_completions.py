"""The completions, by pressing Tab in a real bash and a real zsh."""

import shutil

import pytest

from harness.stage import TESTS
from harness.waiting import wait_until

# Ctrl-T prints the line as it stands, and empties it.
SETUP = {
    "bash": r"""
        . /usr/share/bash-completion/bash_completion
        . ~/completions/spotter
        show() { printf 'line<%s>\n' "$READLINE_LINE"; READLINE_LINE=; }
        bind -x '"\C-t": show'
        complete -W '--from-the-job' trainer
        PS1='ready> '
    """,
    "zsh": r"""
        fpath=(~/completions $fpath)
        autoload -U compinit && compinit -u -D
        show() { print -r "line<$BUFFER>"; BUFFER=; }
        zle -N show
        bindkey -e '^T' show
        _trainer() { compadd -- --from-the-job; }
        compdef _trainer trainer
        PS1='ready> '
    """,
}
START = {"bash": ["bash", "--rcfile", "../home/.bashrc", "-i"], "zsh": ["zsh", "--no-globalrcs", "-i"]}


@pytest.fixture(params=SETUP)
def complete(box, request):
    """Types a line and Tab, and gives what the line has become."""
    shell = request.param
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    shutil.copytree(TESTS.parent / "completions", box.folder / "home" / "completions")
    box.write(f"../home/.{shell}rc", SETUP[shell])
    terminal = box.terminal(*START[shell], columns=200)
    terminal.expect("ready> ")

    def press_tab(line):
        terminal.send(f"{line}\t\x14")
        return terminal.expect(r"line<(.*)>\r").group(1).rstrip(" =/")

    return press_tab


def test_verbs_options_values_and_the_jobs_own_command(box, complete):
    box.mkdir("folder")
    box.write("folio.conf", "")
    for typed, added in [
        ("spotter doc", "tor"),
        ("spotter --vers", "ion"),
        ("spotter help che", "ckpoints"),
        ("spotter --state-dir x sho", "w"),
        ("spotter show --fu", "ll"),
        ("spotter list --li", "mit"),
        ("spotter list -n 3 --kind sn", "apshot"),
        ("spotter runs --signal SE", "GV"),
        ("spotter list --since yes", "terday"),
        ("spotter groups --finger", "print"),
        ("spotter attach --no-lo", "cals"),
        ("spotter run --set-as", "ide-torn"),
        ("spotter run --leftovers ke", "ep"),
        ("spotter run --strict --on-hang=re", "cord"),
        ("spotter run --hang-timeout au", "to"),
        ("spotter run --state-dir fol", "der"),
        ("spotter run --job foli", "o.conf"),
        ("spotter checkpoints foli", "o.conf"),
        ("spotter run --restarts 3 sha256s", "um"),
        ("spotter run --strict -- sha256s", "um"),
        ("spotter run --restarts=3 --resume '-x y' trainer --fr", "om-the-job"),
        ("spotter run trainer --set-as", ""),
        ("spotter run cat foli", "o.conf"),
    ]:
        assert complete(typed) == typed + added


def test_ids_and_names(box, complete):
    box.run("false", options=["--state-dir", "other", "--name", "resnet"])
    [incident] = box.incidents("--state-dir", "other")
    box.launch("sleep", "600")
    [live] = wait_until(lambda: box.query("status"), "a live run")
    for start, value in [
        ("spotter --state-dir other show", incident["id"]),
        ("spotter diff --state-dir=other", incident["run"]),
        ("spotter list --state-dir other --run", incident["run"]),
        ("spotter list --state-dir other --name", "resnet"),
        ("spotter list --state-dir other --fingerprint", incident["fingerprint"]),
        ("spotter dump", live["id"]),
    ]:
        assert complete(f"{start} {value[:3]}") == f"{start} {value}"


def test_a_name_in_the_history_is_never_run(box, complete):
    box.run("false", options=["--name", "a$(touch ran) b"])
    assert complete("spotter list --name a") == r"spotter list --name a\$\(touch\ ran\)\ b"
    assert not (box.work / "ran").exists()
