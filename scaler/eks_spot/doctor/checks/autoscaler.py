"""Rules about the Cluster Autoscaler: that one runs, that it is at work, and how it is set up."""

from collections.abc import Iterator
from itertools import combinations

from eks_spot.doctor.checks.check import Check, Found, Results, age_text, each_of, kubectl, logs_of
from eks_spot.doctor.evidence import Evidence
from eks_spot.doctor.examination import Autoscaler, Status, Topic
from eks_spot.model import keys
from eks_spot.monitoring.autoscaler import STALE_SECONDS
from eks_spot.rules import autoscaler as shared
from eks_spot.rules.mistake import Fault, Mistake, NotChecked

AUTOSCALER_MISSING = Mistake(
    "autoscaler-missing",
    "No Cluster Autoscaler, or one that finds no group",
    "Nothing adds a node for a pending pod.",
    broken=True,
)
AUTOSCALER_STALE = Mistake(
    "autoscaler-stale",
    "A status that is five minutes old, missing, still `Initializing`, or `Unhealthy`",
    "An autoscaler that waits for a list which it may not read adds no node, and passes its health check.",
    broken=True,
)
SECOND_AUTOSCALER = Mistake(
    "second-autoscaler",
    "Two autoscalers on one group; a warning for Karpenter or Auto Mode beside one",
    "Each buys a node for the same pod, and removes the nodes that the other counts on.",
    broken=True,
)

_KARPENTERS_LABELS = {"karpenter.sh/nodepool", "karpenter.sh/provisioner-name"}
_READ_ITS_LOG = "look in its log for a missing right, or a flag that it refuses"
_DIVIDE = "keep one, or taint each one's nodes so that no pod suits both"


def autoscaler_missing(evidence: Evidence) -> Results:
    examination = evidence.examination
    if evidence.running_autoscalers:
        for each in evidence.autoscalers:
            if not (each.discovery_tags or each.named_groups):
                tags = f"{keys.ENABLED_TAG},{keys.cluster_tag(evidence.name or 'CLUSTER')}"
                remedy = f"add --node-group-auto-discovery=asg:tag={tags}"
                yield Found(str(each.id), Fault("is given no groups", remedy))
            elif not each.groups:
                evidence.need(Topic.GROUPS)
                remedy = "make its --node-group-auto-discovery or --nodes agree with the groups"
                yield Found(str(each.id), Fault("finds no group", remedy))
        return
    for each in examination.autoscalers:
        command = kubectl("scale", each.namespace, f"deployment/{each.name}", "--replicas=1")
        yield Found(str(each.id), Fault("is scaled to zero", "scale it up"), command)
    # One that runs elsewhere writes its status all the same.
    if not examination.autoscalers and not any(map(_is_fresh, examination.statuses)):
        evidence.need(Topic.CONTROLLERS, Topic.STATUS)
        remedy = "install one with the component ClusterAutoscaler, or with `eks-spot manifests`"
        yield Found("the cluster", Fault("runs no Cluster Autoscaler", remedy))


def autoscaler_stale(evidence: Evidence) -> Results:
    if evidence.running_autoscalers:
        yield from each_of(evidence.running_autoscalers, lambda each: _stale(each, evidence))
        return
    evidence.need(Topic.STATUS)
    if not evidence.examination.statuses:
        raise NotChecked("no autoscaler has written a status")
    for status in evidence.examination.statuses:
        if problem := _trouble(status):
            subject = f"the autoscaler of {status.namespace}"
            yield Found(subject, problem, mild=status.initializing and _is_fresh(status))


def _stale(autoscaler: Autoscaler, evidence: Evidence) -> Iterator[Found]:
    if autoscaler.unsettled or not autoscaler.status_map:
        raise NotChecked(f"{autoscaler.id}: {autoscaler.unsettled or 'it is told to write no status'}")
    place = autoscaler.home, autoscaler.status_map
    status = {(each.namespace, each.name): each for each in evidence.examination.statuses}.get(place)
    if not status:
        evidence.need(Topic.STATUS)
    if not status or (status.initializing and _is_fresh(status)):
        started = [pod.created_at for pod in evidence.pods_of(autoscaler)]
        if started and evidence.now - max(started) < STALE_SECONDS:
            raise NotChecked(f"{autoscaler.id} has only just started")
    fault = _trouble(status) if status else Fault(f"has written no ConfigMap {'/'.join(place)}", _READ_ITS_LOG)
    if fault:
        yield Found(str(autoscaler.id), fault, logs_of(autoscaler))


def _is_fresh(status: Status) -> bool:
    return status.age_seconds is not None and status.age_seconds <= STALE_SECONDS


def _trouble(status: Status) -> Fault | None:
    if status.age_seconds is None:
        raise NotChecked(f"ConfigMap {status.namespace}/{status.name} has no time that can be read")
    if not _is_fresh(status):
        return Fault(f"last wrote its status {age_text(status.age_seconds)} ago", _READ_ITS_LOG)
    if status.initializing:
        return Fault("still says that it is initializing", _READ_ITS_LOG)
    if status.report and status.report.unhealthy:
        return Fault("has stopped scaling, as too many nodes are unready", "mend or delete those nodes")
    return None


def second_autoscaler(evidence: Evidence) -> Results:
    examination, running = evidence.examination, evidence.running_autoscalers
    if running or examination.statuses or not evidence.knows(Topic.CONTROLLERS):
        for karpenter in examination.karpenters:
            yield Found(str(karpenter.id), Fault("runs beside the Cluster Autoscaler", _DIVIDE), mild=True)
        has_its_nodes = any(_KARPENTERS_LABELS & each.labels.keys() for each in evidence.cluster.nodes)
        if has_its_nodes and not examination.karpenters:
            yield Found("the cluster", Fault("also has nodes of Karpenter or EKS Auto Mode", _DIVIDE), mild=True)
    for one, other in combinations(evidence.autoscalers if len(running) > 1 else (), 2):
        if one.lease and (one.home, one.lease) == (other.home, other.lease):
            fault = Fault(f"shares its Lease with {other.id}, so either may be the one that acts", "remove one")
            yield Found(str(one.id), fault)
        elif common := sorted({*one.groups} & {*other.groups}):
            fault = Fault(f"and {other.id} both resize {common[0]}", "remove one, or give each groups of its own")
            yield Found(str(one.id), fault)
        else:
            evidence.need(Topic.GROUPS)
    if not running:
        # Their statuses give them away even where their Deployments are out of sight.
        for first, second in combinations(filter(_is_fresh, examination.statuses), 2):
            fault = Fault(f"runs beside that of {second.namespace}", "remove one, or give each groups of its own")
            yield Found(f"the autoscaler of {first.namespace}", fault, mild=True)
    evidence.need(Topic.CONTROLLERS)


def price_expander(evidence: Evidence) -> Results:
    return (Found(str(each.id), shared.BY_PRICE) for each in evidence.autoscalers if "price" in each.expanders)


def autoscaler_version(evidence: Evidence) -> Results:
    def judge(autoscaler: Autoscaler) -> Iterator[Found]:
        evidence.need(Topic.KUBERNETES_VERSION)
        for fault in shared.other_version(autoscaler.tag, evidence.examination.kubernetes_version):
            yield Found(str(autoscaler.id), fault)

    evidence.need_autoscaler()
    return each_of(evidence.running_autoscalers, judge)


def autoscaler_on_spot(evidence: Evidence) -> Results:
    evidence.need_autoscaler()
    evidence.need(Topic.NODES, Topic.WORKLOADS)
    for each in evidence.running_autoscalers:
        if not (nodes := {pod.node for pod in evidence.pods_of(each) if pod.node}):
            yield NotChecked(f"{each.id} has no pod on a node")
        elif on_spot := nodes & evidence.spot_nodes:
            yield Found(str(each.id), Fault(f"runs on the spot node {min(on_spot)}", shared.KEEP_OFF_SPOT))


CHECKS = (
    Check(AUTOSCALER_MISSING, autoscaler_missing),
    Check(AUTOSCALER_STALE, autoscaler_stale),
    Check(SECOND_AUTOSCALER, second_autoscaler),
    Check(shared.PRICE_EXPANDER, price_expander),
    Check(shared.AUTOSCALER_VERSION, autoscaler_version),
    Check(shared.AUTOSCALER_ON_SPOT, autoscaler_on_spot),
)
