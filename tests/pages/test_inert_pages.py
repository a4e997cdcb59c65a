"""A hostile job's text stays text in a real browser."""

import pytest

from harness import Box
from harness.browser import PHONE
from harness.hostile import ALERT, HostileJob


@pytest.fixture(scope="module")
def job(stage):
    with Box(stage) as box:
        yield HostileJob(box).make_history()


@pytest.mark.parametrize("subject", ["crash", "exception", "history"])
def test_the_page_shows_the_text_and_does_not_obey_it(job, browser, subject):
    path = job.box.work / f"{subject}.html"
    operands = [] if subject == "history" else [getattr(job, subject)["id"]]
    assert job.box.spotter("report", *operands, "-o", path).status == 0

    browser.open(path, width=PHONE).unfold()
    assert browser.count("img, #planted, [onerror], a[href='x']") == 0
    text = browser.text()
    assert "NAME" + ALERT in text and r"\u202e" in text and "\u202e" not in text
    assert not browser.scrolls_sideways()
