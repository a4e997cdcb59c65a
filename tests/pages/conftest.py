"""The HTML pages, in a real browser."""

import pytest

from harness.browser import Browser


@pytest.fixture(scope="session")
def browser():
    with Browser() as made:
        yield made
