"""Where a command reads from: a snapshot's folder, or a live cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from eks_spot.model.errors import BadInput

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

        return connect(**asdict(self))

    def api(self) -> "Api":
        """For a command that needs no AWS."""
        from eks_spot.kube.api import Api
        from eks_spot.kube.kubeconfig import find_context

        return Api.reached(find_context(self.context, self.kubeconfig), self.profile)

    def check_unused(self, folder: Path) -> None:
        for name, value in asdict(self).items():
            if value is not None:
                raise BadInput(f"--{name} is for a live cluster, but {folder} is given as a snapshot; leave one out")


class Source(NamedTuple):
    folder: Path
    prices: Path | None = None
    """In place of the folder's own."""

    def snapshot(self, *, inferring: bool = True) -> "Snapshot":
        from eks_spot.snapshot import read_snapshot

        return read_snapshot(self.folder, inferring=inferring, price_file=self.prices)


@contextmanager
def saved_or_live(folder: Path | None, target: Target, prices: Path | None) -> Iterator[Source]:
    """A live cluster is read by way of a snapshot's files, so that a saved one cannot give another result."""
    if folder:
        target.check_unused(folder)
        yield Source(folder, prices)
        return
    from eks_spot.live import capture
    from eks_spot.snapshot import write_snapshot

    with TemporaryDirectory(prefix="eks-spot-") as made:
        write_snapshot(capture(target.connect(), prices), Path(made))
        yield Source(Path(made))
