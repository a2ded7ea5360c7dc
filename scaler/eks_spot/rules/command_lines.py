"""Recognising the Cluster Autoscaler's container, and reading a container's flags."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress

from eks_spot.model import keys

VARIABLE = re.compile(r"\$[({]?(\w+)[)}]?")
"""As the kubelet or a shell would expand it."""


def names_autoscaler(image_or_command: str) -> bool:
    return bool(re.search(rf"{keys.AUTOSCALER}(-a[mr][dm]64)?(?![\w/-])", image_or_command))


def tag_of(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]


def split(word: str) -> list[str]:
    """A whole command line may be one word, for `sh -c`."""
    with suppress(ValueError):
        return shlex.split(word)
    return [word]


def parse_flags(words: Iterable[str]) -> dict[str, list[str]]:
    """The values of each flag, in order. One with no value has an empty one."""
    flags: dict[str, list[str]] = {}
    awaiting = ""
    for word in words:
        if word.startswith("-"):
            name, equals, value = word.lstrip("-").partition("=")
            flags.setdefault(name, []).append(value)
            awaiting = "" if equals else name
        elif awaiting:
            flags[awaiting][-1], awaiting = word, ""
    return flags


def upper_limit(value: str) -> int:
    """Of a flag written as MOST or as LEAST:MOST. 0 is none."""
    most = value.rpartition(":")[2]
    return int(most) if re.fullmatch(r"[0-9]{1,18}", most) else 0
