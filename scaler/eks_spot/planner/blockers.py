"""What keeps a node, whatever its removal would save."""

from shlex import quote

from eks_spot.model import keys
from eks_spot.model.cluster import Mark, Node
from eks_spot.model.durations import duration_text
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group, Market
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.headroom import holds_room_for
from eks_spot.planner.objections import Found, Objection, ends_in, kubectl, pool_of
from eks_spot.planner.pod_blockers import PodBlockers
from eks_spot.planner.records import Kept, Reason

_STUCK_SECONDS = 120
# Pods that are moved among on-demand nodes move again when spot is back, so that is for long shortages only.
_SHORT_SHORTAGE_SECONDS = 3600
_FINAL = (Reason.SYSTEM_NODE, Reason.LEAVING)
# These waits guard against churn for a small saving. A roll is made once, and with them would take days.
_NOT_FOR_A_ROLL = (Reason.TOO_YOUNG, Reason.COOLDOWN, Reason.SCALED_UP, Reason.NO_PRICE)


class Blockers:
    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        self.of_pods = PodBlockers(snapshot)
        self._snapshot, self._settings, self._cluster = snapshot, settings, snapshot.cluster

    def before_a_move(self, node: Node) -> Kept | None:
        return self._first(node, self._lasting(node)) or self._first(node, self._passing(node))

    def before_a_renewal(self, node: Node) -> Kept | None:
        return self._first(node, self._lasting(node)) or self._first(node, self._passing_in_a_roll(node))

    def during_a_move(self, node: Node, *, but_for_jobs: bool = False) -> Kept | None:
        """Leaves out what a drain itself causes for a while, such as a spent budget."""
        return self._first(node, self._lasting(node, but_for_jobs))

    def every(self, node: Node, *, renewing: bool = False) -> list[Kept]:
        """All that must be fixed before it can go. Nothing else matters on a system node, or one that is leaving."""
        found = list(self._lasting(node))
        if found and found[0].reason in _FINAL:
            del found[1:]
        elif not any(each.reason is Reason.BAD_SETTING for each in found):
            found += self._passing_in_a_roll(node) if renewing else self._passing(node)
        return [Kept(node.name, *each) for each in found]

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
        return next((Kept(node.name, *each) for each in found), None)

    def _lasting(self, node: Node, but_for_jobs: bool = False) -> Found:
        group, instance = self._snapshot.members[node.instance_id]
        if keys.SYSTEM_LABEL in node.labels:
            yield Objection(Reason.SYSTEM_NODE, "it is a system node")
        if node.being_deleted or not instance.counts:
            yield Objection(Reason.LEAVING, "it is already being removed")
        elif loss := self._snapshot.doomed.get(instance.id):
            yield Objection(Reason.LEAVING, f"AWS is about to take it away ({loss.cause})")
        if not node.ready:
            fix = f"repair it, or terminate {instance.id}. To see why: kubectl describe node {node.name}"
            yield Objection(Reason.NOT_READY, "it is not Ready", fix=fix)
        if node.cordoned and Mark.CORDONED not in node.marks:
            yield Objection(Reason.CORDONED, "someone else has cordoned it", fix=f"kubectl uncordon {node.name}")
        if node.opt_out:
            fix = f"kubectl annotate node {node.name} {node.opt_out.partition('=')[0]}-"
            yield Objection(Reason.OPTED_OUT, f"it is annotated {node.opt_out}", fix=fix)
        if group.rebalances_zones:
            detail = f"{group.name} spans zones, and AZRebalance would end other nodes undrained"
            suspend = "aws autoscaling suspend-processes --scaling-processes AZRebalance"
            fix = f"{suspend} --auto-scaling-group-name {quote(group.name)}"
            yield Objection(Reason.ZONE_REBALANCING, detail, cause=f"group {group.name}", fix=fix)
        try:
            settings = self._snapshot.settings_on(node.name, self._settings)
        except BadInput as error:
            yield Objection(Reason.BAD_SETTING, f"on {group.name}, {error}", cause=pool_of(group))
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
            detail = f"{group.name} is not wholly spot or wholly on-demand by its mixed instances policy"
            fix = (
                "give it a mixed instances policy with an on-demand share of 0 or 100%, and no on-demand base; "
                "if it has none, `eks-spot snapshot` saves what a plan needs"
            )
            yield Objection(Reason.NO_PRICE, detail, cause=f"group {group.name}", fix=fix)
        elif self._snapshot.price_of(instance.id) is None:
            detail = f"there is no {group.market} price for {instance.type} in {instance.zone}"
            yield Objection(Reason.NO_PRICE, detail, cause=f"group {group.name}")
        for pod in self._cluster.pods_on(node.name):
            if pod.needs_a_home:
                yield from () if but_for_jobs and pod.finishes else self.of_pods.passing(pod, settings)
            elif pod.stops_by and not pod.goes_with_node and now - pod.stops_by > _STUCK_SECONDS:
                fix = f"see which finalizer or volume holds it: {kubectl('describe', 'pod', pod.key)}"
                yield Objection(Reason.UNSETTLED, f"{pod.key} is stuck in Terminating", pod.key, f"pod {pod.key}", fix)
            elif pod.stops_by and (title := holds_room_for(pod, self._snapshot, settings)):
                detail = f"{pod.key} is stopping, and its room is kept for the recent peak of {title}"
                yield Objection(Reason.HEADROOM, detail, pod.key, title, ends_in(max(1, pod.stops_by - now)))
            elif pod.still_released:
                detail = f"{pod.key} has yet to be given back to its ReplicaSet"
                label = f"{kubectl('label', 'pod', pod.key)} {keys.TEMPLATE_HASH_LABEL}={pod.released}"
                yield Objection(Reason.UNSETTLED, detail, pod.key, f"pod {pod.key}", f"if no scaler is on: {label}")
        if 0 < settings.min_node_age_seconds > now - node.created_at:
            detail = f"it is under {duration_text(settings.min_node_age_seconds)} old"
            fix = ends_in(node.created_at + settings.min_node_age_seconds - now)
            yield Objection(Reason.TOO_YOUNG, detail, cause=pool_of(group), fix=fix)
        if 0 < (wait := settings.scale_up_wait_seconds) > (since := now - self._snapshot.scaled_up_at(group.pool)):
            detail = f"its pool has scaled up in the last {duration_text(wait)}"
            yield Objection(Reason.SCALED_UP, detail, cause=pool_of(group), fix=ends_in(wait - since))
        if group.market is Market.ON_DEMAND and (why := self._waits_for_spot(group)):
            yield Objection(Reason.SHORTAGE, why, cause=pool_of(group))
        if backoff := self._snapshot.node_backoff(node):
            detail = f"its last move was undone: {backoff.why}"
            yield Objection(Reason.BACKED_OFF, detail, fix=ends_in(backoff.until - now))

    def _passing_in_a_roll(self, node: Node) -> Found:
        # Of a group of no known market, it is not even known that one more in its capacity is one more node.
        unknown = self._snapshot.members[node.instance_id].group.market is None
        return (
            each
            for each in self._passing(node)
            if each.reason not in _NOT_FOR_A_ROLL or (unknown and each.reason is Reason.NO_PRICE)
        )

    def _waits_for_spot(self, group: Group) -> str:
        snapshot = self._snapshot
        if shortage := snapshot.shortage(group):
            brief = snapshot.now - shortage.since < _SHORT_SHORTAGE_SECONDS
            return f"its pool is short of spot: {shortage.why}" if brief else ""
        return "its pool has a spot node on trial" if snapshot.spot_launches_left.get(group.kin) == 0 else ""
