"""A workload's only replica: whether it is given a successor first, and when that cannot be done."""

from collections.abc import Iterator

from eks_spot.model import keys
from eks_spot.model.cluster import Cluster
from eks_spot.model.pods import Pod, PodSelector
from eks_spot.model.settings import Settings, SingleReplicas
from eks_spot.model.workloads import Workload


def treatment(pod: Pod, cluster: Cluster, settings: Settings) -> SingleReplicas | None:
    """None unless it is the only replica. An annotation that cannot be read keeps the pod where it is."""
    workload = cluster.workload_of.get(pod.owner)
    if workload is None or workload.replicas > 1:
        return None
    written = pod.when_single.strip().lower()
    named = (each for each in SingleReplicas if each == written)
    return next(named, SingleReplicas.KEEP) if written else settings.single_replicas


def surges(pod: Pod, cluster: Cluster, settings: Settings) -> bool:
    return treatment(pod, cluster, settings) is SingleReplicas.SURGE


def why_not_doubled(pod: Pod, workload: Workload, cluster: Cluster) -> Iterator[tuple[str, str, str]]:
    """Each with the object that is the cause, and what would lift it."""
    deployment = cluster.deployment_of.get(workload.parent)
    if deployment is None or not (pod.released or keys.TEMPLATE_HASH_LABEL in pod.labels):
        yield "only a Deployment's pod can be given a successor first", workload.title, "run two replicas"
    elif deployment.never_doubles:
        yield f"its Deployment has {deployment.never_doubles}", workload.title, "use RollingUpdate with a maxSurge of 1"
    if cluster.is_rolling_out(workload):
        yield "it is in a rollout", workload.title, "let the rollout end"
    for claim in cluster.single_writer_claims(pod):
        yield f"its volume {claim.key} has room for one writer", f"volume {claim.key}", "use a ReadWriteMany volume"
    unselect = f"take {keys.TEMPLATE_HASH_LABEL} out of its selector"
    for service in cluster.services_of(pod):
        if _selects_by_hash(service.pods):
            cause = f"Service {service.key}"
            yield f"the {cause} selects it by {keys.TEMPLATE_HASH_LABEL}", cause, unselect
    for budget in cluster.budgets_of(pod):
        if _selects_by_hash(budget.pods):
            cause = f"budget {budget.key}"
            yield f"the {cause} selects it by {keys.TEMPLATE_HASH_LABEL}", cause, unselect


def full_quota(pod: Pod, cluster: Cluster) -> str:
    successor = cluster.successor_of(pod)
    quotas = cluster.quotas_in(pod.namespace)
    lacking = ((quota.key, limit) for quota in quotas if (limit := quota.lacks_room_for(successor)))
    return next((f"the quota {key} has too little {limit} left for a second pod" for key, limit in lacking), "")


def _selects_by_hash(selector: PodSelector) -> bool:
    return any(each.key == keys.TEMPLATE_HASH_LABEL for each in selector.selector)
