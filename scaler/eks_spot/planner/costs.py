"""What each blocker costs. An estimate: only planning again without it would show what its fix really saves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from eks_spot.model.groups import Group
from eks_spot.model.pods import PodClass
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.blockers import Blockers
from eks_spot.planner.records import Blocker, Kept, Plan, Reason

# The search gives these only to a node that nothing blocks.
_OF_THE_SEARCH = (Reason.NO_ROOM, Reason.NOTHING_CHEAPER, Reason.SAVING_TOO_SMALL, Reason.PREFERENCE)


def wastes(plan: Plan, snapshot: Snapshot, going_rate: Callable[[PodClass], float]) -> dict[str, float]:
    """For each kept node, its price less the going rate of the pods that it ends up with."""
    cluster = snapshot.cluster
    homes = {key: home for move in plan.moves for key, home in move.pods.items()}
    worth: defaultdict[str, float] = defaultdict(float)
    kept = {each.node: cluster.node_named[each.node] for each in plan.kept}
    for pod in cluster.pods:
        if pod.needs_a_home and (home := homes.get(pod.key, pod.node)) in kept:
            worth[home] += going_rate(pod.pod_class)
    return {name: max(0, (snapshot.price_of(node.instance_id) or 0) - worth[name]) for name, node in kept.items()}


def with_blockers(plan: Plan, waste: Mapping[str, float], snapshot: Snapshot, settings: Settings) -> Plan:
    """A node's waste is shared equally among its blockers, so that their costs add up."""
    obstacles = Obstacles(plan, snapshot, settings)
    holds: defaultdict[tuple[Reason, str], list[Kept]] = defaultdict(list)
    entries = []
    for kept in plan.kept:
        found = obstacles.on(kept)
        entries.append(replace(found[0] if found else kept, waste=waste.get(kept.node, 0)))
        distinct: dict[tuple[Reason, str], Kept] = {}
        for each in found:
            distinct.setdefault((each.reason, each.cause), each)
        for key, each in distinct.items():
            holds[key].append(replace(each, waste=entries[-1].waste / len(distinct)))
    blockers = (Blocker(tuple(sorted(held, key=lambda hold: -hold.waste))) for held in holds.values())
    return replace(plan, kept=tuple(entries), blockers=tuple(sorted(blockers, key=_dearest_first)))


class Obstacles:
    """All that keeps the nodes which a plan leaves standing."""

    def __init__(self, plan: Plan, snapshot: Snapshot, settings: Settings) -> None:
        self._snapshot, self._blockers = snapshot, Blockers(snapshot, settings)
        self._unrenewed = {each.node for each in plan.outdated if each.kept and each.wanted}
        launched = {new.name: new.group for move in plan.moves for new in move.launch}
        self._growth = Counter(launched.values())
        removed = (name for move in plan.moves for name in move.remove)
        self._growth.subtract(launched.get(name) or self._group_of(name).name for name in removed)

    def on(self, kept: Kept) -> list[Kept]:
        """The plan's own entry comes first. Several pods may each give the same reason and cause."""
        group = self._group_of(kept.node)
        if kept.reason is Reason.NOTHING_CHEAPER:
            return []
        if kept.reason is Reason.NO_ROOM and kept.cause == f"node {kept.node}":
            return [replace(kept, cause=f"group {group.name}")]
        if kept.reason in _OF_THE_SEARCH:
            return [kept]
        if kept.reason is Reason.GROUP_MINIMUM:
            return [_minimum(kept.node, group)]
        renewing = kept.node in self._unrenewed
        found = self._blockers.every(self._snapshot.cluster.node_named[kept.node], renewing=renewing)
        if kept.reason is Reason.RUNNING_DRY:
            # Whatever else is true of its Jobs ends with them.
            return [replace(each, reason=Reason.RUNNING_DRY, fix="") for each in (kept, *found)]
        at_its_minimum = group.desired + self._growth[group.name] <= group.min_size
        if at_its_minimum and not renewing and kept.reason not in (Reason.SYSTEM_NODE, Reason.LEAVING):
            found.append(_minimum(kept.node, group))
        return [kept, *found]

    def _group_of(self, node: str) -> Group:
        return self._snapshot.members[self._snapshot.cluster.node_named[node].instance_id].group


def _minimum(node: str, group: Group) -> Kept:
    detail = f"{group.name} is at its minimum of {group.min_size}"
    return Kept(node, Reason.GROUP_MINIMUM, detail, cause=f"group {group.name}")


def _dearest_first(blocker: Blocker) -> tuple[object, ...]:
    return -round(blocker.cost_a_month, 6), -len(blocker.holds), blocker.example.reason, blocker.example.cause
