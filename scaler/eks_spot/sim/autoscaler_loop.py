"""How the Cluster Autoscaler acts on its decisions: from a cache of the groups, and with no read before a write."""

import dataclasses
import math
from functools import partial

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
_DELAY_AFTER_TAINT_SECONDS = 5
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
        self._world = world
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
            self._cache, self._read_at = dict(world.cloud.groups), now
        groups = [
            replace(group, max_size=group.desired) if self._backoffs.get(name, 0) > now else group
            for name, group in self._cache.items()
        ]
        snapshot = Snapshot(now=now, cluster=world.kubernetes.cluster(), groups=groups, prices=world.prices)
        self._awaited = {name for name in self._awaited if snapshot.nodes_to_come(snapshot.group_named[name])}
        seen = snapshot if self.counts_others_requests else self._without_others_requests(snapshot)
        allowed = nodes_allowed(self.quotas, snapshot, self._awaited)
        if snapshot.cluster.pending_pods and (scale_up := autoscaler.scale_up(seen, world.priorities, allowed)):
            name = scale_up.group.name
            desired = self._cache[name].desired + scale_up.nodes
            self._awaited.add(name)
            world.cloud.resize(name, desired)
            self._cache[name] = replace(self._cache[name], desired=desired)
            self._asked.add(name)
        for node in autoscaler.unneeded(snapshot):
            if not node.being_deleted:
                world.kubernetes.nodes[node.name] = replace(node, taints=(*node.taints, _DELETING))
                world.clock.after(_DELAY_AFTER_TAINT_SECONDS, partial(self._delete, node))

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
