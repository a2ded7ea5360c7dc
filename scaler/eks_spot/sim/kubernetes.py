"""The control plane: workload controllers, the scheduler, kubelets and the eviction API."""

from collections import Counter
from functools import partial
from itertools import count

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.cluster import Budget, Cluster, Mark, Node, Owner, Pod
from eks_spot.model.selectors import Taint
from eks_spot.scheduling.hosts import Gate, Hosts
from eks_spot.scheduling.scoring import Scoring, schedule
from eks_spot.sim.clock import Clock


class Kubernetes:
    def __init__(self, cluster: Cluster, clock: Clock) -> None:
        self.scoring = Scoring.LEAST_ALLOCATED
        self.start_seconds = 20.0
        self.stop_seconds = 5.0
        self.grace_seconds = 30.0
        self.nodes = dict(cluster.node_named)
        self.pods = {pod.uid: pod for pod in cluster.pods}
        self.workloads = {workload.id: workload for workload in cluster.workloads}
        self.evicted: list[Pod] = []
        self.went_dark: set[Owner] = set()
        """Workloads that were at some moment left with no ready pod."""
        self._clock, self._daemon_sets, self._numbers = clock, cluster.daemon_sets, count(1)
        self._templates = {pod.owner: pod for pod in cluster.pods if pod.owner}
        self.budget_floors = [(budget, self._healthy(budget) - budget.allowed) for budget in cluster.budgets]

    def cluster(self) -> Cluster:
        return Cluster(
            list(self.nodes.values()),
            list(self.pods.values()),
            list(self.workloads.values()),
            self._daemon_sets,
            [replace(budget, allowed=max(0, self._healthy(budget) - floor)) for budget, floor in self.budget_floors],
        )

    def ready_pods(self, owner: Owner) -> int:
        return sum(pod.owner == owner and pod.ready and not pod.terminating for pod in self.pods.values())

    def scale(self, owner: Owner, replicas: int) -> None:
        self.workloads[owner] = replace(self.workloads[owner], replicas=replicas)
        for pod in [pod for pod in self.pods.values() if pod.owner == owner and not pod.terminating][replicas:]:
            self._stop(pod)

    def reconcile(self) -> None:
        """Replaces missing pods and binds pending ones."""
        # A StatefulSet waits for the old pod to be gone.
        present = Counter(
            pod.owner
            for pod in self.pods.values()
            if pod.owner and (not pod.terminating or pod.owner.kind == "StatefulSet")
        )
        for owner, workload in self.workloads.items():
            if template := self._templates.get(owner):
                for _ in range(workload.replicas - present[owner]):
                    self._create(template, owner, node="")
        if any(not pod.node for pod in self.pods.values()):
            cluster = self.cluster()
            hosts = Hosts(cluster)
            room = [hosts.of_node(node) for node in cluster.nodes if node.ready and not node.cordoned]
            landing = schedule(cluster.pending_pods, room, self.scoring)
            for pod in cluster.pending_pods:
                if pod.key in landing.hosts:
                    self.pods[pod.uid] = replace(pod, node=landing.hosts[pod.key])
                    self._clock.after(self.start_seconds, partial(self._become_ready, pod.uid))

    def join(self, node: Node) -> None:
        self.nodes[node.name] = node
        for daemon in self._daemon_sets:
            if Gate([node.labels], node.taints).admits(daemon.pod_class):
                template = Pod(namespace=daemon.id.namespace, name="", uid="", pod_class=daemon.pod_class)
                self._create(template, daemon.id, node.name)

    def lose(self, instance_id: str) -> None:
        for node in [node for node in self.nodes.values() if node.instance_id == instance_id]:
            del self.nodes[node.name]
            for pod in [pod for pod in self.pods.values() if pod.node == node.name]:
                del self.pods[pod.uid]
                self._note_outage(pod)

    def mark(self, name: str, marks: frozenset[Mark]) -> None:
        if not (node := self.nodes.get(name)):
            return
        if node.cordoned and Mark.CORDONED not in node.marks:
            self.nodes[name] = replace(node, marks=marks - {Mark.CORDONED})
            return
        cordoned = Mark.CORDONED in marks
        others = tuple(taint for taint in node.taints if taint.key != keys.DRAINING_TAINT)
        taints = (*others, Taint(keys.DRAINING_TAINT)) if cordoned else others
        self.nodes[name] = replace(node, marks=marks, cordoned=cordoned, taints=taints)

    def evict(self, uid: str) -> None:
        if not (pod := self.pods.get(uid)) or pod.terminating:
            return
        budgets = [budget for budget in self.cluster().budgets if budget.pods.selects(pod)]
        if len(budgets) < 2 and all(budget.allowed for budget in budgets):
            self.evicted.append(pod)
            self._stop(pod)
            self._note_outage(pod)

    def _create(self, template: Pod, owner: Owner, node: str) -> None:
        name = f"{owner.name}-sim{next(self._numbers)}"
        self.pods[name] = replace(
            template,
            name=name,
            uid=name,
            owner=owner,
            node=node,
            created_at=self._clock.now,
            ready=False,
            stops_by=None,
        )

    def _become_ready(self, uid: str) -> None:
        if pod := self.pods.get(uid):
            self.pods[uid] = replace(pod, ready=True)

    def _stop(self, pod: Pod) -> None:
        self.pods[pod.uid] = replace(pod, stops_by=self._clock.now + self.grace_seconds)
        self._clock.after(self.stop_seconds, partial(self._forget, pod.uid))

    def _forget(self, uid: str) -> None:
        self.pods.pop(uid, None)

    def _note_outage(self, lost: Pod) -> None:
        if lost.owner and lost.ready and lost.needs_a_home and not self.ready_pods(lost.owner):
            self.went_dark.add(lost.owner)

    def _healthy(self, budget: Budget) -> int:
        return sum(pod.ready and not pod.terminating and budget.pods.selects(pod) for pod in self.pods.values())
