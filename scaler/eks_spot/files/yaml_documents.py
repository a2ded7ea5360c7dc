"""From YAML to JSON, which is how Kubernetes reads it.

Only PyYAML's parser is used. Its loader holds a whole listing as nodes, at some fifty times the size of the text; it
overflows the C stack on deep nesting; and it keeps only the last of two listings that were pasted without a `---`.
"""

import re
from typing import Any

import msgspec
import yaml

from eks_spot.files import limits
from eks_spot.model.errors import BadInput
from eks_spot.model.resources import MIB

_WORDS = {
    spelling: value
    for value, words in ((None, ("", "~", "null")), (True, ("true", "yes", "on")), (False, ("false", "no", "off")))
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_NUMBER = re.compile(r"[-+]?(?:(?P<whole>[0-9]{1,19})|(?:[0-9]{1,19}\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)")
_VALUE_BYTES = 16
"""What a value weighs beside its text, so that empty ones count too."""


def yaml_as_json(content: bytes) -> list[msgspec.Raw]:
    try:
        return _Reader(content).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise BadInput(f"is not valid YAML ({error.problem}{place}); mend it there") from error
    except yaml.YAMLError as error:
        raise BadInput(f"is not valid YAML ({' '.join(str(error).split())})") from error


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._next = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(content).get_event
        self._anchors: dict[str, tuple[object, int]] = {}
        self._weight = 0
        """Of all that has been read, as if each alias were written out."""
        self._aliased = 0

    def documents(self) -> list[msgspec.Raw]:
        found = []
        while event := self._next():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                found.append(_as_json(self._value(self._next(), 0)))
        return found

    def _value(self, event: Any, level: int, *, is_listing: bool = False) -> object:
        if level > limits.LEVELS:
            raise _at(event, f"is nested more than {limits.LEVELS} levels deep, which is the limit")
        before, kind = self._weight, type(event)
        self._weight += _VALUE_BYTES
        if kind is yaml.ScalarEvent:
            self._weight += len(event.value)
            value = _plain(event.value) if event.implicit[0] else event.value
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(level + 1)
        elif kind is yaml.SequenceStartEvent:
            value = self._sequence(level + 1, is_listing)
        else:
            return self._alias(event)
        if event.anchor:
            self._anchors[event.anchor] = value, self._weight - before
        return value

    def _sequence(self, level: int, is_listing: bool) -> list[object]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            item = self._value(event, level)
            items.append(_as_json(item) if is_listing else item)
        return items

    def _mapping(self, level: int) -> dict[str, object]:
        fields: dict[str, object] = {}
        merged: dict[str, object] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if isinstance(written := self._value(event, level), dict | list):
                raise _at(event, "has a list or a mapping for a key; put it in quotes, or fill in the template")
            if (key := event.value if type(event) is yaml.ScalarEvent else str(written)) in fields:
                raise _at(event, f"has the key {key!r} twice; remove one, or put a line of --- between two documents")
            value = self._value(self._next(), level, is_listing=level == 1 and key == "items")
            if key != "<<":
                fields[key] = value
                continue
            for each in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(each, dict):
                    raise _at(event, "merges something other than a mapping; write <<: *name")
                merged |= each
        return merged | fields if merged else fields

    def _alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            raise _at(event, f"the alias *{event.anchor} is inside its anchor, or has none; write the value out")
        value, weight = self._anchors[event.anchor]
        self._weight, self._aliased = self._weight + weight, self._aliased + weight
        if self._aliased > limits.ALIASED_MIB * MIB:
            raise _at(event, f"its aliases stand for more than {limits.ALIASED_MIB} MiB, which is the limit")
        return value


def _plain(text: str) -> object:
    """A scalar with no quotes. A date stays text, as it is in JSON."""
    if number := _NUMBER.fullmatch(text):
        return int(text) if number["whole"] else float(text)
    return _WORDS.get(text, text)


def _as_json(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))


def _at(event: Any, cause: str) -> BadInput:
    return BadInput(f"line {event.start_mark.line + 1}: {cause}")
