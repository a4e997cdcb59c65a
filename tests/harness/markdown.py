"""Markdown as GitHub's own parser reads it."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from .waiting import TIMEOUT

EXTENSIONS = ["table", "autolink", "strikethrough", "tasklist", "footnotes"]
OWN_NODES = {"document", "heading", "paragraph", "text", "code", "code_block", "list", "item", "strong", "emph",
             "table", "table_header", "table_row", "table_cell", "html_block"}
OWN_HTML = re.compile(r"<details>\n<summary>[A-Za-z ]+</summary>\n|</details>\n")
# GitHub makes mentions, references, emoji and formulas of these, anywhere but in code.
LIVE_ON_GITHUB = re.compile(r"[@#$`<]|GH-\d|:[a-z_+-]+:|:\d{3,}:|://|www\.")


class Markdown:
    def __init__(self, source):
        if not shutil.which("cmark-gfm"):
            pytest.skip("needs cmark-gfm")
        flags = [word for name in EXTENSIONS for word in ("-e", name)]
        xml = subprocess.run(["cmark-gfm", "--to", "xml", *flags], input=source, capture_output=True, check=True,
                             timeout=TIMEOUT).stdout
        self.source = source.decode()
        self.root = ElementTree.fromstring(xml)
        for node in self.root.iter():
            node.tag = node.tag.rpartition("}")[2]

    def texts(self, tag):
        return ["".join(leaf.text or "" for leaf in node.iter() if len(leaf) == 0) for node in self.root.iter(tag)]

    def table(self):
        cells = self.texts("table_cell")
        return dict(zip(cells[2::2], cells[3::2]))

    def assert_inert(self):
        """It has the structure that spotter gave it, and no other."""
        assert len(self.source) <= 65536
        assert {node.tag for node in self.root.iter()} <= OWN_NODES
        html = self.texts("html_block")
        assert all(OWN_HTML.fullmatch(block) for block in html), html
        assert [block.startswith("</") for block in html] == [False, True] * (len(html) // 2)
        assert [text for text in self.texts("text") if LIVE_ON_GITHUB.search(text)] == []
        assert all(block.get("info") == "text" for block in self.root.iter("code_block"))
        assert all(node.get("type") == "bullet" for node in self.root.iter("list"))
        assert all(re.fullmatch("[A-Za-z ,]+", heading) for heading in self.texts("heading")[1:])
        assert all(label.endswith(":") for label in self.texts("strong"))
        assert all(re.match(r"Incident|\d+ \w+ lines? left out", text) for text in self.texts("emph"))
        assert self.texts("emph")[-1].startswith("Incident")
        assert list(self.table())[-1] == "spotter"
