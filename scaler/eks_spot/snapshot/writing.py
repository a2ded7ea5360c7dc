"""Writing a snapshot folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from eks_spot.files import reading, time_text
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.prices import Prices
from eks_spot.price_file import price_rows, prices_csv
from eks_spot.snapshot import layout


@dataclass(frozen=True, kw_only=True)
class Capture:
    now: float
    cluster: str
    region: str
    items: Sequence[bytes]
    """Kubernetes objects, each in JSON."""
    groups: Sequence[Mapping[str, object]]
    prices: Prices
    extras: Mapping[str, object] = field(default_factory=dict)
    """More JSON files, by name."""


def check_free(folder: Path) -> None:
    """A snapshot may be the only record of an incident, so none is overwritten."""
    with reading(folder):
        if folder.exists() and not folder.is_dir():
            raise BadInput("is a file; name a new folder")
        if found := layout.present(folder, layout.HEADER, layout.GROUPS, layout.PRICES, *layout.CLUSTER_NAMES):
            raise BadInput(f"already has {listed(path.name for path in found)}; name a new folder")


def write_snapshot(capture: Capture, folder: Path) -> list[str]:
    """The names of its files. A write that fails leaves none of them."""
    check_free(folder)
    with reading(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".") as draft:
            names = []
            for name, content in _files(capture):
                Path(draft, name).write_bytes(content)
                names.append(name)
            for name in names:
                Path(draft, name).rename(folder / name)
    return names


def _files(capture: Capture) -> Iterator[tuple[str, bytes]]:
    # An object a line, for grep and diff.
    yield layout.CLUSTER, b'{"apiVersion": "v1", "kind": "List", "items": [\n%s\n]}\n' % b",\n".join(capture.items)
    yield layout.PRICES, prices_csv(price_rows(capture.prices, capture.now)).encode()
    complete = tuple(sorted(capture.prices.complete))
    header = layout.Header(layout.VERSION, time_text(capture.now), capture.cluster, capture.region, complete)
    documents = {layout.GROUPS: {"AutoScalingGroups": capture.groups}, **capture.extras, layout.HEADER: header}
    for name, document in documents.items():
        yield name, msgspec.json.format(msgspec.json.encode(document)) + b"\n"
