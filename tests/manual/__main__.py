"""Rewrites the manual's generated tables from the code."""

from tests.manual.pages import PAGES
from tests.manual.reference import regenerated

for page in PAGES:
    page.path.write_text(regenerated(page.text), encoding="utf-8")
