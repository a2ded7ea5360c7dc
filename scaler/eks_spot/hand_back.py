"""What a standalone scaler does as it stops, since it may be leaving for good."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from eks_spot.controller.actions import Announce
from eks_spot.controller.marks import how_to_lift, mark_changes
from eks_spot.controller.progress import give_up
from eks_spot.kube.api import Api
from eks_spot.kube.events import record_event
from eks_spot.kube.nodes import list_nodes, mark_node
from eks_spot.kube.pod_calls import list_released_pods
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.released_pods import give_back
from eks_spot.kube.state_store import StateStore
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Mark, Node
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.model.groups import Group
from eks_spot.model.prices import Prices
from eks_spot.model.resources import Resources
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Phase

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5
_ANY_NODE = Node(name="NODE", allocatable=Resources(), marks=frozenset(Mark))


def hand_back(api: Api, priority_map: PriorityMap, groups: Sequence[Group], may_act: Callable[[], bool]) -> None:
    """Tries each part until it is done, or the Lease can no longer be trusted."""

    def restore_priorities() -> None:
        if priority_map.hand_back():
            log.info("Put the original priorities back")

    parts = [restore_priorities, lambda: _undo_the_move(api, groups), lambda: _give_pods_back(api)]
    while may_act() and (parts := [part for part in parts if not _succeeds(part)]):
        time.sleep(_RETRY_SECONDS)
    if parts:
        log.warning(
            "Left without handing everything back. Look for nodes annotated %s. %s",
            keys.MARKS,
            how_to_lift([_ANY_NODE]),
        )


def _undo_the_move(api: Api, groups: Sequence[Group]) -> None:
    store, now = StateStore(api), time.time()
    state = store.load()
    move, notices = state.move, list[Announce]()
    if move and move.phase is not Phase.UNDOING:
        undoing = give_up(move, now, "the scaler was stopped")
        move, notices = undoing.move, [write for write in undoing.writes if isinstance(write, Announce)]
    # Or a scaler that starts again would mark the nodes once more.
    if (stopped := replace(state, move=move, drying={}, spare=(), avoided={})) != state:
        store.save(stopped)
    snapshot = Snapshot(now=now, cluster=Cluster(list_nodes(api)), groups=groups, prices=Prices())
    for change in mark_changes(snapshot, replace(stopped, move=None, losses=())):
        mark_node(api, change.node, change.marks)
    for notice in notices:
        _succeeds(partial(record_event, api, notice))


def _give_pods_back(api: Api) -> None:
    # On any node, since a move that was being undone may have opened its sources already.
    if failed := [pod.key for pod in list_released_pods(api) if not _succeeds(partial(give_back, api, pod))]:
        raise Unavailable(f"Still without a ReplicaSet, and annotated {keys.RELEASED}: {', '.join(failed)}")


def _succeeds(part: Callable[[], None]) -> bool:
    try:
        part()
    except (Unavailable, BadInput) as error:
        log.warning("%s", error)
        return False
    return True
