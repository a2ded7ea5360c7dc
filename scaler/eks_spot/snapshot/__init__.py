"""A snapshot's folder."""

from eks_spot.snapshot.reading import prices_path, read_snapshot
from eks_spot.snapshot.writing import Capture, check_free, write_snapshot

__all__ = ["Capture", "check_free", "prices_path", "read_snapshot", "write_snapshot"]
