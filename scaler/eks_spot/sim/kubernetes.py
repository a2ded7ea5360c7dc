"""The control plane: workload controllers, the scheduler, kubelets, volumes and the eviction API."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.cluster import MARK_TAINTS, Cluster, Mark, Node
from eks_spot.model.pods import Owner, Pod, PodClass
from eks_spot.model.selectors import Taint
from eks_spot.model.storage import EBS_DRIVER, Attachment
from eks_spot.model.workloads import Budget
from eks_spot.scheduling.gates import Gate
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.scoring import Scoring, choose
from eks_spot.sim.clock import Clock
from eks_spot.sim.journal import Journal


class Kubernetes:
    def __init__(self, cluster: Cluster, clock: Clock) -> None:
        self.scoring = Scoring.LEAST_ALLOCATED
        self.start_seconds = 20.0
        self.stop_seconds = 5.0
        self.grace_seconds = 30.0
        self.detach_seconds = 10.0
        self.on_start: Callable[[Pod], None] = lambda _: None
        self.nodes = Journal(cluster.node_named)
        self.pods = Journal(cluster.pod_with_uid)
        self.workloads = Journal({workload.id: workload for workload in cluster.workloads})
        self.attachments = list(cluster.attachments)
        self.fixed = cluster
        """For the kinds that nothing here changes, such as Services."""
        self.evicted: list[Pod] = []
        self.killed: list[Pod] = []
        """They went with their machine, and were never told to stop."""
        self.went_dark: set[Owner] = set()
        """Workloads that were at some moment left with no ready pod."""
        self.budget_floors = [(budget, self._healthy(budget) - budget.allowed) for budget in cluster.budgets]
        self.templates = {pod.owner: pod for pod in cluster.pods if pod.owner}
        self._clock, self._numbers = clock, count(1)
        self._identities: defaultdict[Owner, list[Pod]] = defaultdict(list)
        """A StatefulSet's pods that have gone. Each one's replacement has its volumes."""
        self._served: dict[str, tuple[Taint, ...]] = {}
        """The taints that each node had when the DaemonSets last looked at it."""
        self._rollouts: dict[Owner, tuple[Owner, int, int]] = {}
        """By the old ReplicaSet: the new one, how many replicas their Deployment wants, and its maxSurge."""
        self._parts: object = None
        self._cluster, self._revision = cluster, 0
        self._reconciled: Cluster | None = None

    def cluster(self) -> Cluster:
        """The same object until something changes, so that its indexes are built once."""
        nodes, pods, workloads = self.nodes, self.pods, self.workloads
        parts = self.attachments, self.budget_floors, self.fixed
        if nodes.before or pods.before or workloads.before or parts != self._parts:
            self._parts = list(self.attachments), list(self.budget_floors), self.fixed
            self._cluster = self._cluster.changed(
                gone=list(filter(None, pods.before.values())),
                come=list(filter(None, map(pods.current.get, pods.before))),
                **_unchanging(self.fixed),
                nodes=list(nodes.values()) if nodes.before else self._cluster.nodes,
                workloads=list(workloads.values()) if workloads.before else self._cluster.workloads,
                budgets=[self._counted(budget, floor) for budget, floor in self.budget_floors],
                attachments=list(self.attachments),
            )
            self._revision += 1
            for journal in (nodes, pods, workloads):
                journal.before.clear()
        return self._cluster

    def revision(self) -> int:
        self.cluster()
        return self._revision

    def ready_pods(self, owner: Owner) -> int:
        return sum(pod.serves for pod in self.cluster().pods_by_owner.get(owner, ()))

    def scale(self, owner: Owner, replicas: int) -> None:
        self.workloads[owner] = replace(self.workloads[owner], replicas=replicas)
        self._trim(owner)

    def roll_out(self, old: Owner, surge: int = 1) -> Owner:
        """Gives its Deployment a new ReplicaSet, which takes over with that maxSurge and maxUnavailable 0."""
        workload, template, template_hash = self.workloads[old], self.templates[old], f"rev{next(self._numbers)}"
        new = old._replace(name=f"{(workload.parent or old).name}-{template_hash}")
        labels = {**template.labels, keys.TEMPLATE_HASH_LABEL: template_hash}
        self.templates[new] = replace(template, owner=new, labels=labels)
        self.workloads[new] = replace(workload, id=new, replicas=0)
        self._rollouts[old] = new, workload.replicas, surge
        return new

    def is_rolling_out(self, owner: Owner) -> bool:
        return any(owner in (old, new) for old, (new, *_) in self._rollouts.items())

    def delete(self, parent: Owner) -> None:
        """A Deployment. The garbage collector follows owner references, which a released pod has lost."""
        deployments = [each for each in self.fixed.deployments if each.id != parent]
        self.fixed = dataclasses.replace(self.fixed, deployments=deployments)
        for owner in [each.id for each in self.workloads.values() if each.parent == parent]:
            self.scale(owner, 0)
            self._rollouts.pop(owner, None)
            del self.workloads[owner]

    def reconcile(self) -> None:
        """Replaces missing pods and binds pending ones."""
        if self._reconciled is (before := self.cluster()):
            return
        self._reconciled = before
        for old, rollout in list(self._rollouts.items()):
            self._roll(old, *rollout)
        cluster = self.cluster()
        for owner, workload in self.workloads.current.items():
            for _ in range(workload.replicas - _present(owner, cluster) if owner in self.templates else 0):
                self.create(self._identities[owner].pop() if self._identities[owner] else self.templates[owner])
        if self.cluster().pending_pods:
            self._schedule()
        if self.fixed.daemon_sets:
            self._start_daemons([node for node in self.nodes.values() if self._served.get(node.name) != node.taints])

    def create(self, template: Pod, node: str = "") -> Pod:
        name, now = f"{template.owner.name if template.owner else 'pod'}-sim{next(self._numbers)}", self._clock.now
        fresh = replace(template, name=name, uid=name, node=node, created_at=now, changed_at=now, stops_by=None)
        fresh = replace(fresh, scale_up_delay=0)
        pod = self.pods[name] = replace(fresh, ready=False, started=False, unschedulable=False, released="")
        if node:
            self._clock.after(self.start_seconds, partial(self._become_ready, name))
        return pod

    def join(self, node: Node) -> None:
        self.nodes[node.name] = node

    def lose(self, instance_id: str) -> None:
        for node in [node for node in self.nodes.values() if node.instance_id == instance_id]:
            del self.nodes[node.name]
            for pod in self.cluster().pods_on(node.name):
                self.killed += [pod] if pod.holds_its_node else []
                self.forget(pod.uid)
                self._note_outage(pod)

    def mark(self, name: str, wanted: frozenset[Mark]) -> None:
        if not (node := self.nodes.get(name)):
            return
        marks, labels = node.attainable(wanted), dict(node.labels)
        changing = marks ^ node.marks
        if Mark.UNLISTED in changing and not labels.pop(keys.NO_LOAD_BALANCERS_LABEL, None):
            labels[keys.NO_LOAD_BALANCERS_LABEL] = "eks-spot"
        taints = (*node.own_taints, *(taint for mark, taint in MARK_TAINTS.items() if mark in marks))
        cordoned = Mark.CORDONED in marks if Mark.CORDONED in changing else node.cordoned
        self.nodes[name] = replace(node, marks=marks, cordoned=cordoned, taints=taints, labels=labels)

    def evict(self, uid: str) -> bool:
        if not (pod := self.pods.get(uid)) or pod.terminating:
            return False
        budgets = [self._counted(budget, floor) for budget, floor in self.budget_floors if budget.pods.selects(pod)]
        if allowed := not pod.started or (len(budgets) < 2 and not any(budget.refusal(pod) for budget in budgets)):
            self.remove(pod)
        return allowed

    def remove(self, pod: Pod) -> None:
        """Whatever its budgets say."""
        self.evicted.append(pod)
        self.stop(pod)
        self._note_outage(pod)

    def release(self, pod: Pod) -> None:
        labels = dict(pod.labels)
        if template_hash := labels.pop(keys.TEMPLATE_HASH_LABEL, ""):
            self.pods[pod.uid] = replace(pod, labels=labels, released=template_hash)

    def restore(self, pod: Pod) -> None:
        self.pods[pod.uid] = replace(pod, labels={**pod.labels, keys.TEMPLATE_HASH_LABEL: pod.released}, released="")
        if pod.owner and pod.owner in self.workloads:
            self._trim(pod.owner)

    def stop(self, pod: Pod) -> None:
        self.pods[pod.uid] = replace(pod, stops_by=self._clock.now + self.grace_seconds)
        self._clock.after(self.stop_seconds, partial(self.forget, pod.uid))

    def forget(self, uid: str) -> None:
        if pod := self.pods.pop(uid, None):
            if pod.owner and pod.owner.kind == "StatefulSet":
                self._identities[pod.owner].append(pod)
            for attachment in self.attachments_of(pod):
                self._clock.after(self.detach_seconds, partial(self._detach, attachment))

    def _roll(self, old: Owner, new: Owner, replicas: int, surge: int) -> None:
        left = min(self.workloads[old].replicas, max(0, replicas - self.ready_pods(new)))
        self.scale(old, left)
        self.scale(new, min(replicas, replicas + surge - left))
        if not left:
            del self._rollouts[old]

    def _trim(self, owner: Owner) -> None:
        """A ReplicaSet deletes the unbound first, then the unready, those that share a node most, and the newest."""
        pods = list(self.cluster().replicas_of(owner))
        sharing = Counter(pod.node for pod in pods)
        pods.sort(key=lambda pod: (not pod.node, not pod.ready, sharing[pod.node], pod.created_at))
        for pod in pods[self.workloads[owner].replicas :]:
            self.stop(pod)

    def _schedule(self) -> None:
        cluster = self.cluster()
        layout, ready = Layout(cluster), [node.name for node in cluster.nodes if node.ready]
        avoided = {node.name for node in cluster.nodes if Mark.AVOIDED in node.marks}
        too_big = set[PodClass]()
        for pod in cluster.pending_pods:
            if node := pod.pod_class not in too_big and choose(layout, pod, ready, self.scoring, avoided):
                pod = self.pods[pod.uid] = replace(pod, node=node, unschedulable=False)
                layout.place(pod, node)
                self.attachments += self.attachments_of(pod)
                self._clock.after(self.start_seconds, partial(self._become_ready, pod.uid))
                continue
            too_big.update([] if layout.is_entangled(pod) else [pod.pod_class])
            if not pod.unschedulable:
                self.pods[pod.uid] = replace(pod, unschedulable=True)

    def _start_daemons(self, nodes: Sequence[Node]) -> None:
        cluster = self.cluster()
        for node in nodes:
            self._served[node.name] = node.taints
            present = {pod.owner for pod in cluster.pods_on(node.name)}
            for daemon in self.fixed.daemon_sets:
                if daemon.id not in present and Gate.of_node(node, node.taints).admits(daemon.pod.pod_class):
                    self.create(daemon.pod, node.name)

    def attachments_of(self, pod: Pod) -> list[Attachment]:
        return [Attachment(pod.node, claim.volume, EBS_DRIVER) for claim in self.fixed.single_writer_claims(pod)]

    def _detach(self, attachment: Attachment) -> None:
        if attachment in self.attachments:
            self.attachments.remove(attachment)

    def _become_ready(self, uid: str) -> None:
        if pod := self.pods.get(uid):
            self.pods[uid] = replace(pod, ready=True, started=True, changed_at=self._clock.now)
            self.on_start(self.pods[uid])

    def _note_outage(self, lost: Pod) -> None:
        serving = lost.serves and not (lost.goes_with_node or lost.finishes)
        workload = self.workloads.get(lost.owner) if lost.owner else None
        if serving and workload and workload.replicas and not self.ready_pods(workload.id):
            self.went_dark.add(workload.id)

    def _counted(self, budget: Budget, floor: int) -> Budget:
        healthy = self._healthy(budget)
        return replace(budget, allowed=max(0, healthy - floor), healthy=healthy, desired=floor)

    def _healthy(self, budget: Budget) -> int:
        return sum(pod.serves and budget.pods.selects(pod) for pod in self.pods.values())


def _present(owner: Owner, cluster: Cluster) -> int:
    """A StatefulSet waits for the old pod to be gone."""
    return len(cluster.pods_by_owner.get(owner, ()) if owner.kind == "StatefulSet" else cluster.replicas_of(owner))


def _unchanging(cluster: Cluster) -> dict[str, object]:
    kinds = ("daemon_sets", "deployments", "services", "quotas", "namespaces", "claims")
    return {kind: getattr(cluster, kind) for kind in kinds}
