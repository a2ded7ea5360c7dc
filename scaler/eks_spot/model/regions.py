"""The names of AWS's regions."""

import re

REGION = r"[a-z]+(?:-[a-z]+)+-[0-9]+"


def region_of(zone: str) -> str:
    """Empty if its name does not say, as a zone's id does not."""
    return found[0] if (found := re.match(REGION, zone)) else ""
