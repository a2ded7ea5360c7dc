"""Replays a plan on a snapshot, with arithmetic of its own, and fails on anything that could not be."""

import math
from collections import Counter

import pytest

from benchmarks.carried_out import carried_out
from eks_spot.model import keys
from eks_spot.model.groups import Market
from eks_spot.planner import plan as make_plan
from eks_spot.report.plan import plan_json
from eks_spot.scheduling.packing import SLOT_SIZE

_ROUNDING = 1e-6
_LEAST_OVERLAP_SECONDS = 180
# Sizes are in vCPUs' worth. No cap applies below the first, and no pod counts for less than the second.
_HARMLESS, _LEAST_SIZE = 8, SLOT_SIZE


def exchanges(result):
    return [(sorted(move.remove), sorted(new.group for new in move.launch)) for move in result.moves]


def pool_size(groups):
    """The nodes, vCPUs and GPUs of one node from each."""
    sizes = [group.template.allocatable for group in groups]
    return len(sizes), sum(math.ceil(each.cpu / 1000) for each in sizes), sum(each.gpus for each in sizes)


def only_kept(result):
    assert result.moves == ()
    (kept,) = result.kept
    return kept


def checked_plan(files, settings, *, may_move_twice=False, **options):
    """A plan that could be carried out on the files, and in which every move keeps to the settings."""
    snapshot = files.read()
    result = make_plan(snapshot, settings, **options)
    carried_out(files, plan_json(result))
    _check_moves(result, _Fleet(snapshot.as_paid(settings)), settings)
    assert result.lower_bound - _ROUNDING <= result.cost_after <= result.cost, "the cost is out of bounds"
    if settings.workload_cooldown_seconds and not may_move_twice:
        assert result.evictions == result.pods_moved, "a pod is moved twice"
    return result


class _Fleet:
    def __init__(self, snapshot):
        self.snapshot, cluster = snapshot, snapshot.cluster
        self.pods = {pod.key: pod for pod in cluster.pods if pod.needs_a_home and pod.node}
        self.homes = {key: pod.node for key, pod in self.pods.items()}
        self.zones = {node.name: node.labels[keys.ZONE_LABEL] for node in cluster.nodes}
        members = {node.name: member for node in cluster.nodes if (member := snapshot.members.get(node.instance_id))}
        self.groups = {name: member.group for name, member in members.items()}
        self.types = {name: member.instance.type for name, member in members.items()}
        self.prices = {name: snapshot.price_of(member.instance.id) for name, member in members.items()}

    def launch(self, new):
        group = self.groups[new.name] = self.snapshot.group_named[new.group]
        zone = self.zones[new.name] = group.zones[0]
        self.prices[new.name] = self.snapshot.launch_price(group)
        self.types[new.name] = min(group.types, key=lambda name: self.snapshot.prices.of_type(name, zone, group.market))

    def drain(self, move):
        self.homes |= move.pods
        for name in move.remove:
            del self.groups[name], self.prices[name]

    def spanning(self):
        places = {(self.pods[key].owner, self.zones[home]) for key, home in self.homes.items()}
        return {owner for owner, zones in Counter(owner for owner, _ in places).items() if owner and zones > 1}

    def sizes_in(self, pool):
        held = ((key, home) for key, home in self.homes.items() if home in self.groups)
        return [
            (home, max(self.pods[key].pod_class.requests.size, _LEAST_SIZE))
            for key, home in held
            if self.groups[home].pool == pool
        ]

    def exposures(self):
        found = Counter()
        for pool in {group.pool for group in self.groups.values()}:
            for home, size in self.sizes_in(pool):
                found["max_zone_share", pool, self.zones[home]] += size
                if self.groups[home].market is Market.SPOT:
                    found["max_spot_pool_share", pool, (self.types[home], self.zones[home])] += size
        return found

    def cap(self, setting, pool, share):
        """Where the share cannot be met, it is an even split and one more pod."""
        groups, sizes = (
            [each for each in self.snapshot.groups if each.pool == pool],
            [s for _, s in self.sizes_in(pool)],
        )
        zones, spot = {each.zones for each in groups}, [each for each in groups if each.market is Market.SPOT]
        even = sum(sizes) / len(zones if setting == "max_zone_share" else spot) + max(sizes)
        return max(_HARMLESS, share * sum(sizes), even) + 0.001 * len(sizes)


def _check_moves(result, fleet, settings):
    for move in result.moves:
        spanning, exposures = fleet.spanning(), fleet.exposures()
        for new in move.launch:
            fleet.launch(new)
        for group in (fleet.groups[new.name] for new in move.launch):
            size = pool_size(each for each in fleet.groups.values() if each.pool == group.pool)
            # A pool that is over its GPUs may still launch a node that has none.
            for used, most, adds in zip(size, group.pool_limits, pool_size([group]), strict=True):
                assert used <= most or not adds, f"a pool is too large: {move}"
        before, after = (sum(map(fleet.prices.get, names)) for names in (move.remove, [n.name for n in move.launch]))
        # The autoscaler removes an empty node whatever that saves.
        if move.homes:
            _check_worth(move, before, after, settings)
        fleet.drain(move)
        assert not settings.keep_two_zones or spanning <= fleet.spanning(), f"a workload is left in one zone: {move}"
        for (setting, pool, place), size in fleet.exposures().items():
            if size > exposures[setting, pool, place] + 0.05:
                assert size <= fleet.cap(setting, pool, getattr(settings, setting)), f"{setting} is passed: {move}"
    assert result.cost_after == pytest.approx(sum(fleet.prices.values()))


def _check_worth(move, before, after, settings):
    least = max(
        settings.min_saving_share * before,
        settings.min_saving_usd_per_hour,
        settings.min_saving_per_pod_usd_per_hour * len(move.pods),
        after * _LEAST_OVERLAP_SECONDS / (settings.payback_seconds or math.inf),
    )
    assert before - after > max(0, least - _ROUNDING), f"a move does not pay: {move}"
    assert len(move.remove) <= settings.max_nodes_per_move, f"a move is too large: {move}"


def check_plan(plan, snapshot):
    cluster, groups = snapshot.cluster, snapshot.group_named
    pods = {pod.key: pod for pod in cluster.pods if not pod.goes_with_node and pod.node}
    homes = {key: pod.node for key, pod in pods.items()}
    daemons = [daemon.pod.pod_class.requests for daemon in cluster.daemon_sets]
    nodes = {node.name: (node.allocatable, node.taints) for node in cluster.nodes}
    members = {node.name: member for node in cluster.nodes if (member := snapshot.members.get(node.instance_id))}
    prices = {name: snapshot.price_of(member.instance.id) for name, member in members.items()}
    group_of = {name: member.group.name for name, member in members.items()}
    assert plan["cost"] == pytest.approx(sum(prices.values()), abs=1e-5)

    for move in plan["moves"]:
        cost_before = sum(prices.values())
        for new in move["launch"]:
            assert new["name"] not in nodes
            group = groups[new["group"]]
            nodes[new["name"]] = group.template.allocatable, group.template.taints
            prices[new["name"]], group_of[new["name"]] = snapshot.launch_price(group), group.name
        assert all(size <= groups[name].max_size for name, size in Counter(group_of.values()).items())
        assert move["pods"].keys() == {key for key, home in homes.items() if home in move["remove"]}
        for name in move["remove"]:
            del nodes[name], prices[name], group_of[name]
        homes |= move["pods"]
        for home in set(move["pods"].values()):
            allocatable, taints = nodes[home]
            held = [pods[key] for key in homes if homes[key] == home]
            asked = [*daemons, *(pod.pod_class.requests for pod in held)]
            assert all(sum(column) <= limit for *column, limit in zip(*asked, allocatable, strict=True)), home
            for pod in (pod for pod in held if pod.key in move["pods"]):
                assert all(any(each.tolerates(taint) for each in pod.pod_class.tolerations) for taint in taints)
        assert sum(prices.values()) < cost_before

    assert plan["cost_after"] == pytest.approx(sum(prices.values()), abs=1e-5)
    assert sorted(kept["node"] for kept in plan["kept"]) == sorted(members.keys() & nodes.keys())
    assert all(Counter(group_of.values())[name] >= min(group.min_size, group.desired) for name, group in groups.items())
