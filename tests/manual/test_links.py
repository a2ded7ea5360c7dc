import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.manual.pages import CHECKOUT, PAGES, Page, page_named

SOURCES = ("benchmarks", "components", "examples", "infra", "policies", "scaler", "scripts", "tests")
SOURCE_SUFFIXES = {".py", ".sh", ".yaml", ".json", ".html", ".tf", ".toml"}
CHECKOUT_PATH = re.compile(rf"(?:{'|'.join(SOURCES)}|docs|\.ci)/[\w./-]*")


def leads_somewhere(link, source):
    target = urlsplit(link)
    if target.scheme:
        return True
    path = source.parent / unquote(target.path) if target.path else source
    return path.exists() and (not target.fragment or target.fragment in Page(path).anchors)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in page.links if not leads_somewhere(link, page.path)] == []


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_each_path_in_the_checkout_that_a_page_names_exists(page):
    words = " ".join([*page.code_spans, *(block.text for block in page.blocks if block.language == "sh")]).split()
    assert [word for word in words if CHECKOUT_PATH.fullmatch(word) and not (CHECKOUT / word).exists()] == []


def test_the_readme_leads_to_every_page():
    linked = {urlsplit(link).path for link in page_named("README.md").links}
    assert {f"docs/{page}" for page in PAGES[1:]} - linked == set()


def test_each_page_that_the_code_names_exists():
    files = [*CHECKOUT.glob("*"), *(path for folder in SOURCES for path in (CHECKOUT / folder).rglob("*"))]
    cited = {
        (link, path.relative_to(CHECKOUT).as_posix())
        for path in files
        if path.suffix in SOURCE_SUFFIXES
        for link in re.findall(r"(?<![\w/])docs/[\w-]+\.\w+(?:#[\w-]+)?", path.read_text(encoding="utf-8"))
    }
    assert ("docs/settings.md", "Pulumi.yaml") in cited
    assert [each for each in sorted(cited) if not leads_somewhere(each[0], CHECKOUT / "README.md")] == []
