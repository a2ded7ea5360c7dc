import re

import pytest

from eks_spot.model.settings import SETTABLE, Preset, Settings
from eks_spot.planner import Reason
from tests.manual.pages import PAGES, page_named
from tests.manual.reference import SECTION, SECTIONS, regenerated, setting_text


@pytest.mark.parametrize("page", [page for page in PAGES if SECTION.search(page.text)], ids=str)
def test_the_generated_tables_are_current(page):
    assert page.text == regenerated(page.text), "run: uv run python -m tests.manual"


def test_each_generated_table_stands_once_in_the_manual():
    assert sorted(found[2] for page in PAGES for found in SECTION.finditer(page.text)) == sorted(SECTIONS)


@pytest.mark.parametrize("preset", Preset)
def test_the_values_shown_for_a_preset_can_be_typed_as_they_are(preset):
    other = Preset.CALM if preset is Preset.EAGER else Preset.EAGER
    shown = [(name, setting_text(name, preset)) for name in SETTABLE]
    assert Settings.of(other).with_written(shown, "{}") == Settings.of(preset)


def test_every_reason_for_keeping_a_node_is_explained():
    table = page_named("troubleshooting.md").text.partition("| Reason |")[2].partition("\n\n")[0]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))
    assert sorted(re.findall(r"`(.*?)`", first_cells)) == sorted(Reason)
