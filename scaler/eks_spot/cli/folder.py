"""For the commands that read more of a snapshot's folder than the planner does."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from eks_spot.cli.source import Target


@contextmanager
def saved_or_live(folder: Path | None, target: Target, prices: Path | None) -> Iterator[Path]:
    if folder:
        target.check_unused(folder)
        yield folder
        return
    from eks_spot.live import capture
    from eks_spot.snapshot import write_snapshot

    with TemporaryDirectory(prefix="eks-spot-") as made:
        write_snapshot(capture(target.connect(), prices), Path(made))
        yield Path(made)
