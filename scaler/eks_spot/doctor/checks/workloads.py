"""Rules about what runs on the nodes."""

from collections import Counter

from eks_spot.doctor.checks.check import Check, Found, Results
from eks_spot.doctor.evidence import Evidence
from eks_spot.doctor.examination import Topic
from eks_spot.model import keys
from eks_spot.model.pods import Pod
from eks_spot.rules import workloads
from eks_spot.rules.mistake import Fault


def budget_blocks_eviction(evidence: Evidence) -> Results:
    evidence.need(Topic.BUDGETS, Topic.WORKLOADS)
    cluster, covered = evidence.cluster, Counter[str]()
    for pod in (each for each in cluster.pods if each.needs_a_home):
        covered.update(found := sorted(each.key for each in cluster.budgets_of(pod)))
        if len(found) > 1:
            yield Found(f"PodDisruptionBudget {found[0]}", workloads.second_budget(found[1], evidence.workload_of(pod)))
    for budget in (each for each in cluster.budgets if covered[each.key]):
        subject = f"PodDisruptionBudget {budget.key}"
        if budget.forbids_all:
            yield Found(subject, Fault("never allows an eviction", workloads.LOOSEN_BUDGET))
        elif not budget.allowed and budget.desired >= covered[budget.key]:
            # Something may yet scale the workload up.
            fault = Fault(f"needs {budget.desired} pods, and has only {covered[budget.key]}", workloads.LOOSEN_BUDGET)
            yield Found(subject, fault, mild=True)


def no_requests(evidence: Evidence) -> Results:
    for pod in _users_pods(evidence):
        asked = pod.pod_class.requests
        if missing := [name for name, amount in (("cpu", asked.cpu), ("memory", asked.memory)) if not amount]:
            yield Found(evidence.workload_of(pod), workloads.unrequested(missing, "its pods"))


def single_replica_on_spot(evidence: Evidence) -> Results:
    evidence.need(Topic.NODES)
    cluster, judged_apart = evidence.cluster, {str(each.id) for each in evidence.examination.autoscalers}
    fault = Fault("has one replica, on a spot node", "run two, or give it a node selector for on-demand nodes")
    for pod in (each for each in _users_pods(evidence) if each.node in evidence.spot_nodes):
        workload = cluster.workload_of.get(pod.owner)
        is_single = workload and workload.replicas == 1 and not cluster.is_rolling_out(workload)
        if is_single and (subject := evidence.workload_of(pod)) not in judged_apart:
            yield Found(subject, fault)


def _users_pods(evidence: Evidence) -> list[Pod]:
    """EKS's own add-ons are not the user's to change."""
    evidence.need(Topic.WORKLOADS)
    return [pod for pod in evidence.cluster.pods if pod.needs_a_home and pod.namespace != keys.NAMESPACE]


CHECKS = (
    Check(workloads.BUDGET_BLOCKS_EVICTION, budget_blocks_eviction),
    Check(workloads.NO_REQUESTS, no_requests),
    Check(workloads.SINGLE_REPLICA_ON_SPOT, single_replica_on_spot),
)
