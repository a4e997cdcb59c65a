"""An ordinary user builds a fresh clone of HEAD, and installs it with make."""

import os
import shutil
import subprocess

from harness import PYTHON, TESTS
from harness.example import check_example, output_of, set_up_example

BUILD_TIMEOUT = 900


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def give_away(box, folder):
    subprocess.run(["chown", "-R", f"{box.uid}:{box.gid}", folder], check=True)


def test_from_a_fresh_clone(box):
    clone, prefix = box.work / "clone", box.folder / "home/.local"
    trust = box.write("gitconfig", "[safe]\ndirectory = *\n")  # the checkout may be another user's
    subprocess.run(["git", "clone", "--quiet", "--no-hardlinks", TESTS.parent, clone], check=True,
                   env={**os.environ, "GIT_CONFIG_GLOBAL": str(trust)})
    give_away(box, clone)

    def in_clone(*command):
        return output_of(box.execute(*command, cwd=clone, timeout=BUILD_TIMEOUT))

    in_clone("autoreconf", "--install")
    in_clone("./configure", f"--prefix={prefix}", "CFLAGS=-O0")  # the package's test compiles with optimisation
    in_clone("make", f"-j{os.cpu_count()}")
    in_clone("make", "install")
    installed = files_under(prefix)
    assert {"bin/spotter", "share/man/man1/spotter.1", "share/bash-completion/completions/spotter",
            "share/zsh/site-functions/_spotter", "share/systemd/user/spotter@.service"} <= installed
    assert f"{prefix}/bin/spotter" in (prefix / "share/systemd/user/spotter@.service").read_text()

    staged, other_prefix = box.work / "staging area", "/opt/ml tools"
    elsewhere = [f"DESTDIR={staged}", f"prefix={other_prefix}"]
    in_clone("make", "install", *elsewhere)
    assert files_under(staged) == {f"{other_prefix[1:]}/{name}" for name in installed}
    for unit in staged.rglob("*.service"):
        text = unit.read_text()
        assert f"{other_prefix}/bin/spotter" in text and str(box.folder) not in text
    in_clone("make", "uninstall", *elsewhere)
    assert files_under(staged) == set()

    example = box.work / "example"
    set_up_example(clone / "examples", example)
    give_away(box, example)
    hidden = shutil.move(clone, box.work / "moved")
    user = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "SPOTTER_STATE_DIR": None}
    check_example(lambda *command: box.execute(*command, cwd=example, env=user), PYTHON)
    shutil.move(hidden, clone)

    in_clone("make", "uninstall")
    left = files_under(prefix)
    assert left and all(name.startswith("state/spotter/") for name in left), left
