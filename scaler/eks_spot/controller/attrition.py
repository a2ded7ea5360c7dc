"""Steering new pods away from the nodes that a pool could do without, so that those empty by themselves.

The scheduler favours the emptiest node. So a node that only Jobs hold, which no move may drain, would get the next Job
before the last had ended. The taint is soft: a pod that fits nowhere else still lands there.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.pod_lists import PodList
from eks_spot.model.resources import Resources, total
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.scheduling.steering import MOST_AVOIDED

# A node that is avoided already counts as this much emptier, so that two alike do not take turns.
_HABIT = 0.8


class _Load(NamedTuple):
    name: str
    used: Resources
    room: Resources
    """With no pod but its DaemonSets'."""
    may_empty: bool
    """It holds a Job, or nothing."""


def avoided(snapshot: Snapshot, settings: Settings, paused: bool) -> State:
    """A move does its own steering, so nothing changes during one."""
    state = snapshot.state
    if state.move and not paused:
        return state
    pools = defaultdict[str, list[Node]](list)
    for group in () if paused else snapshot.groups:
        own = settings.with_pool_if_readable(group.settings)
        # The taint would outweigh most preferences.
        if own.avoid_surplus_nodes and not own.keep_preferences:
            pools[group.kin] += (node for node in snapshot.nodes_of(group) if keys.SYSTEM_LABEL not in node.labels)
    names = [name for nodes in pools.values() for name in _surplus(nodes, snapshot)]
    return replace(state, avoided=tuple(sorted(names[:MOST_AVOIDED])))


def _surplus(nodes: Sequence[Node], snapshot: Snapshot) -> Iterator[str]:
    """Those that hold least for their price, while the sum of the others' room would hold every pod."""
    loads = [snapshot.cluster.pods_on(node.name).finding(_load, node) for node in nodes]
    if not any(load.may_empty for load in loads):
        return
    lasting = [(node, load) for node, load in zip(nodes, loads, strict=True) if _is_open(node, snapshot)]
    asked, room = total(load.used for load in loads), total(load.room for _, load in lasting)

    def worth(node: Node, load: _Load) -> tuple[float, float]:
        price = snapshot.price_of(node.instance_id) or load.room.size
        return load.used.size / price * (_HABIT if node.name in snapshot.state.avoided else 1), -price

    going = Counter[str]()
    for node, load in sorted(lasting, key=lambda each: worth(*each)):
        group = snapshot.members[node.instance_id].group
        may_go = load.may_empty and not node.opt_out and group.desired - going[group.name] > group.min_size
        if may_go and asked.fits_in(rest := room.minus(load.room)):
            room = rest
            going[group.name] += 1
            yield node.name


def _is_open(node: Node, snapshot: Snapshot) -> bool:
    """One that was avoided before it was closed to run dry stays in the count, or another would take its turn."""
    return snapshot.takes_pods(node) or (node.name in snapshot.state.drying and node.name in snapshot.state.avoided)


def _load(pods: PodList, node: Node) -> _Load:
    staying = pods.needing_homes
    daemons = total(pod.pod_class.requests for pod in pods if pod.goes_with_node)
    used = total(pod.pod_class.requests for pod in staying)
    return _Load(node.name, used, node.allocatable.minus(daemons), not staying or any(pod.finishes for pod in staying))
