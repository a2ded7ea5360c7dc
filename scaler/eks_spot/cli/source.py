"""Where a command reads from: a snapshot's folder, or a live cluster."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from eks_spot.cli.warning_lines import noted_warnings
from eks_spot.model.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from eks_spot.kube.api import Api
    from eks_spot.live import Connection
    from eks_spot.model.snapshot import Snapshot

Folder = Annotated[Path | None, typer.Argument(metavar="DIR", help="A snapshot. Without it, the live cluster is read.")]
ContextOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The kubeconfig's context. By default, the current one.")
]
KubeconfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="By default, KUBECONFIG's files or ~/.kube/config.")
]
ClusterOption = Annotated[str | None, typer.Option(metavar="NAME", help="Its name in EKS, if that cannot be told.")]
ProfileOption = Annotated[str | None, typer.Option(metavar="NAME", help="The AWS profile. By default, AWS_PROFILE.")]
RegionOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The AWS region. By default, the cluster's or AWS_REGION.")
]
PricesOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Take prices from this file.")]


@dataclass(frozen=True, slots=True)
class Target:
    """The options that choose a live cluster."""

    context: str | None = None
    kubeconfig: Path | None = None
    cluster: str | None = None
    profile: str | None = None
    region: str | None = None

    def connect(self) -> "Connection":
        from eks_spot.live import connect

        with _needing("`list` on nodes, which the role view lacks"):
            return connect(**asdict(self))

    @contextmanager
    def api(self, rights: str) -> Iterator[tuple[str, "Api"]]:
        """For a command that needs no AWS: the context's name, and its API."""
        from eks_spot.kube.api import Api
        from eks_spot.kube.kubeconfig import find_context

        context = find_context(self.context, self.kubeconfig)
        with _needing(rights):
            yield context.name, Api.reached(context, self.profile)

    def check_snapshot(self, folder: Path) -> None:
        if self == Target() and not os.path.lexists(folder):
            raise BadInput(f"{folder} is not a folder; give a snapshot's, or --context NAME for a live cluster")
        self.check_unused(folder)

    def check_unused(self, folder: Path) -> None:
        for name, value in asdict(self).items():
            if value is not None:
                raise BadInput(f"--{name} is for a live cluster, but {folder} is given as a snapshot; leave one out")


@contextmanager
def _needing(rights: str) -> Iterator[None]:
    from eks_spot.kube.api import Forbidden

    try:
        yield
    except Forbidden as error:
        raise Unavailable(f"{error}; ask for {rights}, or choose another --context") from error


class Source(NamedTuple):
    folder: Path
    warnings: list[str]
    """Those of reading it, so far."""
    prices: Path | None = None
    """In place of the folder's own."""

    def snapshot(self, *, inferring: bool = True) -> "Snapshot":
        from eks_spot.snapshot import read_snapshot

        return read_snapshot(self.folder, inferring=inferring, price_file=self.prices)


@contextmanager
def saved_or_live(folder: Path | None, target: Target, prices: Path | None) -> Iterator[Source]:
    """A live cluster is read by way of a snapshot's files, so that a saved one cannot give another result."""
    if folder:
        target.check_snapshot(folder)
        with noted_warnings() as warnings:
            yield Source(folder, warnings, prices)
        return
    from eks_spot.live import capture
    from eks_spot.snapshot import write_snapshot

    with TemporaryDirectory(prefix="eks-spot-") as made, noted_warnings() as warnings:
        write_snapshot(capture(target.connect(), prices), Path(made))
        yield Source(Path(made), warnings)
