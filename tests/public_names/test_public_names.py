"""Users' programs, scripts, dashboards and clusters hold these names."""

import pytest

from tests.public_names.surface import present_names, recorded_names


@pytest.fixture(scope="module")
def present():
    return present_names()


def test_no_recorded_name_has_gone_or_changed_its_default(present):
    gone = sorted(recorded_names() - present)
    assert not gone, "Users rely on these. Put each back, if only as an alias:\n" + "\n".join(gone)


def test_every_public_name_is_recorded(present):
    new = sorted(present - recorded_names())
    assert not new, "If these are to be kept for ever, run `python -m tests.public_names`:\n" + "\n".join(new)
