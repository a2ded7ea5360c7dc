"""The objects in a file that kubectl has printed, one at a time.

A large cluster's is gigabytes, and several times that as dicts. So an item is decoded straight to its wire struct, and
only one that needs more tolerance or an error message becomes a dict.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from eks_spot.files import limits, parse_json, read_json, reading
from eks_spot.kube import wire
from eks_spot.kube.objects import KINDS
from eks_spot.model.errors import BadInput
from eks_spot.model.resources import MIB

Wanted = TypeVar("Wanted", bound=wire.Object)

_SPELLINGS = {name.lower(): name for name in (*KINDS, "ConfigMap", "Lease")}
"""A pod whose kind was typed as "pod" would otherwise silently take no room."""
_REMEDY = "save what `kubectl get -A -o json` prints"


class Item(NamedTuple):
    kind: str
    metadata: wire.Metadata
    content: object
    """Its wire struct, or a dict."""

    def as_a(self, wire_type: type[Wanted], *, strict: bool = True) -> Wanted:
        if isinstance(self.content, wire_type):
            return self.content
        return msgspec.convert(self.content, wire_type, strict=strict)


class _Head(wire.Wire):
    kind: str | None = None
    items: list[msgspec.Raw] | None = None


_HEAD = msgspec.json.Decoder(_Head | list[msgspec.Raw])


def read_items(path: Path) -> Iterator[Item]:
    for number, (kind, raw) in enumerate(undecoded_items(path), 1):
        yield _decoded(kind, raw) or _tolerated(kind, raw, number)


def undecoded_items(path: Path) -> Iterator[tuple[str, msgspec.Raw]]:
    return _objects(each for each in read_json(path, limits.CLUSTER_MIB) if each != msgspec.Raw(b"null"))


def _objects(documents: Iterable[msgspec.Raw], implied: str = "") -> Iterator[tuple[str, msgspec.Raw]]:
    """Each with its kind, out of whatever lists it is in."""
    for raw in documents:
        try:
            head = _HEAD.decode(raw)
        except msgspec.ValidationError as error:
            raise BadInput(f"holds something other than Kubernetes objects ({error}); {_REMEDY}") from error
        if isinstance(head, list):  # as from jq .items
            yield from _objects(head, implied)
        elif (kind := (head.kind or implied).strip()).lower().endswith("list") or (head.items and not kind):
            # The API's own lists, such as PodList, leave the kind out of their items.
            yield from _objects(head.items or (), kind[: -len("list")])
        elif len(raw) > limits.OBJECT_MIB * MIB:
            raise BadInput(f"has an object of more than {limits.OBJECT_MIB} MiB, which is the limit; {_REMEDY}")
        else:
            yield _SPELLINGS.get(kind.lower(), kind), raw


def _decoded(name: str, raw: msgspec.Raw) -> Item | None:
    if kind := KINDS.get(name):
        with suppress(msgspec.ValidationError):
            if (decoded := _decoder(kind.wire_type).decode(raw)).metadata.name:
                return Item(name, decoded.metadata, decoded)
    return None


def _tolerated(kind: str, raw: msgspec.Raw, number: int) -> Item:
    with reading(f"item {number}"):
        # Else it would pass for a kind that is not read.
        if not (kind.isascii() and kind.replace("-", "").isalnum()):
            raise BadInput(f"kind is {repr(kind) if kind else 'missing'}; write one such as Pod")
        metadata = msgspec.convert(content := parse_json(raw), wire.Object, strict=False).metadata
        # Else all such would count as one.
        if kind in KINDS and not metadata.name:
            raise BadInput(f"is a {kind} with no metadata.name; give it one")
    return Item(kind, metadata, content)


@cache
def _decoder(wire_type: type[wire.Wire]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(wire_type)
