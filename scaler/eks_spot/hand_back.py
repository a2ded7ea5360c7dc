"""What a standalone scaler does as it stops, since it may be leaving for good."""

import logging
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from eks_spot.controller.marks import how_to_lift, mark_changes
from eks_spot.controller.progress import give_up
from eks_spot.kube.api import Api
from eks_spot.kube.nodes import list_nodes, mark_node
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.state_store import StateStore
from eks_spot.model.cluster import Cluster
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.model.groups import Group
from eks_spot.model.prices import Prices
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Phase

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


def hand_back(api: Api, priority_map: PriorityMap, groups: Sequence[Group], may_act: Callable[[], bool]) -> None:
    """Tries each part until it is done, or the Lease can no longer be trusted."""

    def restore_priorities() -> None:
        if priority_map.hand_back():
            log.info("Put the original priorities back")

    parts = [restore_priorities, lambda: _release_nodes(api, groups)]
    while may_act() and (parts := [part for part in parts if not _succeeds(part)]):
        time.sleep(_RETRY_SECONDS)
    if parts:
        log.warning("Left without handing everything back. If nodes are marked: %s", how_to_lift(["NODE"]))


def _release_nodes(api: Api, groups: Sequence[Group]) -> None:
    store, now = StateStore(api), time.time()
    state = store.load()
    if state.move and state.move.phase is not Phase.UNDOING:
        # Or a scaler that starts again would cordon the nodes once more.
        store.save(replace(state, move=give_up(state.move, now, "the scaler was stopped").move))
    snapshot = Snapshot(now=now, cluster=Cluster(list_nodes(api)), groups=groups, prices=Prices())
    for change in mark_changes(snapshot, replace(state, move=None)):
        mark_node(api, change.node, change.marks)


def _succeeds(part: Callable[[], None]) -> bool:
    try:
        part()
    except (Unavailable, BadInput) as error:
        log.warning("%s", error)
        return False
    return True
