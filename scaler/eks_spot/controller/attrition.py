"""Steering new pods away from the nodes that a pool could do without, so that those empty by themselves.

The scheduler favours the emptiest node. So a node that only Jobs hold, which no move may drain, would get the next Job
before the last had ended. The taint is soft: a pod that fits nowhere else still lands there.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace

from eks_spot.controller.breadth import Breadth
from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.pod_lists import PodList
from eks_spot.model.resources import Resources, total
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.planner import Blockers
from eks_spot.scheduling.steering import MOST_AVOIDED

# A node that is avoided already counts as this much emptier, so that two alike do not take turns.
_HABIT = 0.8
# After its last Job a node stays avoided for one to two of these, or it would get the next.
_LINGER_SECONDS = 600
# After one is let off, none is added for so long. Pods that come and go would otherwise cause a write each.
_REST_SECONDS = 120
# So that replicas which would rather be apart still can be.
_LEAST_OPEN = 2


class _Load(NamedTuple):
    used: Resources
    room: Resources
    """With no pod but its DaemonSets'."""
    may_empty: bool
    """It holds a Job, or nothing."""


def avoided(snapshot: Snapshot, settings: Settings, paused: bool) -> State:
    """A move does its own steering, so nothing changes during one."""
    state, now = snapshot.state, snapshot.now
    if state.move and not paused:
        return state
    pools = defaultdict[str, list[Node]](list)
    for group in () if paused else snapshot.groups:
        own = settings.with_pool_if_readable(group.settings)
        # The taint would outweigh most preferences.
        if own.avoid_surplus_nodes and not own.keep_preferences:
            pools[group.kin] += (node for node in snapshot.nodes_of(group) if keys.SYSTEM_LABEL not in node.labels)
    surplus = chain.from_iterable(_surplus(nodes, snapshot, settings) for nodes in pools.values())
    found = {}
    for name, load in islice(surplus, MOST_AVOIDED):
        until = state.avoided.get(name, 0)
        found[name] = now + 2 * _LINGER_SECONDS if load.may_empty and until < now + _LINGER_SECONDS else until
    let_off = any(name not in found and name in snapshot.cluster.node_named for name in state.avoided)
    return replace(state, avoided=found, let_off_at=now if let_off else state.let_off_at)


def _surplus(nodes: Sequence[Node], snapshot: Snapshot, settings: Settings) -> Iterator[tuple[str, _Load]]:
    """Those that hold least for their price, while the others would hold every pod, and as far apart as now."""
    state, now = snapshot.state, snapshot.now
    loads = {node.name: snapshot.cluster.pods_on(node.name).finding(_load, node) for node in nodes}

    def is_candidate(name: str) -> bool:
        if name in state.avoided:
            return loads[name].may_empty or state.avoided[name] > now
        return loads[name].may_empty and now - state.let_off_at >= _REST_SECONDS

    def worth(node: Node) -> tuple[float, float]:
        price = snapshot.price_of(node.instance_id) or loads[node.name].room.size or 1
        return loads[node.name].used.size / price * (_HABIT if node.name in state.avoided else 1), -price

    if not any(map(is_candidate, loads)):
        return
    lasting = [node for node in nodes if _is_open(node, snapshot)]
    asked, room = total(load.used for load in loads.values()), total(loads[node.name].room for node in lasting)
    in_zone = Counter(snapshot.members[node.instance_id].instance.zone for node in lasting)
    least_zones = min(len(in_zone), _LEAST_OPEN) if settings.keep_two_zones else 0
    going, blockers = Counter[str](), Blockers(snapshot, settings)
    breadth = Breadth(snapshot.cluster, nodes, lasting)
    for node in sorted((node for node in lasting if is_candidate(node.name)), key=worth):
        group, instance = snapshot.members[node.instance_id]
        rest, others = room.minus(loads[node.name].room), in_zone - Counter([instance.zone])
        if (
            asked.fits_in(rest)
            and others.total() >= _LEAST_OPEN
            and len(others) >= least_zones
            and breadth.can_spare(node)
            and group.desired - going[group.name] > group.min_size
            and not blockers.during_a_move(node, but_for_jobs=True)
        ):
            room, in_zone = rest, others
            going[group.name] += 1
            breadth.spare(node)
            yield node.name, loads[node.name]


def _is_open(node: Node, snapshot: Snapshot) -> bool:
    """One that runs dry is opened as soon as a pod needs it."""
    return snapshot.takes_pods(node) or node.name in snapshot.state.drying


def _load(pods: PodList, node: Node) -> _Load:
    staying = pods.needing_homes
    daemons = total(pod.pod_class.requests for pod in pods if pod.goes_with_node)
    used = total(pod.pod_class.requests for pod in staying)
    return _Load(used, node.allocatable.minus(daemons), not staying or any(pod.finishes for pod in staying))
