"""The README and the pages under docs/, as Markdown."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


class Page:
    def __init__(self, path):
        self.path, self.text = path, path.read_text(encoding="utf-8")

    def __str__(self):
        return self.path.name

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.text)

    def _inline(self, *kinds):
        return [each for token in self._tokens for each in token.children or () if each.type in kinds]

    @property
    def blocks(self):
        fences = [token for token in self._tokens if token.type == "fence"]
        return [Block(str(self), each.map[0] + 1, each.info.strip(), each.content) for each in fences]

    @property
    def code_spans(self):
        return [each.content for each in self._inline("code_inline")]

    @property
    def links(self):
        return [each.attrs.get("href") or each.attrs["src"] for each in self._inline("link_open", "image")]

    @property
    def anchors(self):
        """As GitHub makes them, but for the numbers that it gives to repeated headings."""
        headings = [self._tokens[at + 1] for at, token in enumerate(self._tokens) if token.type == "heading_open"]
        words = ["".join(each.content for each in heading.children) for heading in headings]
        return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in words}


PAGES = [Page(path) for path in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]]


def blocks_in(*languages):
    return [block for page in PAGES for block in page.blocks if block.language in languages]


def page_named(name):
    return next(page for page in PAGES if str(page) == name)
