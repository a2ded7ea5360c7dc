"""Replays a plan's JSON on a snapshot, with arithmetic of its own, and fails on anything that could not be."""

from collections import Counter

import pytest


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
