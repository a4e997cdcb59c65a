"""`spotter show --markdown`: a bug report that is complete, fits an issue, and names nobody."""

import os
import platform
import random
import re

import pytest

from harness import PYTHON
from harness.markdown import Markdown

CRASH = """
    import ctypes, sys

    def load(path, index):
        print(*sys.argv[1:], sep="\\n", flush=True)
        ctypes.string_at(0)

    load(sys.argv[0], 417)
"""
SAY = ["sh", "-c", 'printf "%s\\n" "$@"; exit 1', "sh"]


def report(box, *options):
    result = box.spotter("show", "--markdown", *options)
    assert (result.status, result.err) == (0, "")
    markdown = Markdown(result.stdout)
    markdown.assert_inert()
    return markdown


def on_host(box, name):
    if box.execute("unshare", "-Uru", "true").status != 0:
        pytest.skip("needs user and UTS namespaces")
    rename = "import os, socket, sys; socket.sethostname(sys.argv[1]); os.execv(sys.argv[2], sys.argv[2:])"
    return ["unshare", "-Uru", PYTHON, "-c", rename, name]


def test_a_crash_is_told_in_the_order_that_a_maintainer_reads(box):
    box.run(*box.python(CRASH), "step 12", options=["--name", "demo"])
    markdown = report(box)

    title, *headings = markdown.texts("heading")
    assert title.startswith("Segmentation fault")
    assert headings == ["Stack, innermost first", "Last output", "How it was run", "Versions"]
    assert re.match("demo crashed at (or after )?step 12", markdown.texts("paragraph")[0])
    assert box.incident()["findings"][0]["summary"] in " ".join(markdown.texts("paragraph"))
    stack, output, command, *folded = markdown.texts("code_block")
    assert re.search(r"Py +load +job.py:5\n", stack) and "index = 417" in stack
    assert output == "step 12\n"
    assert command == f"{PYTHON} {box.work}/job.py 'step 12'\n"
    assert any("LANG=C.UTF-8" in block for block in folded)


def test_versions_are_those_of_the_run(box):
    box.run(*box.python(CRASH))
    versions = report(box).table()

    assert versions["Python"] == box.execute(PYTHON, "-V").out.split()[1]
    assert versions["OS"] == platform.freedesktop_os_release()["PRETTY_NAME"]
    assert versions["Kernel"] == os.uname().release
    assert versions["glibc"].startswith(platform.libc_ver()[1])
    assert versions["spotter"] == box.spotter("--version").out.split()[1]
    assert any(name.startswith("_ctypes") for name in versions)


def test_a_package_on_the_stack_has_its_version(box):
    ask = "import importlib.metadata as m; print(m.version('jsonschema'))"
    box.run(*box.python("import jsonschema; jsonschema.validate(1, {'type': 'string'})"))
    versions = report(box).table()
    assert versions["jsonschema"] == box.execute(PYTHON, "-c", ask).out.strip()
    assert "pytest" not in versions and "\npytest==" in report(box, "--full").source


def test_an_exception_keeps_its_lines(box):
    box.run(*box.python("raise ValueError('bad batch\\n  shape (3, 4)')"))
    markdown = report(box)
    assert markdown.texts("heading")[0] == "ValueError: bad batch"
    assert markdown.texts("code_block")[0] == "ValueError: bad batch\n  shape (3, 4)\n"


def test_code_in_a_finding_is_set_as_code(box):
    box.run(*box.python(CRASH))
    [instruction] = re.findall("`(.+)`", " ".join(box.incident()["findings"][0]["evidence"]))
    assert instruction in report(box).texts("code")


def test_other_ranks_hosts_are_told_apart(box):
    for rank, host in enumerate(["radium", "polonium"]):
        box.execute(*on_host(box, host), *box.prefix(), "sh", "-c", "exit 1" if rank else "kill -SEGV $$",
                    env={"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank, "SLURM_NTASKS": 2,
                         "SLURM_STEP_NUM_TASKS": 2})
    assert "rank 1 on polonium" in box.spotter("show").out
    for incident in box.incidents("--all"):
        assert not re.search("radium|polonium", report(box, incident["id"], "--full").source)
    assert "rank 1 on `[host2]`" in report(box).source


def test_full_adds_the_rest(box):
    box.run(*box.python(CRASH))
    assert "<summary>Modules<" not in report(box).source
    assert "<summary>Modules<" in report(box, "--full").source


@pytest.mark.parametrize("options", [[], ["--full"]])
def test_a_large_incident_fits_an_issue_and_keeps_the_last_output(box, options):
    job = box.python("""
        import ctypes
        for i in range(300):
            print(i, "é" * 900, flush=True)
        ctypes.string_at(0)
    """)
    box.run(*job, env={f"PYTHON_{i}": "x" * 1500 for i in range(100)})
    markdown = report(box, *options)
    assert len(markdown.source) > 30000 and "left out for length" in markdown.source
    assert "\n299 é" in markdown.source.partition("### How it was run")[0]


def test_no_mixture_of_punctuation_is_markup(box):
    pieces = [*"`*_[]()<>!#|\\~-+:.&$@ ", " ", " ", "``", "1.", "a", "www.a.b", "GH-1", "&amp;", "<b>", "`" * 90]
    for seed in range(12):
        choose = random.Random(seed).choices
        name, message = ("".join(choose(pieces, k=count)) for count in (8, 60))
        box.run(PYTHON, "-c", "import sys; raise ValueError(sys.argv[1])", message, options=[f"--name={name}x"])
        report(box)


def test_home_user_and_hosts_are_removed_everywhere(box):
    home = box.mkdir("mcurie")
    script = box.write(home / "job.py", CRASH)
    box.execute(
        *on_host(box, "radium07.lab.example.org"), *box.prefix("--name", "mcurie-sweep"), PYTHON, script,
        "--master_addr=polonium", "/scratch/mcurie/data", "on RADIUM07: lost polonium and thorium3", cwd=home,
        env={"HOME": home, "USER": "mcurie", "MASTER_ADDR": "uranium.lab.example.org", "MCURIE_DIR": "/data/mcurie",
             "SLURM_JOB_NODELIST": "thorium[1-3]", "PYTHONPATH": f"/opt:{home}/lib"})
    private = re.compile("mcurie|radium|polonium|thorium|uranium|example", re.I)
    assert len({word.lower() for word in private.findall(box.spotter("show", "--full").out)}) == 6

    # The reader has another name, home and host.
    for options in [], ["--full"]:
        source = report(box, *options).source
        assert private.findall(source) == []
        assert "path = '~/job.py'" in source and "/scratch/[user]/data" in source
        assert "PYTHONPATH=/opt:~/lib" in source and f"{PYTHON} ~/job.py " in source


def said(box, lines, host="radium07.lab.example.org", **variables):
    box.execute(*on_host(box, host), *box.prefix(), *SAY, *lines, env=variables)
    return next(block for block in reversed(report(box).texts("code_block"))
                if block.startswith("start\n")).splitlines()


def test_the_forms_that_names_take(box):
    forms = {
        "start": "start",
        "/home/ada/x /home/adam/x -L/home/ada/lib": "~/x /home/[user]/x -L/[home]/lib",
        r"'a\nada' run_ada ada2 Ada": r"'a\n[user]' run_[user] [user]2 [user]",
        "adam adamw canada": "adam adamw canada",
        "ada@radium07:~ radium07.log": "[user]@[host]:~ [host].log",
        "'/scratch/radi'... (99 characters)": "'/scratch/[host]'... (99 characters)",
        "radium12 nfs.lab.example.org radium": "[other-host] [other-host] radium",
        "tcp://203.0.113.9:29500 10.1.2.3 [2001:db8::1]:22": "tcp://[address]:29500 [address] [[address]]:22",
        "127.0.0.1:80 cublas 12.1.3.1 x==10.3.2.106 a[::2] a::b":
            "127.0.0.1:80 cublas 12.1.3.1 x==10.3.2.106 a[::2] a::b",
    }
    assert said(box, forms, USER="ada", HOME="/home/ada") == list(forms.values())


@pytest.mark.parametrize("name", ["root", "test", "train", "a"])
def test_a_name_that_is_a_word_goes_only_where_it_is_a_name(box, name):
    innocent = ["start", f"the {name} loss on {name} data", f"{name}.py --split {name} /data/{name}/0.jpg {name}_step"]
    telling = [f"/scratch/{name}/x /home/{name}/x", f"{name}@{name} user={name} host: {name}", f"rank 1 on {name} left",
               f"/tmp/caffe.{name}.{name}.log.INFO.1 /tmp/ompi.{name}.0"]
    assert said(box, innocent + telling, host=name, USER=name, HOME=f"/home/{name}") == [
        *innocent, "/scratch/[user]/x ~/x", "[user]@[host] user=[user] host: [host]", "rank 1 on [host] left",
        "/tmp/caffe.[host].[user].log.INFO.1 /tmp/ompi.[host].0"]


def test_markdown_is_not_json(box):
    result = box.spotter("show", "--markdown", "--json")
    assert result.status == 2 and "--markdown" in result.err
