"""How the Cluster Autoscaler acts on its decisions: from a cache of the groups, and with no read before a write."""

import dataclasses
import math
from collections.abc import Callable, Set
from functools import partial
from itertools import islice

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.groups import Group
from eks_spot.model.selectors import Taint
from eks_spot.model.snapshot import Snapshot
from eks_spot.sim.autoscaler import Autoscaler
from eks_spot.sim.quotas import nodes_allowed, quotas_of
from eks_spot.sim.world import World

_DELETING = Taint(keys.AUTOSCALER_DELETION_TAINT)
_CANDIDATE = Taint(keys.AUTOSCALER_CANDIDATE_TAINT, effect="PreferNoSchedule")
_DELAY_AFTER_TAINT_SECONDS = 5
_MOST_TAINTED, _MOST_REMOVED = 10, 10
"""In one loop."""
_PROVISION_SECONDS = 900
_BACKOFF_SECONDS = 300


class AutoscalerLoop:
    def __init__(self, world: World) -> None:
        self.cache_seconds = 0.0
        """60 in the real one."""
        self.cleans_up = False
        """As the real one does, it cancels everyone's requests to a failing group, and ends what never joins."""
        self.counts_others_requests = True
        """From 1.36 it only expects nodes from a group that it has raised itself."""
        self.quotas = quotas_of(world.cloud.groups.values())
        """There are none before 1.36."""
        self.before_buying: Callable[[], None] = lambda: None
        self.added_at = -math.inf
        self.quiet_until = -math.inf
        """Until then a loop would do nothing, unless the cluster or a group changes."""
        self._world = world
        self._draining: set[str] = set()
        self._cache: dict[str, Group] = {}
        self._read_at = -math.inf
        self._asked: set[str] = set()
        self._awaited: set[str] = set()
        self._backoffs: dict[str, float] = {}
        self._unregistered_since: dict[str, float] = {}

    def scan(self, autoscaler: Autoscaler) -> None:
        world, now = self._world, self._world.clock.now
        if now - self._read_at >= self.cache_seconds:
            if self.cleans_up:
                self._cancel_failed_requests()
                self._end_the_unregistered()
            # Loops that had nothing to do may have been left out, but not their reads.
            ago = (now - self._read_at) % self.cache_seconds if self.cache_seconds and self._read_at > -math.inf else 0
            self._cache, self._read_at = {each.name: each for each in world.cloud.as_it_was(ago)}, now - ago
        groups = [
            replace(group, max_size=group.desired) if self._backoffs.get(name, 0) > now else group
            for name, group in self._cache.items()
        ]
        snapshot = Snapshot(now=now, cluster=world.kubernetes.cluster(), groups=groups, prices=world.prices)
        self._awaited = {name for name in self._awaited if snapshot.nodes_to_come(snapshot.group_named[name])}
        if snapshot.cluster.pending_pods:
            self._scale_up(autoscaler, snapshot)
        self._scale_down(autoscaler, snapshot)

    def _scale_up(self, autoscaler: Autoscaler, snapshot: Snapshot) -> None:
        seen = snapshot if self.counts_others_requests else self._without_others_requests(snapshot)
        if not (demand := autoscaler.demand(seen)).movers:
            return
        self.before_buying()
        allowed = nodes_allowed(self.quotas, snapshot, self._awaited)
        if scale_up := autoscaler.buy(demand, seen, self._world.priorities, allowed):
            for name, size in autoscaler.shares(scale_up, seen.groups).items():
                desired = self._cache[name].desired + size - seen.group_named[name].desired
                self._awaited.add(name)
                self._world.cloud.resize(name, desired)
                self._cache[name] = replace(self._cache[name], desired=desired)
                self._asked.add(name)
            self.added_at = snapshot.now

    def _scale_down(self, autoscaler: Autoscaler, snapshot: Snapshot) -> None:
        cluster, now, found = snapshot.cluster, snapshot.now, autoscaler.scale_down
        due = [node for node in autoscaler.unneeded(snapshot) if not node.being_deleted]
        due = [node for node in due if autoscaler.drains or cluster.is_empty(node.name)]
        waiting = [at for name, at in found.since.items() if autoscaler.drains or cluster.is_empty(name)]
        allowed_at = self.added_at + autoscaler.delay_after_add_seconds
        self._draining &= cluster.node_named.keys()
        if autoscaler.drains_up_to is not None and autoscaler.drains:
            self._taint_candidates(found.since.keys())
        for node in due[:_MOST_REMOVED] if now >= allowed_at else ():
            if cluster.is_empty(node.name):
                self._begin(node, self._delete)
            elif not self._draining:
                self._draining.add(node.name)
                self._begin(node, self._drain)
        due_at = max(allowed_at, min(waiting, default=math.inf) + autoscaler.unneeded_seconds)
        stale = self._cache != self._world.cloud.groups
        busy = cluster.pending_pods or self._world.cloud.failing
        self.quiet_until = (
            now
            if busy
            else min(due_at, found.next_recheck_at, self._read_at + self.cache_seconds if stale else math.inf)
        )

    def _taint_candidates(self, names: Set[str]) -> None:
        nodes = self._world.kubernetes.nodes
        wrong = (node for node in nodes.values() if (node.name in names) != (_CANDIDATE in node.taints))
        for node in list(islice(wrong, _MOST_TAINTED)):
            others = tuple(taint for taint in node.taints if taint != _CANDIDATE)
            nodes[node.name] = replace(node, taints=(*others, _CANDIDATE) if node.name in names else others)

    def _begin(self, node: Node, then: Callable[[Node], None]) -> None:
        nodes = self._world.kubernetes.nodes
        nodes[node.name] = replace(nodes[node.name], taints=(*nodes[node.name].taints, _DELETING))
        self._world.clock.after(_DELAY_AFTER_TAINT_SECONDS, partial(then, node))

    def _drain(self, node: Node) -> None:
        """All its pods at once, and again for those that a budget has held back."""
        kubernetes = self._world.kubernetes
        for pod in kubernetes.cluster().pods_to_rehome(node.name):
            kubernetes.evict(pod.uid)
        if kubernetes.cluster().is_empty(node.name):
            self._draining.discard(node.name)
            self._delete(node)
        else:
            self._world.clock.after(_DELAY_AFTER_TAINT_SECONDS, partial(self._drain, node))

    def _without_others_requests(self, snapshot: Snapshot) -> Snapshot:
        def as_seen(group: Group) -> Group:
            joined = tuple(each for each in group.members if each.id in snapshot.cluster.node_of_instance)
            room = group.max_size - group.desired
            return replace(group, instances=joined, desired=len(joined), max_size=len(joined) + room)

        groups = [group if group.name in self._awaited else as_seen(group) for group in snapshot.groups]
        return dataclasses.replace(snapshot, groups=groups)

    def _delete(self, node: Node) -> None:
        cloud, nodes = self._world.cloud, self._world.kubernetes.nodes
        cloud.terminate(node.instance_id)
        self._read_at = -math.inf
        if node.instance_id not in cloud.terminated and (kept := nodes.get(node.name)):
            nodes[node.name] = replace(kept, taints=tuple(taint for taint in kept.taints if taint != _DELETING))

    def _cancel_failed_requests(self) -> None:
        cloud = self._world.cloud
        for name, group in cloud.groups.items():
            if name in cloud.failing:
                cloud.resize(name, len(group.members))
                if name in self._asked:
                    self._backoffs[name] = self._world.clock.now + _BACKOFF_SECONDS
        self._asked.clear()

    def _end_the_unregistered(self) -> None:
        cloud, now, nodes = self._world.cloud, self._world.clock.now, self._world.kubernetes.cluster().node_of_instance
        unregistered = (each.id for group in cloud.groups.values() for each in group.members if each.id not in nodes)
        self._unregistered_since = {each: self._unregistered_since.get(each, now) for each in unregistered}
        for instance_id, since in self._unregistered_since.items():
            if now - since > _PROVISION_SECONDS:
                cloud.terminate(instance_id)
