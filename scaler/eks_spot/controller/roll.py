"""Keeping the record of outdated nodes."""

from eks_spot.controller.actions import Announce
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.planner import Advice


def noted(snapshot: Snapshot, settings: Settings, advice: Advice | None) -> tuple[State, list[Announce]]:
    return snapshot.state, []
