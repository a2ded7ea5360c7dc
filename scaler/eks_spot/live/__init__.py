"""A live cluster, as the commands that only read see it."""

from eks_spot.live.capturing import capture, live_groups
from eks_spot.live.connection import Connection, connect

__all__ = ["Connection", "capture", "connect", "live_groups"]
