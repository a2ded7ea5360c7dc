"""The objects in a file that kubectl has printed, one at a time.

A large cluster's is hundreds of megabytes, and several times that as dicts. So an item of a JSON list is decoded
straight to its wire struct, and only one that needs more tolerance or an error message becomes a dict.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from eks_spot.files import parse_json, read_documents, read_json, reading
from eks_spot.kube import wire
from eks_spot.kube.objects import KINDS, Kind
from eks_spot.model.errors import BadInput

Wanted = TypeVar("Wanted", bound=wire.Object)

_KINDS = {name.lower(): kind for name, kind in KINDS.items()}


class Item(NamedTuple):
    kind: str
    metadata: wire.Metadata
    content: object
    """Its wire struct, or a dict."""

    def as_a(self, wire_type: type[Wanted], *, strict: bool = True) -> Wanted:
        if isinstance(self.content, wire_type):
            return self.content
        return msgspec.convert(self.content, wire_type, strict=strict)


class _Head(wire.Object, kw_only=True):
    kind: str


class _Kinded(wire.Wire):
    kind: str | None = None


class _List(wire.Wire):
    kind: str
    items: list[msgspec.Raw]


def kind_named(name: str) -> Kind | None:
    """In any case of letters, or a pod whose kind was typed as "pod" would silently take no room."""
    return _KINDS.get(name.lower())


def read_items(path: Path) -> Iterator[Item]:
    found = _json_items(read_json(path)) if ".json" in path.suffixes else _flattened(read_documents(path))
    for number, item in enumerate(found, 1):
        if isinstance(item, Item):
            yield item
        else:
            with reading(f"item {number}"):
                head = msgspec.convert(item, _Head)
            yield Item(head.kind, head.metadata, item)


def _json_items(content: bytearray) -> Iterator[object]:
    try:
        listing = _decoder(_List).decode(content)
    except msgspec.DecodeError:
        # For the line and column of a mistake, without keeping what comes before it.
        json.loads(content, object_pairs_hook=len)
        listing = None
    if listing is None or not listing.kind.endswith("List"):
        yield from _flattened([] if (document := parse_json(content)) is None else [document])
        return
    implied = listing.kind.removesuffix("List")
    for raw in listing.items:
        if item := _decoded(raw, implied):
            yield item
        else:
            yield from _flattened([parse_json(bytes(raw))], implied)


def _decoded(raw: msgspec.Raw, implied: str) -> Item | None:
    try:
        written = _decoder(_Kinded).decode(raw).kind
        if kind := kind_named(name := implied if written is None else written):
            decoded = _decoder(kind.wire_type).decode(raw)
            return Item(name, decoded.metadata, decoded)
    except msgspec.DecodeError:
        pass
    return None


@cache
def _decoder(wire_type: type[wire.Wire]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(wire_type)


def _flattened(documents: Iterable[object], kind: str = "") -> Iterator[object]:
    for document in documents:
        if not isinstance(document, dict):
            raise BadInput("holds something other than Kubernetes objects; save what `kubectl get -A -o json` prints")
        if str(document.get("kind")).endswith("List") and isinstance(items := document.get("items", []), list):
            # The API's own lists, such as PodList, leave the kind out of their items.
            yield from _flattened(items, document["kind"].removesuffix("List"))
        else:
            yield {"kind": kind, **document} if kind else document
