"""Users' own tags."""

import re
from collections.abc import Mapping

import pulumi

from eks_spot.catalog.group_tags import LONGEST_TAG_KEY, LONGEST_TAG_VALUE, MOST_TAGS
from eks_spot.model import keys
from eks_spot.model.errors import BadInput

Tags = pulumi.Input[Mapping[str, pulumi.Input[str]]]

# What every service takes. EC2 alone would take more.
_TEXT = re.compile(r"[\w .:/=+@-]*")
_OURS = re.compile(r"aws:|eks:|kubernetes\.io/cluster/|k8s\.io/cluster-autoscaler/|eks-spot/", re.IGNORECASE)


def checked_tags(tags: object, most: int = MOST_TAGS) -> dict[str, str]:
    if not isinstance(tags, Mapping | None):
        raise BadInput(f'tags is {tags!r}; give a dict, such as {{"team": "data"}}')
    for key, value in (tags := tags or {}).items():
        if not isinstance(key, str) or not _fits(key, 1, LONGEST_TAG_KEY) or key != key.strip():
            raise BadInput(f"tags has the key {key!r}; use up to {LONGEST_TAG_KEY} letters, digits and _ . : / = + - @")
        if (prefix := _OURS.match(key)) and not key.startswith(keys.EXEMPTION_PREFIX):
            raise BadInput(f"tags has the key {key!r}, and {prefix[0]} is AWS's or the component's own; rename it")
        if not isinstance(value, str) or not _fits(value, 0, LONGEST_TAG_VALUE):
            raise BadInput(
                f"tags[{key!r}] is {value!r}; give a string of up to {LONGEST_TAG_VALUE} letters, digits, spaces "
                "and _ . : / = + - @"
            )
    if len(tags) > most:
        raise BadInput(f"tags has {len(tags)} entries; give up to {most}")
    return dict(tags)


def _fits(text: str, shortest: int, longest: int) -> bool:
    return shortest <= len(text) <= longest and bool(_TEXT.fullmatch(text))
