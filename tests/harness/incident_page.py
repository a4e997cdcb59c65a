"""The page of an incident, and what must hold for every one."""

import re

from .browser import PHONE


def write_page(box, incident, *options):
    result = box.spotter("report", incident["id"], "-o", "page.html", *options)
    assert (result.status, result.err) == (0, "")
    return box.work / "page.html"


def plain(text):
    """Without what differs between a terminal and a page: line breaks, and the backquotes around code."""
    return re.sub(r"\s+", " ", text.replace("`", ""))


def check_page(browser, box, incident):
    """It has the findings and every frame, and fits a phone even when unfolded. Leaves it so."""
    browser.open(write_page(box, incident), width=PHONE).unfold()
    assert not browser.scrolls_sideways()
    findings = plain(browser.text("#findings"))
    for finding in incident["findings"]:
        for sentence in [finding["summary"], *finding["evidence"], *finding["advice"]]:
            assert plain(sentence) in findings
    assert browser.count("#stack > .stack:first-of-type .frame") == len(incident["threads"][0]["frames"])
