"""What keeps a node, whatever its removal would save."""

from collections import Counter
from collections.abc import Iterator

from eks_spot.model import keys
from eks_spot.model.cluster import Mark, Node, Pod
from eks_spot.model.selectors import Taint
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.records import Kept, Reason

_REPLICATING = ("ReplicaSet", "ReplicationController", "StatefulSet")
_STUCK_SECONDS = 120

_Found = Iterator[tuple[Reason, str]]


class Blockers:
    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        self._snapshot, self._settings, self._cluster = snapshot, settings, snapshot.cluster
        self._repulsions = {term.pods: pod.key for pod in self._cluster.pods for term in pod.repels}
        self._revisions = Counter(workload.parent for workload in self._cluster.workloads if workload.replicas)

    def before_a_move(self, node: Node) -> Kept | None:
        return self._first(node, self._lasting(node)) or self._first(node, self._passing(node))

    def during_a_move(self, node: Node) -> Kept | None:
        """Leaves out what a drain itself causes for a while, such as a spent budget."""
        return self._first(node, self._lasting(node))

    @staticmethod
    def _first(node: Node, found: _Found) -> Kept | None:
        return next((Kept(node.name, reason, detail) for reason, detail in found), None)

    def _lasting(self, node: Node) -> _Found:
        group, instance = self._snapshot.members[node.instance_id]
        if keys.SYSTEM_LABEL in node.labels:
            yield Reason.SYSTEM_NODE, "it is a system node"
        if node.being_deleted or not instance.counts:
            yield Reason.LEAVING, "it is already being removed"
        if not node.ready:
            yield Reason.NOT_READY, "it is not Ready"
        if node.cordoned and Mark.CORDONED not in node.marks:
            yield Reason.CORDONED, "someone else has cordoned it"
        if node.opt_out:
            yield Reason.OPTED_OUT, f"it is annotated {node.opt_out}"
        if group.rebalances_zones:
            yield Reason.ZONE_REBALANCING, f"{group.name} spans zones, and AZRebalance would end other nodes undrained"
        for pod in self._cluster.pods_to_rehome(node.name):
            yield from self._immovable(pod)

    def _immovable(self, pod: Pod) -> _Found:
        if pod.opt_out:
            yield Reason.OPTED_OUT, f"{pod.key} is annotated {pod.opt_out}"
        if pod.owner is None:
            yield Reason.NOT_REPLICATED, f"{pod.key} has no controller to replace it"
        elif pod.owner.kind not in _REPLICATING:
            yield Reason.NOT_REPLICATED, f"{pod.key} belongs to a {pod.owner.kind}, which would lose its work"
        elif (workload := self._cluster.workload_of.get(pod.owner)) is None:
            yield Reason.NOT_REPLICATED, f"{pod.key} belongs to {pod.owner}, which was not found"
        elif workload.updating or (workload.parent and self._revisions[workload.parent] > 1):
            yield Reason.UNSETTLED, f"{workload.title} is in a rollout"
        elif workload.replicas < 2:
            yield Reason.SINGLE_REPLICA, f"{pod.key} is the only replica of {workload.title}"
        elif workload.pinned:
            yield Reason.UNJUDGED_RULE, f"{pod.key} is tied to its node by nodeName"
        if pod.local_volume:
            yield Reason.LOCAL_DATA, f"{pod.key} keeps data on the node, in volume {pod.local_volume}"
        if any(toleration.tolerates(Taint(keys.DRAINING_TAINT)) for toleration in pod.pod_class.tolerations):
            yield Reason.UNJUDGED_RULE, f"{pod.key} tolerates every taint, so it could come straight back"
        if unjudged := pod.topology_rule or pod.pod_class.unjudged:
            yield Reason.UNJUDGED_RULE, f"{pod.key} has {unjudged}, which the scaler cannot judge"
        for rule, holder in self._repulsions.items():
            if rule.selects(pod):
                yield Reason.UNJUDGED_RULE, f"{holder} has anti-affinity to {pod.key}, which the scaler cannot judge"

    def _passing(self, node: Node) -> _Found:
        now = self._snapshot.now
        group, instance = self._snapshot.members[node.instance_id]
        if group.market is None:
            yield Reason.NO_PRICE, f"{group.name} is not wholly spot or wholly on-demand by its mixed instances policy"
        if self._snapshot.price_of(instance.id) is None:
            yield Reason.NO_PRICE, f"there is no {group.market} price for {instance.type} in {instance.zone}"
        for pod in self._cluster.pods_on(node.name):
            if pod.needs_a_home:
                yield from self._busy(pod)
            elif pod.stops_by and not pod.goes_with_node and now - pod.stops_by > _STUCK_SECONDS:
                yield Reason.UNSETTLED, f"{pod.key} is stuck in Terminating"
        if 0 < self._settings.min_node_age_seconds > now - node.created_at:
            yield Reason.TOO_YOUNG, f"it is under {self._settings.min_node_age_seconds / 60:g} minutes old"
        if backoff := self._snapshot.node_backoff(node):
            yield Reason.BACKED_OFF, f"its last move was undone: {backoff.why}"

    def _busy(self, pod: Pod) -> _Found:
        budgets = [budget for budget in self._cluster.budgets if budget.pods.selects(pod)]
        if len(budgets) > 1:
            yield Reason.BUDGET, f"{pod.key} is under {len(budgets)} budgets, so the eviction API refuses it"
        if budgets and budgets[0].allowed < 1:
            yield Reason.BUDGET, f"{budgets[0].key} allows 0 disruptions"
        workload = self._cluster.workload_of[pod.owner]
        if (ready := self._snapshot.ready_replicas[pod.owner]) < workload.replicas:
            yield Reason.UNSETTLED, f"{workload.title} has {ready} of {workload.replicas} replicas ready"
        if self._snapshot.state.cooldowns.get(workload.title, 0) > self._snapshot.now:
            yield Reason.COOLDOWN, f"{workload.title} was moved a short while ago"
