"""A trace's pods as the Kubernetes objects that would make them."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from eks_spot.model import keys
from eks_spot.model.cluster import Cluster
from eks_spot.model.pods import Owner, Plea, Pod, PodClass, PodRules, Spread, Term
from eks_spot.model.selectors import Toleration, selecting
from eks_spot.model.settings import OptOut
from eks_spot.model.trace import NODE_AGENTS, PodKind, TracePod
from eks_spot.model.workloads import DaemonSet, Deployment, Workload
from eks_spot.sim.clock import Clock
from eks_spot.sim.kubernetes import Kubernetes

_NAMESPACE = "trace"
_DAEMONS_ID = Owner("DaemonSet", keys.NAMESPACE, "node-agents")
_DAEMONS = PodClass(NODE_AGENTS, tolerations=(Toleration("", "Exists"),))
_NOT_TO_BE_EVICTED = (Plea(OptOut.AUTOSCALER, f"{keys.SAFE_TO_EVICT}=false"),)


def empty_cluster() -> Cluster:
    pod = Pod(namespace=_DAEMONS_ID.namespace, name="", uid="", owner=_DAEMONS_ID, pod_class=_DAEMONS)
    return Cluster(daemon_sets=[DaemonSet(_DAEMONS_ID, pod)])


class _Job(NamedTuple):
    template: Pod
    seconds: float


class Workloads:
    """A service is a Deployment that is scaled as its pods start and end. A Job runs until it has had its time."""

    def __init__(self, trace: Sequence[TracePod], kubernetes: Kubernetes, clock: Clock, protects_jobs: bool) -> None:
        self.seconds_of_work_lost = 0.0
        self.services = defaultdict[str, dict[Owner, None]](dict)
        """Those that should have a pod now, each with a ReplicaSet for every size of pod."""
        self._kubernetes, self._clock, self._protects_jobs = kubernetes, clock, protects_jobs
        self._jobs: dict[Owner | None, _Job] = {}
        self._templates: dict[object, Pod] = {}
        self._disrupted = {"evicted": 0, "killed": 0}
        kubernetes.on_start = self._started
        end = max(pod.end for pod in trace)
        # Ends come first, so that a pod which replaces another at one moment needs no room beside it.
        for pod in sorted(trace, key=lambda pod: pod.end):
            if pod.kind is PodKind.SERVICE and pod.start < pod.end < end:
                clock.after(pod.end, partial(self._scale, pod, -1))
        for number, pod in enumerate(trace):
            if pod.start < pod.end:
                start = (
                    partial(self._scale, pod, +1) if pod.kind is PodKind.SERVICE else partial(self._add, pod, number)
                )
                clock.after(pod.start, start)

    def restart_jobs(self) -> None:
        """Those whose pods have lost their nodes."""
        for how, seen in self._disrupted.items():
            pods: list[Pod] = getattr(self._kubernetes, how)
            self._disrupted[how] = len(pods)
            for pod in pods[seen:]:
                if job := self._jobs.get(pod.owner):
                    self.seconds_of_work_lost += self._clock.now - pod.changed_at if pod.ready else 0
                    self._kubernetes.create(job.template)

    def _add(self, pod: TracePod, number: int) -> None:
        owner = Owner("Job", _NAMESPACE, f"{pod.workload}-{number}")
        template = _template(pod, owner, pleas=_NOT_TO_BE_EVICTED if self._protects_jobs else ())
        self._jobs[owner] = _Job(template, pod.end - pod.start)
        self._kubernetes.create(template)

    def _started(self, pod: Pod) -> None:
        if job := self._jobs.get(pod.owner):
            self._clock.after(job.seconds, partial(self._finish, pod.uid))

    def _finish(self, uid: str) -> None:
        if (pod := self._kubernetes.pods.get(uid)) and not pod.terminating:
            del self._jobs[pod.owner]
            self._kubernetes.forget(uid)

    def _scale(self, pod: TracePod, change: int) -> None:
        kubernetes, template = self._kubernetes, self._service_template(pod)
        owner = template.owner
        assert owner
        parent = owner._replace(kind="Deployment")
        if owner not in kubernetes.workloads:
            kubernetes.templates[owner] = template
            kubernetes.workloads[owner] = Workload(id=owner, replicas=0, parent=parent)
            deployments = [*kubernetes.fixed.deployments, Deployment(id=parent)]
            kubernetes.fixed = dataclasses.replace(kubernetes.fixed, deployments=deployments)
            self.services[pod.workload][owner] = None
        if replicas := kubernetes.workloads[owner].replicas + change:
            kubernetes.scale(owner, replicas)
            return
        kubernetes.delete(parent)
        del self.services[pod.workload][owner]
        if not self.services[pod.workload]:
            del self.services[pod.workload]

    def _service_template(self, pod: TracePod) -> Pod:
        if (key := (pod.workload, pod.requests, pod.max_per_node)) not in self._templates:
            owner = Owner("ReplicaSet", _NAMESPACE, f"{pod.workload}-{len(self._templates)}")
            self._templates[key] = _template(pod, owner)
        return self._templates[key]


def _template(pod: TracePod, owner: Owner, pleas: tuple[Plea, ...] = ()) -> Pod:
    is_job = pod.kind is PodKind.JOB
    return Pod(
        namespace=_NAMESPACE,
        name="",
        uid="",
        owner=owner,
        pod_class=class_of(pod),
        labels={"app": pod.workload} | ({} if is_job else {keys.TEMPLATE_HASH_LABEL: "trace"}),
        required=_rules(pod),
        finishes=is_job,
        pleas=pleas,
    )


def class_of(pod: TracePod) -> PodClass:
    """EKS gives a pod that asks for a GPU the toleration for it."""
    tolerations = (Toleration(keys.GPU, "Exists", effect="NoSchedule"),) if pod.requests.gpus else ()
    return PodClass(pod.requests._replace(pods=1), tolerations=tolerations)


def _rules(pod: TracePod) -> PodRules:
    if not pod.max_per_node:
        return PodRules()
    term = Term(selecting({"app": pod.workload}), keys.HOSTNAME_LABEL, frozenset([_NAMESPACE]))
    if pod.max_per_node == 1:
        return PodRules(repels=(term,))
    # While there are fewer nodes than minDomains, the skew is counted from zero.
    return PodRules(spreads=(Spread(term=term, max_skew=pod.max_per_node, min_domains=2**31 - 1),))
