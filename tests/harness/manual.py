"""Reading the man pages' source, and the program's help."""

import re

from .stage import TESTS


def page(name):
    return (TESTS.parent / "man" / name).read_text().replace("\\-", "-")


def section(text, title):
    """What follows a heading, up to the next one of any level."""
    return re.split(r"^\.S[hs] ", re.split(rf"^\.S[hs] {re.escape(title)}\n", text, flags=re.M)[1], flags=re.M)[0]


def items(text, macro):
    """The names that head a list's items, as in `.It Li a , b`."""
    return {name for line in re.findall(rf"^\.It {macro} (.*)", text, re.M)
            for name in re.findall(r"[\w-]+", line.split(" No ")[0])}


def flags(text):
    """The options that macro lines name, as in `.It Fl n , -limit Ar count`."""
    return {f"-{name}" for run in re.findall(r"\bFl ([\w-]+(?: [,|] -[\w-]+)*)", text)
            for name in re.findall(r"[\w-]+", run) if name != "-"}


def examples(text):
    blocks = re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", text, re.M | re.S)
    return [block.replace("\\(aq", "'").replace("\\e", "\\") for block in blocks]


def verbs(box):
    return re.findall(r"^  (\w+)", box.spotter("--help").out.split("Verbs:")[1].split("\n\n")[0], re.M)


def options_in_help(box, *verb):
    """A set of spellings for each option, such as {"-n", "--limit"}."""
    found = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", box.spotter(*verb, "--help").out, re.M)
    return [set(filter(None, spellings)) for spellings in found]
