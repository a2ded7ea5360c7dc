"""Priorities as users write them for the expander: for each whole number, patterns for the names of groups."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import re2  # type: ignore[import-untyped]
import yaml
from msgspec.structs import replace

from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group

_FORM = "write whole numbers, each with a list of patterns, as in {50: ['-spot-']}"
_MOST_CHARACTERS = 2**20
"""As in any ConfigMap."""
_MOST_PATTERNS = 10_000
"""With aliases, a short text can stand for millions."""


@dataclass(frozen=True, slots=True)
class Tiers:
    patterns: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @staticmethod
    def of(written: object) -> "Tiers":
        """A number may be text, as it is after any trip through JSON."""
        if not isinstance(written, Mapping):
            raise BadInput(f"priorities is {written!r}; {_FORM}")
        return _checked(written.items())

    @staticmethod
    @lru_cache(maxsize=8)
    def parse(text: str) -> "Tiers":
        """The text of the expander's ConfigMap."""
        if len(text) > _MOST_CHARACTERS:
            raise BadInput("priorities holds more than 1 MiB, which is the limit; use fewer, wider patterns")
        try:
            root = next(yaml.compose_all(text, yaml.SafeLoader), None)
        except (yaml.YAMLError, RecursionError) as error:
            cause = " ".join(str(error).split())
            raise BadInput(f"priorities is not YAML ({cause}); put each pattern in single quotes") from error
        if not isinstance(root, yaml.MappingNode):
            raise BadInput(f"priorities is {text.strip()[:80]!r}; {_FORM}")
        return _checked((_scalar(key), _list(value)) for key, value in root.value)

    @staticmethod
    def optional(text: str) -> "Tiers":
        return Tiers.parse(text) if text.strip() else Tiers()

    def priority_of(self, name: str) -> int | None:
        """As in the expander, a pattern may match any part of the name, and the highest match counts."""
        matching = (tier for tier, each in self.patterns.items() if any(_compiled(one).search(name) for one in each))
        return max(matching, default=None)

    def applied_to(self, groups: Iterable[Group]) -> list[Group]:
        # The expander takes a group that nothing matches only as a last resort.
        unmatched = min(0, *self.patterns) - 1 if self.patterns else 0
        result = []
        for group in groups:
            own = group.priority if group.pool or group.priority else None
            claims = [claim for claim in (own, self.priority_of(group.name)) if claim is not None]
            result.append(replace(group, priority=max(claims, default=unmatched)))
        return result

    def text(self) -> str:
        """Plain integer keys and single-quoted patterns, which every autoscaler's YAML parser takes."""
        lines = []
        for priority in sorted(filter(self.patterns.get, self.patterns), reverse=True):
            lines.append(f"{priority}:\n")
            lines += ["  - '{}'\n".format(_printable(each).replace("'", "''")) for each in self.patterns[priority]]
        return "".join(lines)


def exactly(name: str) -> str:
    """A pattern for one name. Go's RE2 refuses some of the escapes that re.escape writes."""
    return "^" + re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name) + "$"


def _printable(pattern: str) -> str:
    return re.sub(r"[^ -~]", lambda match: f"\\x{{{ord(match[0]):x}}}", pattern)


def _scalar(node: yaml.Node) -> object:
    # Go's parser keeps the spelling of a scalar that it reads into a string, so `- 1.10` is a pattern.
    return node.value if isinstance(node, yaml.ScalarNode) else ...


def _list(node: yaml.Node) -> object:
    if isinstance(node, yaml.SequenceNode):
        return [_scalar(item) for item in node.value]
    return [] if node.tag.endswith(":null") else _scalar(node)


def _checked(entries: Iterable[tuple[object, object]]) -> Tiers:
    tiers: dict[int, list[str]] = {}
    count = 0
    for key, patterns in entries:
        if not re.fullmatch(r"[-+]?[0-9]{1,18}", str(key)):
            raise BadInput(f"priorities has the key {key!r}; {_FORM}")
        if (priority := int(str(key))) in tiers:
            raise BadInput(f"priorities has {priority} twice, and only one would count; join the two lists")
        if not isinstance(patterns, list | tuple) or not all(isinstance(each, str) for each in patterns):
            raise BadInput(f"priorities[{priority}] is {patterns!r}; give a list of patterns")
        if (count := count + len(patterns)) > _MOST_PATTERNS:
            raise BadInput(f"priorities has more than {_MOST_PATTERNS:,} patterns, which is the limit; use wider ones")
        for pattern in patterns:
            try:
                _compiled(pattern)
            except re2.error as error:
                raise BadInput(
                    f"priorities[{priority}] has {pattern!r}, which Go's RE2 cannot compile "
                    f"({error.args[0].decode(errors='replace')}); it has no look-around or back-references, "
                    "and any text is written .*"
                ) from None
        tiers[priority] = sorted(set(patterns))
    return Tiers(tiers)


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> Any:
    # The one piece of RE2's syntax that Go's port leaves out.
    if r"\C" in re.findall(r"\\Q.*?(?:\\E|$)|\\.", pattern):
        raise re2.error(rb"invalid escape sequence: \C")
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)
