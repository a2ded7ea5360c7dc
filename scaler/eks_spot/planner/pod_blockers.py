"""What about a pod keeps its node."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from eks_spot.model import keys
from eks_spot.model.errors import listed
from eks_spot.model.pods import Plea, Pod
from eks_spot.model.settings import OptOut, Settings, SingleReplicas
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.workloads import Budget, Workload
from eks_spot.planner.objections import Found, Objection, ends_in, kubectl, workload_of
from eks_spot.planner.records import NOTHING_TO_DO, Reason
from eks_spot.planner.singles import full_quota, surges, treatment, why_not_doubled
from eks_spot.scheduling.census import needs_namespace_labels
from eks_spot.scheduling.gates import CORDON, tolerates

_REPLICATING = ("ReplicaSet", "ReplicationController", "StatefulSet")
# An unready pod may be starting. After this long it is taken to be broken, and loses nothing by a move.
_STARTING_SECONDS = 1800
_OR_A_GAP = f", or accept a gap with the pod annotation {keys.SINGLE_REPLICA}=evict"


class PodBlockers:
    """Each method takes the settings of the pool that the pod is in."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._cluster = snapshot, snapshot.cluster

    def pleas(self, pod: Pod, settings: Settings) -> Found:
        if not pod.pleas:
            return
        heeded = [
            plea
            for plea in pod.pleas
            # Karpenter heeds a DaemonSet's pod too. The autoscaler does not.
            if plea.kind is OptOut.KARPENTER or not pod.goes_with_node
            if plea.kind not in settings.ignore_opt_outs and plea.until > self._snapshot.now
        ]
        if heeded:
            detail = f"{pod.key} is annotated {listed(plea.text for plea in heeded)}"
            yield self._over(pod, Reason.OPTED_OUT, detail, self._fix_of_pleas(heeded))

    def lasting(self, pod: Pod, settings: Settings) -> Found:
        yield from self.pleas(pod, settings)
        if pod.owner is None:
            if not settings.may_move_kind("Pod"):
                fix = "run it under a Deployment or, if it may be lost, add Pod to movable_kinds"
                yield self._over(pod, Reason.NOT_REPLICATED, f"{pod.key} has no controller to replace it", fix)
        elif pod.owner.kind not in _REPLICATING:
            if not settings.may_move_kind(kind := pod.owner.kind):
                detail = f"{pod.key} belongs to a {kind}, which would lose its work"
                fix = f"if it may be restarted, add {kind} to movable_kinds"
                yield self._over(
                    pod, Reason.NOT_REPLICATED, detail, f"let it finish or, {fix}" if pod.finishes else fix
                )
        elif workload := self._cluster.workload_of.get(pod.owner):
            yield from self._by_workload(pod, workload, settings)
        else:
            fix = f"put the {pod.owner.kind} in the snapshot or, if it is gone, delete the pod"
            yield self._over(pod, Reason.NOT_REPLICATED, f"{pod.key} belongs to {pod.owner}, which was not found", fix)
        if pod.local_volume and not settings.evict_local_data:
            detail = f"{pod.key} keeps data on the node, in volume {pod.local_volume}"
            yield self._over(pod, Reason.LOCAL_DATA, detail, _fix_of_local_data(pod))
        for what, fix in self._unjudged(pod):
            yield self._over(pod, Reason.UNJUDGED_RULE, f"{pod.key} {what}", fix)

    def passing(self, pod: Pod, settings: Settings) -> Found:
        """What a drain causes by itself for a while, such as a spent budget."""
        surging = surges(pod, self._cluster, settings)
        budgets = self._cluster.budgets_of(pod)
        if len(budgets) > 1 and pod.started:
            detail = f"{pod.key} is under {len(budgets)} budgets, so the eviction API refuses it"
            cause = f"budgets {listed(sorted(budget.key for budget in budgets))}"
            yield Objection(Reason.BUDGET, detail, pod.key, cause, "delete all but one, or narrow their selectors")
        elif budgets and not settings.wait_for_budgets and (why := self.budget_refusal(pod, surging)):
            yield Objection(Reason.BUDGET, why, pod.key, f"budget {budgets[0].key}", _fix_of_budget(budgets[0]))
        if not (workload := self._cluster.workload_of.get(pod.owner)):
            return
        if surging and (why := full_quota(pod, self._cluster)):
            detail = f"{pod.key} is the only replica of {workload.title}, and {why}"
            cause = f"the quota of {pod.namespace}"
            yield Objection(Reason.SINGLE_REPLICA, detail, pod.key, cause, f"raise the quota{_OR_A_GAP}")
        # Not a lasting reason, as every change of scale causes it for a moment.
        deployment = self._cluster.deployment_of.get(workload.parent)
        if deployment and deployment.stale and not settings.move_during_rollouts:
            yield self._over(pod, Reason.UNSETTLED, f"{workload.title} has just been changed")
        broken = not pod.ready and self._snapshot.now - pod.changed_at > _STARTING_SECONDS
        ready = len(self._snapshot.available_replicas(pod.owner))
        if ready < workload.replicas and (
            not (broken or settings.move_during_rollouts) or self.shortage(pod, settings)
        ):
            detail = f"{workload.title} has {ready} of {workload.replicas} replicas ready"
            yield self._over(pod, Reason.UNSETTLED, detail, _fix_of_unready(pod))
        if why := self._short_fellow(pod, workload):
            yield self._over(pod, Reason.UNSETTLED, why, _fix_of_unready(pod))
        if (left := self._snapshot.state.cooldowns.get(workload.title, 0) - self._snapshot.now) > 0:
            yield self._over(pod, Reason.COOLDOWN, f"{workload.title} was moved a short while ago", ends_in(left))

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
            fix = "let the rollout end, or set move_during_rollouts=true"
            yield self._over(pod, Reason.UNSETTLED, f"{workload.title} is in a rollout", fix)
        only = f"{pod.key} is the only replica of {workload.title}"
        match treatment(pod, self._cluster, settings):
            case SingleReplicas.KEEP:
                annotated = f", and is annotated {keys.SINGLE_REPLICA}={pod.when_single}" if pod.when_single else ""
                choice = f"change {keys.SINGLE_REPLICA}" if pod.when_single else "set single_replicas"
                fix = f"run two replicas, or {choice} to surge or evict"
                yield self._over(pod, Reason.SINGLE_REPLICA, only + annotated, fix)
            case SingleReplicas.SURGE:
                for why, cause, fix in why_not_doubled(pod, workload, self._cluster):
                    yield Objection(Reason.SINGLE_REPLICA, f"{only}, and {why}", pod.key, cause, fix + _OR_A_GAP)
        if workload.pinned:
            fix = "use a nodeSelector in place of its template's nodeName"
            yield self._over(pod, Reason.UNJUDGED_RULE, f"{pod.key} is tied to its node by nodeName", fix)

    def _unjudged(self, pod: Pod) -> Iterator[tuple[str, str]]:
        """Each with its fix, if there is a better one than the usual."""
        if all(tolerates(pod.pod_class, taint) for taint in CORDON):
            yield "tolerates every taint, so it could come straight back", "give each of its tolerations a key"
        if pod.pod_class.unjudged:
            yield f"has {pod.pod_class.unjudged}, which the scaler cannot judge", ""
        if not self._cluster.namespaces and any(map(needs_namespace_labels, pod.required.attracts)):
            yield "has a namespaceSelector, and no namespace's labels are known", "put the Namespaces in the snapshot"
        for claim in self._cluster.single_writer_claims(pod):
            if self._writers[claim.key] > 1:
                fix = "give each pod its own volume, or use a ReadWriteMany one"
                yield f"shares the volume {claim.key}, which only one node can have, with another pod", fix

    def _over(self, pod: Pod, reason: Reason, detail: str, fix: str = "") -> Objection:
        return Objection(reason, detail, pod.key, workload_of(pod, self._cluster), fix)

    def _fix_of_pleas(self, pleas: list[Plea]) -> str:
        if (until := max(plea.until for plea in pleas)) < math.inf:
            return ends_in(until - self._snapshot.now)
        annotations = listed(plea.text.partition("=")[0] for plea in pleas)
        return f"take {annotations} off its pods, or add {listed(plea.kind for plea in pleas)} to ignore_opt_outs"

    @cached_property
    def _writers(self) -> Counter[str]:
        running = (pod for pod in self._cluster.pods if pod.node and not pod.terminating)
        return Counter(f"{pod.namespace}/{name}" for pod in running for name in pod.claims)


def _fix_of_local_data(pod: Pod) -> str:
    if pod.local_volume in pod.claims:
        return "use network storage, such as EBS, in place of a local PersistentVolume"
    annotation = f"{keys.SAFE_TO_EVICT_VOLUMES}={pod.local_volume}"
    return f"if the data may be lost, annotate its pods {annotation}, or set evict_local_data=true"


def _fix_of_budget(budget: Budget) -> str:
    if budget.stale and not budget.forbids_all:
        return f"{NOTHING_TO_DO}it ends once Kubernetes has counted its pods"
    remedy = "let one pod be unavailable" if budget.forbids_all else "add a ready replica, or relax the budget"
    return f"{remedy}: {kubectl('edit', 'pdb', budget.key)}"


def _fix_of_unready(pod: Pod) -> str:
    return f"wait for the rest, or see why they are not ready: kubectl get pods -n {pod.namespace}"
