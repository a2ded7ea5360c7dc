"""What keeps a node, whatever its removal would save."""

from eks_spot.model import keys
from eks_spot.model.cluster import Mark, Node
from eks_spot.model.durations import duration_text
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.pod_blockers import Found, PodBlockers
from eks_spot.planner.records import Kept, Reason

_STUCK_SECONDS = 120


class Blockers:
    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        self.of_pods = PodBlockers(snapshot)
        self._snapshot, self._settings, self._cluster = snapshot, settings, snapshot.cluster

    def before_a_move(self, node: Node) -> Kept | None:
        return self._first(node, self._lasting(node)) or self._first(node, self._passing(node))

    def during_a_move(self, node: Node, *, but_for_jobs: bool = False) -> Kept | None:
        """Leaves out what a drain itself causes for a while, such as a spent budget."""
        return self._first(node, self._lasting(node, but_for_jobs))

    def may_run_dry(self, node: Node) -> bool:
        """Whether a node that is kept would be free to go once its Jobs had finished."""
        if self.during_a_move(node, but_for_jobs=True):
            return False
        state, settings = self._snapshot.state, self._snapshot.settings_on(node.name, self._settings)
        rested = state.dried.get(node.name, 0) <= self._snapshot.now
        return (
            bool(settings.run_dry_seconds) and rested and not self._first(node, self._passing(node, but_for_jobs=True))
        )

    @staticmethod
    def _first(node: Node, found: Found) -> Kept | None:
        return next((Kept(node.name, reason, detail) for reason, detail in found), None)

    def _lasting(self, node: Node, but_for_jobs: bool = False) -> Found:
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
        try:
            settings = self._snapshot.settings_on(node.name, self._settings)
        except BadInput as error:
            yield Reason.BAD_SETTING, f"on {group.name}, {error}"
            return
        for pod in self._cluster.pods_on(node.name):
            if pod.goes_with_node:
                yield from self.of_pods.pleas(pod, settings)
            elif pod.needs_a_home and not (but_for_jobs and pod.finishes):
                yield from self.of_pods.lasting(pod, settings)

    def _passing(self, node: Node, but_for_jobs: bool = False) -> Found:
        now, settings = self._snapshot.now, self._snapshot.settings_on(node.name, self._settings)
        group, instance = self._snapshot.members[node.instance_id]
        if group.market is None:
            yield Reason.NO_PRICE, f"{group.name} is not wholly spot or wholly on-demand by its mixed instances policy"
        if self._snapshot.price_of(instance.id) is None:
            yield Reason.NO_PRICE, f"there is no {group.market} price for {instance.type} in {instance.zone}"
        for pod in self._cluster.pods_on(node.name):
            if pod.needs_a_home:
                yield from () if but_for_jobs and pod.finishes else self.of_pods.passing(pod, settings)
            elif pod.stops_by and not pod.goes_with_node and now - pod.stops_by > _STUCK_SECONDS:
                yield Reason.UNSETTLED, f"{pod.key} is stuck in Terminating"
            elif pod.released and not pod.terminating:
                yield Reason.UNSETTLED, f"{pod.key} has yet to be given back to its ReplicaSet"
        if 0 < settings.min_node_age_seconds > now - node.created_at:
            yield Reason.TOO_YOUNG, f"it is under {duration_text(settings.min_node_age_seconds)} old"
        if backoff := self._snapshot.node_backoff(node):
            yield Reason.BACKED_OFF, f"its last move was undone: {backoff.why}"
