"""What about a pod keeps its node."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from eks_spot.model import keys
from eks_spot.model.pods import Pod
from eks_spot.model.settings import OptOut, Settings, SingleReplicas
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.workloads import Workload
from eks_spot.planner.records import Reason
from eks_spot.planner.singles import full_quota, surges, treatment, why_not_doubled
from eks_spot.scheduling.census import needs_namespace_labels
from eks_spot.scheduling.gates import CORDON, tolerates

Found = Iterator[tuple[Reason, str]]

_REPLICATING = ("ReplicaSet", "ReplicationController", "StatefulSet")
# An unready pod may be starting. After this long it is taken to be broken, and loses nothing by a move.
_STARTING_SECONDS = 1800


class PodBlockers:
    """Each method takes the settings of the pool that the pod is in."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._cluster = snapshot, snapshot.cluster

    def pleas(self, pod: Pod, settings: Settings) -> Found:
        for plea in pod.pleas:
            # Karpenter heeds a DaemonSet's pod too. The autoscaler does not.
            counts = plea.kind is OptOut.KARPENTER or not pod.goes_with_node
            if counts and plea.kind not in settings.ignore_opt_outs and plea.until > self._snapshot.now:
                yield Reason.OPTED_OUT, f"{pod.key} is annotated {plea.text}"

    def lasting(self, pod: Pod, settings: Settings) -> Found:
        yield from self.pleas(pod, settings)
        if pod.owner is None:
            if not settings.may_move_kind("Pod"):
                yield Reason.NOT_REPLICATED, f"{pod.key} has no controller to replace it"
        elif pod.owner.kind not in _REPLICATING:
            if not settings.may_move_kind(pod.owner.kind):
                yield Reason.NOT_REPLICATED, f"{pod.key} belongs to a {pod.owner.kind}, which would lose its work"
        elif workload := self._cluster.workload_of.get(pod.owner):
            yield from self._by_workload(pod, workload, settings)
        else:
            yield Reason.NOT_REPLICATED, f"{pod.key} belongs to {pod.owner}, which was not found"
        if pod.local_volume and not settings.evict_local_data:
            yield Reason.LOCAL_DATA, f"{pod.key} keeps data on the node, in volume {pod.local_volume}"
        yield from ((Reason.UNJUDGED_RULE, f"{pod.key} {what}") for what in self._unjudged(pod))

    def passing(self, pod: Pod, settings: Settings) -> Found:
        """What a drain causes by itself for a while, such as a spent budget."""
        surging = surges(pod, self._cluster, settings)
        budgets = self._cluster.budgets_of(pod)
        if len(budgets) > 1 and pod.started:
            yield Reason.BUDGET, f"{pod.key} is under {len(budgets)} budgets, so the eviction API refuses it"
        elif budgets and not settings.wait_for_budgets and (why := self.budget_refusal(pod, surging)):
            yield Reason.BUDGET, why
        if not (workload := self._cluster.workload_of.get(pod.owner)):
            return
        if surging and (why := full_quota(pod, self._cluster)):
            yield Reason.SINGLE_REPLICA, f"{pod.key} is the only replica of {workload.title}, and {why}"
        # Not a lasting reason, as every change of scale causes it for a moment.
        deployment = self._cluster.deployment_of.get(workload.parent)
        if deployment and deployment.stale and not settings.move_during_rollouts:
            yield Reason.UNSETTLED, f"{workload.title} has just been changed"
        broken = not pod.ready and self._snapshot.now - pod.changed_at > _STARTING_SECONDS
        ready = len(self._snapshot.available_replicas(pod.owner))
        at_once = (broken or settings.move_during_rollouts) and not self.shortage(pod, settings)
        if ready < workload.replicas and not at_once:
            yield Reason.UNSETTLED, f"{workload.title} has {ready} of {workload.replicas} replicas ready"
        if why := self._short_fellow(pod, workload):
            yield Reason.UNSETTLED, why
        if self._snapshot.state.cooldowns.get(workload.title, 0) > self._snapshot.now:
            yield Reason.COOLDOWN, f"{workload.title} was moved a short while ago"

    def shortage(self, pod: Pod, settings: Settings) -> str:
        """Why its workload cannot spare it just now."""
        workload, how = self._cluster.workload_of.get(pod.owner), treatment(pod, self._cluster, settings)
        available = self._snapshot.available_replicas(pod.owner)
        others = sum(each.uid != pod.uid for each in available)
        replicas = workload.replicas if workload else len(self._cluster.replicas_of(pod.owner))
        if how is SingleReplicas.SURGE:
            # A successor that is as broken as the pod would never let it go.
            short = len(available) == others
        elif how is SingleReplicas.EVICT or not pod.ready or (workload is None and (pod.finishes or replicas < 2)):
            short = False
        else:
            # A quarter is what a Deployment's own rollout takes down. Any other kind may hold a quorum.
            stateless = workload is not None and workload.id.kind != "StatefulSet"
            short = others < max(1, replicas - (max(1, replicas // 4) if stateless else 1))
        return f"{len(available)} of {replicas} replicas are ready" if short else self._short_fellow(pod, workload)

    def budget_refusal(self, pod: Pod, surging: bool) -> str:
        for budget in self._cluster.budgets_of(pod):
            if surging and budget.forbids_all:
                return f"{budget.key} never allows a disruption"
            # Its successor will be one more healthy pod than the budget needs.
            made_good = surging and not budget.stale and budget.healthy >= budget.desired > 0
            if not made_good and (why := budget.refusal(pod)):
                return why
        return ""

    def _short_fellow(self, pod: Pod, workload: Workload | None) -> str:
        for fellow in self._cluster.fellows_of(workload) if workload and pod.ready else ():
            if (ready := len(self._snapshot.available_replicas(fellow.id))) < fellow.replicas:
                return f"{fellow.id}, of the same {fellow.title}, has {ready} of {fellow.replicas} replicas ready"
        return ""

    def _by_workload(self, pod: Pod, workload: Workload, settings: Settings) -> Found:
        if self._cluster.is_rolling_out(workload) and not settings.move_during_rollouts:
            yield Reason.UNSETTLED, f"{workload.title} is in a rollout"
        only = f"{pod.key} is the only replica of {workload.title}"
        match treatment(pod, self._cluster, settings):
            case SingleReplicas.KEEP:
                annotated = f", and is annotated {keys.SINGLE_REPLICA}={pod.when_single}" if pod.when_single else ""
                yield Reason.SINGLE_REPLICA, only + annotated
            case SingleReplicas.SURGE:
                for why in why_not_doubled(pod, workload, self._cluster):
                    yield Reason.SINGLE_REPLICA, f"{only}, and {why}"
        if workload.pinned:
            yield Reason.UNJUDGED_RULE, f"{pod.key} is tied to its node by nodeName"

    def _unjudged(self, pod: Pod) -> Iterator[str]:
        if all(tolerates(pod.pod_class, taint) for taint in CORDON):
            yield "tolerates every taint, so it could come straight back"
        if pod.pod_class.unjudged:
            yield f"has {pod.pod_class.unjudged}, which the scaler cannot judge"
        if not self._cluster.namespaces and any(map(needs_namespace_labels, pod.required.attracts)):
            yield "has a namespaceSelector, and no namespace's labels are known"
        for claim in self._cluster.single_writer_claims(pod):
            if self._writers[claim.key] > 1:
                yield f"shares the volume {claim.key}, which only one node can have, with another pod"

    @cached_property
    def _writers(self) -> Counter[str]:
        running = (pod for pod in self._cluster.pods if pod.node and not pod.terminating)
        return Counter(f"{pod.namespace}/{name}" for pod in running for name in pod.claims)
