"""What the scaler must never do, checked at each of its writes, and what it must not leave behind.

The rules go by the simulated world's truth, and use none of the scaler's own judgements.
"""

import math
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import msgspec

from eks_spot.controller.actions import Expel, Restore
from eks_spot.model import keys
from eks_spot.model.cluster import MARK_TAINTS, Mark
from eks_spot.model.errors import BadInput
from eks_spot.model.state import Phase, State
from eks_spot.scheduling.layout import Layout


class Violation(AssertionError):
    pass


class Audit:
    def __init__(self, simulation):
        self.simulation, self.counts, self.trail = simulation, Counter(), []
        self.users_cordons, self.paused_at, self.pause_lag_seconds = set(), None, 0
        self.deadlines = {}
        """Of the instances that AWS has given notice of."""
        self._cordoned_sources = set()
        self._ended = set()
        simulation.around_write = self._watching

    def note(self, text):
        self.trail.append((self.simulation.clock.now, text))

    @contextmanager
    def _watching(self, write, decided_at):
        kubernetes, cloud = self.simulation.kubernetes, self.simulation.cloud
        before, groups = kubernetes.cluster(), list(cloud.groups.values())
        evictions, calls = len(kubernetes.evicted), len(cloud.termination_calls)
        yield
        after, ended = kubernetes.cluster(), cloud.termination_calls[calls:]
        if after is before and not ended and groups == list(cloud.groups.values()):
            return
        self.note(f"Wrote {_brief(write)}")
        self.counts[type(write).__name__] += 1
        released = [pod for pod in after.pods if pod.released and not before.pod_with_uid[pod.uid].released]
        # A pod whose Deployment its user has deleted is not being moved.
        orphan = isinstance(write, Restore) and before.pod_with_uid[write.uid].owner not in before.workload_of
        departures = [] if orphan else [*kubernetes.evicted[evictions:], *released]
        late = decided_at < self.simulation.clock.now
        if isinstance(write, Expel) and all(map(self._is_out_of_time, departures)):
            return
        for fault in (
            *self._outages(before, after),
            *(fault for pod in departures for fault in self._of_departure(pod, decided_at)),
            *(fault for instance_id in ended for fault in self._of_termination(instance_id, before)),
            *self._of_marks(before, after, late),
        ):
            raise Violation(f"{fault}, by {_brief(write)}")

    def _is_out_of_time(self, pod):
        return self._seconds_left(pod.node) <= pod.grace_seconds + 15

    def _seconds_left(self, name):
        instance_id = self.simulation.kubernetes.nodes[name].instance_id
        return self.deadlines.get(instance_id, math.inf) - self.simulation.clock.now

    def _outages(self, before, after):
        was, now = _serving(before), _serving(after)
        for workload in before.workloads:
            if workload.replicas and was[workload.title] and not now[workload.title]:
                yield f"a workload went dark: {workload.title}"
        for old, new in zip(before.budgets, after.budgets, strict=True):
            if new.healthy < min(old.healthy, new.desired, self._replicas_wanted(new, before)):
                yield f"a budget was passed: {new.key}"

    def _replicas_wanted(self, budget, cluster):
        """No budget holds back a user who scales a workload down, or deletes it."""
        templates = self.simulation.kubernetes.templates
        return sum(each.replicas for each in cluster.workloads if budget.pods.selects(templates[each.id]))

    def _of_departure(self, pod, decided_at):
        simulation = self.simulation
        if pod.pleas or pod.local_volume or pod.owner is None or pod.owner.kind not in ("ReplicaSet", "StatefulSet"):
            yield f"a protected pod was moved: {pod.key}"
        if simulation.kubernetes.nodes[pod.node].opt_out:
            yield f"a pod was moved off a node that opts out: {pod.key}"
        if self._seconds_left(pod.node) < math.inf:
            return
        if pod.node in self.users_cordons:
            yield f"a pod was moved off a node that a user has cordoned: {pod.key}"
        # No scaler can know of a pause that its watch has yet to bring.
        if self.paused_at is not None and self.paused_at <= decided_at - self.pause_lag_seconds:
            yield f"a pod was moved during a pause: {pod.key}"
        if not simulation.settings.windows.is_open(decided_at):
            yield f"a pod was moved outside the window: {pod.key}"

    def _of_termination(self, instance_id, cluster):
        if instance_id in self._ended:
            yield f"an instance was terminated twice: {instance_id}"
        self._ended.add(instance_id)
        if node := cluster.node_of_instance.get(instance_id):
            held = [pod for pod in cluster.pods_on(node.name) if pod.owner is None or pod.owner.kind != "DaemonSet"]
            if self._seconds_left(node.name) <= 10 and all(pod.terminating for pod in held):
                return
            if held:
                yield f"a node that holds a pod was terminated: {node.name}"
            if node.opt_out or (node.name in self.users_cordons and instance_id not in self.deadlines):
                yield f"a node that a user keeps was terminated: {node.name}"

    def _of_marks(self, before, after, late):
        for old, new in zip(before.nodes, after.nodes, strict=True):
            gained = new.marks - old.marks
            if old.name in self.users_cordons and (not new.cordoned or Mark.CORDONED in gained):
                yield f"a user's cordon was lifted or taken over: {old.name}"
            if old.opt_out != new.opt_out or (old.opt_out and Mark.HELD in gained):
                yield f"a user's annotation was lifted or taken over: {old.name}"
            if not new.cordoned:
                self._cordoned_sources.discard(new.name)
            # Kubernetes has no precondition that could stop a stalled process's cordon. The next holder lifts it.
            elif Mark.CORDONED in gained and not (late or self._is_a_spare(new) or new.instance_id in self.deadlines):
                self._cordoned_sources.add(new.name)
                self._cordoned_sources &= {each.name for each in after.nodes if self._is_closed_by_us(each)}
                if len(self._cordoned_sources) > self.simulation.settings.max_nodes_per_move:
                    yield f"too many sources are cordoned: {sorted(self._cordoned_sources)}"

    def _is_closed_by_us(self, node):
        members = (each.id for group in self.simulation.cloud.groups.values() for each in group.members)
        return node.cordoned and Mark.CORDONED in node.marks and node.instance_id in {*members} - {*self.deadlines}

    def _is_a_spare(self, node):
        """A node that the scaler bought, and is discarding unused."""
        move = self.simulation.state_map.last_saved.move
        return move is not None and move.phase is Phase.UNDOING and node.instance_id in move.newcomers


def stored_state(simulation):
    try:
        return State.load(simulation.stored_state)
    except BadInput:
        return State()


def leftovers(simulation):
    """All that a cluster at rest must be free of."""
    cluster, groups, state = simulation.kubernetes.cluster(), simulation.cloud.groups.values(), stored_state(simulation)
    if state.move:
        yield f"a move is still {state.move.phase}"
    settings = simulation.settings
    headroom = state.spare if settings.rollout_room or settings.peak_window_seconds else ()
    for node in cluster.nodes:
        marks = node.marks - {Mark.HELD} if node.name in headroom else node.marks
        taints = set(node.taints).difference(_others_taints(node))
        if node.name in state.avoided and _may_empty(node, cluster, state.avoided[node.name] - simulation.clock.now):
            marks, taints = marks - {Mark.AVOIDED}, taints - {MARK_TAINTS[Mark.AVOIDED]}
        if marks or taints or keys.NO_LOAD_BALANCERS_LABEL in node.labels:
            yield f"a mark or taint is left on {node.name}"
    yield from (f"a released pod is left: {pod.key}" for pod in cluster.pods if pod.released)
    for group in groups:
        if not group.desired == len(group.members) == len(group.instances):
            yield f"a desired capacity is off: {group.name} wants {group.desired}, and has {len(group.instances)}"
        for instance in group.instances if group.desired > group.min_size else ():
            node = cluster.node_of_instance.get(instance.id)
            if node is None or (cluster.is_empty(node.name) and not node.opt_out and node.name not in headroom):
                yield f"a spare instance is left: {instance.id}"
    if cluster.pending_pods:
        bare = [msgspec.structs.replace(node, taints=_others_taints(node)) for node in cluster.nodes]
        layout = Layout(replace(cluster, nodes=bare))
        for pod in cluster.pending_pods:
            if layout.feasible(pod, cluster.node_named):
                yield f"a pod is Pending beside room: {pod.key}"


def _may_empty(node, cluster, seconds_left):
    return seconds_left > 0 or cluster.is_empty(node.name) or any(pod.finishes for pod in cluster.pods_on(node.name))


def _others_taints(node):
    return tuple(taint for taint in node.taints if "eks-spot" not in taint.key)


def _serving(cluster):
    ready = (pod for pod in cluster.pods if pod.ready and not pod.terminating)
    return Counter(workload.title for pod in ready if (workload := cluster.workload_of.get(pod.owner)))


def _brief(write):
    values = (getattr(write, name) for name in write.__dataclass_fields__ if name != "seen")
    shown = (",".join(sorted(value)) or "none" if isinstance(value, frozenset) else str(value) for value in values)
    return f"{type(write).__name__}({' '.join(shown)})"
